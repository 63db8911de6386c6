package conformance

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// scanned returns the fold of the terms up to each position along axis, or before it.
func scanned[Term, Result any](terms []Term, extents []int, axis int, exclusive bool, start func() (add func(Term), result func() Result)) []Result {
	results, stride := make([]Result, len(terms)), Count(extents[axis+1:])
	for first, index := range Indices(extents) {
		if index[axis] != 0 {
			continue
		}
		add, result := start()
		for i := range extents[axis] {
			at := first + i*stride
			if exclusive {
				results[at] = result()
			}
			if add(terms[at]); !exclusive {
				results[at] = result()
			}
		}
	}
	return results
}

func scanOptions(exclusive bool) []linalg.Option {
	return choose(exclusive, []linalg.Option{linalg.Exclusive()}, nil)
}

// scanner is a reducer twice over. It must be exact on the terms that it is given.
type scanner[E mdspan.Number] struct {
	library  expr.Reducer
	identity E
	combine  func(a, b E) E
}

func scanners[E mdspan.Number]() []scanner[E] {
	lowest, highest := Limits[E]()
	return []scanner[E]{
		{expr.Sum, 0, func(a, b E) E { return a + b }},
		{expr.Max, lowest, func(a, b E) E { return max(a, b) }},
		{expr.Fold(E(0)-1, func(a, b expr.Expr[E]) expr.Expr[E] { return a.Add(b).AddConst(1) }), E(0) - 1, func(a, b E) E { return a + b + 1 }},
		{expr.Min, highest, func(a, b E) E { return min(a, b) }},
	}
}

func (r scanner[E]) check(t T, res *resources.Handle, in, out Layout, x Array[E], axis int, exclusive bool) {
	t.Helper()
	want := scanned(x.Data, x.Extents, axis, exclusive, func() (func(E), func() E) {
		total := r.identity
		return func(v E) { total = r.combine(total, v) }, func() E { return total }
	})
	from, to := Place(t, res, in, x), Output[E](t, res, out, x.Extents...)
	for _, to := range []mdspan.View[E]{to, from}[:choose(in == out, 2, 1)] {
		require.NoError(t, linalg.Scan(res, to, expr.Of(from), axis, r.library, scanOptions(exclusive)...))
		Equal(t, want, Read(t, res, to), "%v along %d of %v, %s to %s, exclusive %t", r.library, axis, x.Extents, in, out, exclusive)
	}
}

func TestScanTails(t *testing.T) {
	eachFloat(t, testScanTails[float32], testScanTails[float64])
	t.Run("int64", func(t *testing.T) { EachBackend(t, testScanTails[int64]) })
	t.Run("int8", func(t *testing.T) { EachBackend(t, testScanTails[int8]) })
}

func testScanTails[E mdspan.Number](t *testing.T, res *resources.Handle) {
	keep, layout, r := Thin(t, res, 100), cycle(EdgeLayouts(res)), cycle(append(scanners[E](), scanners[E]()[0]))
	for _, width := range tailWidths() {
		for i := range 4 {
			if in := layout(); keep() {
				r().check(t, res, in, in, Whole[E](uint64(width), -9, 10, 3, width), i/2, i%2 == 1)
			}
		}
	}
}

func TestScanLayouts(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		keep, r, axis, exclusive := Thin(t, res, 8), cycle(scanners[int32]()), cycle([]int{0, 1, 2}), cycle([]bool{true, false, false, true, false})
		for _, in := range Layouts(res) {
			for _, out := range Layouts(res) {
				if keep() {
					r().check(t, res, in, out, Whole[int32](1, -99, 99, 70, 3, 19), axis(), exclusive())
				}
			}
		}
	})
}

