package portable

import "math"

// exp is math.Exp, whose amd64 assembly overflows from 709.44 on, where the limit is 709.78.
func exp(x float64) float64 {
	if x > 709 {
		return math.Exp(x-1) * math.E
	}
	return math.Exp(x)
}

// roughExpLimit bounds the magnitude of the argument of roughExp. Beyond it, no result is a float32 but 0 and +Inf.
const roughExpLimit = 200

// roughExp is good for a float32: its relative error is below 2⁻²⁷. With x = k·ln 2 + r, eˣ is 2ᵏ times a series in r.
func roughExp(x float64) float64 {
	const shift = 0x1.8p52 // adding it rounds to an integer, which is then in the lowest bits
	k := x*math.Log2E + shift
	r := x - (k-shift)*math.Ln2
	square := r * r
	series := 1 + r + square*(1.0/2+r*(1.0/6)) + square*square*(1.0/24+r*(1.0/120)+square*(1.0/720+r*(1.0/5040)))
	return series * math.Float64frombits((math.Float64bits(k)+1023)<<52)
}

// sigmoid takes only a power that cannot overflow.
func sigmoid(x float64) float64 {
	decay := math.Exp(-math.Abs(x))
	if x < 0 {
		return decay / (1 + decay)
	}
	return 1 / (1 + decay)
}

// roughSigmoid is good for a float32.
func roughSigmoid(x float64) float64 {
	if math.Abs(x) < roughExpLimit {
		return 1 / (1 + roughExp(-x))
	}
	return sigmoid(x)
}

// log is math.Log, whose amd64 assembly misreads subnormal numbers.
func log(x float64) float64 {
	if 0 < x && x < 0x1p-1022 {
		return math.Log(x*0x1p54) - 54*math.Ln2
	}
	return math.Log(x)
}

// normalCDF is erfc(−x/√2)/2. Far below 0 that would magnify the rounding of its argument, which is made up for.
func normalCDF(x float64) float64 {
	const factor = 0x1.6a09e667f3bcdp-1
	if x < -40 {
		return 0
	}
	if x > 0 {
		return math.Erfc(-x*factor) / 2
	}
	z := wide{factor, 1/math.Sqrt2 - factor}.times(wide{high: -x})
	return math.Erfc(z.high)/2 - z.low*math.Exp(-z.high*z.high)/math.SqrtPi
}

// pow is math.Pow without its error, which grows in proportion to y.
func pow(x, y float64) float64 {
	switch {
	case x == 0 || y == 0 || !isFinite(x) || !isFinite(y) || x < 0 && y != math.Trunc(y):
		return math.Pow(x, y)
	case x < 0 && math.Mod(y, 2) != 0:
		return -pow(-x, y)
	}
	logX := wideLog(math.Abs(x))
	if rough := y * logX.high; math.Abs(rough) > 800 {
		return exp(rough) // 0 or +Inf
	}
	// Correcting an estimate by its own logarithm keeps exact powers, such as 3², exact.
	want := logX.times(wide{high: y})
	estimate := min(max(exp(want.high), math.SmallestNonzeroFloat64), math.MaxFloat64)
	got := wideLog(estimate)
	return math.FMA(estimate, math.Expm1((want.high-got.high)+(want.low-got.low)), estimate)
}

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// wide is the unrounded sum of two floats, which has twice their precision.
type wide struct{ high, low float64 }

// exactSum is Knuth's two-sum.
func exactSum(a, b float64) wide {
	sum := a + b
	fromB := sum - a
	return wide{sum, (a - (sum - fromB)) + (b - fromB)}
}

func (a wide) plus(b wide) wide {
	sum := exactSum(a.high, b.high)
	return exactSum(sum.high, sum.low+a.low+b.low)
}

func (a wide) times(b wide) wide {
	product := float64(a.high * b.high) // the conversion forbids fusing
	return wide{product, math.FMA(a.high, b.high, -product) + a.high*b.low + a.low*b.high}
}

// wideLog returns the logarithm of a positive finite x to about 64 bits.
func wideLog(x float64) wide {
	const (
		ln2High   = 0x1.62e42fefa39efp-1
		thirdHigh = 0x1.5555555555555p-2
	)
	m, exponent := math.Frexp(x)
	if m < math.Sqrt2/2 {
		m, exponent = 2*m, exponent-1
	}
	// ln m = 2s·(1 + s²/3 + s⁴/5 + …), where s = (m−1)/(m+1) is below 0.172.
	divisor := exactSum(m, 1)
	s := wide{high: (m - 1) / divisor.high}
	s.low = (math.FMA(-s.high, divisor.high, m-1) - s.high*divisor.low) / divisor.high
	square, tail := s.times(s), 0.0
	for k := 27.0; k >= 5; k -= 2 {
		tail = (tail + 1/k) * square.high
	}
	series := wide{thirdHigh, 1.0/3 - thirdHigh}.plus(wide{high: tail}).times(square).plus(wide{high: 1})
	logM := series.times(wide{2 * s.high, 2 * s.low})
	return wide{ln2High, math.Ln2 - ln2High}.times(wide{high: float64(exponent)}).plus(logM)
}
