package expr

import (
	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/core/ir"
)

// Sqrt is √x, correctly rounded.
func Sqrt[T constraints.Float](x Expr[T]) Expr[T] { return unary(ir.Sqrt, x) }

// Rsqrt is 1 / √x.
func Rsqrt[T constraints.Float](x Expr[T]) Expr[T] { return literal[T](1).Div(Sqrt(x)) }

// Floor is the greatest whole number that is at most x.
func Floor[T constraints.Float](x Expr[T]) Expr[T] { return unary(ir.Floor, x) }

// Exp is eˣ, within 4 ulp.
func Exp[T constraints.Float](x Expr[T]) Expr[T] { return unary(ir.Exp, x) }

// Log is the natural logarithm, within 4 ulp.
func Log[T constraints.Float](x Expr[T]) Expr[T] { return unary(ir.Log, x) }

// Tanh is the hyperbolic tangent, within 4 ulp.
func Tanh[T constraints.Float](x Expr[T]) Expr[T] { return unary(ir.Tanh, x) }

// Pow is xʸ, within 4 ulp, with the special cases of math.Pow.
func Pow[T constraints.Float](x, y Expr[T]) Expr[T] { return binary(ir.Pow, x, y) }

// Sigmoid is 1 / (1 + e⁻ˣ), within 4 ulp.
func Sigmoid[T constraints.Float](x Expr[T]) Expr[T] {
	negative, one := x.Less(literal[T](0)), literal[T](1)
	small := Exp(Where(negative, x, x.Neg())) // cannot overflow
	return Where(negative, small, one).Div(one.Add(small))
}

// ReLU is 0 where x ≤ 0, and otherwise x.
func ReLU[T constraints.Float](x Expr[T]) Expr[T] { return rectify(x, literal[T](0)) }

// LeakyReLU is slope · x where x ≤ 0, and otherwise x.
func LeakyReLU[T constraints.Float](x Expr[T], slope T) Expr[T] { return rectify(x, x.Scale(slope)) }

// ELU is eˣ − 1 where x ≤ 0, and otherwise x.
func ELU[T constraints.Float](x Expr[T]) Expr[T] { return rectify(x, unary(ir.Expm1, x)) }

func rectify[T constraints.Float](x, below Expr[T]) Expr[T] {
	return Where(x.LessEqual(literal[T](0)), below, x)
}
