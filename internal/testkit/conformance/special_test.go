package conformance

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/resources"
)

// precisePi has the digits to reduce any float64. It is Gauss and Legendre's iteration.
var precisePi = sync.OnceValue(func() *big.Float {
	number := func(x float64) *big.Float { return big.NewFloat(x).SetPrec(1400) }
	a, b, rest := number(1), number(0).Sqrt(number(0.5)), number(0.25)
	for round := range 11 {
		mean := mul(add(a, b), number(0.5))
		step := new(big.Float).Sub(a, mean)
		rest.Sub(rest, mul(mul(step, step), number(math.Ldexp(1, round))))
		a, b = mean, new(big.Float).Sqrt(mul(a, b))
	}
	return quo(mul(a, a), rest)
})

// preciseSine is sin(x + halfTurns·π), from the series at what is left after whole turns.
func preciseSine(x, halfTurns float64) *big.Float {
	turn := mul(precisePi(), precise(2))
	angle := add(precise(x), mul(precisePi(), precise(halfTurns)))
	whole, _ := quo(angle, turn).Int(nil)
	r := precise(0).Sub(angle, mul(turn, new(big.Float).SetInt(whole))).SetPrec(256)
	total, term, square := r, r, mul(r, r)
	for k := 2.0; k < 90; k += 2 {
		term = quo(mul(term, square), precise(-k*(k+1)))
		total = add(total, term)
	}
	return total
}

// preciseCDF sums the series of Φ near 0, and Laplace's continued fraction in the tails.
func preciseCDF(x *big.Float) *big.Float {
	square, root := mul(x, x), precise(0).Sqrt(mul(precisePi(), precise(2)).SetPrec(200))
	density := quo(exp(mul(square, precise(-0.5))), root)
	if size := new(big.Float).Abs(x); rounded(size) > 3 {
		fraction := size
		for k := 90.0; k > 0; k-- {
			fraction = add(size, quo(precise(k), fraction))
		}
		tail := quo(density, fraction)
		return choose(x.Sign() < 0, tail, new(big.Float).Sub(precise(1), tail))
	}
	total, term := x, x
	for k := 3.0; k < 110; k += 2 {
		term = quo(mul(term, square), precise(k))
		total = add(total, term)
	}
	return add(precise(0.5), mul(density, total))
}

func preciseErf(x float64) *big.Float {
	if math.Abs(x) < 1e-10 {
		return quo(precise(2*x), precise(0).Sqrt(precisePi()))
	}
	return add(mul(precise(2), preciseCDF(mul(precise(x), precise(0).Sqrt(precise(2))))), precise(-1))
}

// preciseLog1p takes one of Newton's steps from a float64 estimate.
func preciseLog1p(x *big.Float) *big.Float {
	y := precise(math.Log1p(rounded(x)))
	return add(y, quo(new(big.Float).Sub(x, expm1(y)), exp(y)))
}

type special[E float] struct {
	name    string
	ulps    uint64
	library func(expr.Expr[E]) expr.Expr[E]
	want    func(x, _ float64) float64
	draw    func(*rand.Rand) float64
	// In this range the function's second factor is subnormal, and no bound is promised.
	faintFrom, faintTo float64
}