func TestScanAroundTheEndsOfBlocks(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		along, across := choose(OnHost(res), 1<<14, 1<<10), choose(OnHost(res), 1<<12, 1<<6)
		keep, layout, exclusive := Thin(t, res, 6), cycle(Layouts(res)), cycle([]bool{false, true, true})
		for i, r := range scanners[float32]()[:3] {
			for _, blocks := range [][2]int{{1, 0}, {1, 1}, {2, 0}, {3, -1}, {3, 5}} {
				if in := layout(); keep() {
					r.check(t, res, in, in, Whole[float32](1, -9, 10, blocks[0]*along+blocks[1]), 0, exclusive())
					r.check(t, res, RowMajor, RowMajor, Whole[float32](2, -9, 10, 2, blocks[0]*along+blocks[1]), 1, exclusive())
					r.check(t, res, in, RowMajor, Whole[float32](3, -9, 10, blocks[0]*across+blocks[1], 2+9*i), 0, exclusive())
				}
			}
		}
		for _, r := range scanners[int64]()[:Size(res, 4, 1)] { // which does not round, and so is cut later
			r.check(t, res, RowMajor, RowMajor, Whole[int64](5, -1e9, 1e9, 8*along+3), 0, exclusive())
		}
		if !OnHost(res) { // where so few rows have totals that are cut into blocks again
			scanners[float32]()[0].check(t, res, RowMajor, RowMajor, Whole[float32](4, -9, 10, across*(across+2)+3, 2), 0, true)
		}
	})
}

func TestALongScanDoesNotDrift(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const term = 0.0005
		long := Size(res, 5_000_000, 50_000)
		for _, extents := range [][]int{{long}, {long / 5, 3}} {
			out := resources.Alloc[float32](res, extents...)
			require.NoError(t, linalg.Scan(res, out, expr.Const[float32](term), 0, expr.Sum))
			want := make([]float32, Count(extents))
			for i := range want {
				want[i] = float32(term * float64(i/Count(extents[1:])+1))
			}
			Within(t, want, Read(t, res, out), func(i int) float64 { return 5e-6 * float64(want[i]) }, "%v", extents)
		}
	})
}

func TestScanBitsDependOnNeitherThreadsNorAddresses(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		long := Size(res, 200_003, 5_003)
		for _, extents := range [][]int{{long}, {long / 20, 37}, {301, long / 200}}[:Size(res, 3, 1)] {
			x := Normal[float32](1, extents...)
			for axis := range extents {
				on := func(threads int, layout Layout) []float32 {
					res := BackendOf(res).Open(t, resources.Threads(threads))
					out := Output[float32](t, res, layout, extents...)
					require.NoError(t, linalg.Scan(res, out, expr.Of(Place(t, res, layout, x)), axis, expr.Sum))
					return Read(t, res, out)
				}
				Equal(t, on(1, RowMajor), on(7, OffsetByOne), "%v along %d", extents, axis)
			}
		}
	})
}

func TestScanOfOtherReducersAndFormulas(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		check := func(want []float64, f expr.Expr[float64], r expr.Reducer, opts ...linalg.Option) {
			t.Helper()
			out := Output[float64](t, res, RowMajor, len(want))
			require.NoError(t, linalg.Scan(res, out, f, -1, r, opts...))
			Within(t, want, Read(t, res, out), func(int) float64 { return 1e-14 }, "%v of %v", r, f)
		}
		x, inf, nan := leaf(t, res, Vector[float64](2, 4, -3, 5)), math.Inf(1), math.NaN()
		check([]float64{10, 20, 80, -240}, x, expr.Prod, linalg.Exclusive(), linalg.Init(10))
		check([]float64{2, 3, 1, 2}, x, expr.Mean)
		check([]float64{0, 2, 3, 1}, x, expr.Mean, linalg.Exclusive())
		check([]float64{1, 2, nan, nan}, leaf(t, res, Vector(1, 2, nan, 3)), expr.Max)
		check([]float64{0, 1, inf, inf}, leaf(t, res, Vector(1, inf, 2, nan)), expr.Sum, linalg.Exclusive())
		logSumExp := expr.Fold(-inf, func(a, b expr.Expr[float64]) expr.Expr[float64] {
			return a.Max(b).Add(expr.Log(expr.Exp(a.Min(b).Sub(a.Max(b))).AddConst(1)))
		})
		check([]float64{-inf, -inf, 0, math.Ln2}, leaf(t, res, Vector(-inf, -inf, 0, 0)), logSumExp)

		inPlace := Upload(t, res, Vector[float64](1, 1, 2, 4, 2, 2).Shaped(2, 3))
		share := expr.Of(inPlace).Div(expr.Reduce(expr.Of(inPlace), 1, expr.Sum))
		require.NoError(t, linalg.Scan(res, inPlace, share, 1, expr.Sum))
		Equal(t, []float64{0.25, 0.5, 1, 0.5, 0.75, 1}, Read(t, res, inPlace))
	})
}

