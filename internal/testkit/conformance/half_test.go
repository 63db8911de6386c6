package conformance

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"sort"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

type half interface {
	mdspan.Float16 | mdspan.BFloat16
}

// halfFormat is a 16-bit float by its definition.
type halfFormat[H half] struct{ fraction, bias int }

var (
	float16Format  = halfFormat[mdspan.Float16]{10, 15}
	bfloat16Format = halfFormat[mdspan.BFloat16]{7, 127}
)

func eachHalf(t *testing.T, float16, bfloat16 func(*testing.T, *resources.Handle)) {
	t.Run("float16", func(t *testing.T) { EachBackend(t, float16) })
	t.Run("bfloat16", func(t *testing.T) { EachBackend(t, bfloat16) })
}

func (f halfFormat[H]) infinity() H { return H(2*f.bias+1) << f.fraction }

// magnitude reads infinity as the power of two that would come next.
func (f halfFormat[H]) magnitude(h H) float64 {
	exponent, significand := int(h>>f.fraction), int(h&(1<<f.fraction-1))
	return math.Ldexp(float64(significand+min(exponent, 1)<<f.fraction), max(exponent, 1)-f.bias-f.fraction)
}

func (f halfFormat[H]) value(h H) float64 {
	switch {
	case h >= 1<<15:
		return -f.value(h - 1<<15)
	case h >= f.infinity():
		return choose(h == f.infinity(), math.Inf(1), math.NaN())
	}
	return f.magnitude(h)
}

// nearest searches for the first value whose upper halfway point x does not pass.
func (f halfFormat[H]) nearest(x *big.Float) H {
	size := new(big.Float).Abs(x)
	h := H(sort.Search(int(f.infinity()), func(i int) bool {
		side := size.Cmp(big.NewFloat((f.magnitude(H(i)) + f.magnitude(H(i+1))) / 2))
		return side < 0 || side == 0 && i%2 == 0
	}))
	return h | choose[H](x.Signbit(), 1<<15, 0)
}

func (f halfFormat[H]) all() Array[H] {
	return Tabulate([]int{1 << 16}, func(i []int) H { return H(i[0]) })
}

func (f halfFormat[H]) values(a Array[H]) Array[float64] {
	return Tabulate(a.Extents, func(i []int) float64 { return f.value(a.At(i...)) })
}

// same compares bits, but takes any NaN for any other.
func (f halfFormat[H]) same(t *testing.T, want, got []H) {
	t.Helper()
	for i := range want {
		if !Identical(f.value(want[i]), f.value(got[i])) {
			require.Failf(t, "wrong bits", "element %d is %#x, want %#x", i, uint16(got[i]), uint16(want[i]))
		}
	}
}

func TestEveryHalfWidens(t *testing.T) { eachHalf(t, float16Format.widens, bfloat16Format.widens) }

func (f halfFormat[H]) widens(t *testing.T, res *resources.Handle) {
	all := f.all()
	want, n := f.values(all).Data, len(all.Data)
	for _, layout := range []Layout{RowMajor, Strided} { // in registers, or straight from memory
		x := expr.Of(Place(t, res, layout, all))
		singles, doubles := evaluate(t, res, expr.Cast[float32](x), n), evaluate(t, res, expr.Cast[float64](x), n)
		for i := range want {
			if !Identical(want[i], float64(singles[i])) || !Identical(want[i], doubles[i]) {
				t.Fatalf("%#x widens to %v and %v, want %v", i, singles[i], doubles[i], want[i])
			}
		}
		require.True(t, slices.Equal(all.Data, evaluate(t, res, x, n)), "a copy changes bits")
	}
	checkMap(t, res, expr.Cast[int8](leaf(t, res, all)), all.Extents, func(i []int) int8 {
		return int8(choose(math.IsNaN(want[i[0]]), 0, min(max(want[i[0]], -128), 127)))
	})
}

func TestEveryHalfAndHalfwayCaseNarrows(t *testing.T) {
	eachHalf(t, float16Format.narrows, bfloat16Format.narrows)
}

