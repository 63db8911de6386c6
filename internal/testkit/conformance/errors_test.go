package conformance

import (
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

// bench makes the operands of calls that should be refused, and checks at the end of the test that none was written.
type bench struct {
	t   *testing.T
	res *resources.Handle
}

func untouched[E mdspan.Number](b bench, fill E, extents ...int) mdspan.View[E] {
	before := Filled(fill, extents...)
	v := Upload(b.t, b.res, before)
	b.t.Cleanup(func() {
		Equal(b.t, before.Data, Read(b.t, b.res, v), "a refused call wrote to a view with extents %v", extents)
	})
	return v
}

func (b bench) out(extents ...int) mdspan.View[float32] {
	return untouched[float32](b, Sentinel, extents...)
}
func (b bench) in(extents ...int) expr.Expr[float32] {
	return expr.Of(untouched[float32](b, 1, extents...))
}
func (b bench) zeros(extents ...int) mdspan.View[int32] { return untouched[int32](b, 0, extents...) }
func (b bench) slots(extents ...int) mdspan.View[int32] {
	return untouched[int32](b, Sentinel, extents...)
}

// graph has 4 sources, 3 destinations and 5 edges.
func (b bench) graph() *sparse.Graph {
	return mustGraph(b.t, b.res, []int{0, 1, 2, 3, 3}, []int{0, 0, 1, 2, 2}, 4, 3)
}

// refusals holds, for each operator, the errors of its calls by what is wrong with them.
type refusals map[string]map[string]error

// check requires that every error wraps want, and starts with the name of the operator.
func (r refusals) check(t *testing.T, want error) {
	t.Helper()
	for _, operator := range slices.Sorted(maps.Keys(r)) {
		for fault, err := range r[operator] {
			if assert.ErrorIs(t, err, want, "%s: %s", operator, fault) {
				assert.Regexp(t, "^"+operator+": ", err.Error(), fault)
			}
		}
	}
}

func TestBadFormulas(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		b := bench{t, res}
		x, index := b.in(3, 4), expr.Of(b.zeros(3))
		mapped := func(f expr.Expr[float32]) error { return linalg.Map(res, b.out(3, 4), f) }
		huge := x
		for k := range 4096 {
			huge = huge.AddConst(float32(k))
		}
		refusals{"linalg.Map": {
			"unequal extents":          mapped(x.Add(b.in(3, 5))),
			"unequal ranks":            mapped(x.Add(b.in(4))),
			"unequal ranks, one of 1":  mapped(x.Add(b.in(1, 3, 4))),
			"arms of unequal extents":  mapped(expr.Where(x.Less(x), x, b.in(2, 4))),
			"a condition that differs": mapped(expr.Where(expr.IsNaN(b.in(3, 2)), x, x)),
			"a transposed formula":     mapped(b.in(4, 3)),
			"a formula of lower rank":  mapped(b.in(4)),
			"a formula of higher rank": mapped(b.in(3, 4, 1)),
			"an empty formula":         mapped(b.in(0, 4)),
			"an output that stretches": linalg.Map(res, b.out(1, 4), x),
			"an absent output":         linalg.Map(res, mdspan.View[float32]{}, x),
			"a failed output":          linalg.Map(res, b.out(3, 4).Reshape(5, 5), x),
			"the zero Expr":            mapped(expr.Expr[float32]{}),
			"the zero Expr inside":     mapped(x.Add(expr.Expr[float32]{})),
			"the zero Cond":            mapped(expr.Where(expr.Cond{}, x, x)),
			"an absent leaf":           mapped(expr.Of(mdspan.View[float32]{})),
			"a failed leaf":            mapped(expr.Exp(expr.Of(b.out(3, 4).Slice(0, 0, 9).Transpose()))),
			"Row of a matrix":          mapped(expr.Row(b.out(1, 4))),
			"Col of a matrix":          mapped(expr.Col(b.out(3, 1))),
			"Index of no axis":         mapped(expr.Cast[float32](expr.Index(2))),
			"Index of no axis, < 0":    mapped(expr.Cast[float32](expr.Index(-3))),
			"Iota of another extent":   mapped(expr.Cast[float32](expr.Iota(1, 5))),
			"Iota of negative extent":  mapped(expr.Cast[float32](expr.Iota(1, -4))),
			"Segment outside groups":   mapped(expr.Cast[float32](expr.Segment())),
			"Src without a graph":      mapped(sparse.Src(b.out(3, 4))),
			"Take along no axis":       mapped(expr.Take(x, 2, index)),
			"an index of rank 2":       mapped(expr.Take(x, 0, expr.Of(b.zeros(3, 1)))),
			"an index too long":        mapped(expr.Take(x, 0, expr.Of(b.zeros(4)))),
			"Reduce along no axis":     mapped(expr.Reduce(x, 2, expr.Sum)),
			"Reduce by nil":            mapped(expr.Reduce(x, 1, nil)),
			"too many nodes":           mapped(huge),
		}}.check(t, mdspan.ErrShape)
	})
}

type foreignReducer struct{}

func (foreignReducer) String() string { return "Sum" }

