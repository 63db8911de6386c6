package expand

import (
	"math"

	"github.com/skiff/skiff/internal/core/dtype"
)

// pow is xʸ, with the special cases of math.Pow.
func pow(x, y value) value {
	one, infinity := x.number(1), x.number(math.Inf(1))
	half := y.mul(y.number(0.5))
	fractional := y.apply(Trunc).unequal(y)
	odd := half.apply(Trunc).unequal(half).andNot(fractional)
	undefined := fractional.and(x.less(x.zero())).and(x.abs().less(infinity))
	unity := y.equal(y.zero()).or(x.equal(one)).or(x.abs().equal(one).and(y.abs().equal(infinity)))
	return where(unity, one, positivePow(x.abs(), y).or(x.sign().and(odd)).or(undefined))
}

// narrowPowSeries gives eʳ to some 34 bits.
var narrowPowSeries = expSeries(1, 9)

// positivePow is exp(y·log x). The exponential turns an absolute error in its argument into a
// relative one, so it works in twice the precision. That also makes 3² exactly 9.
func positivePow(x, y value) value {
	if x.Type == dtype.Float32 {
		exponent := log(cast(x, dtype.Float64)).mul(cast(y, dtype.Float64))
		return cast(expBy(narrowPowSeries, exponent), dtype.Float32)
	}
	logarithm := pairLog(x)
	return pairExp(pair{logAtEnds(x, logarithm.high), logarithm.low}.times(y))
}
