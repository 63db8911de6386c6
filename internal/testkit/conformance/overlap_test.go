package conformance

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

func TestOverlapIsRefused(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		b := bench{t, res}
		m, ints := b.out(4, 4), b.zeros(9)
		x, flat := expr.Of(m), m.Reshape(16)
		_, monotonic := linalg.MakeMonotonic(res, ints.Slice(0, 0, 4), ints.Slice(0, 1, 5))
		refused := refusals{
			"linalg.Map": {
				"shifted by one":      linalg.Map(res, flat.Slice(0, 1, 16), expr.Of(flat.Slice(0, 0, 15))),
				"one shared element":  linalg.Map(res, flat.Slice(0, 0, 8), expr.Of(flat.Slice(0, 7, 15))),
				"its own transpose":   linalg.Map(res, m, expr.Of(m.Transpose())),
				"one of its own rows": linalg.Map(res, m, x.Sub(expr.Row(m.Select(0, 0)))),
				"a shared column":     linalg.Map(res, m.Slice(1, 0, 2), expr.Of(m.Slice(1, 1, 3))),
				"a gathered leaf":     linalg.Map(res, m, expr.Gather(m, expr.Of(b.zeros(4)))),
				"a taken formula":     linalg.Map(res, m, x.Add(expr.Take(x.Neg(), 1, expr.Of(b.zeros(4))))),
			},
			"linalg.Reduce": {
				"a column of the input": linalg.Reduce(res, m.Select(1, 0), x, linalg.PerRow, expr.Sum),
				"Arg is the output":     linalg.Reduce(res, ints, expr.Of(b.zeros(9, 2)), linalg.PerRow, expr.Max, linalg.Arg(ints)),
				"Arg in the input":      linalg.Reduce(res, b.slots(3), expr.Of(ints.Reshape(3, 3)), linalg.PerRow, expr.Max, linalg.Arg(ints.Slice(0, 0, 3))),
				"Final reads a shifted output": linalg.Reduce(res, flat.Slice(0, 0, 4), b.in(4, 4), linalg.PerRow, expr.Sum,
					linalg.Final(expr.Of(flat.Slice(0, 1, 5)).Add)),
			},
			"linalg.MapReduce":       {"an element of the input": linalg.MapReduce(res, flat.Slice(0, 15, 16), x, expr.Sum)},
			"linalg.Norm":            {"a row of the input": linalg.Norm(res, m.Select(0, 0), m, linalg.L2, linalg.PerRow)},
			"linalg.RowNormalize":    {"its own transpose": linalg.RowNormalize(res, m, m.Transpose(), linalg.L2)},
			"linalg.ReduceRowsByKey": {"the input": linalg.ReduceRowsByKey(res, m, x, b.zeros(4), expr.Sum), "the keys": linalg.ReduceRowsByKey(res, ints, expr.Const[int32](1), ints, expr.Sum)},
			"linalg.ReduceColsByKey": {"the input": linalg.ReduceColsByKey(res, m, x, b.zeros(4), expr.Sum)},
			"linalg.ReduceSegments":  {"the offsets": linalg.ReduceSegments(res, ints.Slice(0, 0, 8), expr.Of(b.zeros(5)), ints, expr.Sum)},
			"linalg.GroupByKey": {
				"the order is the keys": linalg.GroupByKey(res, b.slots(3), ints, ints),
				"offsets in the order":  linalg.GroupByKey(res, ints.Slice(0, 0, 3), ints, b.zeros(9)),
			},
			"linalg.SegmentIDs":    {"the offsets": linalg.SegmentIDs(res, ints, ints.Slice(0, 0, 2))},
			"linalg.MakeMonotonic": {"shifted by one": monotonic},
			"sparse.SpMM":          {"the sources": sparse.SpMM(res, m.Slice(0, 0, 3), sparse.Src(m), b.graph(), expr.Sum)},
		}
		if OnHost(res) {
			data := make([]float32, 6)
			refused["linalg.Map"]["a stride of 0"] = linalg.Map(res, mdspan.Strided(data, []int{3}, []int{0}), b.in(3))
			refused["linalg.Map"]["rows that share elements"] = linalg.Map(res, mdspan.Strided(data, []int{2, 3}, []int{2, 1}), b.in(2, 3))
			refused["linalg.Map"]["its own reverse"] = linalg.Map(res, mdspan.Of(data), expr.Of(mdspan.Strided(data, []int{6}, []int{-1})))
		}
		refused.check(t, mdspan.ErrOverlap)
	})
}