func specials[E float]() []special[E] {
	single, infinity := Epsilon[E]() > 1e-10, math.Inf(1)
	upTo := func(limit float64) func(*rand.Rand) float64 {
		return func(rng *rand.Rand) float64 {
			return []float64{limit, 5, 1.5, math.Exp(-40 * rng.Float64())}[rng.IntN(4)] * (2*rng.Float64() - 1)
		}
	}
	angle := func(rng *rand.Rand) float64 {
		x := math.Ldexp(2*rng.Float64()-1, rng.IntN([]int{4, 20, 40, choose(single, 128, 1024)}[rng.IntN(4)]))
		return choose(rng.IntN(3) == 0, math.Round(x)*(math.Pi/2), x)
	}
	exponent := upTo(choose(single, 104.0, 746.0))
	gated := func(x float64) float64 { return choose(x < 0, math.Copysign(0, -1), x) }
	softplus := func(x float64) float64 { return choose(x == 0, math.Ln2, max(x, 0)) }
	return []special[E]{
		{name: "Ceil", library: expr.Ceil[E], draw: upTo(1e8), want: func(x, _ float64) float64 { return math.Ceil(x) }},
		{name: "Round", library: expr.Round[E], want: func(x, _ float64) float64 { return math.RoundToEven(x) },
			draw: func(rng *rand.Rand) float64 { return math.Round(4*upTo(1e8)(rng)) / 4 }},
		{name: "Expm1", ulps: 4, library: expr.Expm1[E], draw: exponent,
			want: refine(math.Expm1, -beyondRange, beyondRange, func(x float64) *big.Float { return expm1(precise(x)) })},
		{name: "Log1p", ulps: 4, library: expr.Log1p[E], draw: func(rng *rand.Rand) float64 { return math.Expm1(exponent(rng)) },
			want: refine(math.Log1p, -1, infinity, func(x float64) *big.Float { return preciseLog1p(precise(x)) })},
		{name: "Softplus", ulps: 4, library: expr.Softplus[E], draw: exponent,
			want: refine(softplus, -beyondRange, 700, func(x float64) *big.Float { return preciseLog1p(exp(precise(x))) })},
		{name: "Sin", ulps: 4, library: expr.Sin[E], draw: angle,
			want: refine(math.Sin, -infinity, infinity, func(x float64) *big.Float { return preciseSine(x, 0) })},
		{name: "Cos", ulps: 4, library: expr.Cos[E], draw: angle,
			want: refine(math.Cos, -infinity, infinity, func(x float64) *big.Float { return preciseSine(x, 0.5) })},
		{name: "Erf", ulps: 4, library: expr.Erf[E], draw: upTo(7), want: refine(math.Erf, -10, 10, preciseErf)},
		{name: "SiLU", ulps: 6, library: expr.SiLU[E], draw: exponent, faintFrom: -beyondRange, faintTo: choose(single, -87.3, -708.3),
			want: refine(gated, -beyondRange, beyondRange, func(x float64) *big.Float { return quo(precise(x), add(precise(1), exp(precise(-x)))) })},
		{name: "GELU", ulps: 8, library: expr.GELU[E], draw: upTo(choose(single, 15.0, 39.0)), faintFrom: -40, faintTo: choose(single, -12.9, -37.5),
			want: refine(gated, -40, 40, func(x float64) *big.Float { return mul(precise(x), preciseCDF(precise(x))) })},
	}
}

func TestSpecialFunctionsKeepTheirULPs(t *testing.T) {
	t.Run("float32", testSpecials[float32])
	t.Run("float64", testSpecials[float64])
}

func testSpecials[E float](t *testing.T) {
	// The float32 and the float64 that lie nearest to a multiple of π/2, and the ends of the short reductions.
	hard := []float64{0x1.f37c8ap95, 6381956970095103 * 0x1p797, 0x1p16, 0x1.000002p16, 0x1p32, 0x1.0000000000001p32, math.Pi, math.Pi / 2}
	for _, f := range specials[E]() {
		t.Run(f.name, func(t *testing.T) {
			drawn := Random(1, []int{choose(testing.Short(), 100, 1500)}, f.draw)
			xs := slices.Concat(edgeValues[E](), Convert[E](Vector(hard...)).Data, Convert[E](drawn).Data)
			want := make([]E, len(xs))
			for i, x := range xs {
				want[i] = E(f.want(float64(x), 0))
			}
			EachBackend(t, func(t *testing.T, res *resources.Handle) {
				worst := uint64(0)
				for i, got := range evaluate(t, res, f.library(leaf(t, res, Vector(xs...))), len(xs)) {
					x, ulps := float64(xs[i]), ULPs(want[i], got)
					if f.faintFrom < x && x < f.faintTo {
						require.LessOrEqual(t, float64(ulps), -4*x, x)
						continue
					}
					if worst = max(worst, ulps); ulps > f.ulps || x == 0 && want[i] == 0 && !Identical(want[i], got) {
						t.Fatalf("%s(%v) = %v, want %v: %d ulp", f.name, x, got, want[i], ulps)
					}
				}
				t.Logf("at most %d ulp", worst)
			})
		})
	}
}

