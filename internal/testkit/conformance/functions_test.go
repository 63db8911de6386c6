package conformance

import (
	"math"
	"math/bits"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// edgeValues are the values of E at which arithmetic, shifts and casts tend to go wrong.
func edgeValues[E mdspan.Number]() []E {
	var values []E
	if IsFloat[E]() {
		for _, v := range []float64{
			0, 0.1, 0.5, 0.99, 1, 1.5, 2, 2.5, 3, 127.9, 128, 129, 255.5, 256, 32768, 65536, 0x1p23 + 1, 0x1p24 + 1,
			0x1p31 - 128, 0x1p31 - 0.5, 0x1p31, 0x1p32 - 256, 0x1p32, 0x1p52 + 1, 0x1p63 - 0x1p39, 0x1p63, 0x1p64 - 0x1p40, 0x1p64,
			0x1p-126, 0x1p-149, 0x1p-1022, 0x1p-1074, math.MaxFloat32, math.MaxFloat64, math.Inf(1),
		} {
			values = append(values, E(v), -E(v))
		}
		return append(values, E(math.NaN()))
	}
	for _, v := range []uint64{
		0, 1, 2, 3, 7, 8, 15, 16, 31, 32, 33, 63, 64, 100, 127, 128, 256, 1<<15 - 1, 1 << 15, 1<<24 + 1, 1<<31 - 1, 1 << 31,
		1 << 32, 1<<53 + 1, 1<<60 + 1<<36 + 1, 1<<63 - 1, 1 << 63, 1<<63 + 1<<39 + 1, 0x0123456789abcdef,
	} {
		values = append(values, E(v), -E(v))
	}
	slices.Sort(values)
	return slices.Compact(values)
}

// function pairs a function of the library with its definition. One of a single argument ignores y.
type function[E mdspan.Number] struct {
	name    string
	library func(x, y expr.Expr[E]) expr.Expr[E]
	want    func(x, y E) E
}

func unary[E mdspan.Number](name string, library func(expr.Expr[E]) expr.Expr[E], want func(E) E) function[E] {
	return function[E]{name, func(x, _ expr.Expr[E]) expr.Expr[E] { return library(x) }, func(x, _ E) E { return want(x) }}
}

func condition[E mdspan.Number](name string, library func(x, y expr.Expr[E]) expr.Cond, want func(x, y E) bool) function[E] {
	return function[E]{
		name,
		func(x, y expr.Expr[E]) expr.Expr[E] { return expr.Indicator[E](library(x, y)) },
		func(x, y E) E { return choose[E](want(x, y), 1, 0) },
	}
}

func choose[V any](c bool, a, b V) V {
	if c {
		return a
	}
	return b
}

// checkFunctions applies each function to every pair of edge values, once with y varying along a row and once
// with y the same in a whole row, which a back end may treat differently.
func checkFunctions[E mdspan.Number](t *testing.T, res *resources.Handle, same func(a, b E) bool, functions ...function[E]) {
	t.Helper()
	keep, values := Thin(t, res, choose(IsFloat[E](), 2, 6)), edgeValues[E]()
	v, n := Upload(t, res, Vector(values...)), len(values)
	for _, f := range functions {
		for yAxis, xy := range [][2]expr.Expr[E]{{expr.Row(v), expr.Col(v)}, {expr.Col(v), expr.Row(v)}} {
			if !keep() {
				continue
			}
			got := evaluate(t, res, f.library(xy[0], xy[1]), n, n)
			for offset, i := range Indices([]int{n, n}) {
				x, y := values[i[1-yAxis]], values[i[yAxis]]
				if want := f.want(x, y); !same(want, got[offset]) {
					t.Errorf("%s(%v, %v) = %v, want %v", f.name, x, y, got[offset], want)
					break
				}
			}
		}
	}
}

func divide[E mdspan.Number](x, y E) E {
	if y == 0 && !IsFloat[E]() {
		return 0
	}
	return x / y
}

func abs[E mdspan.Number](x E) E {
	if IsFloat[E]() {
		return E(math.Abs(float64(x)))
	}
	return choose(x < 0, -x, x)
}

func TestArithmetic(t *testing.T) { eachNumber(t, allTypes, numberTests.arithmetic) }

func (number[E]) arithmetic(t *testing.T, res *resources.Handle) {
	type X = expr.Expr[E]
	type F = function[E]
	checkFunctions(t, res, Identical[E],
		F{"Add", X.Add, func(x, y E) E { return x + y }},
		F{"Sub", X.Sub, func(x, y E) E { return x - y }},
		F{"Mul", X.Mul, func(x, y E) E { return x * y }},
		F{"Div", X.Div, divide[E]},
		F{"Where", func(x, y X) X { return expr.Where(x.Less(y), x, y) }, func(x, y E) E { return choose(x < y, x, y) }},
		unary("Neg", X.Neg, func(x E) E { return -x }),
		unary("Abs", X.Abs, abs[E]),
		unary("Square", X.Square, func(x E) E { return x * x }),
		unary("Scale", func(x X) X { return x.Scale(3) }, func(x E) E { return x * 3 }),
		unary("Scale by 0", func(x X) X { return x.Scale(0) }, func(x E) E { return x * 0 }),
		unary("AddConst", func(x X) X { return x.AddConst(100) }, func(x E) E { return x + 100 }),
		unary("Div by Const", func(x X) X { return x.Div(expr.Const[E](7)) }, func(x E) E { return x / 7 }),
	)
	checkFunctions(t, res, Same[E],
		F{"Min", X.Min, func(x, y E) E { return min(x, y) }},
		F{"Max", X.Max, func(x, y E) E { return max(x, y) }},
		F{"wrap, then compare", func(x, y X) X { return x.Add(y).Max(x.Sub(y)) }, func(x, y E) E { return max(x+y, x-y) }},
		condition("Less", X.Less, func(x, y E) bool { return x < y }),
		condition("LessEqual", X.LessEqual, func(x, y E) bool { return x <= y }),
		condition("Greater", X.Greater, func(x, y E) bool { return x > y }),
		condition("GreaterEqual", X.GreaterEqual, func(x, y E) bool { return x >= y }),
		condition("Equal", X.Equal, func(x, y E) bool { return x == y }),
		condition("NotEqual", X.NotEqual, func(x, y E) bool { return x != y }),
		condition("Not", func(x, y X) expr.Cond { return x.Less(y).Not() }, func(x, y E) bool { return x >= y || IsNaN(x) || IsNaN(y) }),
		condition("And", func(x, y X) expr.Cond { return x.Less(y).And(x.Greater(expr.Const[E](2))) }, func(x, y E) bool { return x < y && x > 2 }),
		condition("Or", func(x, y X) expr.Cond { return x.Less(y).Or(x.Greater(expr.Const[E](2))) }, func(x, y E) bool { return x < y || x > 2 }),
	)
}

func TestBitwise(t *testing.T) { eachInteger(t, allTypes, integerTests.bitwise) }

func (integer[E]) bitwise(t *testing.T, res *resources.Handle) {
	checkFunctions(t, res, Same[E], bitwiseFunctions[E]()...)
}

func bitwiseFunctions[E constraints.Integer]() []function[E] {
	type F = function[E]
	lowest, highest := Limits[E]()
	width := bits.OnesCount64(uint64(highest)) + choose(lowest < 0, 1, 0)
	return []F{
		{"And", expr.And[E], func(x, y E) E { return x & y }},
		{"Or", expr.Or[E], func(x, y E) E { return x | y }},
		{"Xor", expr.Xor[E], func(x, y E) E { return x ^ y }},
		{"Mod", expr.Mod[E], func(x, y E) E { return x % choose(y == 0, 1, y) }},
		{"ShiftLeft", expr.ShiftLeft[E], func(x, y E) E { return x << uint64(y) }},
		{"ShiftRight", expr.ShiftRight[E], func(x, y E) E { return x >> uint64(y) }},
		unary("Not", expr.Not[E], func(x E) E { return ^x }),
		unary("OnesCount", expr.OnesCount[E], func(x E) E { return E(bits.OnesCount64(uint64(x) << (64 - width))) }),
	}
}

func TestExactFloatFunctions(t *testing.T) {
	eachFloat(t, testExactFloatFunctions[float32], testExactFloatFunctions[float64])
}

func testExactFloatFunctions[E float](t *testing.T, res *resources.Handle) {
	type X = expr.Expr[E]
	checkFunctions(t, res, Identical[E],
		unary("Sqrt", expr.Sqrt[E], func(x E) E { return E(math.Sqrt(float64(x))) }),
		unary("Floor", expr.Floor[E], func(x E) E { return E(math.Floor(float64(x))) }),
	)
	checkFunctions(t, res, Same[E],
		unary("ReLU", expr.ReLU[E], func(x E) E { return max(x, 0) }),
		unary("LeakyReLU", func(x X) X { return expr.LeakyReLU(x, 0.2) }, func(x E) E { return choose(x > 0, x, x*0.2) }),
		unary("steep LeakyReLU", func(x X) X { return expr.LeakyReLU(x, 3) }, func(x E) E { return choose(x > 0, x, x*3) }),
		condition("IsNaN", func(x, _ X) expr.Cond { return expr.IsNaN(x) }, func(x, _ E) bool { return IsNaN(x) }),
	)
}

// cast is Go's conversion, except that a float saturates on its way to an integer, and NaN gives 0.
func cast[U, E mdspan.Number](x E) U {
	if IsFloat[E]() && !IsFloat[U]() {
		switch lowest, highest := Limits[U](); {
		case IsNaN(x):
			return 0
		case float64(x) <= float64(lowest):
			return lowest
		case float64(x) >= float64(highest):
			return highest
		}
	}
	return U(x)
}

func TestCasts(t *testing.T) { eachNumber(t, allTypes, numberTests.casts) }

func (number[E]) casts(t *testing.T, res *resources.Handle) {
	keep := Thin(t, res, choose(IsFloat[E](), 1, 5))
	for _, check := range []func(*testing.T, *resources.Handle){
		checkCast[float32, E], checkCast[float64, E],
		checkCast[int8, E], checkCast[int16, E], checkCast[int32, E], checkCast[int64, E], checkCast[int, E],
		checkCast[uint8, E], checkCast[uint16, E], checkCast[uint32, E], checkCast[uint64, E], checkCast[uint, E], checkCast[uintptr, E],
	} {
		if keep() {
			check(t, res)
		}
	}
}

// checkCast also casts onwards, which shows a narrow result that is right only in its low bits.
func checkCast[U, E mdspan.Number](t *testing.T, res *resources.Handle) {
	values := edgeValues[E]()
	f := expr.Cast[U](leaf(t, res, Vector(values...)))
	got, widened := evaluate(t, res, f, len(values)), evaluate(t, res, expr.Cast[float64](f), len(values))
	for i, x := range values {
		if want := cast[U](x); !Identical(want, got[i]) || !Identical(float64(want), widened[i]) {
			t.Errorf("Cast[%T](%T(%v)) = %v, and %v as a float64; want %v", want, x, x, got[i], widened[i], want)
			return
		}
	}
}

func TestConditionsChooseAmongOtherTypes(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const n = 77
		narrow, wide := Whole[int8](1, -3, 3, n), Whole[float64](2, -3, 3, n)
		x, y := leaf(t, res, narrow), leaf(t, res, wide)
		c := x.Less(expr.Const[int8](0)).And(y.Less(expr.Const(1.0)))
		holds := func(i []int) bool { return narrow.At(i...) < 0 && wide.At(i...) < 1 }
		checkMap(t, res, expr.Where(c, x, x.Neg()), []int{n}, func(i []int) int8 { return narrow.At(i...) * choose[int8](holds(i), 1, -1) })
		checkMap(t, res, expr.Where(c, y, y.Neg()), []int{n}, func(i []int) float64 { return wide.At(i...) * choose(holds(i), 1.0, -1) })
		checkMap(t, res, expr.Indicator[float32](c), []int{n}, func(i []int) float32 { return choose[float32](holds(i), 1, 0) })
	})
}

