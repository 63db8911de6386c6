package expand

import (
	"math"

	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/circle"
)

// expandFloat holds a rule for each floating-point operation that targets lack.
func expandFloat(op ir.Op, x, y value) value {
	switch op {
	case ir.Neg:
		if x.Op == AndNot && x.Args[1] == x.signBit().Node { // of an Abs
			return value{x.Args[0], x.e}.or(x.signBit())
		}
		return x.xor(x.signBit())
	case ir.Abs:
		return x.andNot(x.signBit())
	case ir.Min:
		return extreme(Least, x, y)
	case ir.Max:
		return extreme(Greatest, x, y)
	case ir.Exp:
		return exp(x)
	case ir.Expm1:
		return expm1(x)
	case ir.Tanh:
		return tanh(x)
	case ir.Sigmoid:
		return sigmoid(x)
	case ir.Log:
		return log(x)
	case ir.Log1p:
		return log1p(x)
	case ir.Round:
		return x.apply(Nearest)
	case ir.Sin:
		return sin(x)
	case ir.Cos:
		return cos(x)
	case ir.Erf:
		return erf(x)
	case ir.NormalCDF:
		return normalCDF(x)
	case ir.Pow:
		return pow(x, y)
	}
	panic(noRule(op, x.Type))
}

// extreme is Min or Max. The choice keeps a NaN in acc, and a mask of ones is itself a NaN, so a
// fold waits for two short instructions a step. Of two zeros, acc wins.
func extreme(choice ir.Op, acc, x value) value {
	chosen := x.apply(choice, acc)
	if x.Op == ir.Literal && !math.IsNaN(x.Type.Float(x.Bits)) {
		return chosen
	}
	return chosen.or(x.apply(Unordered, x))
}

// atMost and atLeast bound x, and keep a NaN.

func (x value) atMost(limit float64) value  { return x.apply(ir.Min, x.number(limit)) }
func (x value) atLeast(limit float64) value { return x.apply(ir.Max, x.number(limit)) }

// sign is the sign bit of x alone.
func (x value) sign() value { return x.and(x.signBit()) }

// format is what the elementary functions need to know of a floating-point type.
type format struct {
	fraction int     // the number of bits after the point
	bias     int     // of the exponent
	expLimit float64 // beyond ±expLimit, eˣ is 0 or +Inf

	tailLimit float64    // beyond it, the tail of the normal distribution is 0
	quarter   [3]float64 // π/2 as a sum
	nearAngle float64    // up to it, those three parts are enough

	// The fewest terms whose error is a fraction of an ulp.
	exp, expm1, coth, log, sin, cos, erf, tail polynomial
}

var formats = map[dtype.Type]*format{
	dtype.Float32: {
		fraction: 23, bias: 127, expLimit: 105,
		exp: expSeries(1, 7), expm1: expSeries(2, 7), coth: cothSeries(3), log: atanhSeries(1, 3),
		sin: sineSeries(3, 3), cos: sineSeries(2, 4), erf: erfSeries(7), tail: tail32, tailLimit: 15,
		quarter: [...]float64{0x1.921fb6p0, -0x1.777a5cp-25, math.Pi/2 - 0x1.921fb6p0 + 0x1.777a5cp-25}, nearAngle: 0x1p16,
	},
	dtype.Float64: {
		fraction: 52, bias: 1023, expLimit: 746,
		exp: expSeries(1, 13), expm1: expSeries(2, 13), coth: cothSeries(6), log: atanhSeries(1, 7),
		sin: sineSeries(3, 6), cos: sineSeries(2, 7), erf: erfSeries(13), tail: tail64, tailLimit: 39,
		quarter: [...]float64{circle.High, circle.Middle, circle.Low}, nearAngle: circle.Near,
	},
}

func formatOf(x value) *format { return formats[x.Type] }

// rounder is a number whose ulp is 1. Adding it rounds a small number of either sign to a whole
// one, which is then in the low bits of the sum.
func (f *format) rounder() float64 { return math.Ldexp(1.5, f.fraction) }

// ln2 returns ln 2 in the type of x, as the nearest number and what that misses.
func ln2(x value) (high, low float64) {
	const nearest64 = 0x1.62e42fefa39efp-1
	high = x.Type.Float(x.Type.FromFloat(math.Ln2))
	return high, nearest64 - high + (math.Ln2 - nearest64)
}