func (f halfFormat[H]) narrows(t *testing.T, res *resources.Handle) {
	narrowsFrom(t, res, f, math.Nextafter32, math.Float32frombits(0x7f800001), math.Float32frombits(0xffffffff))
	narrowsFrom(t, res, f, math.Nextafter, math.Float64frombits(0x7ff0000000000001), math.Float64frombits(1<<64-1))
}

func narrowsFrom[E float, H half](t *testing.T, res *resources.Handle, f halfFormat[H], next func(x, toward E) E, nans ...E) {
	var xs []E
	var want []H
	both := func(x E, h H) { xs, want = append(xs, x, -x), append(want, h, h|1<<15) }
	infinity := E(math.Inf(1))
	for h := range f.infinity() {
		middle := E((f.magnitude(h) + f.magnitude(h+1)) / 2)
		both(E(f.magnitude(h)), h)
		both(next(middle, 0), h)
		both(middle, h+h&1)
		both(next(middle, infinity), h+1)
	}
	both(next(0, 1), 0)
	both(next(infinity, 0), f.infinity())
	both(infinity, f.infinity())
	for _, nan := range nans {
		both(nan, f.infinity()+1)
	}
	f.same(t, want, evaluate(t, res, expr.Cast[H](leaf(t, res, Vector(xs...))), len(xs)))
}

func TestIntegersNarrowOnce(t *testing.T) {
	eachHalf(t, float16Format.narrowsIntegers, bfloat16Format.narrowsIntegers)
}

func (f halfFormat[H]) narrowsIntegers(t *testing.T, res *resources.Handle) {
	narrowsInteger[int64](t, res, f)
	narrowsInteger[uint64](t, res, f)
	narrowsInteger[int32](t, res, f)
	if !Slow(res) {
		narrowsInteger[uint32](t, res, f)
		narrowsInteger[int16](t, res, f)
		narrowsInteger[uint8](t, res, f)
	}
}

func narrowsInteger[I int16 | int32 | int64 | uint8 | uint32 | uint64, H half](t *testing.T, res *resources.Handle, f halfFormat[H]) {
	lowest, highest := Limits[I]()
	xs := []I{0, lowest, highest}
	for shift := range 64 - f.fraction - 1 {
		for _, odd := range []uint64{1, 3, 2<<f.fraction - 1} {
			middle := I((2<<f.fraction + odd) << shift)
			xs = append(xs, middle-1, middle, middle+1, -middle-1, -middle, -middle+1)
		}
	}
	want := make([]H, len(xs))
	for i, x := range xs {
		want[i] = f.nearest(choose(x < 0, new(big.Float).SetInt64(int64(x)), new(big.Float).SetUint64(uint64(x))))
	}
	f.same(t, want, evaluate(t, res, expr.Cast[H](leaf(t, res, Vector(xs...))), len(xs)))
}

func TestOneHalfCastsToTheOther(t *testing.T) {
	t.Run("to bfloat16", func(t *testing.T) { castsBetween(t, float16Format, bfloat16Format) })
	t.Run("to float16", func(t *testing.T) { castsBetween(t, bfloat16Format, float16Format) })
}

func castsBetween[From, To half](t *testing.T, from halfFormat[From], to halfFormat[To]) {
	x := Whole[From](1, 0, 1<<16, 3000)
	want := Tabulate(x.Extents, func(i []int) To {
		if v := from.value(x.At(i...)); !math.IsNaN(v) {
			return to.nearest(big.NewFloat(v))
		}
		return to.infinity() + 1
	})
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		to.same(t, want.Data, evaluate(t, res, expr.Cast[To](leaf(t, res, x)), x.Extents...))
	})
}

// smallWhole returns whole numbers that are exact in both formats, and in their sums.
func (f halfFormat[H]) smallWhole(seed uint64, extents ...int) Array[H] {
	values := Tabulate([]int{64}, func(i []int) H { return f.nearest(big.NewFloat(float64(i[0] - 32))) })
	return Random(seed, extents, func(rng *rand.Rand) H { return values.Data[rng.IntN(64)] })
}

func TestHalvesInEachLayoutAndWidth(t *testing.T) {
	eachHalf(t, float16Format.moves, bfloat16Format.moves)
}

