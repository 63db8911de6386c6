package conformance

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/exp/constraints"
	"pgregory.net/rapid"

	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

var bothOrders = []linalg.Order{linalg.Ascending, linalg.Descending}

// stableOrder is the reference: the positions of a line in sorted order.
func stableOrder[E mdspan.Number](line []E, order linalg.Order) []int {
	switch halves := any(line).(type) {
	case []mdspan.Float16:
		return stableOrder(Tabulate([]int{len(line)}, func(i []int) float32 { return halves[i[0]].Float32() }).Data, order)
	case []mdspan.BFloat16:
		return stableOrder(Tabulate([]int{len(line)}, func(i []int) float32 { return halves[i[0]].Float32() }).Data, order)
	}
	positions := Tabulate([]int{len(line)}, func(i []int) int { return i[0] }).Data
	slices.SortStableFunc(positions, func(i, j int) int {
		a, b := line[i], line[j]
		if order == linalg.Descending || IsNaN(a) || IsNaN(b) { // cmp.Compare puts NaN first
			a, b = b, a
		}
		return cmp.Compare(a, b)
	})
	return positions
}

// sortedLines returns the first k values and positions of each line of x along axis.
func sortedLines[E mdspan.Number](x Array[E], axis, k int, order linalg.Order) (values Array[E], positions Array[int64]) {
	extents, length, step := slices.Clone(x.Extents), x.Extents[axis], Count(x.Extents[axis+1:])
	extents[axis] = k
	values, positions = Filled[E](0, extents...), Filled[int64](0, extents...)
	line := make([]E, length)
	for l := range Count(x.Extents[:axis]) * step {
		for j := range line {
			line[j] = x.Data[(l/step*length+j)*step+l%step]
		}
		for j, position := range stableOrder(line, order)[:k] {
			at := (l/step*k+j)*step + l%step
			values.Data[at], positions.Data[at] = line[position], int64(position)
		}
	}
	return values, positions
}

func rawBits[E mdspan.Number](v E) (bits uint64) {
	*(*E)(unsafe.Pointer(&bits)) = v
	return bits
}

func fromRawBits[E mdspan.Number](bits uint64) E { return *(*E)(unsafe.Pointer(&bits)) }

func equalBits[E mdspan.Number](t T, want, got []E, msgAndArgs ...any) {
	t.Helper()
	require.Len(t, got, len(want), msgAndArgs...)
	for i := range want {
		if rawBits(want[i]) != rawBits(got[i]) {
			require.Fail(t, fmt.Sprintf("element %d of %d has the bits %#x, want %#x", i, len(want), rawBits(got[i]), rawBits(want[i])), msgAndArgs...)
		}
	}
}

// keyDraws are the ways in which keys spread, each of which leads a radix sort down other paths.
func keyDraws[E mdspan.Number]() []func(*rand.Rand) E {
	edges, step := edgeValues[E](), 0
	if nan := rawBits(E(math.NaN())); IsFloat[E]() {
		sign := uint64(1) << (8*unsafe.Sizeof(E(0)) - 1)
		edges = append(edges, fromRawBits[E](nan|sign), fromRawBits[E](nan+5), fromRawBits[E](2*sign-1), fromRawBits[E](sign), 0)
	}
	anyBits := func(rng *rand.Rand) E { return fromRawBits[E](rng.Uint64()) }
	edge := func(rng *rand.Rand) E { return edges[rng.IntN(len(edges))] }
	mostly := func(usual, rare func(*rand.Rand) E) func(*rand.Rand) E {
		return func(rng *rand.Rand) E {
			if rng.IntN(40) == 0 {
				return rare(rng)
			}
			return usual(rng)
		}
	}
	return []func(*rand.Rand) E{
		edge, anyBits,
		func(rng *rand.Rand) E { return E(rng.IntN(3)) },
		func(*rand.Rand) E { return 7 },
		func(*rand.Rand) E { step++; return E(step) },
		func(rng *rand.Rand) E { return fromRawBits[E](rng.Uint64() >> rng.IntN(64)) },
		mostly(func(rng *rand.Rand) E { return fromRawBits[E](rawBits(E(100)) + rng.Uint64N(200)) }, edge),  // apart in the last bits alone
		mostly(func(rng *rand.Rand) E { return edges[len(edges)-1-rng.IntN(min(5, len(edges)))] }, anyBits), // NaN, at the k-th place too
	}
}

