package conformance

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

func permutation(seed uint64, n int) []int { return rand.New(rand.NewPCG(seed, 0)).Perm(n) }

func TestTakeAlongEachAxis(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		keep := Thin(t, res, 5)
		for _, extents := range [][]int{{40}, {9, 21}, {21, 2}, {4, 5, 18}} {
			for _, layout := range Layouts(res) {
				for axis, extent := range extents {
					if !keep() {
						continue
					}
					x, index := Whole[float32](1, -999, 999, extents...), Whole[int32](2, 0, extent, 27)
					index.Data[0], index.Data[26] = int32(extent-1), 0
					// Inside the operand, Index is the position that was taken.
					operand := expr.Of(Place(t, res, layout, x)).Add(expr.Cast[float32](expr.Index(axis)))
					f := expr.Take(operand, axis-len(extents), expr.Of(Place(t, res, layout, index)))
					checkMap(t, res, f, with(extents, axis, 27), func(i []int) float32 {
						taken := int(index.At(i[axis]))
						return x.At(with(i, axis, taken)...) + float32(taken)
					})
				}
			}
		}
	})
}

func TestGatherTails(t *testing.T) {
	eachFloat(t, testGatherTails[float32], testGatherTails[float64])
	t.Run("uint8", func(t *testing.T) { EachBackend(t, testGatherTails[uint8]) })
	t.Run("int16", func(t *testing.T) { EachBackend(t, testGatherTails[int16]) })
}

func testGatherTails[E mdspan.Number](t *testing.T, res *resources.Handle) {
	keep := Thin(t, res, 40)
	for _, n := range tailWidths() {
		for _, layout := range EdgeLayouts(res) {
			if !keep() {
				continue
			}
			rows, ends := Whole[E](1, 0, 100, 4, n), Vector[int32](3, 0, 2, 3, 0)
			f := expr.Gather(Place(t, res, layout, rows), expr.Of(Place(t, res, layout, ends)))
			checkMap(t, res, f, []int{5, n}, func(i []int) E { return rows.At(int(ends.At(i[0])), i[1]) })

			vector, order := Whole[E](2, 0, 100, n), Vector(permutation(3, n)...)
			f = expr.Gather(Place(t, res, layout, vector), expr.Of(Place(t, res, layout, order)))
			checkMap(t, res, f, []int{n}, func(i []int) E { return vector.At(order.At(i[0])) })
		}
	}
}

func TestComputedIndices(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		x, weights := Whole[float64](1, -99, 99, 7, 2, 13), Whole[float64](2, -9, 9, 7)
		first, second := Whole[int16](3, 0, 11, 30), Whole[uint8](4, 0, 7, 11)
		row := func(i []int) int { return int(second.At(int(first.At(i[0])))) }
		rows, v := expr.Gather(Upload(t, res, second), leaf(t, res, first)), Upload(t, res, x)
		out := []int{30, 2, 13}

		checkMap(t, res, expr.Gather(v, rows), out, func(i []int) float64 { return x.At(row(i), i[1], i[2]) })
		checkMap(t, res, expr.Take(expr.Gather(v, leaf(t, res, second)), 0, leaf(t, res, first)), out,
			func(i []int) float64 { return x.At(row(i), i[1], i[2]) })
		checkMap(t, res, expr.Gather(v, expr.Mod(expr.Index(0), expr.Const[int64](7))), out,
			func(i []int) float64 { return x.At(i[0]%7, i[1], i[2]) })
		// An index has an axis 0 of its own, whichever axis it is taken along.
		checkMap(t, res, expr.Take(expr.Of(v), 2, expr.Const[int64](12).Sub(expr.Iota(0, 13))), x.Extents,
			func(i []int) float64 { return x.At(i[0], i[1], 12-i[2]) })
		// A gathered vector has one value a row, at any rank.
		checkMap(t, res, expr.Gather(v, rows).Mul(expr.Gather(Upload(t, res, weights), rows)), out,
			func(i []int) float64 { return x.At(row(i), i[1], i[2]) * weights.At(row(i)) })
	})
}

func TestEveryIndexType(t *testing.T) { eachInteger(t, fewTypes, integerTests.asIndex) }

