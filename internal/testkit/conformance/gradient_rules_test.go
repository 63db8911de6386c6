package conformance

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

func TestGradientsAtTiesAndZeros(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		x := Upload(t, res, Vector[float32](2, 5, 5, 0, 3, 4, 0, 0, 7).Shaped(3, 3))
		grad, ones := Output[float32](t, res, RowMajor, 3, 3), Upload(t, res, Filled[float32](1, 3))
		check := func(r expr.Reducer, want []float32, opts ...linalg.Option) {
			require.NoError(t, linalg.ReduceBwd(res, grad, x, ones, expr.Of(x), linalg.PerRow, r, opts...))
			Equal(t, want, Read(t, res, grad), r)
		}
		check(expr.Max, []float32{0, 1, 0, 0, 0, 1, 0, 0, 1})
		check(expr.Prod, []float32{25, 10, 10, 12, 0, 0, 0, 0, 0})
		check(expr.Min, []float32{0, 0, 1, 0, 0, 0, 0, 1, 0}, linalg.Arg(Upload(t, res, Vector[int8](2, -1, 1))))
	})
}

func TestBranchNotTakenHasNoGradient(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		x, grad := Upload(t, res, Vector[float32](0, 4, -1)), Upload(t, res, Vector[float32](1, 8, float32(math.NaN())))
		zero := expr.Const[float32](0)
		require.NoError(t, linalg.MapBwd(res, grad, x, grad, expr.Where(expr.Of(x).Greater(zero), expr.Sqrt(expr.Of(x)), zero)))
		Equal(t, []float32{0, 2, 0}, Read(t, res, grad))

		ids, gradOut := leaf(t, res, Vector[int32](2, -1, 2, 0)), Upload(t, res, Vector[float32](1, 10, 100, 1000))
		require.NoError(t, linalg.MapBwd(res, grad, x, gradOut, expr.Where(ids.Less(expr.Const[int32](0)), zero, expr.Gather(x, ids))))
		Equal(t, []float32{1000, 0, 101}, Read(t, res, grad))
		require.ErrorIs(t, Outcome(res, linalg.MapBwd(res, grad, x, gradOut, expr.Gather(x, ids))), mdspan.ErrIndex)
	})
}

func TestSlopeOfSigmoidKeepsItsDigitsInBothTails(t *testing.T) {
	points := []float32{0, 0.7, -0.7, 20, -20, 80, -80, 200, -200, float32(math.Inf(1)), float32(math.Inf(-1))}
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		x, grad := Upload(t, res, Vector(points...)), Upload(t, res, Filled[float32](1, len(points)))
		require.NoError(t, linalg.MapBwd(res, grad, x, grad, expr.Sigmoid(expr.Of(x))))
		for i, got := range Read(t, res, grad) {
			want := float64(float32(0.5 / (1 + math.Cosh(float64(points[i])))))
			require.InDelta(t, want, got, 1e-6*want, "at %v", points[i])
		}
	})
}

func TestGradientThroughCastAndCondition(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		x, grad, ones := Upload(t, res, Vector[float32](-1, 3)), Output[float32](t, res, RowMajor, 2), Upload(t, res, Filled[float32](1, 2))
		require.NoError(t, linalg.MapBwd(res, grad, x, ones, expr.Cast[float32](expr.Cast[float64](expr.Of(x)).Square())))
		Equal(t, []float32{-2, 6}, Read(t, res, grad))
		require.NoError(t, linalg.MapBwd(res, grad, x, ones, expr.Indicator[float32](expr.Of(x).Less(expr.Of(ones)))))
		Equal(t, []float32{0, 0}, Read(t, res, grad))
	})
}

func TestGradientsWithoutEdges(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		g, x := mustGraph(t, res, []int{}, []int{}, 3, 3), Upload(t, res, Normal[float32](1, 3, 2))
		for _, r := range differentiableReducers[:Size(res, 5, 1)] {
			grad := Output[float32](t, res, RowMajor, 3, 2)
			require.NoError(t, sparse.SpMMBwd(res, grad, x, x, sparse.Src(x).Mul(sparse.Dst(x)), g, r))
			Equal(t, make([]float32, 6), Read(t, res, grad), r)
		}
	})
}