// checkSorting checks Sort if k is the whole extent, and otherwise SelectK. f has the value x.
func checkSorting[I constraints.Signed, E mdspan.Number](t T, res *resources.Handle, layout Layout, f expr.Expr[E], x Array[E], axis, k int, order linalg.Order) {
	t.Helper()
	want, wantPositions := sortedLines(x, axis, k, order)
	values, positions, call := Output[E](t, res, layout, want.Extents...), Output[I](t, res, layout, want.Extents...), linalg.SelectK[E, I]
	if k == x.Extents[axis] {
		call = linalg.Sort[E, I]
	}
	require.NoError(t, call(res, values, positions, f, axis, order))
	name := fmt.Sprintf("the first %d along axis %d of %T%v in order %d (%s)", k, axis, E(0), x.Extents, order, layout)
	Equal(t, Convert[I](wantPositions).Data, Read(t, res, positions), "positions of %s", name)
	equalBits(t, want.Data, Read(t, res, values), "values of %s", name)
}

// limitBlocks makes small formulas take many blocks. It must come before the handle's first sort.
func limitBlocks(t *testing.T, elements int) {
	before := plan.BlockLimit
	plan.BlockLimit = elements
	t.Cleanup(func() { plan.BlockLimit = before })
}

func TestSortingOfEachType(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		for _, test := range []func(*testing.T, *resources.Handle){
			sortType[float32], sortType[float64], sortType[int32], sortType[int64], sortType[uint32], sortType[uint64], sortType[int8],
			sortType[int16], sortType[uint8], sortType[uint16], sortType[int], sortType[uintptr],
		}[:Size(res, 12, 7)] {
			test(t, res)
		}
	})
}

func sortType[E mdspan.Number](t *testing.T, res *resources.Handle) {
	for i, draw := range keyDraws[E]()[:Size(res, 8, 2)] {
		x := Random(uint64(i), []int{2, 601}, draw)
		for _, order := range bothOrders {
			for _, k := range []int{601, 9} {
				checkSorting[int32](t, res, RowMajor, leaf(t, res, x), x, 1, k, order)
			}
		}
	}
}

// The lengths lie on each side of each change of algorithm, on the CPU and on CUDA.
func TestSortingOfEachLength(t *testing.T) {
	eachFloat(t, sortLengths[float32], sortLengths[float64])
}

func sortLengths[E float](t *testing.T, res *resources.Handle) {
	draws, order, layout := keyDraws[E](), cycle(bothOrders), cycle(EdgeLayouts(res)[:2])
	draw, keep := cycle(draws[:7]), Thin(t, res, 3)
	for _, change := range []int{1, 5, 16, 20, 32, 64, 128, 256, 2048, 4096} {
		for _, length := range []int{change, change + 1} {
			for _, k := range slices.Compact([]int{1, min(10, length), (length + 1) / 2, length}) {
				if x := Random(uint64(k), []int{Size(res, 5, 2), length}, draw()); keep() || length == 2049 {
					checkSorting[int64](t, res, RowMajor, expr.Of(Place(t, res, layout(), x)), x, 1, k, order())
				}
			}
		}
	}
}

func TestSortingLongLinesOnAnyThreads(t *testing.T) {
	eachFloat(t, sortLongLines[float32], sortLongLines[float64])
}

func sortLongLines[E float](t *testing.T, res *resources.Handle) {
	threads, order := cycle([]int{1, 2, 7}), cycle(bothOrders)
	length := cycle([]int{Size(res, 1<<16+1, 9001), Size(res, 1<<16, 8192), Size(res, 140_001, 4100)})
	for i, draw := range keyDraws[E]()[:Size(res, 8, 2)] {
		x, o := Random(uint64(i), []int{length()}, draw), order()
		want, wantPositions := sortedLines(x, 0, len(x.Data), o)
		for _, k := range []int{len(x.Data), len(x.Data) * 2 / 3, 2049, 100} {
			res := BackendOf(res).Open(t, resources.Threads(threads()))
			values, positions := resources.Alloc[E](res, k), resources.Alloc[int64](res, k)
			require.NoError(t, linalg.SelectK(res, values, positions, leaf(t, res, x), 0, o))
			Equal(t, wantPositions.Data[:k], Read(t, res, positions), "draw %d, k %d, on %s", i, k, res)
			equalBits(t, want.Data[:k], Read(t, res, values), "draw %d, k %d, on %s", i, k, res)
		}
	}
}

// A CPU guesses the threshold of a long line from its start, which sorted and tied draws mislead.
func TestSelectingFewOfLongLines(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		for _, test := range []func(*testing.T, *resources.Handle){
			selectFew[float32], selectFew[float64], selectFew[uint32], selectFew[int64],
		}[:Size(res, 4, 1)] {
			test(t, res)
		}
	})
}