func TestBadReducersAndOptions(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		b := bench{t, res}
		x := b.in(3, 4)
		reduce := func(r expr.Reducer, opts ...linalg.Option) error {
			return linalg.Reduce(res, b.out(3), x, linalg.PerRow, r, opts...)
		}
		bytes := func(opts ...linalg.Option) error {
			return linalg.Reduce(res, untouched[uint8](b, 9, 3), expr.Cast[uint8](x), linalg.PerRow, expr.Sum, opts...)
		}
		folding := func(extra expr.Expr[float32]) expr.Reducer {
			return expr.Fold(0, func(a, b expr.Expr[float32]) expr.Expr[float32] { return a.Add(b).Add(extra) })
		}
		final := func(extra expr.Expr[float32]) linalg.Option { return linalg.Final(extra.Add) }
		refusals{
			"linalg.Reduce": {
				"a nil reducer":             reduce(nil),
				"an unknown Builtin":        reduce(expr.Builtin(0)),
				"a foreign reducer":         reduce(foreignReducer{}),
				"Fold of nil":               reduce(expr.Fold[float32](0, nil)),
				"Fold of another type":      reduce(expr.Fold(0, expr.Expr[int32].Add)),
				"Fold that reads a view":    reduce(folding(b.in())),
				"Fold that reads Index":     reduce(folding(expr.Cast[float32](expr.Index(0)))),
				"Arg with Sum":              reduce(expr.Sum, linalg.Arg(b.slots(3))),
				"Arg with Fold":             reduce(folding(expr.Const[float32](0)), linalg.Arg(b.slots(3))),
				"Arg of other extents":      reduce(expr.Max, linalg.Arg(b.slots(4))),
				"Arg too narrow":            linalg.Reduce(res, b.out(1), b.in(1, 300), linalg.PerRow, expr.Max, linalg.Arg(untouched[int8](b, 9, 1))),
				"no output and no Arg":      linalg.Reduce(res, mdspan.View[float32]{}, x, linalg.PerRow, expr.Max),
				"nothing to accumulate to":  linalg.Reduce(res, mdspan.View[float32]{}, x, linalg.PerRow, expr.Max, linalg.Arg(b.slots(3)), linalg.Accumulate()),
				"Epsilon":                   reduce(expr.Sum, linalg.Epsilon(1)),
				"Final of nil":              reduce(expr.Sum, linalg.Final[float32](nil)),
				"Final of another type":     reduce(expr.Sum, linalg.Final(expr.Sqrt[float64])),
				"Final of other extents":    reduce(expr.Sum, final(b.in(4))),
				"Init too large for floats": reduce(expr.Sum, linalg.Init(1e300)),
				"Init too large":            bytes(linalg.Init(256)),
				"Init negative":             bytes(linalg.Init(-1)),
				"Init with a fraction":      bytes(linalg.Init(0.5)),
				"Empty NaN":                 bytes(linalg.Empty(math.NaN())),
			},
			"linalg.Norm": {
				"Accumulate with L2": linalg.Norm(res, b.out(3), b.out(3, 4), linalg.L2, linalg.PerRow, linalg.Accumulate()),
				"Arg with L1":        linalg.Norm(res, b.out(3), b.out(3, 4), linalg.L1, linalg.PerRow, linalg.Arg(b.slots(3))),
				"an unknown norm":    linalg.Norm(res, b.out(3), b.out(3, 4), 0, linalg.PerRow),
			},
			"linalg.RowNormalize": {
				"Accumulate":      linalg.RowNormalize(res, b.out(3, 4), b.out(3, 4), linalg.L1, linalg.Accumulate()),
				"an unknown norm": linalg.RowNormalize(res, b.out(3, 4), b.out(3, 4), 5),
			},
			"linalg.MapOffset":      {"a nil function": linalg.MapOffset(res, b.out(3), nil)},
			"linalg.RowNormalizeBy": {"a nil reducer": linalg.RowNormalizeBy(res, b.out(3, 4), b.out(3, 4), expr.Exp[float32], nil)},
			"sparse.SpMM":           {"Arg with Mean": sparse.SpMM(res, b.out(3), sparse.Src(b.out(4)), b.graph(), expr.Mean, linalg.Arg(b.slots(3)))},
		}.check(t, mdspan.ErrShape)
	})
}