func (integer[I]) asIndex(t *testing.T, res *resources.Handle) {
	// There are more rows than a narrow index can name, and the greatest that it can is used.
	_, highest := Limits[I]()
	rows := int(min(uint64(highest), 299)) + 1
	x, index := Whole[float32](1, -999, 999, 300, 19), Whole[I](2, 0, rows, 45)
	index.Data[7] = I(rows - 1)
	v, keys, r := Upload(t, res, x), Place(t, res, EdgeLayouts(res)[1], index), sum[float32]()
	gathered := Tabulate([]int{45, 19}, func(i []int) float32 { return x.At(int(index.At(i[0])), i[1]) })
	Equal(t, gathered.Data, evaluate(t, res, expr.Gather(v, expr.Of(keys)), 45, 19))

	input := newOperand(t, res, RowMajor, gathered)
	byKey := input.byKey(0, Convert[int](index).Data, 300)
	byKey.run = func(out mdspan.View[float32], r expr.Reducer, opts ...linalg.Option) error {
		return linalg.ReduceRowsByKey(res, out, input.formula, keys, r, opts...)
	}
	byKey.check(t, res, RowMajor, r, plain)

	offsets := Vector(0, 0, 17, rows-1)
	segments := newOperand(t, res, RowMajor, x).segments(offsets.Data)
	segments.run = func(out mdspan.View[float32], r expr.Reducer, opts ...linalg.Option) error {
		return linalg.ReduceSegments(res, out, expr.Of(v), Upload(t, res, Convert[I](offsets)), r, opts...)
	}
	segments.check(t, res, RowMajor, r, plain)
}

// requireBadIndex checks the report of a bad index, and that the handle is as good as new after it.
func requireBadIndex(t *testing.T, res *resources.Handle, returned error, value any, position, limit int) {
	t.Helper()
	err := Outcome(res, returned)
	require.ErrorIs(t, err, mdspan.ErrIndex)
	require.ErrorContains(t, err, fmt.Sprintf("%v at position %d is outside [0, %d)", value, position, limit))
	require.NoError(t, res.Sync(), "the error is reported once")
	Equal(t, []int64{0, 1, 2}, evaluate(t, res, expr.Offset(), 3))
}

func TestBadIndices(t *testing.T) { eachInteger(t, fewTypes, integerTests.badIndex) }

func (integer[I]) badIndex(t *testing.T, res *resources.Handle) {
	const rows, n = 5, 40
	keep, layout := Thin(t, res, 20), cycle(EdgeLayouts(res))
	lowest, highest := Limits[I]()
	// highest/2 + 2 is 1 in its low bits, so it passes for a good index once it is truncated or multiplied by a stride.
	for _, bad := range []I{rows, highest, highest/2 + 2, choose(lowest < 0, lowest, rows+1), ^I(0)} {
		index := Whole[I](1, 0, rows, n)
		index.Data[21], index.Data[22], index.Data[39] = bad, rows+2, rows+3
		keys := Place(t, res, layout(), index)
		input := func(extents ...int) mdspan.View[float32] { return Output[float32](t, res, layout(), extents...) }
		gathered := expr.Gather(input(rows, 19), expr.Of(keys))
		for _, call := range []func() error{
			func() error { return linalg.Map(res, input(n, 19), gathered) },
			func() error { return linalg.Map(res, input(n), expr.Gather(input(rows), expr.Of(keys))) },
			func() error {
				return linalg.Map(res, input(3, n), expr.Take(expr.Of(input(3, rows)), 1, expr.Of(keys)))
			},
			func() error { return linalg.Map(res, input(n, 1), expr.Dot(gathered, gathered)) },
			func() error { return linalg.MapReduce(res, input(1), gathered, expr.Sum) },
			func() error { return linalg.Reduce(res, input(n), gathered, linalg.PerRow, expr.Max) },
			func() error { return linalg.Reduce(res, input(19), gathered, linalg.PerColumn, expr.Sum) },
			func() error {
				return linalg.ReduceSegments(res, input(2, 19), gathered, Upload(t, res, Vector(0, 10, n)), expr.Sum)
			},
			func() error {
				return linalg.ReduceRowsByKey(res, input(rows, 19), expr.Of(input(n, 19)), keys, expr.Sum)
			},
			func() error { return linalg.ReduceColsByKey(res, input(3, rows), expr.Of(input(3, n)), keys, expr.Min) },
			func() error {
				return linalg.GroupByKey(res, Output[int](t, res, layout(), rows+1), Output[int](t, res, layout(), n), keys)
			},
		} {
			if keep() {
				requireBadIndex(t, res, call(), bad, 21, rows)
			}
		}
	}
}

