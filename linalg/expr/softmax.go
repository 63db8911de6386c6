package expr

import (
	"math"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
)

// Softmax is eˣ / Σ eˣ along axis, and does not overflow. −Inf masks an element, and a line of only −Inf gives 0.
// A line that holds NaN or +Inf gives NaN.
func Softmax[T constraints.Float](x Expr[T], axis int) Expr[T] {
	powers := Exp(x.Sub(shiftOf(x, axis)))
	sum := Reduce(powers, axis, Sum)
	return powers.Div(Where(sum.Equal(literal[T](0)), literal[T](1), sum))
}

// LogSumExp is log Σ eˣ along axis, which stays with extent 1. It does not overflow.
// A line that is empty, or of only −Inf, gives −Inf and has no gradient.
func LogSumExp[T constraints.Float](x Expr[T], axis int) Expr[T] {
	shift := shiftOf(x, axis).Min(literal(largest[T]()))
	sum := Reduce(Exp(x.Sub(shift)), axis, Sum)
	return Where(sum.Equal(literal[T](0)), literal(T(math.Inf(-1))), Log(sum).Add(shift))
}

// shiftOf is the greatest element of each line, and finite if that is −Inf. It cancels out of the result, so its
// gradient would only be rounding. None flows through the integer that it is read as on the way.
func shiftOf[T constraints.Float](x Expr[T], axis int) Expr[T] {
	t, greatest := dtype.Of[T](), Reduce(x, axis, Max).Max(literal(-largest[T]()))
	return wrap[T](ir.NewBitcast(t, ir.NewBitcast(dtype.Unsigned(t.Size()), ir.From(greatest))))
}

// largest is the greatest finite T.
func largest[T constraints.Float]() T {
	t := dtype.Of[T]()
	return T(t.Float(t.Highest() - 1))
}
