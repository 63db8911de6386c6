package expand

import (
	"math"
	"math/big"
	"math/bits"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
)

// goOp is exactly rounded arithmetic as Go does it. A comparison gives a mask.
func goOp(op ir.Op, t dtype.Type, a, b uint64) uint64 {
	switch {
	case op == ir.And:
		return a & b
	case op == ir.Or:
		return a | b
	case op == ir.Xor:
		return a ^ b
	case op == ir.OnesCount:
		return uint64(bits.OnesCount64(wrap(dtype.Unsigned(t.Size()), a)))
	case t.IsSigned():
		return wrap(t, goInteger(op, int64(a), int64(b)))
	case t.IsUnsigned() && op.IsComparison():
		return goInteger(op, a, b)
	case t.IsUnsigned():
		return wrap(t, goInteger(op, a, b))
	case op.IsComparison():
		return maskOf(goCompare(op, t.Float(a), t.Float(b)))
	case op == ir.Floor:
		return t.FromFloat(math.Floor(t.Float(a)))
	case op == ir.Abs:
		return t.FromFloat(math.Abs(t.Float(a)))
	}
	return t.FromFloat(goNumber(op, t.Float(a), t.Float(b)))
}

func goInteger[T constraints.Integer](op ir.Op, a, b T) uint64 {
	switch {
	case op.IsComparison():
		return maskOf(goCompare(op, a, b))
	case b == 0 && (op == ir.Div || op == ir.Mod):
		return 0
	case op == ir.Mod:
		return uint64(a % b)
	case op == ir.Not:
		return uint64(^a)
	case op == ir.Abs:
		return choose(a < 0, uint64(-a), uint64(a))
	case op == ir.ShiftLeft:
		return uint64(a << uint64(b))
	case op == ir.ShiftRight:
		return uint64(a >> uint64(b))
	}
	return uint64(goNumber(op, a, b))
}

func goNumber[T dtype.Number](op ir.Op, a, b T) T {
	switch op {
	case ir.Add:
		return a + b
	case ir.Sub:
		return a - b
	case ir.Mul:
		return a * b
	case ir.Div:
		return a / b
	case ir.Min:
		return min(a, b)
	case ir.Max:
		return max(a, b)
	case ir.Neg:
		return -a
	}
	panic("no reference for " + op.String())
}

func goCompare[T dtype.Number](op ir.Op, a, b T) bool {
	return op == ir.Less && a < b || op == ir.LessEqual && a <= b || op == ir.Equal && a == b || op == ir.NotEqual && a != b
}

// goCast is ir.Cast.
func goCast(from, to dtype.Type, a uint64) uint64 {
	v := from.Float(a)
	switch {
	case to == dtype.Float32 && from.IsSigned():
		return dtype.Bits(float32(int64(a)))
	case to == dtype.Float32 && from.IsUnsigned():
		return dtype.Bits(float32(a))
	case to.IsFloat():
		return to.FromFloat(v)
	case !from.IsFloat():
		return wrap(to, a)
	case math.IsNaN(v):
		return 0
	case v <= to.Float(to.Lowest()):
		return to.Lowest()
	case v >= to.Float(to.Highest()):
		return to.Highest()
	case v < 0:
		return uint64(int64(v))
	}
	return uint64(v)
}

// The elementary functions, to well over 100 bits. Those of package math err by an ulp or more.

func wide(v float64) *big.Float { return new(big.Float).SetPrec(192).SetFloat64(v) }

// bigExpm1 sums the series at a small fraction of x, and doubles: e²ˣ − 1 = (eˣ − 1)(eˣ + 1).
func bigExpm1(x *big.Float) *big.Float {
	halvings := max(0, x.MantExp(nil)+8)
	small := wide(0).SetMantExp(x, -halvings)
	sum := wide(0)
	for k := 16.0; k >= 1; k-- {
		sum.Add(sum, wide(1)).Mul(sum, small).Quo(sum, wide(k))
	}
	for range halvings {
		sum.Mul(sum, wide(0).Add(sum, wide(2)))
	}
	return sum
}

// bounded keeps an exponent within what big.Float can hold, and far outside the range of float64.
func bounded(x *big.Float) *big.Float {
	if v, _ := x.Float64(); math.Abs(v) > 2000 {
		return wide(math.Copysign(2000, v))
	}
	return x
}

func bigExp(x *big.Float) *big.Float {
	if x.Sign() < 0 {
		return wide(0).Quo(wide(1), bigExp(wide(0).Neg(x)))
	}
	return wide(0).Add(bigExpm1(bounded(x)), wide(1))
}

// bigLog refines an estimate by Newton's method.
func bigLog(x float64) *big.Float {
	mantissa, exponent := math.Frexp(x)
	y := wide(math.Log(mantissa) + float64(exponent)*math.Ln2)
	for range 2 {
		step := wide(0).Quo(wide(x), bigExp(y))
		y.Add(y, step.Sub(step, wide(1)))
	}
	if x == 1 {
		return wide(0)
	}
	return y
}

func bigTanh(x float64) *big.Float {
	t := bigExpm1(bounded(wide(0).Mul(wide(x), wide(2))))
	return t.Quo(t, wide(0).Add(t, wide(2)))
}

func bigSigmoid(x float64) *big.Float {
	sum := wide(0).Add(wide(1), bigExp(wide(-x)))
	return sum.Quo(wide(1), sum)
}

// bigPow needs a whole y if x is negative.
func bigPow(x, y float64) *big.Float {
	power := bigExp(wide(0).Mul(bigLog(math.Abs(x)), wide(y)))
	if x < 0 && math.Mod(y, 2) != 0 {
		power.Neg(power)
	}
	return power
}
