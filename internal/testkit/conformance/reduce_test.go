package conformance

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

var (
	plain   = options{}
	withArg = options{arg: true}

	allOptions = []options{
		plain, withArg, {arg: true, noOutput: true},
		{init: true, arg: true}, {accumulate: true, arg: true}, {empty: true}, {final: true},
		{init: true, accumulate: true}, {empty: true, final: true, arg: true}, {init: true, empty: true},
		{init: true, accumulate: true, empty: true, final: true, arg: true},
	}
)

// checkPrimitives reduces x in every way that keep lets through.
func checkPrimitives[E mdspan.Number](t *testing.T, res *resources.Handle, keep func() bool, in, out Layout, x Array[E], r reducer[E], opts ...options) {
	t.Helper()
	input := newOperand(t, res, in, x)
	for _, p := range allPrimitives[E]() {
		var c reduction[E]
		for _, o := range opts {
			if !keep() {
				continue
			}
			if c.run == nil {
				c = p(input)
			}
			c.check(t, res, out, r, o)
		}
	}
}

func TestReducers(t *testing.T) { eachNumber(t, fewTypes, numberTests.reducers) }

func (number[E]) reducers(t *testing.T, res *resources.Handle) {
	keep := Thin(t, res, 25)
	for _, r := range allReducers[E]() {
		checkPrimitives(t, res, keep, RowMajor, RowMajor, r.data(1, 71, 37), r, plain, withArg)
		checkPrimitives(t, res, keep, ColMajor, RowMajor, r.data(2, 41, 3), r, plain)
	}
}

func TestReductionOptions(t *testing.T) {
	t.Run("float32", func(t *testing.T) { EachBackend(t, testOptions[float32]) })
	t.Run("int64", func(t *testing.T) { EachBackend(t, testOptions[int64]) })
	t.Run("uint8", func(t *testing.T) { EachBackend(t, testOptions[uint8]) })
}

func testOptions[E mdspan.Number](t *testing.T, res *resources.Handle) {
	keep, layout := Thin(t, res, 30), cycle(Layouts(res))
	for _, r := range allReducers[E]() {
		checkPrimitives(t, res, keep, layout(), layout(), r.data(1, 23, 19), r, allOptions...)
	}
}

func TestReductionLayouts(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		keep, total, top := Thin(t, res, 12), sum[float32](), maximum[float64]()
		for _, in := range Layouts(res) {
			for _, out := range Layouts(res) {
				checkPrimitives(t, res, keep, in, out, total.data(1, 35, 21), total, options{accumulate: true})
				checkPrimitives(t, res, keep, in, out, top.data(2, 13, 18), top, withArg)
			}
		}
	})
}

func TestReductionTails(t *testing.T) {
	eachFloat(t, testReductionTails[float32], testReductionTails[float64])
	t.Run("int8", func(t *testing.T) { EachBackend(t, testReductionTails[int8]) })
}

func testReductionTails[E mdspan.Number](t *testing.T, res *resources.Handle) {
	keep := Thin(t, res, 100)
	for _, width := range tailWidths() {
		t.Run(fmt.Sprint(width), func(t *testing.T) {
			for _, layout := range EdgeLayouts(res) {
				extents := []int{9, width}
				if layout == ColBeforeGuard || layout == ColMajor {
					slices.Reverse(extents)
				}
				for _, r := range []reducer[E]{sum[E](), minimum[E]()} {
					checkPrimitives(t, res, keep, layout, layout, r.data(1, extents...), r, withArg)
				}
			}
		})
	}
}

func TestEmptyReductions(t *testing.T) {
	eachFloat(t, testEmptyReductions[float32], testEmptyReductions[float64])
	t.Run("int32", func(t *testing.T) { EachBackend(t, testEmptyReductions[int32]) })
}

func testEmptyReductions[E mdspan.Number](t *testing.T, res *resources.Handle) {
	keep := Thin(t, res, 150)
	for _, extents := range [][]int{{0, 5}, {5, 0}, {0, 0}, {1, 1}} {
		for _, r := range allReducers[E]() {
			checkPrimitives(t, res, keep, RowMajor, RowMajor, r.data(1, extents...), r, allOptions...)
		}
	}
}

// Shapes that are split among workers: across lines, within a line, or both.
func TestLargeReductions(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		keep, long := Thin(t, res, 8), Size(res, 70_001, 9_001)
		r := cycle(allReducers[float32]())
		opts := cycle([]options{withArg, {init: true, accumulate: true, final: true, arg: true}})
		for _, extents := range [][]int{{long, 1}, {1, long}, {long, 3}, {2, long}, {long / 100, 211}} {
			for _, layout := range []Layout{RowMajor, ColMajor} {
				r := r()
				checkPrimitives(t, res, keep, layout, RowMajor, r.data(1, extents...), r, opts())
			}
		}
	})
}