func TestTheLowestBadPositionIsReported(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		n := Size(res, 300_000, 20_000)
		index := Filled[int32](1, n)
		for at := n / 3; at < n; at += 997 {
			index.Data[at] = int32(at)
		}
		gathered := expr.Gather(Upload(t, res, Filled[float32](1, 5, 4)), leaf(t, res, index))
		for _, layout := range []Layout{RowMajor, ColMajor} {
			requireBadIndex(t, res, linalg.Map(res, Output[float32](t, res, layout, n, 4), gathered), n/3, n/3, 5)
		}
		out := Output[float32](t, res, RowMajor, 2, 4)
		requireBadIndex(t, res, linalg.Reduce(res, out.Select(0, 0), gathered, linalg.PerColumn, expr.Sum), n/3, n/3, 5)

		// Grouping by key visits the later rows first.
		keys := Tabulate([]int{n}, func(i []int) int8 { return choose[int8](i[0] < n/2, 1, 0) })
		requireBadIndex(t, res, linalg.ReduceRowsByKey(res, out, gathered, Upload(t, res, keys), expr.Sum), n/3, n/3, 5)
	})
}

func TestNoIndexFitsAnEmptyView(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		f := expr.Gather(resources.Alloc[float32](res, 0, 9), leaf(t, res, Vector(0, 0)))
		requireBadIndex(t, res, linalg.Map(res, Output[float32](t, res, RowMajor, 2, 9), f), 0, 0, 0)
	})
}

func TestTheUnselectedArmRaisesNothing(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		keep := Thin(t, res, 3)
		for _, extents := range [][]int{{5}, {5, 1}, {5, 21}} {
			for _, layout := range EdgeLayouts(res) {
				if !keep() {
					continue
				}
				x, index := Whole[float32](1, 1, 99, extents...), Whole[int64](2, -2, 5, 50)
				index.Data[3] = -1 << 40
				ids, v := Upload(t, res, index), Place(t, res, layout, x)
				present := expr.Gather(ids, expr.Index(0)).GreaterEqual(expr.Const[int64](0))
				gathered, zero, out := expr.Gather(v, expr.Of(ids)), expr.Const[float32](0), with(extents, 0, 50)
				want := func(i []int) float32 {
					if row := int(index.At(i[0])); row >= 0 {
						return x.At(with(i, 0, row)...)
					}
					return 0
				}
				checkMap(t, res, expr.Where(present, gathered, zero), out, want)
				checkMap(t, res, expr.Where(present.Not(), zero, gathered), out, want)
			}
		}
	})
}

func TestTheSelectedArmRaises(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		index := leaf(t, res, Vector[int32](0, -1, 2, 7, -1))
		gathered := expr.Gather(Upload(t, res, Filled[float32](1, 5)), index)
		guarded := expr.Where(index.GreaterEqual(expr.Const[int32](0)), gathered, expr.Const[float32](0))
		out := Output[float32](t, res, RowMajor, 5)
		requireBadIndex(t, res, linalg.Map(res, out, guarded), 7, 3, 5)
		// The same leaf is also read outside the Where.
		requireBadIndex(t, res, linalg.Map(res, out, guarded.Add(gathered)), -1, 1, 5)
	})
}

func TestBadOffsets(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		layout := cycle(EdgeLayouts(res))
		for _, offsets := range [][]int64{{0, 6, 4, 10}, {0, 4, 6, 11}, {-1, 4, 6, 10}, {0, 1 << 40, 1 << 41, 10}, {0, 4, 1<<32 + 6, 10}, {10, 6, 4, 0}} {
			v := Place(t, res, layout(), Vector(offsets...))
			x := expr.Of(Output[float32](t, res, layout(), 10, 9))
			err := linalg.ReduceSegments(res, Output[float32](t, res, layout(), 3, 9), x, v, expr.Sum)
			require.ErrorIs(t, Outcome(res, err), mdspan.ErrIndex, "ReduceSegments with %v", offsets)
			err = linalg.SegmentIDs(res, Output[int32](t, res, layout(), 10), v)
			require.ErrorIs(t, Outcome(res, err), mdspan.ErrIndex, "SegmentIDs with %v", offsets)
		}
		for _, offsets := range [][]int64{{1, 4, 10}, {0, 4, 9}} {
			err := linalg.SegmentIDs(res, Output[int32](t, res, layout(), 10), Upload(t, res, Vector(offsets...)))
			require.ErrorIs(t, Outcome(res, err), mdspan.ErrIndex, "%v does not cover the output", offsets)
		}
	})
}
