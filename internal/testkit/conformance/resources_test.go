package conformance

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

func TestTheHandleNamesItsCodePath(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		if b := BackendOf(res); OnHost(res) {
			require.Equal(t, fmt.Sprintf("cpu (%s, 7 threads)", b.cpuPath), b.Open(t, resources.Threads(7)).String())
		} else {
			require.Contains(t, res.String(), b.device)
		}
	})
}

func TestCopiesBetweenLayouts(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		x, keep := Whole[int16](1, -999, 999, 5, 19), Thin(t, res, 4)
		for _, from := range Layouts(res) {
			for _, to := range Layouts(res) {
				if keep() {
					dst := Output[int16](t, res, to, 5, 19)
					require.NoError(t, resources.Copy(res, dst, Place(t, res, from, x)))
					Equal(t, x.Data, Read(t, res, dst), "from %s to %s", from, to)
				}
			}
		}
	})
}

func TestCopiesToAndFromTheHost(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		host := []float32{1, 2, 3, 4, 5, 6}
		uploaded, copied := resources.Upload(res, mdspan.ColMajor(host, 2, 3)), resources.Alloc[float32](res, 2, 3)
		require.NoError(t, resources.Copy(res, copied, mdspan.Strided(host, []int{2, 3}, []int{-3, 1})))
		clear(host) // Both calls are done with it.
		Equal(t, []float32{1, 3, 5, 2, 4, 6}, Read(t, res, uploaded))
		Equal(t, []float32{4, 5, 6, 1, 2, 3}, Read(t, res, copied))

		require.NoError(t, resources.Copy(res, mdspan.ColMajor(host, 2, 3), copied))
		Equal(t, []float32{4, 1, 5, 2, 6, 3}, host)
		clear(Read(t, res, copied)) // A download is a copy too.
		item, err := resources.Item(res, copied.Select(0, 1).Slice(0, 2, 3))
		require.NoError(t, err)
		require.Equal(t, float32(3), item)

		_, err = resources.Item(res, copied)
		assert.ErrorIs(t, err, mdspan.ErrShape)
		assert.ErrorIs(t, resources.Copy(res, copied, uploaded.Transpose()), mdspan.ErrShape)
		assert.ErrorIs(t, resources.Copy(res, copied.Slice(1, 0, 2), copied.Slice(1, 1, 3)), mdspan.ErrOverlap)
	})
}

func TestHostViews(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		data := []float32{1, 2}
		err := linalg.Map(res, mdspan.Of(data), expr.Of(mdspan.Of(data)).Neg())
		if OnHost(res) {
			require.NoError(t, err)
			Equal(t, []float32{-1, -2}, data)
		} else {
			require.ErrorIs(t, err, mdspan.ErrDevice)
			Equal(t, []float32{1, 2}, data)
		}
	})
}

func TestAllocZeroesReusedMemory(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		for _, n := range []int{100, 100, Size(res, 1<<20, 1<<12), Size(res, 1<<20, 1<<12)} {
			v := resources.Alloc[int32](res, n)
			Equal(t, make([]int32, n), Read(t, res, v))
			require.NoError(t, linalg.Map(res, v, expr.Const[int32](-1)))
			require.NoError(t, resources.Free(res, v))
		}
	})
}

func TestImpossibleAllocations(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		assert.ErrorIs(t, resources.Alloc[float32](res, 3, -1).Err(), mdspan.ErrShape)
		assert.ErrorIs(t, resources.Alloc[float32](res, 1, 1, 1, 1, 1, 1, 1).Err(), mdspan.ErrShape)
		assert.Error(t, resources.Alloc[float32](res, math.MaxInt/2, 8).Err())
		huge := resources.Alloc[float32](res, 1<<24, 1<<24)
		assert.ErrorIs(t, huge.Err(), mdspan.ErrMemory)
		assert.ErrorIs(t, linalg.Map(res, huge, expr.Const[float32](1)), mdspan.ErrMemory, "the view carries its error")
	})
}

func TestMemoryLimit(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const limit = 1 << 20
		res = BackendOf(res).Open(t, resources.MemoryLimit(limit))
		before := res.Stats().BytesInUse
		held := resources.Alloc[byte](res, limit*3/4)
		require.NoError(t, held.Err())
		require.GreaterOrEqual(t, res.Stats().BytesInUse, before+limit*3/4)
		require.ErrorIs(t, resources.Alloc[byte](res, limit/2).Err(), mdspan.ErrMemory)
		require.NoError(t, resources.Free(res, held))
		require.Equal(t, before, res.Stats().BytesInUse)
		require.GreaterOrEqual(t, res.Stats().PeakBytes, int64(limit*3/4))

		for range 10 {
			require.NoError(t, resources.Alloc[byte](res, limit/3).Err(), "unreachable memory is collected")
		}
		require.LessOrEqual(t, res.Stats().PeakBytes, int64(limit))
	})
}

