package conformance

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

var minusInf = float32(math.Inf(-1))

// relative is the bound for a result that is a few roundings away from want.
func relative[E float](want []E) func(int) float64 {
	return func(i int) float64 {
		return choose(isFinite(float64(want[i])), 64*Epsilon[E]()*math.Abs(float64(want[i])), 0)
	}
}

func TestAFoldWhoseIdentityDoesNotCombine(t *testing.T) {
	type X = expr.Expr[float32]
	logSumExp := expr.Fold(minusInf, func(a, b X) X {
		most := a.Max(b)
		return most.Add(expr.Log(expr.Exp(a.Sub(most)).Add(expr.Exp(b.Sub(most)))))
	})
	inParallel := expr.Fold(-minusInf, func(a, b X) X { return a.Mul(b).Div(a.Add(b)) })
	largestSize := expr.Fold(0, func(a, b X) X { return a.Abs().Max(b.Abs()) })
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		for _, n := range []int{3, 1, 37, 1100, 70_000}[:Size(res, 5, 3)] {
			for r, want := range map[expr.Reducer]float32{logSumExp: float32(math.Log(float64(n))) - 3, inParallel: -3 / float32(n), largestSize: 3} {
				x, out := Upload(t, res, Filled[float32](-3, 2, n)), Output[float32](t, res, RowMajor, 4, 2)
				require.NoError(t, linalg.Reduce(res, out.Select(0, 0), expr.Of(x), linalg.PerRow, r))
				require.NoError(t, linalg.Reduce(res, out.Select(0, 1), expr.Of(x.Reshape(n, 2)), linalg.PerColumn, r))
				require.NoError(t, linalg.ReduceSegments(res, out.Select(0, 2), expr.Of(x.Reshape(-1)), Upload(t, res, Vector(0, n, 2*n)), r))
				require.NoError(t, linalg.Map(res, out.Slice(0, 3, 4).Transpose(), expr.Reduce(expr.Of(x), 1, r)))
				Within(t, Filled(want, 8).Data, Read(t, res, out), func(int) float64 { return 1e-4 * math.Abs(float64(want)) }, "%v of %d", r, n)
			}
		}
	})
}

// Destination 0 has only masked edges, 1 has one of two, and 2 has a NaN.
func TestEdgeSoftmaxOfMaskedScores(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		g, nan := mustGraph(t, res, []int{0, 1, 0, 1, 0, 1}, []int{0, 0, 1, 1, 2, 2}, 2, 3), float32(math.NaN())
		alpha, grad := Output[float32](t, res, RowMajor, 6), Upload(t, res, Vector(1, minusInf, nan, 5, 1, 1))
		require.NoError(t, sparse.EdgeSoftmax(res, alpha, sparse.Edge(Upload(t, res, Vector(minusInf, minusInf, minusInf, 7, nan, minusInf))), g))
		Equal(t, []float32{0, 0, 0, 1, nan, nan}, Read(t, res, alpha))
		require.NoError(t, sparse.EdgeSoftmaxBwd(res, grad, grad, alpha, g))
		Equal(t, []float32{0, 0, 0, 0, nan, nan}, Read(t, res, grad))
	})
}

// Masking the two edges into node 0 must give what the graph without them gives.
func TestMaskedEdgesAreAsGoodAsAbsent(t *testing.T) {
	type view = mdspan.View[float32]
	type run struct {
		res              *resources.Handle
		g                *sparse.Graph
		x, attn, edge    view
		out, alpha       view
		gradX, gradOther view
		gradAttn         view
	}
	var cfg sparse.Attention[float32]
	dot := func(r run, in sparse.QKV[float32]) error {
		in.Query, in.Key, in.Value = r.x, r.x, r.x
		require.NoError(t, sparse.MHASimpleN2NFwd(r.res, r.out, r.alpha, in, r.g, sparse.DotAttention[float32]{}))
		return sparse.MHASimpleN2NBwd(r.res, sparse.QKV[float32]{Query: r.gradX, Key: r.gradOther}, r.x, r.alpha, in, r.g, sparse.DotAttention[float32]{})
	}
	operators := map[string]func(run) error{
		"bias":   func(r run) error { return dot(r, sparse.QKV[float32]{Bias: r.edge.Select(2, 0)}) },
		"weight": func(r run) error { return dot(r, sparse.QKV[float32]{Weight: r.edge.Select(2, 0)}) },
		"edge":   func(r run) error { return dot(r, sparse.QKV[float32]{Edge: r.edge}) },
		"GAT": func(r run) error {
			in := sparse.GAT[float32]{Src: r.x, Edge: r.edge, AttnSrc: r.attn, AttnDst: r.attn, AttnEdge: r.attn}
			require.NoError(t, sparse.MHAGATN2NFwd(r.res, r.out, r.alpha, in, r.g, cfg))
			return sparse.MHAGATN2NBwd(r.res, sparse.GAT[float32]{Src: r.gradX, AttnEdge: r.gradAttn}, r.x, r.alpha, in, r.g, cfg)
		},
		"GATv2": func(r run) error {
			in := sparse.GATV2[float32]{Src: r.x, Edge: r.edge, Attn: r.attn}
			require.NoError(t, sparse.MHAGATV2N2NFwd(r.res, r.out, r.alpha, in, r.g, cfg))
			return sparse.MHAGATV2N2NBwd(r.res, sparse.GATV2[float32]{Src: r.gradX, Attn: r.gradAttn}, r.x, r.alpha, in, r.g, cfg)
		},
	}
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		for name, operator := range operators {
			withEdges := func(n int) []float32 {
				output := func(extents ...int) view { return Output[float32](t, res, RowMajor, extents...) }
				r := run{
					res: res, g: mustGraph(t, res, []int{0, 1, 0, 1}[:n], []int{1, 1, 0, 0}[:n], 2, 2),
					x: Upload(t, res, Vector[float32](1, 2).Shaped(2, 1, 1)), attn: Upload(t, res, Filled[float32](0.5, 1, 1)),
					edge: Upload(t, res, Vector([]float32{1, 0.25, minusInf, minusInf}[:n]...).Shaped(n, 1, 1)),
					out:  output(2, 1, 1), alpha: output(n, 1), gradX: output(2, 1, 1), gradOther: output(2, 1, 1), gradAttn: output(1, 1),
				}
				require.NoError(t, operator(r), name)
				return slices.Concat(Read(t, res, r.out), Read(t, res, r.gradX), Read(t, res, r.gradOther), Read(t, res, r.gradAttn))
			}
			want := withEdges(2)
			require.Zero(t, want[0])
			require.False(t, slices.ContainsFunc(want, IsNaN), name)
			Within(t, want, withEdges(4), relative(want), name)
		}
	})
}

