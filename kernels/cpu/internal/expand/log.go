package expand

import "math"

// reduceLog returns k and f for which a positive finite x is 2ᵏ·(1 + f), with √½ ≤ 1 + f < √2.
func reduceLog(x value) (k, f value) {
	fraction, bias := formatOf(x).fraction, formatOf(x).bias
	unit := math.Ldexp(1, fraction) // its ulp is 1
	subnormal := x.less(x.number(math.Ldexp(1, 1-bias)))
	bits := where(subnormal, x.mul(x.number(unit)), x).unsigned()

	// After this addition the exponent field steps at √2 rather than at 2.
	one, lowest := x.number(1), x.number(math.Sqrt2/2)
	bits = bits.add(bits.pattern(one.Bits - lowest.Bits))
	m := bits.and(bits.pattern(1<<fraction - 1)).add(lowest.unsigned()).as(x.Type)
	exponent := bits.shiftRight(fraction).as(x.Type).or(x.number(unit))
	origin := where(subnormal, x.number(unit+float64(bias+fraction)), x.number(unit+float64(bias)))
	return exponent.sub(origin), m.sub(one)
}

// log is k·ln 2 + 2·atanh(s) for s = f/(2 + f). Since 2s = f − s·f, the leading term is exact.
func log(x value) value {
	k, f := reduceLog(x)
	s := f.div(f.add(x.number(2)))
	tail := formatOf(x).log.at(s.mul(s)).mul(s.mul(s))
	high, low := ln2(x)
	small := s.fma(tail.sub(f), k.mul(x.number(low)))
	return logAtEnds(x, k.fma(x.number(high), f.add(small))).or(x.less(x.zero()))
}

// log1p adds what rounding took from 1 + x, times the slope of the logarithm.
func log1p(x value) value {
	one := x.number(1)
	sum := x.add(one)
	lost := x.sub(sum.sub(one)).div(sum)
	return log(sum).add(lost.and(lost.equal(lost))).or(x.sign())
}

// logAtEnds is the logarithm of 0, +Inf or NaN, and for any other x the value given.
func logAtEnds(x, between value) value {
	return where(x.equal(x.zero()), x.number(math.Inf(-1)), where(x.less(x.number(math.Inf(1))), between, x))
}

// pairLogSeries is the part of 2·atanh(s) that pairLog needs in no more than Float64: s⁵·pairLogSeries(s²).
var pairLogSeries = atanhSeries(2, 8)

// pairLog is the logarithm of a positive finite Float64, to about 64 bits.
func pairLog(x value) pair {
	const twoThirds = 0x1.5555555555555p-1
	k, f := reduceLog(x)
	d := exactSum(x.number(2), f)
	s := f.div(d.high)
	z := exactProduct(s, s)

	factor := exactSum(x.number(twoThirds), pairLogSeries.at(z.high).mul(z.high)).plusSmall(x.number(2.0/3 - twoThirds))
	atanh := z.times(s).timesPair(factor).addedTo(s.add(s))

	// The division fell short by remainder/d, and the slope of 2·atanh is 2/(1 − z).
	remainder := s.neg().fma(d.low, s.neg().fma(d.high, f))
	atanh = atanh.plusSmall(remainder.div(d.high.mul(z.high.fma(x.number(-0.5), x.number(0.5)))))

	high, low := ln2(x)
	octaves := pair{x.number(high), x.number(low)}.times(k)
	return atanh.addedTo(octaves.high).plusSmall(octaves.low)
}
