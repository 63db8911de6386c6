package partition_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/conformance"
	"github.com/skiff/skiff/internal/testkit/ranks"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/resources/comms"
	"github.com/skiff/skiff/sparse"
	"github.com/skiff/skiff/sparse/partition"
)

func TestEvenRange(t *testing.T) {
	for rank, want := range []partition.Range{{0, 3}, {3, 6}, {6, 8}, {8, 10}} {
		assert.Equal(t, want, must(partition.EvenRange(10, 4, rank)))
	}
	for sentinel, cases := range map[error][][3]int{mdspan.ErrShape: {{3, 4, 0}, {3, 0, 0}}, mdspan.ErrIndex: {{9, 4, 4}, {9, 4, -1}}} {
		for _, c := range cases {
			_, err := partition.EvenRange(c[0], c[1], c[2])
			assert.ErrorIs(t, err, sentinel)
		}
	}
}

func onFourRanks(t *testing.T, body func(t *testing.T, ctx context.Context, res *resources.Handle, rank int)) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		ranks.Each(t, res, 4, func(ctx context.Context, res *resources.Handle, c *comms.Communicator) { body(t, ctx, res, c.Rank()) })
	})
}

// ringPart gives each of four ranks a quarter of the nodes, and one edge from the next rank.
func ringPart(rank, numNodes int) (src, dst []int, owned partition.Range) {
	owned = must(partition.EvenRange(numNodes, 4, rank))
	return []int{owned.Hi % numNodes}, []int{owned.Lo}, owned
}

func TestOneRankBringsBadEdges(t *testing.T) {
	onFourRanks(t, func(t *testing.T, ctx context.Context, res *resources.Handle, rank int) {
		for _, odd := range []struct {
			src, dst []int
			owned    partition.Range
			text     string
		}{
			{[]int{0}, []int{4}, partition.Range{3, 6}, "rank 2 owns the nodes [3, 6), and must own at least one, starting at 4"},
			{nil, nil, partition.Range{4, 4}, "rank 2 owns the nodes [4, 4)"},
			{[]int{0, 8}, []int{4, 5}, partition.Range{4, 6}, "source 8 at position 1 is outside [0, 8)"},
			{[]int{-1}, []int{4}, partition.Range{4, 6}, "source -1 at position 0"},
			{[]int{0}, []int{6}, partition.Range{4, 6}, "destination 6 at position 0 is outside [4, 6), this rank's nodes"},
			{[]int{0, 1}, []int{4}, partition.Range{4, 6}, "src is [2] but dst is [1]"},
		} {
			src, dst, owned := ringPart(rank, 8)
			if rank == 2 {
				src, dst, owned = odd.src, odd.dst, odd.owned
			}
			g, err := partition.FromEdges(ctx, res, mdspan.Of(src), mdspan.Of(dst), owned)
			assert.Nil(t, g)
			assert.ErrorContains(t, err, odd.text)
		}
	})
}

func TestOneRankMakesAnotherCall(t *testing.T) {
	onFourRanks(t, func(t *testing.T, ctx context.Context, res *resources.Handle, rank int) {
		src, dst, owned := ringPart(rank, 8)
		build := func() *partition.Graph {
			return must(partition.FromEdges(ctx, res, mdspan.Of(src), mdspan.Of(dst), owned))
		}
		g, twin, closed := build(), build(), build()
		require.NoError(t, closed.Close())
		alloc := func(extents ...int) mdspan.View[float32] { return resources.Alloc[float32](res, extents...) }
		x, out := alloc(3, 4), alloc(2, 4)
		spmm := func(out mdspan.View[float32], msg expr.Expr[float32], g *partition.Graph) func() error {
			return func() error { return partition.SpMM(ctx, res, out, msg, g, expr.Sum) }
		}
		msg := sparse.Src(x)
		for _, odd := range []struct {
			call func() error
			text string
		}{
			{spmm(alloc(2, 5), sparse.Src(alloc(3, 5)), g), "with rows of float32 [5]"},
			{spmm(out, sparse.Src(alloc(2, 4)), g), "needs NumRows = 3 rows: 2 for the owned nodes, then 1 for the halo"},
			{spmm(alloc(3, 4), msg, g), "sparse.SpMM: shape mismatch"},
			{spmm(out, msg.Add(sparse.Src(alloc(3, 4))), g), "with 2 views under Src"},
			{spmm(out, msg.Mul(expr.Cast[float32](sparse.SrcOutDegree())), g), "SrcOutDegree in a message"},
			{spmm(out, expr.Take(expr.Of(x).Neg(), 0, sparse.SrcID()), g), "SrcID in a message"},
			{spmm(out, msg, twin), "the ranks disagree"},
			{spmm(out, msg, closed), "has been freed"},
			{spmm(out, msg, nil), "there is no graph"},
			{func() error { return partition.SpMMBwd(ctx, res, alloc(3, 4), x, out, msg, g, expr.Sum) }, "rank 3 is at partition.SpMMBwd"},
		} {
			call := spmm(out, msg, g)
			if rank == 3 {
				call = odd.call
			}
			assert.ErrorContains(t, call(), odd.text)
		}
		assert.NoError(t, spmm(out, msg, g)())
	})
}

// Rank 0 has four nodes of a graph of four million, and must not pay for the rest.
func TestMemoryDoesNotFollowTheWholeGraph(t *testing.T) {
	const numNodes = 1 << 22
	require.NoError(t, comms.Run(t.Context(), 2, func(c *comms.Communicator) error {
		owned, src, limit := partition.Range{Lo: 0, Hi: 4}, []int{numNodes - 1, 2}, int64(1<<20)
		if c.Rank() == 1 {
			owned, src, limit = partition.Range{Lo: 4, Hi: numNodes}, []int{0, 9}, 0
		}
		res := must(resources.New(resources.MemoryLimit(limit)))
		defer res.Close()
		require.NoError(t, comms.Attach(res, c))
		g, err := partition.FromEdges(t.Context(), res, mdspan.Of(src), mdspan.Of([]int{owned.Lo, owned.Lo}), owned)
		require.NoError(t, err)
		assert.Equal(t, []int64{int64(src[0])}, g.Halo())
		require.NoError(t, g.Close())
		assert.Zero(t, res.Stats().BytesInUse)
		return nil
	}))
}
