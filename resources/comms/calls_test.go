package comms_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/conformance"
	"github.com/skiff/skiff/internal/testkit/ranks"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/resources/comms"
)

func TestMain(m *testing.M) { ranks.Main(m) }

type message = comms.Message[int32]

func eachWorld(t *testing.T, body func(t *testing.T, ctx context.Context, res *resources.Handle, c *comms.Communicator)) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		for _, size := range []int{1, 3, 4} {
			t.Run(fmt.Sprint(size), func(t *testing.T) {
				ranks.Each(t, res, size, func(ctx context.Context, res *resources.Handle, c *comms.Communicator) { body(t, ctx, res, c) })
			})
		}
	})
}

// series is first, first+1, … as an array of the given extents.
func series(first int, extents ...int) []int32 {
	values := make([]int32, conformance.Count(extents))
	for i := range values {
		values[i] = int32(first + i)
	}
	return values
}

func TestExchangeBetweenAllPairs(t *testing.T) {
	eachWorld(t, func(t *testing.T, ctx context.Context, res *resources.Handle, c *comms.Communicator) {
		for _, scale := range []int{0, 1, 2000} { // the last is past MPI's eager limit
			var send, recv []message
			for peer := range c.Size() {
				rows := scale * (peer + 1)
				send = append(send, message{peer, resources.Upload(res, mdspan.Of(series(100*c.Rank()+peer, rows, 3), rows, 3))})
				recv = append(recv, message{peer, resources.Alloc[int32](res, 3, scale*(c.Rank()+1)).Transpose()})
			}
			slices.Reverse(recv)
			require.NoError(t, comms.Exchange(ctx, res, send, recv))
			for _, m := range recv {
				conformance.Equal(t, series(100*m.Peer+c.Rank(), m.View.Len()), conformance.Read(t, res, m.View))
			}
		}
	})
}

func TestExchangeInPlaceOnTheHost(t *testing.T) {
	eachWorld(t, func(t *testing.T, ctx context.Context, res *resources.Handle, c *comms.Communicator) {
		x, next, previous := series(c.Rank(), 5), (c.Rank()+1)%c.Size(), (c.Rank()+c.Size()-1)%c.Size()
		require.NoError(t, comms.Exchange(ctx, res, []message{{next, mdspan.Of(x)}}, []message{{previous, mdspan.Of(x)}}))
		assert.Equal(t, series(previous, 5), x)

		want := comms.Stats{StagingBytes: 2 * 24}
		if c.Size() > 1 {
			want.MessagesSent, want.BytesSent = 1, 20+8
		}
		assert.Equal(t, want, c.Stats())
	})
}

func TestExchangeIntoColumnsInAnyOrder(t *testing.T) {
	ranks.Each(t, cpu(t), 4, func(ctx context.Context, res *resources.Handle, c *comms.Communicator) {
		table := zeros(2, 4)
		var send, recv []message
		for _, peer := range []int{2, 0, 3, 1} {
			send = append(send, message{peer, mdspan.Of([]int32{int32(c.Rank()), int32(peer)})})
			recv = append(recv, message{peer, table.Select(1, peer)})
		}
		require.NoError(t, comms.Exchange(ctx, res, send, recv))
		own := int32(c.Rank())
		assert.Equal(t, []int32{0, 1, 2, 3, own, own, own, own}, conformance.Read(t, res, table))

		// It shares an element with column 0 alone, and two other columns start between the two.
		recv[2].View = table.Reshape(8).Slice(0, 3, 5)
		err := comms.Exchange(ctx, res, send, recv)
		assert.ErrorIs(t, err, mdspan.ErrOverlap)
		assert.ErrorContains(t, err, "from rank 3 [2] shares memory with the view received from rank 0")
	})
}

func TestAllGather(t *testing.T) {
	eachWorld(t, func(t *testing.T, ctx context.Context, res *resources.Handle, c *comms.Communicator) {
		for _, extents := range [][]int{{}, {0}, {2, 3}} {
			x := resources.Upload(res, mdspan.Of(series(c.Rank()*conformance.Count(extents), extents...)).Reshape(extents...))
			out := resources.Alloc[int32](res, append([]int{c.Size()}, extents...)...)
			require.NoError(t, comms.AllGather(ctx, res, out, x))
			conformance.Equal(t, series(0, out.Len()), conformance.Read(t, res, out))
		}
	})
}

func TestAllReduce(t *testing.T) {
	reducers := map[expr.Reducer]func(a, b int32) int32{
		expr.Sum:                      func(a, b int32) int32 { return a + b },
		expr.Max:                      func(a, b int32) int32 { return max(a, b) },
		expr.Fold(0, expr.Xor[int32]): func(a, b int32) int32 { return a ^ b },
	}
	order := slices.SortedFunc(maps.Keys(reducers), func(a, b expr.Reducer) int { return strings.Compare(a.String(), b.String()) })
	eachWorld(t, func(t *testing.T, ctx context.Context, res *resources.Handle, c *comms.Communicator) {
		for _, r := range order {
			for _, length := range []int{0, 1, 5, 103} {
				of := func(rank int) []int32 { return conformance.Whole[int32](uint64(rank), -99, 99, length).Data }
				want := of(0)
				for rank := 1; rank < c.Size(); rank++ {
					for i, v := range of(rank) {
						want[i] = reducers[r](want[i], v)
					}
				}
				x := resources.Upload(res, mdspan.Of(of(c.Rank())))
				require.NoError(t, comms.AllReduce(ctx, res, x, x, r))
				conformance.Equal(t, want, conformance.Read(t, res, x), "%v of %d", r, length)
			}
		}
	})
}

func TestAllReduceGivesTheBitsOfOneProcess(t *testing.T) {
	mean := func(ctx context.Context, res *resources.Handle, rank int) []float32 {
		x, out := conformance.Upload(t, res, conformance.Normal[float32](uint64(rank), 7, 9)), resources.Alloc[float32](res, 9, 7).Transpose()
		require.NoError(t, comms.AllReduce(ctx, res, out, x, expr.Mean))
		return conformance.Read(t, res, out)
	}
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		var want []float32
		require.NoError(t, comms.Run(t.Context(), 4, func(c *comms.Communicator) error {
			fork, err := res.Fork()
			require.NoError(t, err)
			defer fork.Close()
			require.NoError(t, comms.Attach(fork, c))
			if got := mean(t.Context(), fork, c.Rank()); c.Rank() == 0 {
				want = got
			}
			return nil
		}))
		ranks.Each(t, res, 4, func(ctx context.Context, res *resources.Handle, c *comms.Communicator) {
			conformance.Equal(t, want, mean(ctx, res, c.Rank()))
		})
	})
}

func TestBarrierWaitsForTheLastRank(t *testing.T) {
	var arrived atomic.Int32
	require.NoError(t, comms.Run(t.Context(), 64, func(c *comms.Communicator) error {
		for round := range int32(20) {
			arrived.Add(1)
			require.NoError(t, c.Barrier(t.Context()))
			assert.GreaterOrEqual(t, arrived.Load(), 64*(round+1))
		}
		return nil
	}))
}
