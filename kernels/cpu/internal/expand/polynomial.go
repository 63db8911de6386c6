package expand

import "math"

// polynomial holds coefficients, from the constant term up.
type polynomial []float64

// at evaluates p by Horner's rule.
func (p polynomial) at(x value) value {
	if len(p) == 1 {
		return x.number(p[0])
	}
	return p[1:].at(x).fma(x, x.number(p[0]))
}

// taylorTerms is how many terms of a series are taken before it is economised.
const taylorTerms = 20

// expSeries approximates Σ rᵏ/(first+k)! for |r| ≤ ln 2.
func expSeries(first, terms int) polynomial {
	series := make(polynomial, taylorTerms)
	for k := range series {
		series[k] = 1 / math.Gamma(float64(first+k+1))
	}
	return series.economise(-math.Ln2, math.Ln2, terms)
}

// cothSeries approximates (r·coth(r/2) − 2)/z in z = r², for |r| ≤ ln 2. It divides the series of cosh by that of sinh.
func cothSeries(terms int) polynomial {
	term := func(n int) float64 { return math.Ldexp(1/math.Gamma(float64(n+1)), -n) } // of e^(r/2)
	series := make(polynomial, taylorTerms)
	for k := range series {
		rest := term(2 * k)
		for j, c := range series[:k] {
			rest -= c * term(2*(k-j)+1)
		}
		series[k] = rest / term(1)
	}
	return series[1:].economise(0, math.Ln2*math.Ln2, terms)
}

// atanhSeries approximates Σ 2zᵏ/(2(first+k)+1), the tail of 2·atanh(s)/s in z = s², for
// s = (m−1)/(m+1) and √½ ≤ m ≤ √2.
func atanhSeries(first, terms int) polynomial {
	const s = (math.Sqrt2 - 1) / (math.Sqrt2 + 1)
	series := make(polynomial, taylorTerms)
	for k := range series {
		series[k] = 2 / float64(2*(first+k)+1)
	}
	return series.economise(0, s*s, terms)
}

// sineSeries approximates −Σ (−z)ᵏ/(first+2k)!, the tail of the sine or the cosine in z = r², for r a little past π/4.
func sineSeries(first, terms int) polynomial {
	series := make(polynomial, taylorTerms)
	for k := range series {
		series[k] = float64(k%2*2-1) / math.Gamma(float64(first+2*k+1))
	}
	return series.economise(0, 0.63, terms)
}

// erfSeries approximates erf(x)/x − 1 in z = x², for z ≤ 1.
func erfSeries(terms int) polynomial {
	series := polynomial{2/math.SqrtPi - 1}
	for k := 1; k < taylorTerms; k++ {
		series = append(series, float64(2-k%2*4)/(math.SqrtPi*math.Gamma(float64(k+1))*float64(2*k+1)))
	}
	return series.economise(0, 1, terms)
}

// economise shortens p in place to nearly the best polynomial of that many terms on [low, high].
// It cancels each leading term with a Chebyshev polynomial, the smallest there is on the interval.
func (p polynomial) economise(low, high float64, terms int) polynomial {
	basis := chebyshev(low, high, len(p))
	for n := len(p) - 1; n >= terms; n-- {
		multiple := p[n] / basis[n][n]
		for k, c := range basis[n] {
			p[k] -= multiple * c
		}
	}
	return p[:terms]
}

// chebyshev returns the first count Chebyshev polynomials of an interval: Tₙ = 2T₁Tₙ₋₁ − Tₙ₋₂.
func chebyshev(low, high float64, count int) []polynomial {
	t := []polynomial{{1}, {(low + high) / (low - high), 2 / (high - low)}}
	for n := 2; n < count; n++ {
		next := make(polynomial, n+1)
		for k, c := range t[n-1] {
			next[k] += 2 * t[1][0] * c
			next[k+1] += 2 * t[1][1] * c
		}
		for k, c := range t[n-2] {
			next[k] -= c
		}
		t = append(t, next)
	}
	return t
}
