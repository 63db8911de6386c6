package expand

import "math"

// The tail of the normal distribution beyond a is exp(−a²/2)·P(t)/(1 + a), for t = (a − 4)/(a + 4). P stays between
// 0.39 and 0.53. These interpolate it at Chebyshev's points, from a = 0 to the tailLimit of each format.
var (
	tail32 = polynomial{
		0.472053206, -0.096703468, 0.0139996366, 0.0286000328, -0.0321978154, 0.0179394495, -0.00500214085,
		-0.000299918761, 0.000690844856, -6.67371849e-05, -7.43745442e-05,
	}
	tail64 = polynomial{
		0.47205320650984467, -0.0967034773265258, 0.013999634724425405, 0.02860036405355088, -0.03219783742808545,
		0.017936097479672987, -0.005002378591050549, -0.0002856230979733444, 0.0006948971046100352, -9.443025388719951e-05,
		-8.785318378131222e-05, 2.125004946489111e-05, 1.3626869656340193e-05, -3.4321997119225085e-06, -2.6129103224764573e-06,
		4.0448526036329704e-07, 5.520151010249323e-07, 1.4676600593283311e-09, -1.110328886877407e-07, -1.9913251999238056e-08,
		1.7674889651836897e-08, 6.24911366469809e-09, -1.5506980833004744e-09, -7.916719925880281e-10,
	}
)

// scaledTail is that tail without its exponential.
func scaledTail(a value) value {
	t := a.sub(a.number(4)).div(a.add(a.number(4)))
	return formatOf(a).tail.at(t).div(a.add(a.number(1)))
}

// normalCDF squares x exactly, since the exponential would multiply that rounding by x².
func normalCDF(x value) value {
	a := x.abs().atMost(formatOf(x).tailLimit)
	exponent, scaled := exactProduct(a, a.mul(a.number(-0.5))), scaledTail(a)
	tail := scaled.fma(exponent.low, scaled).mul(exp(exponent.high))
	return where(x.less(x.zero()), tail, x.number(1).sub(tail))
}

// erf is a series below 1, and above it 1 less twice the tail beyond x·√2.
func erf(x value) value {
	const saturated = 6 // from here on erf rounds to 1
	a, one := x.abs().atMost(saturated), x.number(1)
	z := a.mul(a)
	small := formatOf(x).erf.at(z).fma(a, a)
	large := scaledTail(a.mul(a.number(math.Sqrt2))).mul(exp(z.neg())).fma(x.number(-2), one)
	return where(a.less(one), small, large).or(x.sign())
}
