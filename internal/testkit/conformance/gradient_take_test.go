package conformance

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

func TestGradientThroughATakeOfOneRow(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		for _, of := range []func(expr64) expr64{func(x expr64) expr64 { return x }, expr.Tanh[float64]} {
			taken := func(v variables) expr64 { return expr.Take(of(v.of(0)), 1, v.ids(2, 0)) }
			rows := func(v variables) expr64 { return taken(v).Mul(v.of(1)) }
			message := func(v variables) expr64 { return taken(v).Mul(sparse.Src(v.views[1])) }
			segmentsOperator(expr.Sum, 0, 1, 4).checkGradient(t, res, rows, []int{2, 2}, []int{1, 3}, []int{4, 2})
			spmmOperator(expr.Max).checkGradient(t, res, message, []int{5, 2}, []int{1, 3}, []int{6, 2})
			sddmmOperator.checkGradient(t, res, message, []int{11, 2}, []int{1, 3}, []int{6, 2})
		}
	})
}

// takesOfLargeFormulas read columns of something that has a row for each edge, of x and of a one-row w.
var takesOfLargeFormulas = []func(x, w view64, columns expr.Expr[int32]) expr64{
	func(x, _ view64, columns expr.Expr[int32]) expr64 { return expr.Take(sparse.Src(x), 1, columns) },
	func(x, w view64, columns expr.Expr[int32]) expr64 {
		return expr.Take(expr.Tanh(sparse.Src(x).Mul(expr.Of(w)).Sub(sparse.Dst(x))), 1, columns)
	},
	func(x, w view64, columns expr.Expr[int32]) expr64 {
		position := expr.Cast[float64](expr.Offset()).Scale(0.01)
		return expr.Take(expr.Take(sparse.Dst(x).Mul(position).Mul(expr.Of(w)), 1, columns), 1, expr.Mod(columns, expr.Const[int32](2)))
	},
	func(x, w view64, columns expr.Expr[int32]) expr64 {
		return expr.Take(expr.Exp(expr.Of(w)), 1, columns).Mul(expr.Take(sparse.Src(x), 1, columns))
	},
}

func TestGradientThroughATakeOfAMessage(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		for _, take := range takesOfLargeFormulas {
			f := func(v variables) expr64 {
				return take(v.views[0], v.views[1], v.ids(3, 0, 3)).Mul(expr.Reduce(v.of(1), 1, expr.Sum))
			}
			spmmOperator(expr.Mean).checkGradient(t, res, f, []int{5, 3}, []int{6, 4}, []int{1, 4})
		}
	})
}

func TestTheGradientOfATakeStoresNothingOfEdgesTimesWidth(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const nodes, width = 40, 64
		edges := Size(res, 40_000, 4000)
		for i, take := range takesOfLargeFormulas {
			res := BackendOf(res).Open(t)
			g, x, w := someGraph(nodes, nodes, edges).build(t, res), Upload(t, res, Normal[float64](1, nodes, width)), Upload(t, res, Normal[float64](2, 1, width))
			grad, gradOut := Output[float64](t, res, RowMajor, nodes, width), Upload(t, res, Normal[float64](3, nodes, width))
			require.NoError(t, linalg.Map(res, Output[int64](t, res, RowMajor, nodes), g.OutDegrees()))
			require.NoError(t, Outcome(res, sparse.SpMMBwd(res, grad, x, gradOut, take(x, w, leaf(t, res, Whole[int32](4, 0, width, width))), g, expr.Sum)))
			const bytesPerEdge = 48 // the graph both ways, and a few numbers
			require.Less(t, res.Stats().PeakBytes, int64(bytesPerEdge*edges+8*8*nodes*width), "formula %d", i)
		}
	})
}
