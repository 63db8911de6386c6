package conformance

import (
	"fmt"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

// operand is a formula on a handle together with its values: the input of a reduction.
type operand[E mdspan.Number] struct {
	t       T
	res     *resources.Handle
	layout  Layout // of the keys, offsets and edge lists that go with it
	values  Array[E]
	formula expr.Expr[E]
}

func newOperand[E mdspan.Number](t T, res *resources.Handle, layout Layout, x Array[E]) operand[E] {
	return operand[E]{t, res, layout, x, expr.Of(Place(t, res, layout, x))}
}

// primitive makes one reduction of an operand that is a matrix.
type primitive[E mdspan.Number] func(operand[E]) reduction[E]

// groups is how many keys, segments or destinations the primitives use. The first and the fourth stay empty.
const groups = 6

func allPrimitives[E mdspan.Number]() []primitive[E] {
	return []primitive[E]{
		operand[E].whole,
		func(x operand[E]) reduction[E] { return x.along(linalg.PerRow) },
		func(x operand[E]) reduction[E] { return x.along(linalg.PerColumn) },
		func(x operand[E]) reduction[E] { return x.byKey(0, someKeys(x.values.Extents[0]), groups) },
		func(x operand[E]) reduction[E] { return x.byKey(1, someKeys(x.values.Extents[1]), groups) },
		func(x operand[E]) reduction[E] { return x.segments(offsetsOf(someKeys(x.values.Extents[0]), groups)) },
		func(x operand[E]) reduction[E] { return x.fromSources(someKeys(x.values.Extents[0]), groups) },
	}
}

func someKeys(n int) []int {
	keys := Whole[int](7, 0, 5, n).Data
	for i, k := range keys {
		keys[i] = []int{1, 2, 4, 5, 5}[k]
	}
	return keys
}

// offsetsOf returns where each of n keys starts once the keys are sorted, and where the last one ends.
func offsetsOf(keys []int, n int) []int {
	offsets := make([]int, n+1)
	for _, k := range keys {
		offsets[k+1]++
	}
	for k := range n {
		offsets[k+1] += offsets[k]
	}
	return offsets
}

// with returns a copy of index in which the axis has the value i.
func with(index []int, axis, i int) []int {
	changed := slices.Clone(index)
	changed[axis] = i
	return changed
}

// regroup returns the output's extents and the routing when position i along axis goes to keys[i], or nowhere if that is -1.
func regroup(extents []int, axis int, keys []int, n int) ([]int, routing) {
	inner := Count(extents[axis+1:])
	return with(extents, axis, n), func(offset int, index []int) (target, position int) {
		key := keys[index[axis]]
		if key < 0 {
			return -1, 0
		}
		outer := offset / (inner * extents[axis])
		return (outer*n+key)*inner + offset%inner, index[axis]
	}
}

func (x operand[E]) describe(name string) string { return fmt.Sprintf("%s (%s)", name, x.layout) }

func (x operand[E]) indices(values []int) mdspan.View[int32] {
	return Place(x.t, x.res, x.layout, Convert[int32](Vector(values...)))
}

func (x operand[E]) whole() reduction[E] {
	route := func(offset int, _ []int) (target, position int) { return 0, offset }
	return newReduction(x.describe("MapReduce"), x.values, []int{1}, route,
		func(out mdspan.View[E], r expr.Reducer, opts ...linalg.Option) error {
			return linalg.MapReduce(x.res, out, x.formula, r, opts...)
		})
}

// along reduces one axis into an output that drops it.
func (x operand[E]) along(axis int) reduction[E] {
	rank := len(x.values.Extents)
	at := (axis + rank) % rank
	kept, route := regroup(x.values.Extents, at, make([]int, x.values.Extents[at]), 1)
	return newReduction(x.describe(fmt.Sprint("Reduce along ", axis)), x.values, slices.Delete(kept, at, at+1), route,
		func(out mdspan.View[E], r expr.Reducer, opts ...linalg.Option) error {
			return linalg.Reduce(x.res, out, x.formula, axis, r, opts...)
		})
}

// byKey groups rows (axis 0) or columns (axis 1). An absent output leaves the number of keys to Arg.
func (x operand[E]) byKey(axis int, keys []int, n int) reduction[E] {
	name, reduce := "ReduceRowsByKey", linalg.ReduceRowsByKey[E, int32]
	if axis == 1 {
		name, reduce = "ReduceColsByKey", linalg.ReduceColsByKey[E, int32]
	}
	extents, route := regroup(x.values.Extents, axis, keys, n)
	return newReduction(x.describe(name), x.values, extents, route,
		func(out mdspan.View[E], r expr.Reducer, opts ...linalg.Option) error {
			return reduce(x.res, out, x.formula, x.indices(keys), r, opts...)
		})
}

func (x operand[E]) segments(offsets []int) reduction[E] {
	keys := slices.Repeat([]int{-1}, x.values.Extents[0])
	for s := range len(offsets) - 1 {
		for row := offsets[s]; row < offsets[s+1]; row++ {
			keys[row] = s
		}
	}
	extents, route := regroup(x.values.Extents, 0, keys, len(offsets)-1)
	return newReduction(x.describe("ReduceSegments"), x.values, extents, route,
		func(out mdspan.View[E], r expr.Reducer, opts ...linalg.Option) error {
			return linalg.ReduceSegments(x.res, out, x.formula, x.indices(offsets), r, opts...)
		})
}

// fromSources makes each row the feature of a source node with one edge, to dst[row].
// The sources are numbered backwards, so that a source's id differs from its edge's.
func (x operand[E]) fromSources(dst []int, numDst int) reduction[E] {
	last := len(dst) - 1
	src := Tabulate([]int{len(dst)}, func(i []int) int { return last - i[0] })
	features := Tabulate(x.values.Extents, func(i []int) E { return x.values.At(last-i[0], i[1]) })
	g, err := sparse.FromEdges(x.res, x.indices(src.Data), x.indices(dst), len(dst), numDst)
	require.NoError(x.t, err)
	x.formula = sparse.Src(Place(x.t, x.res, x.layout, features))
	return x.messages(g, dst)
}

// messages reduces an operand that has one row for each edge of g, whose destinations are dst.
func (x operand[E]) messages(g *sparse.Graph, dst []int) reduction[E] {
	extents, route := regroup(x.values.Extents, 0, dst, g.NumDst())
	c := newReduction(x.describe("SpMM"), x.values, extents, route,
		func(out mdspan.View[E], r expr.Reducer, opts ...linalg.Option) error {
			return sparse.SpMM(x.res, out, x.formula, g, r, opts...)
		})
	c.emptyIsZero = true
	return c
}