func (f halfFormat[H]) moves(t *testing.T, res *resources.Handle) {
	keep, layout := Thin(t, res, 40), cycle(Layouts(res))
	for seed, width := range tailWidths() {
		if !keep() {
			continue
		}
		x, ids := f.smallWhole(uint64(seed), 6, width), Whole[int32](uint64(seed), 0, 6, 5)
		rows := expr.Gather(Place(t, res, layout(), x), leaf(t, res, ids))
		wide := expr.Cast[float32](rows)
		out := Output[H](t, res, layout(), 5, width)
		require.NoError(t, linalg.Map(res, out, expr.Where(wide.Less(expr.Const[float32](0)), expr.Cast[H](wide.Neg()), rows)))
		f.same(t, Tabulate([]int{5, width}, func(i []int) H { return x.At(int(ids.Data[i[0]]), i[1]) &^ (1 << 15) }).Data, Read(t, res, out))
		layout()
	}
	positive := expr.Index(0).Greater(expr.Const[int64](0))
	one := f.nearest(big.NewFloat(1))
	f.same(t, []H{0, one}, evaluate(t, res, expr.Indicator[H](positive), 2))
	f.same(t, []H{0, one}, evaluate(t, res, expr.Where(positive, expr.Cast[H](expr.Const(1.0)), expr.Const[H](0)), 2))
}

func TestSpMMFromHalvesSumsInFloat32(t *testing.T) {
	eachHalf(t, float16Format.aggregates, bfloat16Format.aggregates)
}

func (f halfFormat[H]) aggregates(t *testing.T, res *resources.Handle) {
	edges := someGraph(9, 4, 1500) // whose sums pass what 16 bits count exactly
	g, keep, layout := edges.build(t, res), Thin(t, res, 40), cycle(append(EdgeLayouts(res), RowMajor))
	for _, width := range tailWidths() {
		if !keep() {
			continue
		}
		x, want := f.smallWhole(uint64(width), edges.numSrc, width), Filled[float32](0, edges.numDst, width)
		values := f.values(x).Data
		for e, v := range edges.dst {
			for j := range width {
				want.Data[v*width+j] += float32(values[edges.src[e]*width+j])
			}
		}
		out := Output[float32](t, res, RowMajor, edges.numDst, width)
		require.NoError(t, sparse.SpMM(res, out, expr.Cast[float32](sparse.Src(Place(t, res, layout(), x))), g, expr.Sum))
		Equal(t, want.Data, Read(t, res, out), width)
	}
}

func TestHalvesSortAsFloats(t *testing.T) { eachHalf(t, float16Format.sorts, bfloat16Format.sorts) }

func (f halfFormat[H]) sorts(t *testing.T, res *resources.Handle) {
	x := Whole[H](1, 0, 1<<16, 2, 700)
	copy(x.Data, []H{0, 1 << 15, 0, f.infinity() + 1, f.infinity(), f.infinity() | 1<<15, 1<<16 - 1})
	checkSorting[int32](t, res, RowMajor, leaf(t, res, x), x, 1, 700, linalg.Ascending)
	checkSorting[int32](t, res, RowMajor, leaf(t, res, x), x, 1, 9, linalg.Descending)
}

func TestGradientThroughAHalfIsNotRounded(t *testing.T) {
	eachHalf(t, float16Format.passesGradients, bfloat16Format.passesGradients)
}

func (f halfFormat[H]) passesGradients(t *testing.T, res *resources.Handle) {
	x, grad := Upload(t, res, Vector[float32](1, 2, 3)), Output[float32](t, res, RowMajor, 3)
	weights := []float32{0x1.00002p-60, 0x1.00002p60, 5}
	gradOut, stored := Upload(t, res, Vector(weights...)), expr.Cast[H](expr.Of(x))

	twice := expr.Cast[float32](stored).Add(expr.Cast[float32](expr.Cast[float64](stored)))
	require.NoError(t, linalg.MapBwd(res, grad, x, gradOut, twice))
	Equal(t, []float32{2 * weights[0], 2 * weights[1], 10}, Read(t, res, grad))

	require.NoError(t, linalg.MapBwd(res, grad, x, gradOut, expr.Cast[float32](expr.Take(stored, 0, leaf(t, res, Vector[int32](2, 0, 1))))))
	Equal(t, []float32{weights[1], 5, weights[0]}, Read(t, res, grad))
}

