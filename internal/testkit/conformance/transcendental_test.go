package conformance

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/resources"
)

// The references here are computed in 160 bits, because package math is itself some ulps off in float64, and its Pow many.

func precise(x float64) *big.Float   { return new(big.Float).SetPrec(160).SetFloat64(x) }
func add(a, b *big.Float) *big.Float { return new(big.Float).Add(a, b) }
func mul(a, b *big.Float) *big.Float { return new(big.Float).Mul(a, b) }
func quo(a, b *big.Float) *big.Float { return new(big.Float).Quo(a, b) }

func rounded(x *big.Float) float64 {
	f, _ := x.Float64()
	return f
}

// expm1 sums the series at x/2ᵏ, and then doubles the argument k times: e²ʸ − 1 = (eʸ − 1)(eʸ + 1).
func expm1(x *big.Float) *big.Float {
	halvings := max(0, x.MantExp(nil)+10)
	y := new(big.Float).SetMantExp(x, -halvings)
	total, term := y, y
	for k := 2.0; k < 13; k++ {
		term = quo(mul(term, y), precise(k))
		total = add(total, term)
	}
	for range halvings {
		total = mul(total, add(total, precise(2)))
	}
	return total
}

func exp(x *big.Float) *big.Float {
	if x.Sign() < 0 {
		return quo(precise(1), exp(new(big.Float).Neg(x)))
	}
	return add(expm1(x), precise(1))
}

// ln takes two of Newton's steps from a float64 estimate.
func ln(x float64) *big.Float {
	if x == 1 {
		return precise(0)
	}
	fraction, exponent := math.Frexp(x)
	y := precise(math.Log(fraction) + float64(exponent)*math.Ln2)
	for range 2 {
		y = add(y, add(quo(precise(x), exp(y)), precise(-1)))
	}
	return y
}

// beyondRange is an argument past which exp is 0 or infinite in float64.
const beyondRange = 800

// refine uses exact for the arguments in (lo, hi), and rough for the rest, whose results are special values.
func refine(rough func(float64) float64, lo, hi float64, exact func(float64) *big.Float) func(x, _ float64) float64 {
	return func(x, _ float64) float64 {
		if lo < x && x < hi && x != 0 {
			return rounded(exact(x))
		}
		return rough(x)
	}
}

func pow(x, y float64) float64 {
	rough := math.Pow(x, y)
	if math.IsNaN(rough) || !isFinite(x) || !isFinite(y) || x == 0 || y == 0 || math.Abs(x) == 1 {
		return rough
	}
	power := mul(precise(y), ln(math.Abs(x)))
	if math.Abs(rounded(power)) > beyondRange {
		return rough
	}
	return math.Copysign(rounded(exp(power)), rough)
}

type transcendental[E float] struct {
	name    string
	library func(x, y expr.Expr[E]) expr.Expr[E]
	want    func(x, y float64) float64
	draw    func(*rand.Rand) (x, y float64)
}

