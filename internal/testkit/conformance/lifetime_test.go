package conformance

import (
	"errors"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/emulator"
	"github.com/skiff/skiff/internal/testkit/memstat"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

func heapBytes() int64 {
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func forkOf(t *testing.T, res *resources.Handle) *resources.Handle {
	t.Helper()
	fork, err := res.Fork()
	require.NoError(t, err)
	return fork
}

// wideGraph has one edge, and takes four bytes for each node.
func wideGraph(t *testing.T, res *resources.Handle, bytes int) *sparse.Graph {
	return mustGraph(t, res, []int{0}, []int{0}, 1, bytes/4)
}

func TestWhatIsDroppedDoesNotPileUp(t *testing.T) {
	const size, rounds = 4 << 20, 100
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		drops := map[string]func(){
			"views": func() { require.NoError(t, resources.Alloc[byte](res, size).Err()) },
			"forks": func() { require.NoError(t, resources.Alloc[byte](forkOf(t, res), size).Err()) },
		}
		if OnHost(res) {
			drops["graphs"] = func() { wideGraph(t, res, size) }
			drops["small views"] = func() {
				for range 1000 {
					require.NoError(t, resources.Alloc[byte](res, size/1000).Err())
				}
			}
		}
		for name, drop := range drops {
			before, most := memstat.LiveBytes(), int64(0)
			for range rounds {
				if drop(); OnHost(res) {
					most = max(most, heapBytes()-before)
				} else {
					most = max(most, res.Stats().BytesInUse)
				}
			}
			// The collector lets garbage grow with what other tests left alive.
			assert.Less(t, most, 2*before+size*rounds/3, name)
		}
		if BackendOf(res).emulated {
			for range 300 {
				forkOf(t, res)
			}
			assert.Less(t, emulator.Count(t, "streams"), 100)
		}
	})
}

func TestWhatIsFreedHoldsNothing(t *testing.T) {
	const size, count = 2 << 20, 16
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		before, fork := memstat.LiveBytes(), forkOf(t, res)
		var stored []any
		var frees []func() error
		for range count {
			v, g := resources.Alloc[byte](res, size), wideGraph(t, res, Size(res, size, 64))
			v2 := resources.Alloc[byte](fork, size)
			stored = append(stored, v, v.Slice(0, 5, 9), expr.Of(v), g, g.InDegrees(), v2)
			frees = append(frees, func() error { return resources.Free(res, v) }, g.Close)
		}
		for range count * size / 4096 * choose(OnHost(res), 1, 0) {
			stored = append(stored, resources.Alloc[byte](fork, 4096))
		}
		for _, free := range append(frees, fork.Close) {
			require.NoError(t, free())
		}
		require.Zero(t, res.Stats().BytesInUse)
		require.Less(t, memstat.LiveBytes()-before, int64(size*count/2))
		runtime.KeepAlive(stored)
	})
}

func TestAnAddressThatWasGivenOutStaysHarmless(t *testing.T) {
	const n = 1 << 18
	res := backends[0].Open(t)
	v := resources.Alloc[int32](res, n)
	address, err := resources.Pointer(res, v)
	require.NoError(t, err)
	alias := resources.Wrap[int32](res, address, v, []int{n}, nil)
	require.NoError(t, resources.Free(res, v))
	next := resources.Alloc[int32](res, n)
	alias.Set(7, 0)
	require.Zero(t, next.At(0))
}

// Another goroutine takes the memory away from a loop of calls, and allocates as much again.
func TestMemoryIsTakenAwayDuringACall(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const side = 256
		type victim struct {
			owner, caller *resources.Handle
			out           mdspan.View[float32]
			order         mdspan.View[int32]
			graph         *sparse.Graph
		}
		host := Filled[float32](1, side, side)
		ones, keys := Upload(t, res, host), Upload(t, res, Whole[int32](1, 0, 3, side*side))
		calls := map[string]func(victim) error{
			"Map": func(v victim) error { return linalg.Map(v.caller, v.out, expr.Of(ones).AddConst(1)) },
			"Gemm": func(v victim) error {
				return linalg.Gemm(v.caller, v.out, ones.Slice(1, 0, 8), ones.Slice(0, 0, 8), 1, 0)
			},
			"Copy": func(v victim) error { return resources.Copy(v.caller, v.out, mdspan.Of(host.Data, side, side)) },
			"SpMM": func(v victim) error {
				return sparse.SpMM(v.caller, v.out, sparse.Src(ones), v.graph.Reverse(), expr.Sum)
			},
			"GroupByKey": func(v victim) error {
				return linalg.GroupByKey(v.caller, resources.Alloc[int32](v.caller, 5), v.order, keys)
			},
		}
		takers := map[string]func(victim) error{
			"Free": func(v victim) error {
				return errors.Join(resources.Free(v.owner, v.out), resources.Free(v.owner, v.order), v.graph.Close())
			},
			"closing the owner": func(v victim) error { return v.owner.Close() },
			"closing both":      func(v victim) error { return errors.Join(v.caller.Close(), v.owner.Close()) },
		}
		before := res.Stats().BytesInUse
		for callName, call := range calls {
			for takerName, take := range takers {
				for round := range Size(res, 20, 2) {
					v := victim{owner: forkOf(t, res)}
					v.out, v.order = resources.Alloc[float32](v.owner, side, side), resources.Alloc[int32](v.owner, side*side)
					v.graph = someGraph(side, side, side).build(t, v.owner)
					if v.caller = v.owner; round%2 == 1 {
						v.caller = forkOf(t, v.owner)
					}
					var wg sync.WaitGroup
					started := make(chan struct{})
					wg.Go(func() {
						err := call(v)
						for close(started); err == nil; {
							err = Outcome(v.caller, call(v))
						}
						assert.ErrorIs(t, err, mdspan.ErrDevice, "%s during %s", takerName, callName)
					})
					<-started
					require.NoError(t, take(v))
					next := []mdspan.View[int32]{resources.Alloc[int32](res, side*side), resources.Alloc[int32](res, side*side)}
					wg.Wait()
					require.NoError(t, errors.Join(v.caller.Close(), v.owner.Close()))
					for _, fresh := range next {
						written := slices.ContainsFunc(Read(t, res, fresh), func(e int32) bool { return e != 0 })
						require.False(t, written, "%s during %s", takerName, callName)
						require.NoError(t, resources.Free(res, fresh))
					}
					require.Equal(t, before, res.Stats().BytesInUse, "%s during %s", takerName, callName)
				}
			}
		}
		runtime.KeepAlive([]any{ones, keys})
	})
}
