package conformance

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/memstat"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

// liveBytes returns the size of Go's reachable objects and, where the system lists it, of generated code.
func liveBytes() uint64 {
	total := uint64(memstat.LiveBytes())
	mappings, _ := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(mappings)) {
		var start, end uint64
		if _, err := fmt.Sscanf(line, "%x-%x r-xp 00000000 00:00 0", &start, &end); err == nil {
			total += end - start
		}
	}
	return total
}

// requireLiveBytes waits for the collector's cleanups, which free memory some time after it is unreachable.
func requireLiveBytes(t *testing.T, most uint64) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) { assert.LessOrEqual(t, liveBytes(), most) }, 10*time.Second, 50*time.Millisecond)
}

const callsPerRequest = 10

// serveRequest passes values round a ring of n nodes, on a fork that lasts for this one request.
func serveRequest(res *resources.Handle, n int) error {
	fork, err := res.Fork()
	if err != nil {
		return err
	}
	defer fork.Close()

	nodes := Tabulate([]int{n}, func(i []int) int32 { return int32(i[0]) }).Data
	next := append(slices.Clone(nodes[1:]), 0)
	g, err := sparse.FromEdges(fork, mdspan.Of(next), mdspan.Of(nodes), n, n)
	if err != nil {
		return err
	}
	x, out := resources.Upload(fork, mdspan.Of(nodes)), resources.Alloc[int32](fork, n)
	for turns := 1; turns <= callsPerRequest; turns++ {
		if err := sparse.SpMM(fork, out, sparse.Src(x), g, expr.Sum); err != nil {
			return err
		}
		x, out = out, x
	}
	got, err := resources.Download(fork, x)
	if shift := callsPerRequest % n; err == nil && !slices.Equal(got, slices.Concat(nodes[shift:], nodes[:shift])) {
		err = fmt.Errorf("a ring of %d nodes gave %v", n, got)
	}
	return err
}

func TestManyRequestsOnForksKeepMemoryFlat(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		workers := Size(res, 64, 4)
		serve := func(requests int) {
			var wg sync.WaitGroup
			for worker := range workers {
				wg.Go(func() {
					for i := worker; i < requests && assert.NoError(t, serveRequest(res, 2+worker)); {
						i += workers
					}
				})
			}
			wg.Wait()
		}
		serve(2 * workers)
		warm, live := res.Stats(), liveBytes()

		serve(hugeSize(res, 100_000/callsPerRequest, 4*workers))
		assert.Zero(t, res.Stats().BytesInUse)
		assert.Equal(t, warm.KernelsCompiled, res.Stats().KernelsCompiled)
		requireLiveBytes(t, live+1<<20) // a leak of 16 bytes a call would exceed it
	})
}

// shortFormula has six operations, and so compiles quickly. Its structure differs for each n below 7⁶.
func shortFormula(n int) (f expr.Expr[int64], atOne int64) {
	f, atOne = expr.Offset(), 1
	for _, k := range []int64{11, 5, 29, 14, 7, 22} {
		c, digit := expr.Const(k), n%7
		f = []expr.Expr[int64]{f.Add(c), f.Sub(c), f.Min(c), f.Max(c), expr.Xor(f, c), expr.And(f, c), expr.Or(f, c)}[digit]
		atOne = []int64{atOne + k, atOne - k, min(atOne, k), max(atOne, k), atOne ^ k, atOne & k, atOne | k}[digit]
		n /= 7
	}
	return f, atOne
}

func TestManyDistinctFormulasTakeBoundedMemory(t *testing.T) {
	all := slices.DeleteFunc(selected(t), func(b Backend) bool { return b.emulated })
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const workers = 2
		// The back ends share the code of their caches, so the fastest takes the full count and the others overflow theirs.
		full := choose(len(all) > 0 && BackendOf(res).Name == all[len(all)-1].Name, 100_000, 5_000)
		formulas, live := hugeSize(res, full, 10), liveBytes()
		var wg sync.WaitGroup
		for worker := range workers {
			wg.Go(func() {
				out := resources.Alloc[int64](res, 2)
				for n := worker; n < formulas; n += workers {
					f, want := shortFormula(n)
					assert.NoError(t, linalg.Map(res, out, f))
					got, err := resources.Item(res, out.Select(0, 1))
					if !assert.NoError(t, err) || !assert.Equal(t, want, got) {
						return
					}
				}
			})
		}
		wg.Wait()
		require.GreaterOrEqual(t, res.Stats().KernelsCompiled, formulas)
		requireLiveBytes(t, live+64<<20) // a page for each formula would be 400 MB
	})
}

func TestAPanicInACallbackLeavesTheHandleUsable(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		type f32 = expr.Expr[float32]
		const cause = "the caller's own"
		fail := func(f32) f32 { panic(cause) }
		g := mustGraph(t, res, []int{0, 1, 1}, []int{1, 0, 1}, 2, 2)
		x, out := Upload(t, res, Vector[float32](1, 2, 3, 4).Shaped(2, 2)), resources.Alloc[float32](res, 2, 2)
		gat := sparse.GAT[float32]{Src: x.Unsqueeze(1), AttnSrc: x.Slice(0, 0, 1), AttnDst: x.Slice(0, 1, 2)}
		sums, alpha := out.Select(1, 0), resources.Alloc[float32](res, 3, 1)
		for name, call := range map[string]func() error{
			"MapOffset":          func() error { return linalg.MapOffset(res, out, func(expr.Expr[int64]) f32 { panic(cause) }) },
			"CoalescedReduction": func() error { return linalg.CoalescedReduction(res, sums, x, fail, expr.Sum) },
			"RowNormalizeBy":     func() error { return linalg.RowNormalizeBy(res, out, x, fail, expr.Sum) },
			"Final":              func() error { return sparse.SpMM(res, out, sparse.Src(x), g, expr.Sum, linalg.Final(fail)) },
			"Fold": func() error {
				return sparse.SpMM(res, out, sparse.Src(x), g, expr.Fold(0, func(a, _ f32) f32 { return fail(a) }))
			},
			"Activation": func() error {
				return sparse.MHAGATN2NFwd(res, out.Unsqueeze(1), alpha, gat, g, sparse.Attention[float32]{Activation: fail})
			},
			"ReduceBuckets": func() error {
				return sparse.ReduceBuckets(res, out, sparse.Src(x), g, func(sparse.NodeBatch[float32]) error { panic(cause) })
			},
		} {
			require.PanicsWithValue(t, cause, func() { _ = call() }, name) // the graph keeps what this builds
			held := res.Stats().BytesInUse
			require.PanicsWithValue(t, cause, func() { _ = call() }, name)
			require.NoError(t, sparse.SpMM(res, out, sparse.Src(x), g, expr.Sum), name)
			Equal(t, []float32{3, 4, 4, 6}, Read(t, res, out), name)
			require.LessOrEqual(t, res.Stats().BytesInUse, held, name)
		}
	})
}