func transcendentals[E float]() []transcendental[E] {
	overflow := choose(Epsilon[E]() > 1e-10, 104.0, 746.0) // exp reaches 0 and infinity within ± this
	between := func(rng *rand.Rand, lo, hi float64) float64 { return lo + (hi-lo)*rng.Float64() }
	signed := func(rng *rand.Rand) (x, _ float64) {
		magnitude := []float64{between(rng, 0, overflow), between(rng, 0, 10), between(rng, 0, 1), math.Exp(between(rng, -40, 0))}
		return magnitude[rng.IntN(4)] * float64(1-2*rng.IntN(2)), 0
	}
	positive := func(rng *rand.Rand) (x, _ float64) {
		x, _ = signed(rng)
		return math.Exp(x), 0
	}
	powers := func(rng *rand.Rand) (x, y float64) {
		if rng.IntN(4) == 0 {
			return between(rng, -4, 4), float64(rng.IntN(41) - 20)
		}
		x, _ = positive(rng)
		power, _ := signed(rng)
		return x, power / math.Log(x)
	}
	one := func(f func(expr.Expr[E]) expr.Expr[E]) func(x, _ expr.Expr[E]) expr.Expr[E] {
		return func(x, _ expr.Expr[E]) expr.Expr[E] { return f(x) }
	}
	sigmoid := func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }
	elu := func(x float64) float64 { return choose(x > 0, x, math.Expm1(x)) }
	rsqrt := func(x float64) float64 { return 1 / math.Sqrt(x) }
	return []transcendental[E]{
		{"Exp", one(expr.Exp[E]), refine(math.Exp, -beyondRange, beyondRange, func(x float64) *big.Float { return exp(precise(x)) }), signed},
		{"Log", one(expr.Log[E]), refine(math.Log, 0, math.Inf(1), ln), positive},
		{"Tanh", one(expr.Tanh[E]), refine(math.Tanh, -beyondRange, beyondRange, func(x float64) *big.Float {
			e := expm1(precise(2 * x))
			return quo(e, add(e, precise(2)))
		}), signed},
		{"Sigmoid", one(expr.Sigmoid[E]), refine(sigmoid, -beyondRange, beyondRange, func(x float64) *big.Float {
			return quo(precise(1), add(precise(1), exp(precise(-x))))
		}), signed},
		{"ELU", one(expr.ELU[E]), refine(elu, -beyondRange, 0, func(x float64) *big.Float { return expm1(precise(x)) }), signed},
		{"Rsqrt", one(expr.Rsqrt[E]), refine(rsqrt, 0, math.Inf(1), func(x float64) *big.Float {
			return quo(precise(1), new(big.Float).Sqrt(precise(x)))
		}), positive},
		{"Pow", expr.Pow[E], pow, powers},
	}
}

func TestTranscendentalsAreWithin4ULP(t *testing.T) {
	t.Run("float32", testTranscendentals[float32])
	t.Run("float64", testTranscendentals[float64])
}

func testTranscendentals[E float](t *testing.T) {
	for _, f := range transcendentals[E]() {
		t.Run(f.name, func(t *testing.T) {
			xs, ys := f.arguments(choose(testing.Short(), 100, 3000))
			want := make([]E, len(xs))
			for i := range want {
				want[i] = E(f.want(float64(xs[i]), float64(ys[i])))
			}
			EachBackend(t, func(t *testing.T, res *resources.Handle) {
				got := evaluate(t, res, f.library(leaf(t, res, Vector(xs...)), leaf(t, res, Vector(ys...))), len(xs))
				worst := 0
				for i := range got {
					if ULPs(want[i], got[i]) > ULPs(want[worst], got[worst]) {
						worst = i
					}
				}
				report := choose(ULPs(want[worst], got[worst]) > 4, t.Errorf, t.Logf)
				report("%s(%v, %v) = %v, want %v: %d ulp", f.name, xs[worst], ys[worst], got[worst], want[worst], ULPs(want[worst], got[worst]))
			})
		})
	}
}

// arguments returns the edge values and n random arguments.
func (f transcendental[E]) arguments(n int) (xs, ys []E) {
	exponents := []E{0}
	if f.name == "Pow" {
		exponents = []E{0, 1, -1, 2, 3, -3, 0.5, -0.5, 0x1p23 + 1, 0x1p64, E(math.Inf(1)), E(math.Inf(-1)), E(math.NaN())}
	}
	for _, x := range append(edgeValues[E](), 88.72, 88.73, -87.4, -103.9, 709.78, 709.79, -708.5, -745.1) {
		for _, y := range exponents {
			xs, ys = append(xs, x), append(ys, y)
		}
	}
	rng := rand.New(rand.NewPCG(1, 0))
	for range n {
		x, y := f.draw(rng)
		xs, ys = append(xs, E(x)), append(ys, E(y))
	}
	return xs, ys
}