func TestHalvesAreOnlyForStorage(t *testing.T) {
	eachHalf(t, float16Format.refuses, bfloat16Format.refuses)
}

func (f halfFormat[H]) refuses(t *testing.T, res *resources.Handle) {
	v, out, g := Upload(t, res, Vector[H](0, 1)), Output[H](t, res, RowMajor, 2), mustGraph(t, res, []int{0, 1}, []int{1, 0}, 2, 2)
	x, refused := expr.Of(v), func(name any, err error) {
		t.Helper()
		require.ErrorIs(t, err, mdspan.ErrShape, name)
		require.ErrorContains(t, err, "Cast", name)
	}
	for i, formula := range []expr.Expr[H]{
		x.Add(x), x.Div(x), x.Neg(), x.Abs(), x.Max(x), x.Scale(2), x.AddConst(0), x.Clamp(0, 1), expr.Const[H](1), expr.Const[H](1 << 15),
		expr.And(x, x), expr.OnesCount(x), expr.Where(x.Less(x), x, x), expr.Where(x.Equal(expr.Const[H](0)), x, x),
		expr.Reduce(x, 0, expr.Max), expr.Dot(x, x), expr.Gather(v, x), expr.TakeAlong(x, 0, x),
	} {
		refused(i, formula.Err())
		refused(i, linalg.Map(res, out, formula))
	}

	floats, result := Upload(t, res, Vector[float32](1, 2)), Output[float32](t, res, RowMajor, 2)
	ids, offsets, y := Upload(t, res, Vector[int32](0, 1)), Upload(t, res, Vector[H](0, 1, 2)), expr.Of(floats)
	whole, counts := Output[int32](t, res, RowMajor, 3), Output[int32](t, res, RowMajor, 2)
	errorOf := func(_ any, err error) error { return err }
	for name, err := range map[string]error{
		"MapReduce":              linalg.MapReduce(res, out.Slice(0, 0, 1), x, expr.Sum),
		"Fold":                   linalg.MapReduce(res, out.Slice(0, 0, 1), x, expr.Fold(0, func(a, _ expr.Expr[H]) expr.Expr[H] { return a })),
		"Init":                   linalg.MapReduce(res, result.Slice(0, 0, 1), y, expr.Sum, linalg.Init[H](1)),
		"by key":                 linalg.ReduceRowsByKey(res, out, x, ids, expr.Max),
		"SpMM":                   sparse.SpMM(res, out, sparse.Src(v), g, expr.Sum),
		"keys":                   linalg.ReduceRowsByKey(res, result, y, v, expr.Sum),
		"offsets":                linalg.ReduceSegments(res, result, y, offsets, expr.Sum),
		"offsets of Bwd":         linalg.ReduceSegmentsBwd(res, result, floats, floats, y, offsets, expr.Sum),
		"offsets of a pool":      sparse.PoolN2SFwd(res, result.Unsqueeze(1), floats.Unsqueeze(1), offsets, expr.Sum),
		"offsets of a selection": linalg.SelectKSegments(res, result.Unsqueeze(1), counts.Unsqueeze(1), y, offsets, linalg.Ascending),
		"GroupByKey":             linalg.GroupByKey(res, whole, counts, v),
		"an order":               linalg.GroupByKey(res, offsets, out, ids),
		"SegmentIDs":             linalg.SegmentIDs(res, counts, offsets),
		"MakeMonotonic":          errorOf(linalg.MakeMonotonic(res, out, v)),
		"FromEdges":              errorOf(sparse.FromEdges(res, v, v, 2, 2)),
		"FromCSC":                errorOf(sparse.FromCSC(res, offsets, v, 2)),
		"FromELL":                errorOf(sparse.FromELL(res, v.Unsqueeze(1), v, 2)),
		"EdgeTypes":              errorOf(sparse.FromEdges(res, ids, ids, 2, 2, sparse.EdgeTypes(v, 2))),
	} {
		refused(name, err)
	}
	require.Equal(t, []H{Sentinel, Sentinel}, Read(t, res, out))
}
