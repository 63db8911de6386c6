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

// Ceil is the least whole number that is at least x.
func Ceil[T constraints.Float](x Expr[T]) Expr[T] { return Floor(x.Neg()).Neg() }

// Round is the nearest whole number, or the even one of two.
func Round[T constraints.Float](x Expr[T]) Expr[T] { return unary(ir.Round, x) }

// Exp is eˣ, within 4 ulp.
func Exp[T constraints.Float](x Expr[T]) Expr[T] { return unary(ir.Exp, x) }

// Log is the natural logarithm, within 4 ulp.
func Log[T constraints.Float](x Expr[T]) Expr[T] { return unary(ir.Log, x) }

// Expm1 is eˣ − 1, within 4 ulp also near 0.
func Expm1[T constraints.Float](x Expr[T]) Expr[T] { return unary(ir.Expm1, x) }

// Log1p is log(1 + x), within 4 ulp also near 0.
func Log1p[T constraints.Float](x Expr[T]) Expr[T] { return unary(ir.Log1p, x) }

// Sin is the sine of x radians, within 4 ulp for x of any size.
func Sin[T constraints.Float](x Expr[T]) Expr[T] { return unary(ir.Sin, x) }

// Cos is the cosine of x radians, within 4 ulp for x of any size.
func Cos[T constraints.Float](x Expr[T]) Expr[T] { return unary(ir.Cos, x) }

// Erf is the error function, within 4 ulp.
func Erf[T constraints.Float](x Expr[T]) Expr[T] { return unary(ir.Erf, x) }

// Tanh is the hyperbolic tangent, within 4 ulp.
func Tanh[T constraints.Float](x Expr[T]) Expr[T] { return unary(ir.Tanh, x) }

// Pow is xʸ, within 4 ulp, with the special cases of math.Pow.
func Pow[T constraints.Float](x, y Expr[T]) Expr[T] { return binary(ir.Pow, x, y) }

// Sigmoid is 1 / (1 + e⁻ˣ), within 4 ulp.
func Sigmoid[T constraints.Float](x Expr[T]) Expr[T] { return unary(ir.Sigmoid, x) }

// Softplus is log(1 + eˣ), within 4 ulp. It does not overflow.
func Softplus[T constraints.Float](x Expr[T]) Expr[T] {
	negative := x.Less(literal[T](0))
	small := Exp(Where(negative, x, x.Neg())) // unlike Abs, the choice has a slope at 0
	return Where(negative, literal[T](0), x).Add(Log1p(small))
}

// SiLU is x · Sigmoid(x), within 6 ulp as long as that factor is not subnormal.
func SiLU[T constraints.Float](x Expr[T]) Expr[T] { return gated(x, Sigmoid(x)) }

// GELU is x · Φ(x), for the standard normal distribution Φ: the exact form, and not that with Tanh.
// It is within 8 ulp as long as Φ(x) is not subnormal.
func GELU[T constraints.Float](x Expr[T]) Expr[T] { return gated(x, unary(ir.NormalCDF, x)) }

// gated is x times a gate that is 0 at −Inf, where the product is then 0 too.
func gated[T constraints.Float](x, gate Expr[T]) Expr[T] {
	return x.Max(literal(-largest[T]())).Mul(gate)
}

// ReLU is 0 where x ≤ 0, and otherwise x.
func ReLU[T constraints.Float](x Expr[T]) Expr[T] { return rectify(x, literal[T](0)) }

// LeakyReLU is slope · x where x ≤ 0, and otherwise x.
func LeakyReLU[T constraints.Float](x Expr[T], slope T) Expr[T] { return rectify(x, x.Scale(slope)) }

// ELU is eˣ − 1 where x ≤ 0, and otherwise x.
func ELU[T constraints.Float](x Expr[T]) Expr[T] { return rectify(x, Expm1(x)) }

func rectify[T constraints.Float](x, below Expr[T]) Expr[T] {
	return Where(x.LessEqual(literal[T](0)), below, x)
}
