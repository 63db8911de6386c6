package conformance

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

// readBack verifies the edges and types that g reports, and those of its reverse.
func (e typedEdges) readBack(t *testing.T, res *resources.Handle, g *sparse.Graph) {
	t.Helper()
	equal := func(want []int, got expr.Expr[int64]) {
		Equal(t, Convert[int64](Vector(want...)).Data, evaluate(t, res, got, len(e.src)))
	}
	e.check(t, res, g)
	src, dst := g.Edges()
	equal(e.src, src)
	equal(e.dst, dst)
	src, dst = g.Reverse().Edges()
	equal(e.dst, src)
	equal(e.src, dst)
	require.Equal(t, e.numTypes, g.NumEdgeTypes())
	if e.numTypes > 0 {
		equal(e.types, g.EdgeTypes())
	} else {
		require.ErrorContains(t, linalg.Map(res, resources.Alloc[int64](res, len(e.src)), g.EdgeTypes()), "the option EdgeTypes")
	}
}

func TestFromELL(t *testing.T) { EachBackend(t, testFromELL) }

func testFromELL(t *testing.T, res *resources.Handle) {
	table, counts := Vector[int16](4, 4, -7, 99, 99, 99, 1, 0, 3, 2, -1, -1).Shaped(4, 3), Vector[int16](2, 0, 3, 1)
	keep := Thin(t, res, 9)
	for _, layout := range Layouts(res) {
		if keep() {
			g, err := sparse.FromELL(res, Place(t, res, layout, table), Place(t, res, layout, counts), 5)
			require.NoError(t, err)
			typedEdges{edgeList: edgeList{[]int{4, 4, 1, 0, 3, 2}, []int{0, 0, 2, 2, 2, 3}, 5, 4}}.readBack(t, res, g)
		}
	}
	types := []int{1, 0, 0, 1, 1, 0}
	g, err := sparse.FromELL(res, mdspan.Of(table.Data, 4, 3), mdspan.Of(counts.Data), 5,
		sparse.EdgeIDs(mdspan.Of([]int{5, 4, 3, 2, 1, 0})), sparse.EdgeTypes(mdspan.Of(types), 2))
	require.NoError(t, err)
	typedEdges{edgeList{[]int{2, 3, 0, 1, 4, 4}, []int{3, 2, 2, 2, 0, 0}, 5, 4}, types, 2}.readBack(t, res, g)

	for _, extents := range [][]int{{0, 0}, {0, 3}, {4, 0}, {4, 3}} {
		g, err := sparse.FromELL(res, mdspan.Of(table.Data, extents...), mdspan.Of(make([]int16, extents[0])), 0)
		require.NoError(t, err, extents)
		edgeList{numDst: extents[0]}.check(t, res, g)
	}
}

func TestBadELL(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		table := mdspan.Of([]int16{0, 9, 1, 7}, 2, 2)
		refusal := func(table mdspan.View[int16], counts ...int16) error {
			_, err := sparse.FromELL(res, table, mdspan.Of(counts), 5)
			return err
		}
		requireBadIndex(t, res, refusal(table, 1, 2), 7, 3, 5)
		requireBadIndex(t, res, refusal(table, 1, 3), 3, 1, 3)
		requireBadIndex(t, res, refusal(table, -1, 0), -1, 0, 3)
		refusals{"sparse.FromELL": {
			"a row without a count": refusal(table, 1),
			"a vector":              refusal(table.Reshape(4), 1, 1, 1, 1),
			"no table":              refusal(mdspan.View[int16]{}),
		}}.check(t, mdspan.ErrShape)
	})
}

func TestRefusedGraphsNameThePosition(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		v := func(values ...int64) mdspan.View[int64] { return mdspan.Of(values) }
		refusal := func(_ *sparse.Graph, err error) error { return err }
		for want, err := range map[string]error{
			"destination 2 at position 1 is outside [0, 2)": refusal(sparse.FromEdges(res, v(0, 1), v(0, 2), 3, 2)),
			"offset 1 at position 2 is out of place":        refusal(sparse.FromCSC(res, v(0, 2, 1, 2), v(0, 1), 3)),
			"edge id 2 at position 1 is outside [0, 2)":     refusal(sparse.FromCSC(res, v(0, 2), v(0, 1), 3, sparse.EdgeIDs(v(0, 2)))),
			"edge type -1 at position 1 is outside [0, 4)":  refusal(sparse.FromCSC(res, v(0, 2), v(0, 1), 3, sparse.EdgeTypes(v(0, -1), 4))),
		} {
			assert.ErrorContains(t, err, want)
		}
	})
}

func TestSelfLoopsAndUndirected(t *testing.T) { EachBackend(t, testSelfLoopsAndUndirected) }

