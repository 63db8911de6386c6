package expand

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
)

// function is an elementary function. One of a single argument ignores y.
type function struct {
	op      ir.Op
	ulps    float64
	special func(x, y float64) float64    // decides the result at zeros, infinities and NaN
	precise func(x, y float64) *big.Float // everywhere else
}

func unary[T any](f func(float64) T) func(x, _ float64) T {
	return func(x, _ float64) T { return f(x) }
}

var functions = []function{
	{ir.Exp, 2, unary(math.Exp), func(x, _ float64) *big.Float { return bigExp(wide(x)) }},
	{ir.Expm1, 2, unary(math.Expm1), func(x, _ float64) *big.Float { return bigExpm1(bounded(wide(x))) }},
	{ir.Log, 2, unary(math.Log), unary(bigLog)},
	{ir.Tanh, 3, unary(math.Tanh), unary(bigTanh)},
	{ir.Sigmoid, 4, unary(func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }), unary(bigSigmoid)},
	{ir.Pow, 2, math.Pow, bigPow},
}

// errorAt returns how far got is from the true value, in units of the last place.
func (f function) errorAt(t dtype.Type, x, y float64, got uint64) float64 {
	ordinary := func(v float64) bool { return v != 0 && v-v == 0 }
	want := f.special(x, y)
	if ordinary(x) && ordinary(y) && !math.IsNaN(want) {
		precise := f.precise(x, y)
		want, _ = precise.Float64()
		if v := t.Float(got); v-v == 0 && math.Signbit(v) == math.Signbit(want) {
			digits, lowest := 53, -1074
			if t == dtype.Float32 {
				digits, lowest = 24, -149
			}
			ulp := max(precise.MantExp(nil)-digits, lowest)
			ulps, _ := precise.SetMantExp(precise.Sub(precise, wide(v)), -ulp).Float64()
			return math.Abs(ulps)
		}
	}
	if same(t, t.FromFloat(want), got) {
		return 0
	}
	return math.Inf(1)
}

// arguments returns the edges, and random points that cover the range of f.
func (f function) arguments(t dtype.Type) (points [][2]uint64) {
	exponents := []uint64{t.FromFloat(1)}
	if f.op == ir.Pow {
		exponents = edges(t)
	}
	for _, x := range edges(t) {
		for _, y := range exponents {
			points = append(points, [2]uint64{x, y})
		}
	}
	random := rand.New(rand.NewPCG(3, 4))
	spread := func() float64 { return 2*random.Float64() - 1 }
	limit := formats[t].expLimit
	for range 1500 {
		for _, x := range []uint64{
			wrap(t, random.Uint64()), wrap(t, random.Uint64()) >> random.IntN(24), t.FromFloat(limit * spread()),
			t.FromFloat(3 * spread()), t.FromFloat(1 + spread()/2), t.FromFloat(1 + math.Ldexp(spread(), -random.IntN(52))),
		} {
			y := 1.0
			if f.op == ir.Pow {
				if y = limit * spread() / math.Log(math.Abs(t.Float(x))); t.Float(x) < 0 {
					y = math.Round(y)
				}
			}
			points = append(points, [2]uint64{x, t.FromFloat(y)})
		}
	}
	return points
}

func TestElementaryFunctionsAreAccurate(t *testing.T) {
	for _, f := range functions {
		for _, typ := range floats {
			t.Run(fmt.Sprint(f.op, "/", typ), func(t *testing.T) {
				arity := 1
				if f.op == ir.Pow {
					arity = 2
				}
				bare, rich := machine{}.compileOp(t, f.op, typ, arity), machine{rich: true}.compileOp(t, f.op, typ, arity)
				worst, where := 0.0, ""
				for _, point := range f.arguments(typ) {
					x, y, got := typ.Float(point[0]), typ.Float(point[1]), bare(point[:]...)
					if !same(typ, got, rich(point[:]...)) {
						t.Fatalf("the targets disagree at (%v, %v)", x, y)
					}
					if ulps := f.errorAt(typ, x, y, got); ulps > worst {
						worst, where = ulps, fmt.Sprintf("(%v, %v) gives %v", x, y, typ.Float(got))
					}
				}
				t.Logf("%.2f ulp: %s", worst, where)
				assert.LessOrEqual(t, worst, f.ulps, where)
			})
		}
	}
}

func TestWholePowersAreExact(t *testing.T) {
	for typ, limit := range map[dtype.Type]float64{dtype.Float32: 0x1p24, dtype.Float64: 0x1p53} {
		pow := machine{}.compileOp(t, ir.Pow, typ, 2)
		for x := 2.0; x <= 300; x++ {
			for y, want := 1.0, -x; math.Abs(want) < limit; y, want = y+1, want*-x {
				assert.Equal(t, want, typ.Float(pow(typ.FromFloat(-x), typ.FromFloat(y))), "%v: %v to the %v", typ, -x, y)
			}
			assert.Equal(t, x, typ.Float(pow(typ.FromFloat(x*x), typ.FromFloat(0.5))), "%v: the root of %v", typ, x*x)
		}
	}
}
