package grad

import (
	"math"

	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
)

// productOfOthers is the slope of a product along each of its terms. Dividing the whole product by a term would fail
// where that is 0 or infinite, and where the whole leaves the range of floats although the answer does not.
// So such terms are counted apart, and of the rest only the mantissas are multiplied. Logarithms give the exponent.
func (l *lines) productOfOthers(term *ir.Node) *ir.Node {
	own := factorOf(term)
	all := factor{l.reduced(own.mantissa, mantissaProduct), l.reduced(own.log, ir.Sum.Reducer()), l.reduced(own.special, ir.Sum.Reducer())}
	if l.init != nil {
		init := factorOf(l.init)
		all = factor{ir.Apply(ir.Mul, all.mantissa, init.mantissa), ir.Apply(ir.Add, all.log, init.log), ir.Apply(ir.Add, all.special, init.special)}
	}
	mantissa, special := ir.Apply(ir.Div, all.mantissa, own.mantissa), ir.Apply(ir.Sub, all.special, own.special)
	missing := ir.Apply(ir.Sub, ir.Apply(ir.Sub, all.log, own.log), logOfSize(mantissa))
	exponent := ir.Apply(ir.Floor, ir.Apply(ir.FMA, missing, double(math.Log2E), double(0.5)))

	ifAny := func(counts int64, v float64) *ir.Node {
		return ir.Apply(ir.Where, isZero(ir.Apply(ir.And, special, integer(counts))), double(1), double(v))
	}
	scale := ir.Apply(ir.Mul, ifAny(oneInfinity-1, 0), ifAny(-oneInfinity, math.Inf(1)))
	return ir.NewCast(term.Type, timesPowerOfTwo(ir.Apply(ir.Mul, mantissa, scale), exponent))
}

// factor is one or more terms of a product, in float64.
type factor struct {
	mantissa *ir.Node // with the sign
	log      *ir.Node // of the size
	special  *ir.Node // counts zeros in its low half, and infinities in its high half. A NaN is one of each.
}

const oneInfinity = 1 << 32

func factorOf(term *ir.Node) factor {
	x := ir.NewCast(dtype.Float64, term)
	size := ir.Apply(ir.Abs, x)
	positive, finite := ir.Apply(ir.Less, double(0), size), ir.Apply(ir.Less, size, double(math.Inf(1)))
	ordinary := ir.Apply(ir.And, positive, finite)
	subnormal := ir.Apply(ir.Less, size, double(0x1p-1022))
	normal := ir.Apply(ir.Where, subnormal, ir.Apply(ir.Mul, x, double(0x1p64)), x)
	return factor{
		mantissa: mantissaOf(normal),
		log:      ir.Apply(ir.Where, ordinary, logOfSize(x), double(0)),
		special:  ir.Apply(ir.Add, ir.Apply(ir.Where, positive, integer(0), integer(1)), ir.Apply(ir.Where, finite, integer(0), integer(oneInfinity))),
	}
}

var mantissaProduct = ir.NewFold(double(1), func(a, b *ir.Node) *ir.Node { return mantissaOf(ir.Apply(ir.Mul, a, b)) })

// The exponent field of a float64.
const exponentShift, exponentBias, exponentMask = 52, 1023, 0x7ff << 52

// mantissaOf replaces the exponent of x by 0.
func mantissaOf(x *ir.Node) *ir.Node {
	rest := ir.Apply(ir.And, ir.NewBitcast(dtype.Int64, x), integer(^exponentMask))
	return ir.NewBitcast(dtype.Float64, ir.Apply(ir.Or, rest, integer(exponentBias<<exponentShift)))
}

// timesPowerOfTwo scales in two halves, since the power alone may be out of range.
func timesPowerOfTwo(x, exponent *ir.Node) *ir.Node {
	const farthest = 2 * (exponentBias - 1)
	whole := ir.NewCast(dtype.Int64, ir.Apply(ir.Max, ir.Apply(ir.Min, exponent, double(farthest)), double(-farthest)))
	half := ir.Apply(ir.ShiftRight, whole, integer(1))
	for _, part := range []*ir.Node{half, ir.Apply(ir.Sub, whole, half)} {
		field := ir.Apply(ir.ShiftLeft, ir.Apply(ir.Add, part, integer(exponentBias)), integer(exponentShift))
		x = ir.Apply(ir.Mul, x, ir.NewBitcast(dtype.Float64, field))
	}
	return x
}

func logOfSize(x *ir.Node) *ir.Node { return ir.Apply(ir.Log, ir.Apply(ir.Abs, x)) }

func double(v float64) *ir.Node { return ir.Float(dtype.Float64, v) }

func integer(v int64) *ir.Node { return ir.Int(dtype.Int64, v) }