func TestGradientsOfSpecialFunctions(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		keep, shape := Thin(t, res, 4), []int{3, 5}
		for _, f := range specials[float64]() {
			if keep() {
				mapOperator.checkGradient(t, res, func(v variables) expr64 { return f.library(v.of(0).Clamp(-0.9, 1.5)) }, shape, shape)
			}
		}
		x, ones := Upload(t, res, Vector[float32](0, -200, 200, -1e30, 1e30)), Upload(t, res, Filled[float32](1, 5))
		for _, f := range []expr.Expr[float32]{expr.Softplus(expr.Of(x)), expr.SiLU(expr.Of(x)), expr.GELU(expr.Of(x))} {
			grad := Output[float32](t, res, RowMajor, 5)
			require.NoError(t, linalg.MapBwd(res, grad, x, ones, f))
			Within(t, []float32{0.5, 0, 1, 0, 1}, Read(t, res, grad), func(int) float64 { return 1e-7 }, f)
		}
	})
}

// A huge angle takes a branch, which must work wherever a formula may stand.
func TestHugeAnglesInEachKindOfLoop(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		keep := Thin(t, res, 9)
		for _, width := range []int{37, 1, 3, 200} {
			x := Random(uint64(width), []int{7, width}, func(rng *rand.Rand) float32 { return float32(math.Pow(1e12, rng.Float64())) })
			sines := expr.Sin(leaf(t, res, x))
			for axis := range 2 {
				if !keep() {
					continue
				}
				extents := slices.Clone(x.Extents)
				extents[axis] = 1
				want, near := Filled[float32](0, extents...), func(int) float64 { return 1e-4 }
				for _, i := range Indices(x.Extents) {
					want.Data[OffsetOf(extents, i)] += float32(math.Sin(float64(x.At(i...))))
				}
				out := Output[float32](t, res, RowMajor, extents...)
				require.NoError(t, linalg.Reduce(res, out, sines, axis, expr.Sum))
				Within(t, want.Data, Read(t, res, out), near, width, axis)
				stretched := Tabulate(x.Extents, func(i []int) float32 { return want.At(i...) + float32(math.Cos(1e20)) })
				scalar := expr.Cast[float32](expr.Cos(expr.Const(1e20)))
				Within(t, stretched.Data, evaluate(t, res, expr.Reduce(sines, axis, expr.Sum).Add(scalar), x.Extents...), near, width, axis)
			}
		}
	})
}

func TestNormal(t *testing.T) { eachFloat(t, testNormal[float32], testNormal[float64]) }

func testNormal[E float](t *testing.T, res *resources.Handle) {
	const n = 50_000
	xs := evaluate(t, res, expr.Normal[E](7, expr.Offset()), n)
	near := func(int) float64 { return 40 * Epsilon[E]() }
	Within(t, xs[100:103], evaluate(t, res, expr.Normal[E](7, expr.Offset().AddConst(100)), 3), near)
	for _, other := range [][]E{
		evaluate(t, res, expr.Normal[E](8, expr.Offset()), n), slices.Concat(xs[1:], xs[:1]),
		evaluate(t, res, expr.Uniform[E](7, expr.Offset()).AddConst(-0.5).Scale(E(math.Sqrt(12))), n),
	} {
		var linear, square float64
		for i, x := range xs {
			linear, square = linear+float64(x*other[i]), square+float64((x*x-1)*other[i])
		}
		require.Less(t, max(math.Abs(linear), math.Abs(square)/math.Sqrt2), 4*math.Sqrt(n), "correlation")
	}
	slices.Sort(xs)
	for i, x := range xs { // Kolmogorov's test, at the level 0.001
		if gap := math.Abs(math.Erfc(-float64(x)/math.Sqrt2)/2 - float64(i)/n); !(gap < 1.95/math.Sqrt(n)) {
			t.Fatalf("the distribution is off by %v at %v", gap, x)
		}
	}
}
