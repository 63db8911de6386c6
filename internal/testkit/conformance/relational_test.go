package conformance

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

// typedEdges is a graph with a type for each edge.
type typedEdges struct {
	edgeList
	types    []int
	numTypes int
}

func (e typedEdges) build(t T, res *resources.Handle) *sparse.Graph {
	t.Helper()
	g, err := sparse.FromEdges(res, mdspan.Of(e.src), mdspan.Of(e.dst), e.numSrc, e.numDst, sparse.EdgeTypes(mdspan.Of(e.types), e.numTypes))
	require.NoError(t, err)
	return g
}

// weight is the factor of an edge's message for basis b.
func (e typedEdges) weight(id, b int, coefficients Array[float64], norm bool) (w float64) {
	if coefficients.Extents != nil {
		w = coefficients.At(e.types[id], b)
	} else if e.types[id] == b {
		w = 1
	}
	alike := 0.0
	for q := range e.dst {
		if q == id || norm && e.dst[q] == e.dst[id] && e.types[q] == e.types[id] {
			alike++
		}
	}
	return w / alike
}

// related adds each term of the relational operators to out. The matrix that is wider has the blocks.
func (e typedEdges) related(x, coefficients Array[float64], outWidth, bases int, cfg sparse.HGBasis) Array[float64] {
	out, width := Filled[float64](0, e.numDst, outWidth), min(outWidth, x.Extents[1])
	add := func(u, v, b int, w float64) {
		for j := b * width; j < (b+1)*width; j++ {
			out.Data[v*outWidth+j%outWidth] += w * x.At(u, j%x.Extents[1])
		}
	}
	for _, i := range Indices([]int{len(e.src), bases}) {
		add(e.src[i[0]], e.dst[i[0]], i[1], e.weight(i[0], i[1], coefficients, cfg.NormByDegree))
	}
	for v := 0; cfg.ConcatOwn && v < e.numDst; v++ {
		add(v, v, bases, 1)
	}
	return out
}

func TestRelationalOperators(t *testing.T) {
	eachFloat(t, testRelational[float32], testRelational[float64])
}

func testRelational[E float](t *testing.T, res *resources.Handle) {
	type view = mdspan.View[E]
	const width, numTypes = 3, 4
	e := typedEdges{someGraph(7, 5, 18), Whole[int](3, 0, numTypes-1, 18).Data, numTypes} // the last type has no edge
	g, run := e.build(t, res), namedCases[E](t, res, 12)
	for _, bases := range []int{6, 2, numTypes} {
		coefficients := optional(bases != numTypes, numTypes, bases)
		for _, cfg := range []sparse.HGBasis{{ConcatOwn: true, NormByDegree: true}, {ConcatOwn: true}, {NormByDegree: true}, {}} {
			name, wide := fmt.Sprintf("%v/%+v", coefficients, cfg), bases*width
			if cfg.ConcatOwn {
				wide += width
			}
			run("post/"+name, namedOperator[E]{
				[][]int{{e.numSrc, width}, coefficients},
				func(in []Array[float64]) Array[float64] { return e.related(in[0], in[1], wide, bases, cfg) },
				func(out view, in []view) error { return sparse.AggHGBasisN2NPostFwd(res, out, in[0], in[1], g, cfg) },
				func(d []view, gradOut view, in []view) error {
					return sparse.AggHGBasisN2NPostBwd(res, d[0], d[1], gradOut, in[0], in[1], g, cfg)
				},
			})
			run("pre/"+name, namedOperator[E]{
				[][]int{{e.numSrc, wide}, coefficients},
				func(in []Array[float64]) Array[float64] { return e.related(in[0], in[1], width, bases, cfg) },
				func(out view, in []view) error { return sparse.AggHGBasisN2NPreFwd(res, out, in[0], in[1], g, cfg) },
				func(d []view, gradOut view, in []view) error {
					return sparse.AggHGBasisN2NPreBwd(res, d[0], d[1], gradOut, in[0], in[1], g, cfg)
				},
			})
		}
	}
}

// With many types, a number for each pair of a node and a type would dwarf the operands.
func TestNormByDegreeTakesLittleMemory(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const nodes, numTypes = 5000, 100_000
		g := typedEdges{edgeList{[]int{0, 1, 2}, []int{4999, 4999, 4999}, nodes, nodes}, []int{7, 99_999, 7}, numTypes}.build(t, res)
		x, out := Upload(t, res, Filled[float32](3, nodes, 1)), Output[float32](t, res, RowMajor, nodes, 1)
		require.NoError(t, sparse.AggHGBasisN2NPostFwd(res, out, x, Upload(t, res, Filled[float32](1, numTypes, 1)), g, sparse.HGBasis{NormByDegree: true}))
		Equal(t, append(make([]float32, nodes-1), 6), Read(t, res, out))
		require.Less(t, res.Stats().PeakBytes, int64(nodes*numTypes/10))
	})
}