func TestUniform(t *testing.T) {
	t.Run("float32", testUniform[float32])
	t.Run("float64", testUniform[float64])
}

func testUniform[E float](t *testing.T) {
	const n, bins = 16_000, 16
	var first []E
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		draws := evaluate(t, res, expr.Uniform[E](42, expr.Offset()), n)
		require.GreaterOrEqual(t, slices.Min(draws), E(0))
		require.Less(t, slices.Max(draws), E(1))
		if first == nil {
			first = draws
		}
		Equal(t, first, draws, "the back ends differ")

		backwards := evaluate(t, res, expr.Uniform[E](42, expr.Const[int64](n-1).Sub(expr.Offset())), n/8, 8)
		slices.Reverse(backwards)
		Equal(t, draws, backwards, "a draw depends on more than its seed and counter")

		// Pairs fill a 4×4 grid evenly. With 15 degrees of freedom χ² passes 60 in three of ten million tries.
		for name, others := range map[string][]E{
			"the next counter":     evaluate(t, res, expr.Uniform[E](42, expr.Offset().AddConst(1)), n),
			"a counter 2³² higher": evaluate(t, res, expr.Uniform[E](42, expr.Offset().AddConst(1<<32)), n),
			"the next seed":        evaluate(t, res, expr.Uniform[E](43, expr.Offset()), n),
		} {
			var counts [bins]float64
			for i := range draws {
				counts[4*int(4*draws[i])+int(4*others[i])]++
			}
			var chiSquared float64
			for _, count := range counts {
				chiSquared += (count - n/bins) * (count - n/bins) / (n / bins)
			}
			assert.Less(t, chiSquared, 60.0, "paired with %s", name)
		}
	})
}