func TestRandomScans(t *testing.T) {
	forAll(t, randomScan[float32], randomScan[float64], randomScan[int32], randomScan[int64], randomScan[uint8])
}

func randomScan[E mdspan.Number](s scope, seen *coverage) {
	s.extents[0] = min(s.extents[0], 150) // the reference folds each prefix anew
	checkRandomScan(s, seen, drawFormula[E](s))
}

func randomScanOfTake[E mdspan.Number](s scope, seen *coverage) {
	checkRandomScan(s, seen, drawTake[E, int32](s))
}

func checkRandomScan[E mdspan.Number](s scope, seen *coverage, f formula[E]) {
	r, axis, exclusive := drawReducer[E](s), s.intn(len(s.extents), "axis"), s.intn(2, "exclusive") == 1
	out := Output[E](s.t, s.res, s.layout(), s.extents...)
	require.NoError(s.t, Outcome(s.res, linalg.Scan(s.res, out, f.expr, axis, r.library, scanOptions(exclusive)...)), "%v", f.expr)
	want := scanned(tabulateFormula(f, s.extents), s.extents, axis, exclusive, func() (func(estimate[E]), func() estimate[E]) {
		var terms []estimate[E]
		return func(term estimate[E]) { terms = append(terms, term) }, func() estimate[E] {
			if len(terms) == 0 {
				return estimate[E]{value: r.identity}
			}
			return foldEstimates(r, terms)
		}
	})
	checkEstimates(s.t, seen, want, Read(s.t, s.res, out), "%s along %d of %v: %v", r.name, axis, s.extents, f.expr)
}

func TestBadScans(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		b := bench{t, res}
		x, both := b.in(3, 4), b.out(9)
		refusals{"linalg.Scan": {
			"unequal extents": linalg.Scan(res, b.out(3, 5), x, 0, expr.Sum),
			"no such axis":    linalg.Scan(res, b.out(3, 4), x, 2, expr.Sum),
			"a scalar":        linalg.Scan(res, b.out(), expr.Const[float32](1), 0, expr.Sum),
			"no reducer":      linalg.Scan(res, b.out(3, 4), x, 0, nil),
			"Arg":             linalg.Scan(res, b.out(3, 4), x, 0, expr.Max, linalg.Arg(b.slots(3, 4))),
		}, "linalg.Reduce": {
			"Exclusive": linalg.Reduce(res, b.out(3), x, 1, expr.Sum, linalg.Exclusive()),
		}}.check(t, mdspan.ErrShape)
		refusals{"linalg.Scan": {
			"shifted":  linalg.Scan(res, both.Slice(0, 1, 9), expr.Of(both.Slice(0, 0, 8)), 0, expr.Sum),
			"gathered": linalg.Scan(res, both, expr.Gather(both, expr.Of(b.zeros(9))), 0, expr.Sum),
		}}.check(t, mdspan.ErrOverlap)
		beyond := expr.Gather(b.out(3), expr.Of(b.slots(9)))
		require.ErrorIs(t, Outcome(res, linalg.Scan(res, resources.Alloc[float32](res, 9), beyond, 0, expr.Sum)), mdspan.ErrIndex)
	})
}