func TestAFormulaKeepsItsViewsAlive(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		n := Size(res, 1<<20, 1<<12)
		f := expr.Of(Upload(t, res, Filled[int32](7, n)).Slice(0, n-3, n))
		for range 3 {
			runtime.GC()
			Upload(t, res, Filled[int32](9, n))
		}
		Equal(t, []int32{7, 7, 7}, evaluate(t, res, f, 3))
	})
}

func TestFreedMemoryIsRefused(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		b, v, g := bench{t, res}, resources.Alloc[float32](res, 4), bench{t, res}.graph()
		part, f := v.Slice(0, 1, 3), expr.Of(v)
		require.NoError(t, resources.Free(res, v))
		require.NoError(t, g.Close())
		_, download := resources.Download(res, v)
		refusals{
			"linalg.Map": {
				"the output":     linalg.Map(res, v, b.in(4)),
				"a leaf":         linalg.Map(res, b.out(4), f),
				"part of a leaf": linalg.Map(res, b.out(2), expr.Of(part)),
			},
			"linalg.Reduce":      {"a leaf of Final": linalg.Reduce(res, b.out(4), b.in(4, 2), linalg.PerRow, expr.Sum, linalg.Final(f.Add))},
			"resources.Copy":     {"the source": resources.Copy(res, b.out(4), v)},
			"resources.Download": {"the source": download},
			"resources.Free":     {"twice": resources.Free(res, v)},
			"sparse.SpMM":        {"the graph": sparse.SpMM(res, b.out(3), sparse.Src(b.out(4)), g, expr.Sum)},
		}.check(t, mdspan.ErrDevice)
	})
}

func TestAClosedHandleIsRefused(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		b := bench{t, res}
		fork, err := res.Fork()
		require.NoError(t, err)
		before := res.Stats().BytesInUse
		v, g := resources.Alloc[float32](fork, 4), mustGraph(t, fork, []int{0}, []int{0}, 1, 1)
		require.NoError(t, fork.Close())
		require.Equal(t, before, res.Stats().BytesInUse, "Close frees what was allocated through the handle")

		_, forked := fork.Fork()
		_, built := sparse.FromEdges(fork, mdspan.Of([]int{0}), mdspan.Of([]int{0}), 1, 1)
		for name, err := range map[string]error{
			"Map":           linalg.Map(fork, b.out(4), b.in(4)),
			"Alloc":         resources.Alloc[float32](fork, 4).Err(),
			"Sync":          fork.Sync(),
			"Fork":          forked,
			"FromEdges":     built,
			"its view":      linalg.Map(res, b.out(4), expr.Of(v)),
			"its graph":     sparse.SpMM(res, b.out(1), sparse.Src(b.out(1)), g, expr.Sum),
			"a nil handle":  linalg.Map(nil, b.out(4), b.in(4)),
			"a zero handle": linalg.Map(&resources.Handle{}, b.out(4), b.in(4)),
		} {
			assert.ErrorIs(t, err, mdspan.ErrDevice, name)
		}
		Equal(t, []int64{0, 1}, evaluate(t, res, expr.Offset(), 2), "the parent is still open")
	})
}

func TestAForkSharesMemoryAndKernels(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		fork, err := res.Fork()
		require.NoError(t, err)
		v := Upload(t, res, Vector[float32](1, 2, 3))
		double := expr.Of(v).Scale(2)
		require.NoError(t, linalg.Map(res, v, double))
		compiled := res.Stats().KernelsCompiled

		require.NoError(t, fork.Wait(res))
		require.NoError(t, linalg.Map(fork, v, double))
		require.Equal(t, compiled, fork.Stats().KernelsCompiled)
		require.NoError(t, res.Wait(fork))
		Equal(t, []float32{4, 8, 12}, Read(t, res, v))
		require.NoError(t, fork.Close())
	})
}