func selectFew[E mdspan.Number](t *testing.T, res *resources.Handle) {
	const lines = 18 // more than go without a guess after one that fails
	k, length := cycle([]int{8, 3, 100, 128, 20}), cycle([]int{4096, 4161, Size(res, 9001, 4100)})
	for i, draw := range keyDraws[E]()[:Size(res, 8, 1)] {
		x := Random(uint64(i), []int{Size(res, lines, 1), length()}, draw)
		for _, order := range bothOrders {
			checkSorting[int32](t, res, RowMajor, leaf(t, res, x), x, 1, k(), order)
		}
	}
}

func TestSortingProperties(t *testing.T) {
	limitBlocks(t, 90)
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		draws, keep := keyDraws[float32](), Thin(t, res, 40)
		rapid.Check(t, func(t *rapid.T) {
			extents := rapid.SliceOfN(rapid.IntRange(0, 7), 1, 3).Draw(t, "extents")
			axis := rapid.IntRange(0, len(extents)-1).Draw(t, "axis")
			extents[axis] = rapid.IntRange(0, 400).Draw(t, "length")
			k := min(rapid.SampledFrom([]int{0, 1, 2, 3, 40, 400}).Draw(t, "k"), extents[axis])
			x := Random(rapid.Uint64().Draw(t, "seed"), extents, draws[rapid.IntRange(0, len(draws)-1).Draw(t, "draw")])
			layouts := rapid.SliceOfN(rapid.SampledFrom(Layouts(res)), 2, 2).Draw(t, "layouts")
			order, computed := rapid.SampledFrom(bothOrders).Draw(t, "order"), rapid.Bool().Draw(t, "computed")
			if !keep() {
				return
			}
			f := expr.Of(Place(t, res, layouts[0], x))
			if computed { // through a checked gather, which gives each element its own bits
				f = expr.Take(f, axis, leaf(t, res, Tabulate(extents[axis:axis+1], func(i []int) int32 { return int32(i[0]) })))
			}
			checkSorting[int16](t, res, layouts[1], f, x, axis, k, order)
		})
	})
}

func TestSortingWithOneOutput(t *testing.T) {
	limitBlocks(t, 500)
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		x := Whole[float32](1, -50, 50, 3, 700)
		f := leaf(t, res, x).AddConst(0)
		for _, k := range []int{2, 700} {
			want, wantPositions := sortedLines(x, 1, k, linalg.Descending)
			values, positions := Output[float32](t, res, RowMajor, 3, k), Output[int64](t, res, RowMajor, 3, k)
			require.NoError(t, linalg.SelectK(res, values, mdspan.View[int8]{}, f, -1, linalg.Descending))
			require.NoError(t, linalg.SelectK(res, mdspan.View[float32]{}, positions, f, -1, linalg.Descending))
			Equal(t, want.Data, Read(t, res, values))
			Equal(t, wantPositions.Data, Read(t, res, positions))
		}
		_, want := sortedLines(x, 1, 1, linalg.Ascending)
		least := Output[int64](t, res, RowMajor, 3)
		require.NoError(t, linalg.SelectK(res, mdspan.View[float32]{}, least, f, linalg.PerRow, linalg.Ascending))
		Equal(t, want.Data, Read(t, res, least), "a k of 1 may be left out")
		require.NoError(t, linalg.SelectK(res, mdspan.View[float32]{}, least, leaf(t, res, Vector[float32](3, 1, 2).Shaped(3, 1)), linalg.PerRow, linalg.Ascending))
		Equal(t, []int64{0, 0, 0}, Read(t, res, least), "also where that is the whole row")
	})
}

func TestNearestPointsStoreNoDistances(t *testing.T) {
	limitBlocks(t, 2000)
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const queries, points, width, k = 41, 1003, 5, 3
		q, p := Whole[float32](1, -9, 9, queries, 1, width), Whole[float32](2, -9, 9, 1, points, width)
		want, wantPositions := sortedLines(Tabulate([]int{queries, points}, func(i []int) (sum float32) {
			for d := range width {
				difference := q.At(i[0], 0, d) - p.At(0, i[1], d)
				sum += difference * difference
			}
			return sum
		}), 1, k, linalg.Ascending)
		distances := expr.Reduce(leaf(t, res, q).Sub(leaf(t, res, p)).Square(), 2, expr.Sum)
		for _, axis := range []int{1, -1} {
			values, positions := Output[float32](t, res, RowMajor, queries, k), Output[int32](t, res, RowMajor, queries, k)
			require.NoError(t, linalg.SelectK(res, values, positions, distances, axis, linalg.Ascending))
			Equal(t, want.Data, Read(t, res, values))
			Equal(t, Convert[int32](wantPositions).Data, Read(t, res, positions))
		}
		assert.Less(t, res.Stats().PeakBytes, int64(4*queries*points/2))
	})
}

