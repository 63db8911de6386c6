package conformance

import (
	"math"
	"math/rand/v2"
	"slices"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

// formula is a random formula twice over: for the library, and as a function from an index to its value.
type formula[E mdspan.Number] struct {
	expr expr.Expr[E]
	at   func(index []int) estimate[E]
}

// scope is where a random formula is drawn: in a loop of some extents, which runs over the edges if there is a graph.
type scope struct {
	t       T
	res     *resources.Handle
	intn    func(n int, label string) int // draws from [0, n)
	layouts []Layout
	extents []int
	depth   int
	graph   *edgeList
}

func (s scope) seed() uint64   { return uint64(s.intn(1000, "seed")) }
func (s scope) layout() Layout { return pick(s, "layout", s.layouts...) }

// innerAxis draws an axis that is not the edges'.
func (s scope) innerAxis() int {
	first := choose(s.graph == nil, 0, 1)
	return first + s.intn(len(s.extents)-first, "axis")
}

func pick[Item any](s scope, label string, items ...Item) Item {
	return items[s.intn(len(items), label)]
}

func (s scope) deeper() scope {
	s.depth--
	return s
}

// resized returns the scope of the operand of a Take or a Reduce, and the axis along which it differs.
// The edges' axis is left alone.
func (s scope) resized() (inner scope, axis int) {
	inner, axis = s.deeper(), s.innerAxis()
	inner.extents = with(s.extents, axis, pick(s, "inner extent", 3, 1, 2, 8, 17))
	return inner, axis
}

// smallValues returns integers, or quarters, that are small enough for arithmetic on them to be mostly exact.
func smallValues[E mdspan.Number](s scope, extents ...int) Array[E] {
	return Random(s.seed(), extents, func(rng *rand.Rand) E {
		return E(rng.IntN(33)-12) / choose[E](IsFloat[E](), 4, 1)
	})
}

// drawView draws a leaf that has the scope's extents, or some of them 1 if it may stretch.
func drawView[E mdspan.Number](s scope, stretch bool) formula[E] {
	extents := slices.Clone(s.extents)
	for axis := range extents {
		if stretch && s.intn(4, "stretch") == 3 {
			extents[axis] = 1
		}
	}
	read, row := expr.Of[E], func(i int) int { return i }
	if g := s.graph; g != nil {
		switch s.intn(choose(stretch, 4, 3), "end") {
		case 0:
			read, extents[0], row = sparse.Src[E], g.numSrc, func(id int) int { return g.src[id] }
		case 1:
			read, extents[0], row = sparse.Dst[E], g.numDst, func(id int) int { return g.dst[id] }
		case 2:
			read, extents[0] = sparse.Edge[E], len(g.src)
		default:
			extents[0] = 1
		}
	}
	x := smallValues[E](s, extents...)
	inner := Count(extents[1:])
	return formula[E]{read(Place(s.t, s.res, s.layout(), x)), func(i []int) estimate[E] {
		return estimate[E]{value: x.Data[choose(extents[0] == 1, 0, row(i[0]))*inner+OffsetOf(extents[1:], i[1:])]}
	}}
}

// drawWhole draws a formula that fixes every extent of the scope.
func drawWhole[E mdspan.Number](s scope) formula[E] {
	if s.depth <= 0 {
		return drawView[E](s, false)
	}
	return drawBinary(s, drawView[E](s, false), drawFormula[E](s))
}

func drawFormula[E mdspan.Number](s scope) formula[E] {
	if s.depth <= 0 {
		return drawLeaf[E](s)
	}
	next, hasInnerAxis := s.deeper(), s.graph == nil || len(s.extents) > 1
	switch kind := pick(s, "node", "binary", "unary", "take", "reduce", "where", "cast", "binary", "shared", "leaf"); {
	case kind == "binary":
		return drawBinary(s, drawFormula[E](next), drawFormula[E](next))
	case kind == "unary":
		x := drawFormula[E](next)
		return combine(pick(s, "function", unaryOperations[E]()...), x, constant[E](0))
	case kind == "shared":
		x := drawFormula[E](next)
		return drawBinary(s, drawBinary(s, x, drawLeaf[E](s)), x)
	case kind == "where":
		return pick(s, "condition type", drawWhere[E, E], drawWhere[E, float32], drawWhere[E, int64], drawWhere[E, uint8])(next)
	case kind == "cast":
		return pick(s, "cast from", drawCast[E, float32], drawCast[E, float64], drawCast[E, int32], drawCast[E, int64],
			drawCast[E, int8], drawCast[E, uint16], drawCast[E, uint32], drawCast[E, uint64])(next)
	case kind == "take" && hasInnerAxis:
		return pick(s, "index type", drawTake[E, int32], drawTake[E, int64], drawTake[E, uint8])(s)
	case kind == "reduce" && hasInnerAxis:
		return drawReduce[E](s)
	default:
		return drawLeaf[E](s)
	}
}

func constant[E mdspan.Number](c E) formula[E] {
	return formula[E]{expr.Const(c), func([]int) estimate[E] { return estimate[E]{value: c} }}
}

func drawLeaf[E mdspan.Number](s scope) formula[E] {
	switch s.intn(6, "leaf") {
	case 4:
		return constant(smallValues[E](s, 1).Data[0])
	case 5:
		axis := s.intn(len(s.extents), "axis")
		return formula[E]{expr.Cast[E](expr.Index(axis)), func(i []int) estimate[E] { return estimate[E]{value: E(i[axis])} }}
	default:
		return drawView[E](s, true)
	}
}

func drawCast[U, E mdspan.Number](s scope) formula[U] {
	x := drawFormula[E](s)
	return formula[U]{expr.Cast[U](x.expr), func(i []int) estimate[U] { return castEstimate[U](x.at(i)) }}
}

func drawWhere[E, C mdspan.Number](s scope) formula[E] {
	x, y, a, b := drawFormula[C](s), drawLeaf[C](s), drawFormula[E](s), drawFormula[E](s.deeper())
	c, holds := x.expr.Less(y.expr), func(x, y C) bool { return x < y }
	if s.intn(2, "comparison") == 1 {
		c, holds = x.expr.Greater(y.expr).Or(x.expr.Equal(y.expr)), func(x, y C) bool { return x >= y }
	}
	return formula[E]{expr.Where(c, a.expr, b.expr), func(i []int) estimate[E] {
		if x, y := x.at(i), y.at(i); decided(x, y) {
			return choose(holds(x.value, y.value), a, b).at(i)
		}
		return estimate[E]{slack: unknown}
	}}
}

func drawTake[E mdspan.Number, I constraints.Integer](s scope) formula[E] {
	inner, axis := s.resized()
	x, n, limit := drawWhole[E](inner), s.extents[axis], inner.extents[axis]
	positions := Whole[I](s.seed(), 0, limit, n)
	index := expr.Of(Place(s.t, s.res, s.layout(), positions))
	if s.intn(3, "computed index") == 2 {
		index = expr.Cast[I](expr.Mod(expr.Cast[int64](index).Add(expr.Index(0)), expr.Const(int64(limit))))
		positions = Tabulate([]int{n}, func(i []int) I { return I((int(positions.At(i...)) + i[0]) % limit) })
	}
	return formula[E]{expr.Take(x.expr, axis, index), func(i []int) estimate[E] {
		return x.at(with(i, axis, int(positions.At(i[axis]))))
	}}
}

func drawReducer[E mdspan.Number](s scope) reducer[E] {
	// A product of random floats soon overflows.
	return pick(s, "reducer", slices.DeleteFunc(allReducers[E](), func(r reducer[E]) bool { return r.name == "Prod" && IsFloat[E]() })...)
}

func drawReduce[E mdspan.Number](s scope) formula[E] {
	inner, axis := s.resized()
	return reduced(inner, drawWhole[E](inner), axis, drawReducer[E](s))
}

// reduced is expr.Reduce of an x that has the extent of the scope along axis.
func reduced[E mdspan.Number](inner scope, x formula[E], axis int, r reducer[E]) formula[E] {
	kept, known := with(inner.extents, axis, 1), map[int]estimate[E]{}
	return formula[E]{expr.Reduce(x.expr, axis, r.library), func(i []int) estimate[E] {
		offset := OffsetOf(kept, i)
		if _, ok := known[offset]; !ok {
			terms := make([]estimate[E], inner.extents[axis])
			for k := range terms {
				terms[k] = x.at(with(i, axis, k))
			}
			known[offset] = foldEstimates(r, terms)
		}
		return known[offset]
	}}
}

// operation is a function with its error in ulps: 0 if it does not round, and 1 if it rounds correctly.
type operation[E mdspan.Number] struct {
	function[E]
	ulps float64
}

func combine[E mdspan.Number](op operation[E], x, y formula[E]) formula[E] {
	return formula[E]{op.library(x.expr, y.expr), func(i []int) estimate[E] {
		a, b := x.at(i), y.at(i)
		if op.name == "Div" && b.slack > 0 && math.Abs(float64(b.value)) <= 4*b.slack {
			return estimate[E]{slack: unknown} // The pole may lie between the corners.
		}
		return apply(op.want, op.ulps, a, b)
	}}
}

func drawBinary[E mdspan.Number](s scope, x, y formula[E]) formula[E] {
	type X = expr.Expr[E]
	type F = function[E]
	operations := []operation[E]{
		{F{"Add", X.Add, func(x, y E) E { return x + y }}, 1},
		{F{"Mul", X.Mul, func(x, y E) E { return x * y }}, 1},
		{F{"Sub", X.Sub, func(x, y E) E { return x - y }}, 1},
		{F{"Div", X.Div, divide[E]}, 1},
		{F{"Min", X.Min, func(x, y E) E { return min(x, y) }}, 0},
		{F{"Max", X.Max, func(x, y E) E { return max(x, y) }}, 0},
	}
	for _, ofOneType := range []any{integerOperations[int32](), integerOperations[int64](), integerOperations[uint8]()} {
		if more, ok := ofOneType.([]operation[E]); ok {
			operations = append(operations, more...)
		}
	}
	return combine(pick(s, "operation", operations...), x, y)
}

func integerOperations[E constraints.Integer]() (operations []operation[E]) {
	for _, f := range bitwiseFunctions[E]() {
		operations = append(operations, operation[E]{function: f})
	}
	return operations
}

func unaryOperations[E mdspan.Number]() []operation[E] {
	type X = expr.Expr[E]
	operations := []operation[E]{
		{unary("Neg", X.Neg, func(x E) E { return -x }), 0},
		{unary("Abs", X.Abs, abs[E]), 0},
		{unary("Square", X.Square, func(x E) E { return x * x }), 1},
	}
	for _, ofOneType := range []any{floatOperations[float32](), floatOperations[float64]()} {
		if more, ok := ofOneType.([]operation[E]); ok {
			operations = append(more, operations...)
		}
	}
	return operations
}

func floatOperations[E float]() []operation[E] {
	type X = expr.Expr[E]
	from := func(name string, library func(X) X, want func(float64) float64, ulps float64) operation[E] {
		return operation[E]{unary(name, library, func(x E) E { return E(want(float64(x))) }), ulps}
	}
	const both = 4 + 2 // The library's bound, and that of package math.
	return []operation[E]{
		from("Exp", expr.Exp[E], math.Exp, both),
		from("Tanh", expr.Tanh[E], math.Tanh, both),
		from("Sigmoid", expr.Sigmoid[E], func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }, both),
		from("Log", func(x X) X { return expr.Log(x.Abs().Max(expr.Const[E](0.5))) }, func(x float64) float64 { return math.Log(max(math.Abs(x), 0.5)) }, both),
		from("Sqrt", func(x X) X { return expr.Sqrt(expr.ReLU(x)) }, func(x float64) float64 { return math.Sqrt(max(x, 0)) }, 1),
		from("Floor", expr.Floor[E], math.Floor, 0),
	}
}