func TestLaunchArgumentsCompileNothing(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const width = 24
		step := func(rows, edges int, rate float32) {
			x, g := Upload(t, res, Normal[float32](1, rows, width)), someGraph(rows, rows, edges).build(t, res)
			out, keys := resources.Alloc[float32](res, rows, width), Upload(t, res, Vector(someKeys(rows)...))
			noise := expr.Uniform[float32](uint64(rows), expr.Offset())
			require.NoError(t, linalg.Map(res, out, expr.Of(x).Scale(rate).Add(noise)))
			require.NoError(t, sparse.SpMM(res, out, sparse.Src(x).Scale(rate), g, expr.Mean, linalg.Init(rate)))
			require.NoError(t, linalg.RowNormalize(res, out, x, linalg.L2, linalg.Epsilon(float64(rate))))
			require.NoError(t, linalg.Reduce(res, resources.Alloc[float32](res, width), expr.Of(x), linalg.PerColumn, expr.Sum))
			require.NoError(t, linalg.Reduce(res, resources.Alloc[float32](res, rows), expr.Of(x), linalg.PerRow, expr.Max))
			require.NoError(t, linalg.ReduceRowsByKey(res, out.Slice(0, 0, groups), expr.Of(x), keys, expr.Sum))
		}
		step(100, 1000, 0.25)
		compiled := res.Stats().KernelsCompiled
		require.Positive(t, compiled)
		for i, rate := range []float32{0, 1, -1, 2, 1e-3} {
			rows := []int{100, 37, 64, 129, 250}[i]
			step(rows, rows*(1+9*i), rate)
			require.Equal(t, compiled, res.Stats().KernelsCompiled, "%d rows, rate %v", rows, rate)
		}
		evaluate(t, res, expr.Offset().Square(), 3)
		require.Greater(t, res.Stats().KernelsCompiled, compiled, "a new formula is compiled")
	})
}

// nthFormula has a structure of its own for each n, whose bits choose its operations.
func nthFormula(n int) (f expr.Expr[int64], atOne int64) {
	f, atOne = expr.Offset(), 1
	for ; n > 0; n /= 2 {
		f, atOne = choose(n%2 == 0, f.AddConst(5), f.Scale(3)), choose(n%2 == 0, atOne+5, atOne*3)
	}
	return f, atOne
}

// Goroutines compile, launch and evict each other's kernels.
func TestTheCacheIsBounded(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const workers, most = 4, 20_000
		evicting := func() bool {
			stats := res.Stats()
			return stats.KernelsCompiled > stats.KernelsCached+100
		}
		var wg sync.WaitGroup
		for worker := range workers {
			wg.Go(func() {
				out := resources.Alloc[int64](res, 2)
				for n := worker; n < Size(res, most, 20) && !evicting(); n += workers {
					f, want := nthFormula(n)
					assert.NoError(t, linalg.Map(res, out, f))
					got, err := resources.Item(res, out.Select(0, 1))
					if !assert.NoError(t, err) || !assert.Equal(t, want, got) {
						return
					}
				}
			})
		}
		wg.Wait()
		require.True(t, Slow(res) || evicting(), "%d kernels are cached", res.Stats().KernelsCached)
		f, want := nthFormula(1)
		require.Equal(t, want, evaluate(t, res, f, 2)[1])
	})
}

func TestGoroutinesShareAHandleAndAGraph(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const width = 33
		e := someGraph(200, 200, Size(res, 8_000, 500))
		g, x := e.build(t, res), Whole[int32](1, -99, 99, 200, width)
		msg := sparse.Src(Upload(t, res, x))
		forward, backward := make([]int32, 200*width), make([]int32, 200*width)
		for _, i := range Indices([]int{len(e.src), width}) {
			forward[e.dst[i[0]]*width+i[1]] += x.At(e.src[i[0]], i[1])
			backward[e.src[i[0]]*width+i[1]] += x.At(e.dst[i[0]], i[1])
		}

		var wg sync.WaitGroup
		for worker := range 8 {
			wg.Go(func() {
				for range Size(res, 10, 2) {
					graph, want := g, forward
					if worker%2 == 1 {
						graph, want = g.Reverse(), backward // Four goroutines race to build it.
					}
					out := resources.Alloc[int32](res, 200, width)
					assert.NoError(t, sparse.SpMM(res, out, msg, graph, expr.Sum))
					got, err := resources.Download(res, out)
					assert.NoError(t, err)
					assert.True(t, slices.Equal(want, got), "goroutine %d", worker)
					assert.NoError(t, resources.Free(res, out))
				}
			})
		}
		wg.Go(runtime.GC)
		wg.Wait()
	})
}