func TestBadExtents(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		b := bench{t, res}
		x, g, square := b.in(3, 4), b.graph(), expr.Expr[float32].Square
		spmm := func(msg expr.Expr[float32], extents ...int) error {
			return sparse.SpMM(res, b.out(extents...), msg, g, expr.Sum)
		}
		_, monotonic := linalg.MakeMonotonic(res, b.slots(4), b.zeros(3))
		refusals{
			"linalg.Reduce": {
				"the other axis's length": linalg.Reduce(res, b.out(4), x, linalg.PerRow, expr.Sum),
				"the axis kept whole":     linalg.Reduce(res, b.out(3, 4), x, linalg.PerRow, expr.Sum),
				"the wrong axis kept":     linalg.Reduce(res, b.out(1, 3), x, linalg.PerRow, expr.Sum),
				"no such axis":            linalg.Reduce(res, b.out(3), x, 2, expr.Sum),
				"no such axis, < 0":       linalg.Reduce(res, b.out(3), x, -3, expr.Sum),
			},
			"linalg.MapReduce": {
				"two elements": linalg.MapReduce(res, b.out(2), x, expr.Sum),
				"no element":   linalg.MapReduce(res, b.out(0), x, expr.Sum),
			},
			"linalg.CoalescedReduction": {"the strided length": linalg.CoalescedReduction(res, b.out(4), b.out(3, 4), square, expr.Sum)},
			"linalg.StridedReduction":   {"the coalesced length": linalg.StridedReduction(res, b.out(3), b.out(3, 4), square, expr.Sum)},
			"linalg.MeanSquaredError":   {"equal sizes only": linalg.MeanSquaredError(res, b.out(1), b.out(3, 4), b.out(4, 3), 1)},
			"linalg.Norm":               {"the other axis's length": linalg.Norm(res, b.out(4), b.out(3, 4), linalg.L1, linalg.PerRow)},
			"linalg.RowNormalize":       {"a transposed output": linalg.RowNormalize(res, b.out(4, 3), b.out(3, 4), linalg.L1)},
			"linalg.ReduceRowsByKey": {
				"a key a column": linalg.ReduceRowsByKey(res, b.out(2, 4), x, b.zeros(4), expr.Sum),
				"keys of rank 2": linalg.ReduceRowsByKey(res, b.out(2, 4), x, b.zeros(3, 1), expr.Sum),
				"absent keys":    linalg.ReduceRowsByKey(res, b.out(2, 4), x, mdspan.View[int]{}, expr.Sum),
				"another width":  linalg.ReduceRowsByKey(res, b.out(2, 5), x, b.zeros(3), expr.Sum),
			},
			"linalg.ReduceColsByKey": {
				"a key a row":    linalg.ReduceColsByKey(res, b.out(3, 2), x, b.zeros(3), expr.Sum),
				"another height": linalg.ReduceColsByKey(res, b.out(2, 2), x, b.zeros(4), expr.Sum),
			},
			"linalg.ReduceSegments": {
				"an offset a segment": linalg.ReduceSegments(res, b.out(2, 4), x, b.zeros(2), expr.Sum),
				"no offsets":          linalg.ReduceSegments(res, b.out(0, 4), x, b.zeros(0), expr.Sum),
				"another width":       linalg.ReduceSegments(res, b.out(2, 3), x, b.zeros(3), expr.Sum),
			},
			"linalg.GroupByKey": {
				"a short order":     linalg.GroupByKey(res, b.slots(3), b.slots(4), b.zeros(5)),
				"no offsets":        linalg.GroupByKey(res, b.slots(0), b.slots(5), b.zeros(5)),
				"too narrow a type": linalg.GroupByKey(res, untouched[int8](b, 9, 3), untouched[int8](b, 9, 200), b.zeros(200)),
			},
			"linalg.SegmentIDs": {
				"no offsets":        linalg.SegmentIDs(res, b.slots(3), b.zeros(0)),
				"too narrow a type": linalg.SegmentIDs(res, untouched[int8](b, 9, 1), Upload(t, res, Vector(append(make([]int, 200), 1)...))),
			},
			"linalg.MakeMonotonic": {"unequal lengths": monotonic},
			"sparse.SpMM": {
				"too few sources":         spmm(sparse.Src(b.out(3, 2)), 3, 2),
				"too many sources":        spmm(sparse.Src(b.out(5, 2)), 3, 2),
				"too few destinations":    spmm(sparse.Dst(b.out(2, 2)), 3, 2),
				"too few edges":           spmm(sparse.Edge(b.out(4, 2)), 3, 2),
				"too many edges":          spmm(sparse.Edge(b.out(6, 2)), 3, 2),
				"an ungathered leaf":      spmm(b.in(5, 2), 3, 2),
				"a row for each source":   spmm(sparse.Src(b.out(4, 2)), 4, 2),
				"another width":           spmm(sparse.Src(b.out(4, 2)), 3, 3),
				"heads against features":  spmm(sparse.Src(b.out(4, 8, 8)).Mul(sparse.Edge(b.out(5, 8))), 3, 8, 8),
				"a graph that is missing": sparse.SpMM(res, b.out(3), sparse.Src(b.out(4)), nil, expr.Sum),
			},
		}.check(t, mdspan.ErrShape)
	})
}

func TestShapeErrorsGiveBothShapes(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		b := bench{t, res}
		err := linalg.Map(res, b.out(3, 4), b.in(3, 5))
		require.ErrorContains(t, err, "[3 4]")
		require.ErrorContains(t, err, "[3 5]")
		err = linalg.Map(res, b.out(7, 8, 8), b.in(7, 8, 8).Mul(b.in(7, 8)))
		for _, part := range []string{"[7 8 8]", "[7 8]", "Unsqueeze"} {
			require.ErrorContains(t, err, part)
		}
	})
}
