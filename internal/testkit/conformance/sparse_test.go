package conformance

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/exp/constraints"
	"gonum.org/v1/gonum/mat"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

// edgeList is a graph on the host, by edge id.
type edgeList struct {
	src, dst       []int
	numSrc, numDst int
}

// someGraph has parallel edges, and its first and last destinations have no edge.
func someGraph(numSrc, numDst, numEdges int) edgeList {
	g := edgeList{Whole[int](1, 0, numSrc, numEdges).Data, Whole[int](2, 1, numDst-1, numEdges).Data, numSrc, numDst}
	g.src[0], g.src[1], g.src[2], g.dst[2] = 0, numSrc-1, numSrc-1, g.dst[1]
	return g
}

func mustGraph(t T, res *resources.Handle, src, dst []int, numSrc, numDst int) *sparse.Graph {
	t.Helper()
	g, err := sparse.FromEdges(res, mdspan.Of(src), mdspan.Of(dst), numSrc, numDst)
	require.NoError(t, err)
	return g
}

func (e edgeList) build(t T, res *resources.Handle) *sparse.Graph {
	t.Helper()
	return mustGraph(t, res, e.src, e.dst, e.numSrc, e.numDst)
}

// csc returns the graph by destination, with each destination's edges in descending order of id.
func (e edgeList) csc() (offsets, indices, ids Array[int]) {
	ids = Tabulate([]int{len(e.src)}, func(i []int) int { return i[0] })
	slices.SortFunc(ids.Data, func(a, b int) int { return cmp.Or(e.dst[a]-e.dst[b], b-a) })
	return Vector(offsetsOf(e.dst, e.numDst)...), Tabulate(ids.Extents, func(i []int) int { return e.src[ids.At(i...)] }), ids
}

func degrees(ends []int, n int) []int64 {
	counts := make([]int64, n)
	for _, node := range ends {
		counts[node]++
	}
	return counts
}

// check verifies that g has exactly these edges, under these ids.
func (e edgeList) check(t T, res *resources.Handle, g *sparse.Graph) {
	t.Helper()
	require.Equal(t, []int{e.numSrc, e.numDst, len(e.src)}, []int{g.NumSrc(), g.NumDst(), g.NumEdges()})
	in, out := degrees(e.dst, e.numDst), degrees(e.src, e.numSrc)
	Equal(t, in, evaluate(t, res, g.InDegrees(), e.numDst), "InDegrees")
	Equal(t, out, evaluate(t, res, g.OutDegrees(), e.numSrc), "OutDegrees")

	// Squaring ties an edge's properties to each other: a plain sum could not tell if two edges had swapped them.
	msg := expr.Const[int64](0)
	for _, property := range []expr.Expr[int64]{sparse.SrcID(), sparse.DstID(), sparse.EdgeID(), expr.Index(0), sparse.SrcOutDegree(), sparse.DstInDegree()} {
		msg = msg.Scale(1009).Add(property)
	}
	hashes := Tabulate([]int{len(e.src)}, func(i []int) (hash int64) {
		id, u, v := int64(i[0]), e.src[i[0]], e.dst[i[0]]
		for _, property := range []int64{int64(u), int64(v), id, id, out[u], in[v]} {
			hash = hash*1009 + property
		}
		return hash * hash
	})
	operand[int64]{t, res, RowMajor, hashes, msg.Square()}.messages(g, e.dst).check(t, res, RowMajor, sum[int64](), plain)

	// When all messages tie, the lowest edge id wins.
	ties := operand[int64]{t, res, RowMajor, Filled[int64](1, len(e.src)), expr.Const[int64](1)}
	ties.messages(g, e.dst).check(t, res, RowMajor, maximum[int64](), withArg)
}

func TestGraphConstructors(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		testConstructors[int8](t, res)
		testConstructors[uint16](t, res)
		testConstructors[int32](t, res)
		testConstructors[int64](t, res)
		testConstructors[uint64](t, res)
	})
}

func testConstructors[I constraints.Integer](t *testing.T, res *resources.Handle) {
	keep, e := Thin(t, res, 20), someGraph(23, 17, 120)
	offsets, indices, ids := e.csc()
	for _, layout := range Layouts(res) {
		if !keep() {
			continue
		}
		place := func(a Array[int]) mdspan.View[I] { return Place(t, res, layout, Convert[I](a)) }
		g, err := sparse.FromEdges(res, place(Vector(e.src...)), place(Vector(e.dst...)), e.numSrc, e.numDst)
		require.NoError(t, err)
		e.check(t, res, g)

		g, err = sparse.FromCSC(res, place(offsets), place(indices), e.numSrc, sparse.EdgeIDs(place(ids)))
		require.NoError(t, err)
		e.check(t, res, g)

		g, err = sparse.FromCSC(res, place(offsets), place(indices), e.numSrc)
		require.NoError(t, err)
		edgeList{indices.Data, slices.Sorted(slices.Values(e.dst)), e.numSrc, e.numDst}.check(t, res, g)
	}
}

