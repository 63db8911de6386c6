package conformance

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

func TestGradientThroughAnIndexWithoutExtent(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		table, grad := Upload(t, res, Filled[float32](1, 2, 1)), Output[float32](t, res, RowMajor, 2, 1)
		gradOut := Upload(t, res, Vector[float32](1, 10, 100).Shaped(3, 1))
		require.NoError(t, linalg.MapBwd(res, grad, table, gradOut, expr.Gather(table, expr.Mod(expr.Index(0), expr.Const[int64](2)))))
		Equal(t, []float32{101, 10}, Read(t, res, grad))
		err := Outcome(res, linalg.MapBwd(res, grad, table, gradOut, expr.Gather(table, expr.Index(0))))
		assert.ErrorContains(t, err, "index 2 at position 2 is outside [0, 2)")
	})
}

func TestGradientByTypeWithoutEdges(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		g := typedEdges{edgeList{nil, nil, 3, 3}, []int{}, 2}.build(t, res)
		table, grad := Upload(t, res, Filled[float32](1, 2, 1)), Output[float32](t, res, RowMajor, 2, 1)
		require.NoError(t, sparse.SpMMBwd(res, grad, table, Upload(t, res, Filled[float32](1, 3, 1)), expr.Gather(table, sparse.EdgeType()), g, expr.Sum))
		Equal(t, []float32{0, 0}, Read(t, res, grad))
	})
}

func TestEdgeIDsAndBucketsWithoutEdges(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		none := mdspan.Of([]int{})
		g, err := sparse.FromCSC(res, mdspan.Of([]int{0, 0, 0}), none, 0, sparse.EdgeIDs(none))
		require.NoError(t, err)
		out, msg := Output[float32](t, res, RowMajor, 2, 1), sparse.Src(resources.Alloc[float32](res, 0, 1))
		require.NoError(t, sparse.ReduceBuckets(res, out, msg, g, func(sparse.NodeBatch[float32]) error { return assert.AnError }))
		Equal(t, []float32{0, 0}, Read(t, res, out))
	})
}

func TestGradientsThatWouldBeWrongAreRefused(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		b := bench{t, res}
		g, x, offsets := b.graph(), b.out(4, 2), Upload(t, res, Vector(0, 5))
		rows, _ := sparse.ByDestination(sparse.Src(x), g)
		assert.ErrorContains(t, linalg.ReduceSegmentsBwd(res, b.out(4, 2), x, b.out(1, 2), rows, offsets, expr.Sum), "pass the message itself to SpMMBwd")
		assert.ErrorContains(t, sparse.SpMMBwd(res, b.out(4, 2), x, b.out(3, 7), sparse.Src(x), g, expr.Sum), "gradOut is [3 7] but needs 2 columns, as Src operand is [4 2]")

		grad, node := Output[float32](t, res, RowMajor, 1, 2), Upload(t, res, Filled[float32](1, 1, 2))
		assert.ErrorIs(t, Outcome(res, sparse.PoolN2SBwd(res, grad, node, node, offsets, expr.Sum)), mdspan.ErrIndex, "one node is not five")
	})
}

func TestBatchedFlowGraphsHaveNoOwnRows(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		batch := func(graphs ...*sparse.Graph) *sparse.Graph {
			g, _, err := sparse.Batch(res, graphs...)
			require.NoError(t, err)
			return g
		}
		b, none := bench{t, res}, mdspan.View[float32]{}
		flow, square := mustGraph(t, res, []int{1}, []int{0}, 2, 1), mustGraph(t, res, []int{0}, []int{0}, 1, 1)
		g := batch(batch(flow, square))
		refusal := func(_ *sparse.Graph, err error) error { return err }
		refusals{
			"sparse.AggConcatN2NFwd": {"no own": sparse.AggConcatN2NFwd(res, b.out(2, 2), b.out(3, 1), none, g, expr.Sum)},
			"sparse.SpMM":            {"spare rows": sparse.SpMM(res, b.out(2, 1), sparse.Dst(b.out(3, 1)), g, expr.Sum)},
			"sparse.WithSelfLoops":   {"shifted": refusal(sparse.WithSelfLoops(res, g))},
			"sparse.Undirected":      {"square by chance": refusal(sparse.Undirected(res, batch(flow, flow.Reverse())))},
		}.check(t, mdspan.ErrShape)

		x, out := Upload(t, res, Vector[float32](1, 2, 3).Shaped(3, 1)), Output[float32](t, res, RowMajor, 2, 2)
		require.NoError(t, sparse.AggConcatN2NFwd(res, out, x, Upload(t, res, Vector[float32](1, 3).Shaped(2, 1)), g, expr.Sum))
		Equal(t, []float32{2, 1, 3, 3}, Read(t, res, out))
		require.NoError(t, sparse.AggConcatN2NFwd(res, out, x, none, batch(square, flow), expr.Sum), "only the last is not square")
		Equal(t, []float32{1, 1, 3, 2}, Read(t, res, out))
	})
}

func TestAbsentEdgeTypesDoNothing(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		ends := mdspan.Of([]int{0})
		g, err := sparse.FromEdges(res, ends, ends, 1, 1, sparse.EdgeTypes(mdspan.View[int]{}, 3))
		require.NoError(t, err)
		assert.Zero(t, g.NumEdgeTypes())
	})
}