func TestBadGradients(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		g := mustGraph(t, res, []int{0, 1}, []int{1, 2}, 3, 3)
		x, gradOut := Upload(t, res, Normal[float32](1, 3, 2)), Upload(t, res, Normal[float32](2, 3, 2))
		grad, f, msg := Output[float32](t, res, RowMajor, 3, 2), expr.Of(x), sparse.Src(x)
		row, fold := gradOut.Slice(0, 0, 1), expr.Fold(0, expr.Expr[float32].Add)
		refusals{
			"linalg.MapBwd": {
				"does not read wrt":              linalg.MapBwd(res, grad, x, gradOut, expr.Of(gradOut)),
				"grad is [2 3] but wrt is [3 2]": linalg.MapBwd(res, grad.Transpose(), x, gradOut, f),
				"is [1 2] but the formula is":    linalg.MapBwd(res, grad, x, row, f),
				"a Fold has no gradient":         linalg.MapBwd(res, grad, x, gradOut, expr.Reduce(f, 1, fold)),
				"Init does not apply":            linalg.MapBwd(res, grad, x, gradOut, f, linalg.Init(1)),
			},
			"linalg.ReduceBwd": {
				"a Fold has no gradient": linalg.ReduceBwd(res, grad, x, row, f, 0, fold),
				"Final does not apply":   linalg.ReduceBwd(res, grad, x, row, f, 0, expr.Sum, linalg.Final(expr.Sqrt[float32])),
				"gradOut is [3 2]":       linalg.ReduceBwd(res, grad, x, gradOut, f, 0, expr.Sum),
				"Arg is [3]":             linalg.ReduceBwd(res, grad, x, row, f, 0, expr.Max, linalg.Arg(Upload(t, res, Vector(0, 0, 0)))),
			},
			"sparse.SpMMBwd": {
				"3 destinations":    sparse.SpMMBwd(res, grad, x, row, msg, g, expr.Sum),
				"there is no graph": sparse.SpMMBwd(res, grad, x, gradOut, msg, nil, expr.Sum),
				"must have one row": sparse.SpMMBwd(res, grad, x, gradOut, f, g, expr.Sum),
			},
			"sparse.SDDMMBwd": {"2 edges": sparse.SDDMMBwd(res, grad, x, gradOut, msg, g)},
		}.check(t, mdspan.ErrShape)
		require.ErrorIs(t, linalg.MapBwd(res, grad, x, gradOut, f.Mul(expr.Of(x.Slice(0, 1, 2)))), mdspan.ErrOverlap)
		require.ErrorIs(t, sparse.SpMMBwd(res, gradOut, x, gradOut, msg.Add(sparse.Dst(x)), g, expr.Sum), mdspan.ErrOverlap)
		Equal(t, Filled[float32](Sentinel, 3, 2).Data, Read(t, res, grad))
	})
}

func TestEdgeSoftmaxAndItsGradient(t *testing.T) {
	softmax := differentiable{
		func(v variables, out view64, f expr64) error {
			return sparse.EdgeSoftmax(v.res, out, f, v.graph.Reverse())
		},
		func(v variables, grad, wrt, gradOut view64, f expr64, opts ...linalg.Option) error {
			alpha := Output[float64](v.t, v.res, RowMajor, gradOut.Extents()...)
			require.NoError(v.t, sparse.SDDMM(v.res, alpha, f, v.graph.Reverse()))
			require.NoError(v.t, sparse.EdgeSoftmax(v.res, alpha, sparse.Edge(alpha), v.graph.Reverse()))
			require.NoError(v.t, sparse.EdgeSoftmaxBwd(v.res, gradOut, gradOut, alpha, v.graph.Reverse()))
			return sparse.SDDMMBwd(v.res, grad, wrt, gradOut, f, v.graph.Reverse(), opts...)
		},
	}
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		score := func(v variables) expr64 { return sparse.Edge(v.views[0]).Mul(sparse.Src(v.views[1])) }
		softmax.checkGradient(t, res, score, []int{11, 2}, []int{11, 2}, []int{5})
	})
}