func testSelfLoopsAndUndirected(t *testing.T, res *resources.Handle) {
	must := func(g *sparse.Graph, err error) *sparse.Graph {
		require.NoError(t, err)
		return g
	}
	square := typedEdges{edgeList{[]int{2, 1, 0}, []int{0, 1, 2}, 3, 3}, []int{1, 0, 0}, 2}
	g := square.build(t, res)
	looped, both := must(sparse.WithSelfLoops(res, g)), must(sparse.Undirected(res, g))
	require.NoError(t, g.Close(), "a derived graph stands alone")
	typedEdges{edgeList{[]int{2, 1, 0, 0, 1, 2}, []int{0, 1, 2, 0, 1, 2}, 3, 3}, []int{1, 0, 0, 2, 2, 2}, 3}.readBack(t, res, looped)
	typedEdges{edgeList{[]int{2, 1, 0, 0, 1, 2}, []int{0, 1, 2, 2, 1, 0}, 3, 3}, []int{1, 0, 0, 1, 0, 0}, 2}.readBack(t, res, both)

	sampled := mustGraph(t, res, []int{3}, []int{1}, 4, 2)
	typedEdges{edgeList: edgeList{[]int{3, 0, 1}, []int{1, 0, 1}, 4, 2}}.readBack(t, res, must(sparse.WithSelfLoops(res, sampled)))
	edgeList{}.check(t, res, must(sparse.Undirected(res, must(sparse.WithSelfLoops(res, edgeList{}.build(t, res))))))

	refusal := func(_ *sparse.Graph, err error) error { return err }
	refusals{
		"sparse.WithSelfLoops": {"too few sources": refusal(sparse.WithSelfLoops(res, sampled.Reverse())), "no graph": refusal(sparse.WithSelfLoops(res, nil))},
		"sparse.Undirected":    {"bipartite": refusal(sparse.Undirected(res, sampled)), "no graph": refusal(sparse.Undirected(res, nil))},
	}.check(t, mdspan.ErrShape)
	assert.ErrorIs(t, refusal(sparse.Undirected(res, g)), mdspan.ErrDevice)
}

func TestBatch(t *testing.T) { EachBackend(t, testBatch) }

func testBatch(t *testing.T, res *resources.Handle) {
	first, second := typedEdges{edgeList{[]int{2, 0}, []int{1, 0}, 3, 2}, []int{2, 0}, 3}, typedEdges{edgeList{[]int{1}, []int{0}, 2, 2}, []int{1}, 2}
	empty := typedEdges{types: []int{}, numTypes: 1}.build(t, res)
	g, offsets, err := sparse.Batch(res, first.build(t, res), empty, second.build(t, res).Reverse(), empty)
	require.NoError(t, err)
	typedEdges{edgeList{[]int{2, 0, 3}, []int{1, 0, 3}, 5, 4}, []int{2, 0, 1}, 3}.readBack(t, res, g)
	Equal(t, []int64{0, 2, 2, 4, 4}, Read(t, res, offsets))
	pooled, winners := Output[float32](t, res, RowMajor, 4), Output[int32](t, res, RowMajor, 4)
	require.NoError(t, sparse.PoolN2SFwd(res, pooled, Upload(t, res, Vector[float32](-2, -1, 5, 3)), offsets, expr.Max, linalg.Arg(winners)))
	Equal(t, []float32{-1, 0, 5, 0}, Read(t, res, pooled))
	Equal(t, []int32{1, -1, 2, -1}, Read(t, res, winners))

	g, offsets, err = sparse.Batch(res)
	require.NoError(t, err)
	edgeList{}.check(t, res, g)
	Equal(t, []int64{0}, Read(t, res, offsets))

	_, _, err = sparse.Batch(res, empty, empty, g)
	assert.ErrorContains(t, err, "sparse.Batch: graph 2: shape mismatch: of this graph and graph 0, only one has edge types")
	_, _, err = sparse.Batch(res, g, nil)
	assert.ErrorContains(t, err, "graph 1: shape mismatch: there is no graph")
}

// A large graph whose edges are in order keeps no ids, and any other does.
func TestABatchOfGraphsWithAndWithoutIDs(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		sorted, shuffled := someGraph(23, 17, 300), someGraph(9, 11, 40)
		slices.Sort(sorted.dst)
		slices.Reverse(shuffled.dst)
		for _, parts := range [][]edgeList{{sorted, sorted}, {sorted, shuffled, sorted}, {shuffled, {numSrc: 2, numDst: 3}, shuffled}} {
			var want edgeList
			var graphs []*sparse.Graph
			for _, part := range parts {
				for e := range part.src {
					want.src, want.dst = append(want.src, want.numSrc+part.src[e]), append(want.dst, want.numDst+part.dst[e])
				}
				want.numSrc, want.numDst, graphs = want.numSrc+part.numSrc, want.numDst+part.numDst, append(graphs, part.build(t, res))
			}
			g, _, err := sparse.Batch(res, graphs...)
			require.NoError(t, err)
			for _, part := range graphs {
				require.NoError(t, part.Close())
			}
			typedEdges{edgeList: want}.readBack(t, res, g)
		}
	})
}

func TestGraphsWithWideIndices(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		e := someGraph(23, 17, 1200)
		slices.Reverse(e.dst)
		size := func() int64 {
			before := res.Stats().BytesInUse
			g := e.build(t, res)
			defer g.Close()
			return res.Stats().BytesInUse - before
		}
		narrow, limit := size(), plan.NarrowLimit
		plan.NarrowLimit = -1
		defer func() { plan.NarrowLimit = limit }()
		require.Equal(t, 2*narrow, size())

		typedEdges{edgeList: e}.readBack(t, res, e.build(t, res))
		testConstructors[int32](t, res)
		testFromELL(t, res)
		testSelfLoopsAndUndirected(t, res)
		testBatch(t, res)
		testMedianOfBuckets(t, res)
		t.Run("aggregations", func(t *testing.T) { testAggregations[float32](t, res) })
		t.Run("relational", func(t *testing.T) { testRelational[float32](t, res) })
		t.Run("attention", func(t *testing.T) { testGAT[float32](t, res) })
	})
}