func TestGradientThroughALengthOfZero(t *testing.T) {
	type X = expr.Expr[float32]
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		g, x := mustGraph(t, res, []int{0, 1}, []int{0, 0}, 2, 2), Upload(t, res, Vector[float32](0, 0, 3, 4).Shaped(2, 2))
		grad, ones, d := Output[float32](t, res, RowMajor, 2, 2), Upload(t, res, Filled[float32](1, 2, 1)), sparse.Src(x).Sub(sparse.Dst(x))
		for _, root := range []func(X) X{expr.Sqrt[float32], func(x X) X { return expr.Pow(x, expr.Const[float32](0.5)) }} {
			require.NoError(t, sparse.SDDMMBwd(res, grad, x, ones, root(expr.Dot(d, d)), g))
			want := []float32{-0.6, -0.8, 0.6, 0.8}
			Within(t, want, Read(t, res, grad), relative(want))

			centred := expr.Of(x).Sub(expr.Reduce(expr.Of(x), 1, expr.Mean))
			require.NoError(t, linalg.MapBwd(res, grad, x, ones, root(expr.Reduce(centred.Square(), 1, expr.Mean))))
			want = []float32{0, 0, -0.5, 0.5}
			Within(t, want, Read(t, res, grad), relative(want))
		}
	})
}

func TestGradientOfAProductOfExtremes(t *testing.T) {
	inf, nan := math.Inf(1), math.NaN()
	eachFloat(t, productGradients([][2][]float32{
		{{1e-25, 1e-25, 3}, {3e-25, 3e-25, 0}},
		{{1e25, -1e25, 3}, {-3e25, 3e25, minusInf}},
		{{1e-30, 1e-30, 1e30, 1e30}, {1e30, 1e30, 1e-30, 1e-30}},
		{{0x1p-149, 0x1p100, 0}, {0, 0, 0x1p-49}},
	}), productGradients([][2][]float64{
		{{1e-200, 1e-200, 3}, {3e-200, 3e-200, 0}},
		{{0x1p-1074, 0x1p1000, 4}, {0x1p1002, 0x1p-1072, 0x1p-74}},
		{{-inf, 2, -3}, {-6, inf, -inf}},
		{{inf, 0, 3}, {0, inf, nan}},
		{{nan, 2, 3}, {6, nan, nan}},
		{slices.Repeat([]float64{0x1p-900, 1.5, 0x1p900, 1 / 1.5}, 8), slices.Repeat([]float64{0x1p900, 1 / 1.5, 0x1p-900, 1.5}, 8)},
	}))
}

// productGradients takes pairs of terms and their gradients.
func productGradients[E float](cases [][2][]E) func(*testing.T, *resources.Handle) {
	return func(t *testing.T, res *resources.Handle) {
		for _, c := range cases {
			n, one := len(c[0]), Upload(t, res, Vector[E](1))
			x, grad := Upload(t, res, Vector(c[0]...)), Output[E](t, res, RowMajor, n)
			require.NoError(t, linalg.ReduceBwd(res, grad, x, one, expr.Of(x), 0, expr.Prod))
			Within(t, c[1], Read(t, res, grad), relative(c[1]), "%v", c[0])
			require.NoError(t, linalg.ReduceSegmentsBwd(res, grad, x, one, expr.Of(x), Upload(t, res, Vector(0, n)), expr.Prod))
			Within(t, c[1], Read(t, res, grad), relative(c[1]), "%v as a segment", c[0])
		}
	}
}