// What depends on the place of an element, or on its whole line, must not see the blocks.
func TestBlocksOfASelectionDoNotShow(t *testing.T) {
	limitBlocks(t, 300)
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const rows, length = 19, 523
		x := Whole[int64](1, 0, 1000, rows, length)
		f := leaf(t, res, x)
		for _, f := range []expr.Expr[int64]{
			expr.Mod(f.Sub(expr.Reduce(f, 1, expr.Max)).Mul(expr.Reduce(f, 0, expr.Sum)).Add(expr.Iota(0, rows)), expr.Const[int64](1009)),
			expr.Take(f, 1, expr.Const[int64](length-1).Sub(expr.Iota(0, length))).Add(expr.Iota(1, length)),
		} {
			checkSorting[int64](t, res, RowMajor, f, Vector(evaluate(t, res, f, rows, length)...).Shaped(rows, length), 1, 2, linalg.Descending)
		}
	})
}

func TestSelectingFromSegments(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		lengths := []int{0, 3, 1, 0, 40, 257, 5, 2500, 32, 33, 0}
		offsets := []int{2} // the first rows and the last are in no segment
		for _, length := range lengths {
			offsets = append(offsets, offsets[len(offsets)-1]+length)
		}
		layout, order, keep := cycle(Layouts(res)), cycle(bothOrders), Thin(t, res, 10)
		for i, draw := range keyDraws[float32]() {
			for _, k := range []int{4, 1, 0, 50, 2600} {
				if !keep() && (i > 0 || k < 2600) {
					continue
				}
				x, o, l := Random(uint64(i), []int{offsets[len(lengths)] + 3}, draw), order(), layout()
				want, wantPositions := make([]float32, len(lengths)*k), Filled[int32](-1, len(lengths), k).Data
				for s, length := range lengths {
					for j, position := range stableOrder(x.Data[offsets[s]:offsets[s+1]], o)[:min(k, length)] {
						want[s*k+j], wantPositions[s*k+j] = x.Data[offsets[s]+position], int32(offsets[s]+position)
					}
				}
				values, positions := Output[float32](t, res, l, len(lengths), k), Output[int32](t, res, l, len(lengths), k)
				require.NoError(t, linalg.SelectKSegments(res, values, positions, expr.Of(Place(t, res, l, x)), Place(t, res, l, Convert[uint16](Vector(offsets...))), o))
				Equal(t, wantPositions, Read(t, res, positions), "draw %d, k %d (%s)", i, k, l)
				equalBits(t, want, Read(t, res, values), "draw %d, k %d (%s)", i, k, l)
			}
		}
	})
}

func TestSelectingFromSegmentsOfAFormula(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		points, centres := leaf(t, res, Vector[int32](0, 0, 5, 5, 9, 9, 1, 1, 8, 8).Shaped(5, 2)), Upload(t, res, Vector[int32](9, 9, 0, 0).Shaped(2, 2))
		distances := expr.Reduce(points.Sub(expr.Gather(centres, expr.Segment())).Square(), 1, expr.Sum)
		values, positions := Output[int32](t, res, RowMajor, 2, 3), Output[int64](t, res, RowMajor, 2, 3)
		require.NoError(t, linalg.SelectKSegments(res, values, positions, distances, Upload(t, res, Vector[int64](0, 3, 5)), linalg.Ascending))
		Equal(t, []int32{0, 32, 162, 2, 128, 0}, Read(t, res, values))
		Equal(t, []int64{2, 1, 0, 3, 4, -1}, Read(t, res, positions))

		require.NoError(t, linalg.SelectKSegments(res, values, positions, leaf(t, res, Vector[int32]()), Upload(t, res, Vector[int64](0, 0, 0)), linalg.Ascending))
		Equal(t, make([]int32, 6), Read(t, res, values))
		Equal(t, Filled[int64](-1, 6).Data, Read(t, res, positions))
	})
}

func TestNewExtentsOfASortCompileNothing(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		sort := func(n int) {
			x := Whole[float32](1, 0, 99, n)
			checkSorting[int32](t, res, RowMajor, leaf(t, res, x).AddConst(0), x, 0, n/2, linalg.Ascending)
		}
		sort(50)
		before := res.Stats().KernelsCompiled
		for n := 51; n < 70; n++ {
			sort(n)
		}
		require.Equal(t, before, res.Stats().KernelsCompiled)
	})
}