func TestHubs(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		lengths := []int{1, 0, Size(res, 100_000, 10_000), 2, 255, 256, 257, 0, 1023, 1024, 1025, 4096, 4097, 3, Size(res, 16_385, 5), 1}
		var sorted []int
		for segment, n := range lengths {
			sorted = append(sorted, slices.Repeat([]int{segment}, n)...)
		}
		shuffled := make([]int, len(sorted))
		for i, from := range permutation(3, len(sorted)) {
			shuffled[i] = sorted[from]
		}
		keep, width := Thin(t, res, 4), cycle([]int{9, 1, 2, 5, 1, 3, 1})
		for _, r := range allReducers[float32]() {
			x := newOperand(t, res, RowMajor, r.data(1, len(sorted), width()))
			for _, reduce := range []func() reduction[float32]{
				func() reduction[float32] { return x.segments(offsetsOf(sorted, len(lengths))) },
				func() reduction[float32] { return x.byKey(0, shuffled, len(lengths)) },
				func() reduction[float32] { return x.fromSources(shuffled, len(lengths)) },
			} {
				if keep() {
					c := reduce()
					c.check(t, res, RowMajor, r, withArg)
					c.check(t, res, ColMajor, r, options{init: true, accumulate: true, final: true})
				}
			}
		}
	})
}

func TestTiesGoToTheLowestPosition(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		keep := Thin(t, res, 6)
		for _, extents := range [][]int{{67, 45}, {Size(res, 40_000, 5_000), 2}, {2, Size(res, 40_000, 5_000)}} {
			// Init is 3, so it ties with the minimum too. The line wins that tie.
			x := Whole[float32](1, initValue, initValue+3, extents...)
			checkPrimitives(t, res, keep, RowMajor, RowMajor, x, minimum[float32](), withArg, options{init: true, arg: true})
			checkPrimitives(t, res, keep, ColMajor, RowMajor, Convert[int64](x), maximum[int64](), withArg)
		}
	})
}

// A line that holds only the identity is not empty: it has a winner, and SpMM keeps its infinities.
func TestLinesOfIdentities(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		keep, opts := Thin(t, res, 4), options{arg: true, empty: true}
		checkPrimitives(t, res, keep, RowMajor, RowMajor, Filled(float32(math.Inf(-1)), 20, 19), maximum[float32](), withArg, opts)
		checkPrimitives(t, res, keep, RowMajor, RowMajor, Filled[int32](math.MaxInt32, 20, 19), minimum[int32](), withArg, opts)
	})
}

func TestReductionsOfNaNAndInf(t *testing.T) {
	eachFloat(t, testNonFinite[float32], testNonFinite[float64])
}

func testNonFinite[E float](t *testing.T, res *resources.Handle) {
	keep := Thin(t, res, 15)
	for _, special := range [][]float64{{math.NaN()}, {math.Inf(1)}, {math.Inf(1), math.Inf(-1), math.NaN()}} {
		for _, extents := range [][]int{{45, 37}, {9_000, 2}} {
			for _, r := range []reducer[E]{sum[E](), mean[E](), minimum[E](), maximum[E]()} {
				x, next := r.data(1, extents...), cycle(special)
				for _, at := range Whole[int](2, 0, len(x.Data), 12).Data {
					x.Data[at] = E(next())
				}
				checkPrimitives(t, res, keep, RowMajor, RowMajor, x, r, withArg)
			}
		}
	}
}

func TestReduceEveryAxis(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		keep, r := Thin(t, res, 10), maximum[float32]()
		for _, extents := range [][]int{{37}, {5, 9, 17}, {3, 1, 4, 10}, {2, 3, 2, 3, 5}} {
			for _, layout := range Layouts(res) {
				x := newOperand(t, res, layout, r.data(1, extents...))
				for axis := -len(extents); axis < len(extents); axis++ {
					if !keep() {
						continue
					}
					c := x.along(axis)
					if axis >= 0 {
						c.extents = with(extents, axis, 1) // The output may keep the axis.
					}
					c.check(t, res, layout, r, options{arg: true, final: true})
				}
			}
		}
	})
}

func TestGroupsOfRankOneAndThree(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		keep, r, keys := Thin(t, res, 3), minimum[float64](), someKeys(50)
		for _, extents := range [][]int{{50}, {50, 3, 5}} {
			for _, layout := range Layouts(res) {
				if keep() {
					x := newOperand(t, res, layout, r.data(1, extents...))
					x.byKey(0, keys, groups).check(t, res, layout, r, withArg)
					x.segments(offsetsOf(keys, groups)).check(t, res, layout, r, withArg)
				}
			}
		}
	})
}