func TestMapInPlace(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		keep := Thin(t, res, 6)
		for _, extents := range [][]int{{1, 3}, {7, 37}, {Size(res, 3_001, 301), 43}} {
			for _, layout := range Layouts(res) {
				if !keep() {
					continue
				}
				x := Whole[float32](1, -99, 99, extents...)
				v := Place(t, res, layout, x)
				require.NoError(t, linalg.Map(res, v, expr.Of(v).Square().Add(expr.Of(v))))
				want := Tabulate(extents, func(i []int) float32 { return x.At(i...)*x.At(i...) + x.At(i...) })
				Equal(t, want.Data, Read(t, res, v), "%s %v", layout, extents)
			}
		}
	})
}

// A reduction inside the formula must see the whole line as it was before the call.
func TestMapInPlaceWithAReductionInside(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		for _, extents := range [][]int{{9, 37}, {2, Size(res, 60_000, 6_000)}} {
			for axis := range extents {
				x := Whole[int32](1, -99, 99, extents...)
				v := Upload(t, res, x)
				require.NoError(t, linalg.Map(res, v, expr.Of(v).Sub(expr.Reduce(expr.Of(v), axis, expr.Sum))))
				totals := make([]int32, extents[1-axis])
				for offset, i := range Indices(extents) {
					totals[i[1-axis]] += x.Data[offset]
				}
				want := Tabulate(extents, func(i []int) int32 { return x.At(i...) - totals[i[1-axis]] })
				Equal(t, want.Data, Read(t, res, v), "axis %d of %v", axis, extents)
			}
		}
	})
}

func TestDisjointPartsOfOneMatrixDoNotOverlap(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		m := Upload(t, res, Vector[int32](1, 2, 0, 0, 0, 3, 4, 0, 0, 0).Shaped(2, 5))
		require.NoError(t, linalg.Map(res, m.Slice(1, 2, 4), expr.Of(m.Slice(1, 0, 2)).Scale(10)))
		require.NoError(t, linalg.Reduce(res, m.Select(1, 4), expr.Of(m.Slice(1, 0, 4)), linalg.PerRow, expr.Sum))
		Equal(t, []int32{1, 2, 10, 20, 33, 3, 4, 30, 40, 77}, Read(t, res, m))

		swap := mustGraph(t, res, []int{0, 1}, []int{1, 0}, 2, 2)
		require.NoError(t, sparse.SpMM(res, m.Slice(1, 2, 4), sparse.Src(m.Slice(1, 0, 2)), swap, expr.Sum))
		Equal(t, []int32{1, 2, 3, 4, 33, 3, 4, 1, 2, 77}, Read(t, res, m))

		pairs := Upload(t, res, Vector(slices.Repeat([]int32{5, 0}, 41)...).Shaped(41, 2))
		require.NoError(t, linalg.Map(res, pairs.Select(1, 1), expr.Of(pairs.Select(1, 0)).Neg()))
		Equal(t, slices.Repeat([]int32{5, -5}, 41), Read(t, res, pairs))
	})
}

func TestInputsMayRepeatElements(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		series := Whole[float32](1, -99, 99, 60)
		for _, strides := range [][]int{{1, 1}, {0, 1}, {2, 0}} {
			host := mdspan.Strided(series.Data, []int{20, 21}, strides)
			x := operand[float32]{t, res, RowMajor, Tabulate([]int{20, 21}, func(i []int) float32 {
				return series.Data[i[0]*strides[0]+i[1]*strides[1]]
			}), expr.Of(choose(OnHost(res), host, resources.Upload(res, host)))}
			x.along(linalg.PerRow).check(t, res, RowMajor, sum[float32](), plain)
			x.whole().check(t, res, RowMajor, maximum[float32](), withArg)
		}
	})
}