func TestBadSorts(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		b, up, none := bench{t, res}, linalg.Ascending, mdspan.View[int32]{}
		refusals{
			"linalg.Sort": {
				"no output":       linalg.Sort(res, mdspan.View[float32]{}, none, b.in(4), 0, up),
				"short outputs":   linalg.Sort(res, b.out(3), b.slots(3), b.in(4), 0, up),
				"unequal outputs": linalg.Sort(res, b.out(4), b.slots(5), b.in(4), 0, up),
				"no order":        linalg.Sort(res, b.out(4), none, b.in(4), 0, 0),
				"no such axis":    linalg.Sort(res, b.out(4), none, b.in(4), 1, up),
				"a scalar":        linalg.Sort(res, b.out(), none, expr.Const[float32](1), 0, up),
				"another rank":    linalg.Sort(res, b.out(4, 1, 1), none, b.in(4), 0, up),
				"narrow":          linalg.Sort(res, b.out(129), untouched[int8](b, 9, 129), b.in(129), 0, up),
			},
			"linalg.SelectK": {
				"k too large":  linalg.SelectK(res, b.out(2, 5), b.slots(2, 5), b.in(2, 4), 1, up),
				"k of nothing": linalg.SelectK(res, b.out(2, 1), none, b.in(2, 0), 1, up),
				"other rows":   linalg.SelectK(res, b.out(3, 2), none, b.in(2, 4), 1, up),
				"no extent":    linalg.SelectK(res, b.out(2), none, expr.Const[float32](1), 0, up),
				"narrow":       linalg.SelectK(res, b.out(1), untouched[int8](b, 9, 1), b.in(129), 0, up),
			},
			"linalg.SelectKSegments": {
				"a matrix":       linalg.SelectKSegments(res, b.out(1, 2), none, b.in(4, 2), b.zeros(2), up),
				"a vector out":   linalg.SelectKSegments(res, b.out(1), none, b.in(4), b.zeros(2), up),
				"other segments": linalg.SelectKSegments(res, b.out(2, 2), none, b.in(4), b.zeros(2), up),
				"no offsets":     linalg.SelectKSegments(res, b.out(0, 2), none, b.in(4), b.zeros(0), up),
				"narrow":         linalg.SelectKSegments(res, b.out(1, 1), untouched[int8](b, 9, 1, 1), b.in(129), b.zeros(2), up),
			},
		}.check(t, mdspan.ErrShape)

		x, ids := b.out(8), b.slots(8)
		refusals{
			"linalg.Sort": {
				"in place":          linalg.Sort(res, x, none, expr.Of(x), 0, up),
				"in place, strided": linalg.Sort(res, x.Reshape(4, 2), none, expr.Of(x.Reshape(4, 2)).AddConst(1), 0, up),
				"one output twice":  linalg.Sort(res, ids, ids, expr.Of(b.zeros(8)), 0, up),
			},
			"linalg.SelectK":         {"into its input": linalg.SelectK(res, x.Slice(0, 0, 2), none, expr.Of(x), 0, up)},
			"linalg.SelectKSegments": {"into its offsets": linalg.SelectKSegments(res, b.out(1, 2), ids.Slice(0, 0, 2).Reshape(1, 2), b.in(4), ids.Slice(0, 1, 3), up)},
		}.check(t, mdspan.ErrOverlap)

		full := Whole[float32](1, 0, 9, 128)
		checkSorting[int8](t, res, RowMajor, leaf(t, res, full), full, 0, 128, up)
	})
}

func TestBadIndicesOfASort(t *testing.T) {
	limitBlocks(t, 100)
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		b, rows := bench{t, res}, Filled[int32](0, 90)
		out := func(extents ...int) mdspan.View[float32] {
			if OnHost(res) {
				return b.out(extents...)
			}
			return resources.Alloc[float32](res, extents...) // a deferred error leaves them unspecified
		}
		rows.Data[89] = 4 // in the last block
		err := Outcome(res, linalg.SelectK(res, out(90, 2), mdspan.View[int32]{}, expr.Take(b.in(4, 30), 0, leaf(t, res, rows)), 1, linalg.Ascending))
		require.ErrorIs(t, err, mdspan.ErrIndex)
		require.ErrorContains(t, err, "index 4 at position 89")

		for _, offsets := range [][]int64{{0, 5, 3}, {-1, 2, 3}, {0, 2, 1 << 40}} {
			err := linalg.SelectKSegments(res, out(2, 2), mdspan.View[int32]{}, b.in(6), Upload(t, res, Vector(offsets...)), linalg.Ascending)
			require.ErrorIs(t, Outcome(res, err), mdspan.ErrIndex)
		}
	})
}