func TestSegmentsIgnoreRowsOutsideTheOffsets(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		r := maximum[float32]()
		x := newOperand(t, res, RowMajor, r.data(1, 30, 11))
		for _, offsets := range [][]int{{4, 9, 9, 21}, {30, 30}, {0, 0}, {12}} {
			x.segments(offsets).check(t, res, RowMajor, r, withArg)
		}
	})
}

func TestSegmentNamesTheGroup(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const rows, cols = 40, 11
		keys := someKeys(rows)
		x, centres := Whole[float32](1, -9, 9, rows, cols), Whole[float32](2, -9, 9, groups, cols)
		f := leaf(t, res, x).Sub(expr.Gather(Upload(t, res, centres), expr.Segment())).Square().Add(expr.Cast[float32](expr.Index(0)))
		spread := func(keys []int) operand[float32] {
			return operand[float32]{t, res, RowMajor, Tabulate(x.Extents, func(i []int) float32 {
				d := x.At(i...) - centres.At(keys[i[0]], i[1])
				return d*d + float32(i[0])
			}), f}
		}
		spread(keys).byKey(0, keys, groups).check(t, res, RowMajor, sum[float32](), plain)
		spread(slices.Sorted(slices.Values(keys))).segments(offsetsOf(keys, groups)).check(t, res, RowMajor, sum[float32](), plain)
	})
}

func TestKeysSupplyAMissingExtent(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		ones := operand[int32]{t, res, RowMajor, Filled[int32](1, 100), expr.Const[int32](1)}
		ones.byKey(0, someKeys(100), groups).check(t, res, RowMajor, sum[int32](), plain)
	})
}

func TestCoalescedAndStridedFollowTheLayout(t *testing.T) {
	type call func(*resources.Handle, mdspan.View[int64], mdspan.View[int8], func(expr.Expr[int8]) expr.Expr[int64], expr.Reducer, ...linalg.Option) error
	coalesced, strided := call(linalg.CoalescedReduction[int64, int8]), call(linalg.StridedReduction[int64, int8])
	square := func(x expr.Expr[int8]) expr.Expr[int64] { return expr.Cast[int64](x).Square() }
	x := Whole[int8](1, -128, 128, 29, 43)
	squares := Tabulate(x.Extents, func(i []int) int64 { return int64(x.At(i...)) * int64(x.At(i...)) })

	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		keep := Thin(t, res, 10)
		for _, c := range []struct {
			reduce call
			layout Layout
			axis   int
		}{
			{coalesced, RowMajor, linalg.PerRow}, {strided, RowMajor, linalg.PerColumn},
			{coalesced, Sliced, linalg.PerRow}, {strided, Sliced, linalg.PerColumn},
			{coalesced, ColMajor, linalg.PerColumn}, {strided, ColMajor, linalg.PerRow},
		} {
			v := Place(t, res, c.layout, x)
			want := operand[int64]{layout: c.layout, values: squares}.along(c.axis)
			want.run = func(out mdspan.View[int64], r expr.Reducer, opts ...linalg.Option) error {
				return c.reduce(res, out, v, square, r, opts...)
			}
			for _, r := range allReducers[int64]() {
				for _, opts := range []options{withArg, {init: true, accumulate: true, final: true}} {
					if keep() {
						want.check(t, res, RowMajor, r, opts)
					}
				}
			}
		}
	})
}

func TestMapReduceWritesToAnyViewOfOneElement(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		x := leaf(t, res, Vector[float64](1, 2, 3, 4, 5, 6).Shaped(1, 2, 3))
		for _, extents := range [][]int{{}, {1}, {1, 1}, {1, 1, 1, 1}} {
			out := Output[float64](t, res, Sliced, extents...)
			require.NoError(t, linalg.MapReduce(res, out, x, expr.Prod))
			Equal(t, []float64{720}, Read(t, res, out))
		}
	})
}

func TestArgOfEachSignedType(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		testArgType[int8](t, res)
		testArgType[int16](t, res)
		testArgType[int32](t, res)
		testArgType[int](t, res)
	})
}

func testArgType[I int8 | int16 | int32 | int](t *testing.T, res *resources.Handle) {
	x := Filled[float32](0, 3, 100)
	x.Data[99], x.Data[100+17] = 5, 5
	out, positions := Output[float32](t, res, RowMajor, 3), Output[I](t, res, Sliced, 3)
	require.NoError(t, linalg.Reduce(res, out, leaf(t, res, x), linalg.PerRow, expr.Max, linalg.Init(1), linalg.Arg(positions)))
	Equal(t, []I{99, 17, -1}, Read(t, res, positions))
	Equal(t, []float32{5, 5, 1}, Read(t, res, out))
}