func TestGraphsOfEachSize(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		many := Size(res, 70_000, 3_000)
		for _, e := range []edgeList{
			{}, {numSrc: 3}, {numDst: 3}, {numSrc: 2, numDst: 3}, {[]int{0}, []int{0}, 1, 1},
			someGraph(many, many, 50), someGraph(5, 4, many), someGraph(many/10, many/7, many),
		} {
			g := e.build(t, res)
			e.check(t, res, g)
			edgeList{e.dst, e.src, e.numDst, e.numSrc}.check(t, res, g.Reverse())
			e.check(t, res, g.Reverse().Reverse())
		}
	})
}

func TestGraphCopiesItsInputs(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		e := someGraph(9, 7, 30)
		src, dst := slices.Clone(e.src), slices.Clone(e.dst)
		offsets, indices, ids := e.csc()
		fromEdges := mustGraph(t, res, src, dst, e.numSrc, e.numDst)
		fromCSC, err := sparse.FromCSC(res, mdspan.Of(offsets.Data), mdspan.Of(indices.Data), e.numSrc, sparse.EdgeIDs(mdspan.Of(ids.Data)))
		require.NoError(t, err)
		for _, input := range [][]int{src, dst, offsets.Data, indices.Data, ids.Data} {
			clear(input)
		}
		e.check(t, res, fromEdges)
		e.check(t, res, fromCSC)
	})
}

func TestSpMMIsASparseMatrixProduct(t *testing.T) {
	eachFloat(t, testSparseProduct[float32], testSparseProduct[float64])
}

func testSparseProduct[E float](t *testing.T, res *resources.Handle) {
	e := someGraph(31, 12, 200)
	g, weights, keep := e.build(t, res), Whole[E](3, -9, 9, len(e.src)), Thin(t, res, 20)
	adjacency := mat.NewDense(e.numDst, e.numSrc, nil)
	for id, w := range weights.Data {
		adjacency.Set(e.dst[id], e.src[id], adjacency.At(e.dst[id], e.src[id])+float64(w))
	}
	for _, width := range tailWidths() {
		x := Whole[float64](4, -99, 99, e.numSrc, width)
		var want mat.Dense
		want.Mul(adjacency, mat.NewDense(e.numSrc, width, x.Data))
		for _, layout := range append(EdgeLayouts(res), Sliced) {
			if keep() {
				out := Output[E](t, res, layout, e.numDst, width)
				msg := sparse.Src(Place(t, res, layout, Convert[E](x))).Mul(sparse.Edge(Place(t, res, layout, weights)))
				require.NoError(t, sparse.SpMM(res, out, msg, g, expr.Sum))
				Equal(t, want.RawMatrix().Data, Convert[float64](Vector(Read(t, res, out)...)).Data, "width %d, %s", width, layout)
			}
		}
	}
}

func TestMessagesWithHeads(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const heads, width = 8, 8
		e := someGraph(20, 9, 90)
		g, m, keep, layout := e.build(t, res), len(e.src), Thin(t, res, 3), cycle(Layouts(res))
		// As in a sampled layer, Dst reads the first rows of the sources' features.
		x, scale, shared := Whole[float32](1, -5, 5, e.numSrc, heads, width), Whole[float32](2, -5, 5, m, heads, 1), Whole[float32](3, -5, 5, 1, heads, width)
		values := Tabulate([]int{m, heads, width}, func(i []int) float32 {
			u, v := e.src[i[0]], e.dst[i[0]]
			var dot float32
			for k := range width {
				dot += x.At(u, i[1], k) * x.At(v, i[1], k)
			}
			return dot*x.At(u, i[1], i[2]) + scale.At(i...)*shared.At(i...)
		})
		for _, r := range slices.DeleteFunc(allReducers[float32](), func(r reducer[float32]) bool { return r.name == "Prod" }) {
			if keep() {
				v := Place(t, res, layout(), x)
				msg := expr.Dot(sparse.Src(v), sparse.Dst(v)).Mul(sparse.Src(v)).Add(sparse.Edge(Place(t, res, layout(), scale)).Mul(leaf(t, res, shared)))
				operand[float32]{t, res, RowMajor, values, msg}.messages(g, e.dst).check(t, res, layout(), r, withArg)
			}
		}
	})
}

