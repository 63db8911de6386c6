package conformance

import (
	"math"

	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
)

// These draw the shapes of formula that the planner treats in ways of their own, and that chance alone seldom makes.

func times[E mdspan.Number]() operation[E] {
	return operation[E]{function[E]{"Mul", expr.Expr[E].Mul, func(x, y E) E { return x * y }}, 1}
}

// drawOperand is drawWhole, or else the product of two views that each lack an axis, as in attention over heads or the distances of all pairs.
func drawOperand[E mdspan.Number](s scope) formula[E] {
	rank := len(s.extents)
	if rank == 1 || s.intn(choose(rank == 2, 4, 2), "pairs") > 0 {
		return drawWhole[E](s)
	}
	a, b, axis := s, s, 1+s.intn(rank-1, "axis")
	if s.graph != nil && rank == 3 {
		axis = 2
	}
	a.extents, b.extents = with(s.extents, axis-1, 1), with(s.extents, axis, 1)
	return combine(times[E](), drawView[E](a, false), drawView[E](b, false))
}

// drawPattern wraps inner reductions around an x that has every extent of the scope. So has the result.
func drawPattern[E mdspan.Number](s scope, x formula[E]) formula[E] {
	if s.graph != nil && len(s.extents) == 1 {
		return drawWideStep(s, x)
	}
	type X = expr.Expr[E]
	minus := operation[E]{function[E]{"Sub", X.Sub, func(x, y E) E { return x - y }}, 1}
	over := operation[E]{function[E]{"Div", X.Div, divide[E]}, 1}
	anyAxis := func() int { return pick(s, "axis", len(s.extents)-1, s.innerAxis()) }
	folded := func(x formula[E]) formula[E] { return reduced(s, x, anyAxis(), drawReducer[E](s)) }

	switch axis := anyAxis(); pick(s, "pattern", "none", "none", "none", "wide step", "fold", "wide fold", "wide fold", "softmax", "variance", "nested", "chained") {
	case "wide step":
		return drawWideStep(s, x)
	case "fold":
		return drawBinary(s, x, folded(x))
	case "wide fold":
		return drawBinary(s, x, folded(drawWideStep(s, x)))
	case "softmax":
		powers := combine(minus, x, reduced(s, x, axis, maximum[E]()))
		powers = combine(unaryOperations[E]()[0], powers, constant[E](0)) // Exp, or for integers Neg
		return combine(over, powers, reduced(s, powers, axis, sum[E]()))
	case "variance":
		average, square := reduced(s, x, axis, mean[E]()), func(x formula[E]) formula[E] { return combine(times[E](), x, x) }
		centred := combine(minus, x, average)
		twoPasses, onePass := reduced(s, square(centred), axis, mean[E]()), combine(minus, reduced(s, square(x), axis, mean[E]()), square(average))
		return drawBinary(s, centred, pick(s, "passes", twoPasses, onePass))
	case "nested":
		return drawBinary(s, x, folded(drawBinary(s, drawView[E](s, false), folded(x))))
	case "chained":
		for range 2 + s.intn(2, "links") {
			x = combine(minus, x, reduced(s, x, anyAxis(), pick(s, "reducer", maximum[E](), minimum[E](), mean[E]())))
		}
	}
	return x
}

// drawWideStep passes x through something that takes 64 bits a lane, whatever the width of E.
func drawWideStep[E mdspan.Number](s scope, x formula[E]) formula[E] {
	a, b := s.intn(len(s.extents), "axis"), s.intn(len(s.extents), "axis")
	masked := func(c expr.Cond, holds func(i []int) bool) formula[E] {
		return formula[E]{expr.Where(c, x.expr, expr.Const[E](1)), func(i []int) estimate[E] { return choose(holds(i), x.at(i), estimate[E]{value: 1}) }}
	}
	switch pick(s, "wide step", "division", "pow", "uniform", "index", "cast") {
	case "division":
		return formula[E]{expr.Cast[E](expr.Cast[int32](x.expr).Div(expr.Const[int32](3))), func(i []int) estimate[E] {
			return castEstimate[E](apply(divide[int32], 0, castEstimate[int32](x.at(i)), estimate[int32]{value: 3}))
		}}
	case "pow":
		pow := func(x, y float32) float32 { return float32(math.Pow(math.Abs(float64(x)), float64(y))) }
		return formula[E]{expr.Cast[E](expr.Pow(expr.Cast[float32](x.expr).Abs(), expr.Const[float32](1.3))), func(i []int) estimate[E] {
			return castEstimate[E](apply(pow, 5, castEstimate[float32](x.at(i)), estimate[float32]{value: 1.3}))
		}}
	case "uniform":
		seed := s.seed()
		return masked(expr.Uniform[float32](seed, expr.Index(a)).Less(expr.Const[float32](0.5)),
			func(i []int) bool { return splitMix64(splitMix64(seed, 1), uint64(i[a]))>>63 == 0 })
	case "index":
		return masked(expr.Index(a).LessEqual(expr.Index(b)), func(i []int) bool { return i[a] <= i[b] })
	default:
		return formula[E]{expr.Cast[E](expr.Cast[float64](x.expr).Scale(0.5)), func(i []int) estimate[E] {
			return castEstimate[E](apply(func(x, y float64) float64 { return x * y }, 0, castEstimate[float64](x.at(i)), estimate[float64]{value: 0.5}))
		}}
	}
}