func TestGatedConvolution(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const width = 37
		e := someGraph(30, 25, 300)
		q, k, v := Normal[float32](1, e.numSrc, width), Normal[float32](2, e.numDst, width), Normal[float32](3, e.numSrc, width)
		msg := expr.Sigmoid(sparse.Src(Upload(t, res, q)).Add(sparse.Dst(Upload(t, res, k)))).Mul(sparse.Src(Upload(t, res, v)))
		out := Output[float32](t, res, RowMajor, e.numDst, width)
		require.NoError(t, sparse.SpMM(res, out, msg, e.build(t, res), expr.Sum))

		want, magnitude := make([]float64, e.numDst*width), make([]float64, e.numDst*width)
		for _, i := range Indices([]int{len(e.src), width}) {
			src, dst, j := e.src[i[0]], e.dst[i[0]], i[1]
			term := float64(v.At(src, j)) / (1 + math.Exp(-float64(q.At(src, j)+k.At(dst, j))))
			want[dst*width+j] += term
			magnitude[dst*width+j] += math.Abs(term)
		}
		in := degrees(e.dst, e.numDst)
		const roundingsInATerm = 2*4 + 1 // Sigmoid's 4 ulp, and the product.
		Within(t, want, Convert[float64](Vector(Read(t, res, out)...)).Data, func(i int) float64 {
			return SumBound[float32](int(in[i/width])+roundingsInATerm, magnitude[i])
		})
	})
}

func TestBadGraphs(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		v := func(values ...int64) mdspan.View[int64] { return mdspan.Of(values) }
		refusal := func(_ *sparse.Graph, err error) error { return err }
		for name, c := range map[string]struct{ err, want error }{
			"source too high":       {refusal(sparse.FromEdges(res, v(0, 3), v(0, 1), 3, 2)), mdspan.ErrIndex},
			"negative source":       {refusal(sparse.FromEdges(res, v(-1, 0), v(0, 1), 3, 2)), mdspan.ErrIndex},
			"source past 32 bits":   {refusal(sparse.FromEdges(res, v(1<<32, 0), v(0, 1), 3, 2)), mdspan.ErrIndex},
			"destination too high":  {refusal(sparse.FromEdges(res, v(0, 1), v(0, 2), 3, 2)), mdspan.ErrIndex},
			"unequal lengths":       {refusal(sparse.FromEdges(res, v(0, 1), v(0), 3, 2)), mdspan.ErrShape},
			"negative node count":   {refusal(sparse.FromEdges(res, v(), v(), -1, 2)), mdspan.ErrShape},
			"matrices":              {refusal(sparse.FromEdges(res, v(0, 1).Unsqueeze(0), v(0, 1).Unsqueeze(0), 3, 2)), mdspan.ErrShape},
			"absent ends":           {refusal(sparse.FromEdges(res, mdspan.View[int64]{}, v(), 3, 2)), mdspan.ErrShape},
			"no offsets":            {refusal(sparse.FromCSC(res, v(), v(), 3)), mdspan.ErrShape},
			"offsets from 1":        {refusal(sparse.FromCSC(res, v(1, 2), v(0, 1), 3)), mdspan.ErrIndex},
			"offsets end early":     {refusal(sparse.FromCSC(res, v(0, 1), v(0, 1), 3)), mdspan.ErrIndex},
			"offsets end late":      {refusal(sparse.FromCSC(res, v(0, 3), v(0, 1), 3)), mdspan.ErrIndex},
			"offsets decrease":      {refusal(sparse.FromCSC(res, v(0, 2, 1, 2), v(0, 1), 3)), mdspan.ErrIndex},
			"offset past 32 bits":   {refusal(sparse.FromCSC(res, v(0, 1<<32+1, 2), v(0, 1), 3)), mdspan.ErrIndex},
			"index too high":        {refusal(sparse.FromCSC(res, v(0, 2), v(0, 3), 3)), mdspan.ErrIndex},
			"edge id too high":      {refusal(sparse.FromCSC(res, v(0, 2), v(0, 1), 3, sparse.EdgeIDs(v(0, 2)))), mdspan.ErrIndex},
			"edge id used twice":    {refusal(sparse.FromCSC(res, v(0, 2), v(0, 1), 3, sparse.EdgeIDs(v(1, 1)))), mdspan.ErrIndex},
			"an edge without an id": {refusal(sparse.FromCSC(res, v(0, 2), v(0, 1), 3, sparse.EdgeIDs(v(0)))), mdspan.ErrShape},
		} {
			assert.ErrorIs(t, c.err, c.want, name)
		}
		_, err := sparse.FromEdges(res, v(0, 1, 2, 7, 9), v(0, 0, 0, 0, 0), 5, 1)
		requireBadIndex(t, res, err, 7, 3, 5)
	})
}

// The graph vouches for its own ids, but not for an index that is looked up through them.
func TestBadIndexInAMessage(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		g := mustGraph(t, res, []int{0, 1, 0, 1}, []int{1, 1, 0, 0}, 2, 2)
		table, out := Output[float32](t, res, EdgeLayouts(res)[1], 5, 9), Output[float32](t, res, RowMajor, 2, 9)
		msg := expr.Gather(table, sparse.Edge(Upload(t, res, Vector[int32](0, 7, 2, 9))))
		requireBadIndex(t, res, sparse.SpMM(res, out, msg, g, expr.Sum, linalg.Init(1)), 7, 1, 5)
	})
}
