package conformance

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

var normTypes = []linalg.NormType{linalg.L1, linalg.L2, linalg.L2Squared, linalg.LInf}

func normOf[E float](values []E, kind linalg.NormType) float64 {
	wide := Convert[float64](Vector(values...)).Data
	switch kind {
	case linalg.L1:
		return floats.Norm(wide, 1)
	case linalg.L2:
		return math.Sqrt(floats.Dot(wide, wide))
	case linalg.L2Squared:
		return floats.Dot(wide, wide)
	default:
		return floats.Norm(wide, math.Inf(1))
	}
}

// closeTo bounds each element's error by that of two sums of n terms of one sign, the library's and the
// reference's, with a few more roundings before and after.
func closeTo[E float](t T, want, got []E, n int, msgAndArgs ...any) {
	t.Helper()
	Within(t, want, got, func(i int) float64 { return 2 * SumBound[E](n+4, math.Abs(float64(want[i]))) }, msgAndArgs...)
}

func TestNorm(t *testing.T) { eachFloat(t, testNorm[float32], testNorm[float64]) }

func testNorm[E float](t *testing.T, res *resources.Handle) {
	keep, layout := Thin(t, res, 8), cycle(Layouts(res))
	for _, extents := range [][]int{{21, 35}, {3, 1031}, {300, 2}, {4, 0}} {
		for _, kind := range normTypes {
			for _, axis := range []int{linalg.PerRow, linalg.PerColumn} {
				if !keep() {
					continue
				}
				x := Normal[E](1, extents...)
				lines := operand[E]{values: x}.along(axis).lines
				out := Output[E](t, res, layout(), len(lines))
				require.NoError(t, linalg.Norm(res, out, Place(t, res, layout(), x), kind, axis))
				want := Tabulate([]int{len(lines)}, func(i []int) E { return E(normOf(lines[i[0]].values, kind)) })
				closeTo(t, want.Data, Read(t, res, out), extents[(axis+2)%2], "norm %d along %d of %v", kind, axis, extents)
			}
		}
	}
}

func TestNormOptions(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		x := Upload(t, res, Vector[float32](3, -4, 0, 0, -12, 5).Shaped(3, 2))
		positions := Output[int32](t, res, RowMajor, 3)
		halve := linalg.Final(func(n expr.Expr[float32]) expr.Expr[float32] { return n.Scale(0.5) })
		for _, c := range []struct {
			kind   linalg.NormType
			option linalg.Option
			want   []float32
		}{
			{linalg.L2, halve, []float32{2.5, 0, 6.5}}, // Final follows the square root.
			{linalg.L1, linalg.Init(1), []float32{8, 1, 18}},
			{linalg.L1, linalg.Accumulate(), []float32{17, 10, 27}},
			{linalg.L2Squared, linalg.Accumulate(), []float32{35, 10, 179}},
			{linalg.LInf, linalg.Accumulate(), []float32{10, 10, 12}},
			{linalg.LInf, linalg.Arg(positions), []float32{4, 0, 12}},
		} {
			out := Upload(t, res, Filled[float32](10, 3))
			require.NoError(t, linalg.Norm(res, out, x, c.kind, linalg.PerRow, c.option))
			Equal(t, c.want, Read(t, res, out))
		}
		Equal(t, []int32{1, 0, 0}, Read(t, res, positions))
	})
}

func TestRowNormalize(t *testing.T) {
	eachFloat(t, testRowNormalize[float32], testRowNormalize[float64])
}

func testRowNormalize[E float](t *testing.T, res *resources.Handle) {
	keep, layout, kind := Thin(t, res, 15), cycle(Layouts(res)), cycle(normTypes)
	for _, width := range append(tailWidths(), 0, 20_000) {
		kind := kind()
		for _, inPlace := range []bool{false, true} {
			if !keep() {
				continue
			}
			x := Normal[E](1, 6, width)
			clear(x.Data[2*width : 3*width])
			norms := Tabulate([]int{6}, func(i []int) float64 { return normOf(x.Data[i[0]*width:][:width], kind) })
			want := Tabulate(x.Extents, func(i []int) E { return E(float64(x.At(i...)) / choose(i[0] == 2, 1, norms.At(i[0]))) })

			in := Place(t, res, layout(), x)
			out := choose(inPlace, in, Output[E](t, res, layout(), x.Extents...))
			require.NoError(t, linalg.RowNormalize(res, out, in, kind))
			closeTo(t, want.Data, Read(t, res, out), width, "norm %d, width %d, in place: %t", kind, width, inPlace)
		}
	}
}

func TestRowNormalizeCopiesSmallRows(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		nan := math.NaN()
		x := Upload(t, res, Vector(0x1p-30, -0x1p-30, 0x1p-20, 0x1p-20, 1, -1, 1, 3, nan, 1).Shaped(5, 2))
		out := Output[float64](t, res, RowMajor, 5, 2)

		require.NoError(t, linalg.RowNormalize(res, out, x, linalg.L1))
		Equal(t, []float64{0x1p-30, -0x1p-30, 0.5, 0.5, 0.5, -0.5, 0.25, 0.75, nan, nan}, Read(t, res, out), "the default of 1e-8")
		require.NoError(t, linalg.RowNormalize(res, out, x, linalg.L1, linalg.Epsilon(2)))
		Equal(t, []float64{0x1p-30, -0x1p-30, 0x1p-20, 0x1p-20, 1, -1, 0.25, 0.75, nan, nan}, Read(t, res, out), "a norm equal to epsilon")
		require.NoError(t, linalg.RowNormalize(res, out, x, linalg.L1, linalg.Epsilon(0)))
		Equal(t, []float64{0.5, -0.5}, Read(t, res, out)[:2], "an epsilon of 0")
	})
}

func TestRowNormalizeBy(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const rows, width = 9, 21
		x, layout := Whole[float64](1, -3, 4, rows, width), cycle(Layouts(res))
		shift := func(v expr.Expr[float64]) expr.Expr[float64] { return v.Abs().AddConst(1) }
		addOne := linalg.Final(func(s expr.Expr[float64]) expr.Expr[float64] { return s.AddConst(1) })
		for _, r := range allReducers[float64]() {
			out := Output[float64](t, res, layout(), rows, width)
			require.NoError(t, linalg.RowNormalizeBy(res, out, Place(t, res, layout(), x), shift, r.library, linalg.Init(initValue), addOne))
			want := Tabulate(x.Extents, func(i []int) float64 {
				shifted := Tabulate([]int{width}, func(j []int) float64 { return math.Abs(x.At(i[0], j[0])) + 1 })
				return x.At(i...) / (r.combine(initValue, r.fold(line[float64]{values: shifted.Data})) + 1)
			})
			closeTo(t, want.Data, Read(t, res, out), 0, r.name)
		}
	})
}

func TestMeanSquaredError(t *testing.T) {
	eachFloat(t, testMeanSquaredError[float32], testMeanSquaredError[float64])
}

func testMeanSquaredError[E float](t *testing.T, res *resources.Handle) {
	layout := cycle(Layouts(res))
	for _, extents := range [][]int{{0}, {1}, {17}, {1031}, {19, 23}, {300, 3}, {3, 4, 5}} {
		a, b := Normal[E](1, extents...), Normal[E](2, extents...)
		out := Output[E](t, res, RowMajor)
		require.NoError(t, linalg.MeanSquaredError(res, out, Place(t, res, layout(), a), Place(t, res, layout(), b), 0.75))
		differences := Tabulate(extents, func(i []int) E { return a.At(i...) - b.At(i...) }).Data
		want := 0.75 * normOf(differences, linalg.L2Squared) / float64(max(1, len(a.Data)))
		closeTo(t, []E{E(want)}, Read(t, res, out), len(a.Data), "extents %v", extents)
	}
}

// Adding 0.1 a million times in a float32 loop is 1% off, which is 160 times the bound here.
// Eight such loops, one to a lane, are still 16 times the bound.
func TestLongSumsAreAccurate(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		n := Size(res, 1<<20, 1<<17) + 3
		total := float64(float32(0.1)) * float64(n)
		tenths := Upload(t, res, Filled[float32](0.1, 2*n))
		tall, wide := expr.Of(tenths.Reshape(n, 2)), expr.Of(tenths.Reshape(2, n))
		zeros, out := resources.Alloc[int32](res, n), resources.Alloc[float32](res, 1, 2)
		star := mustGraph(t, res, make([]int, n), make([]int, n), 1, 1)

		for name, call := range map[string]func() error{
			"MapReduce":       func() error { return linalg.MapReduce(res, out.Slice(1, 0, 1), tall.Scale(0.5), expr.Sum) },
			"PerRow":          func() error { return linalg.Reduce(res, out.Transpose(), wide, linalg.PerRow, expr.Sum) },
			"PerColumn":       func() error { return linalg.Reduce(res, out, tall, linalg.PerColumn, expr.Sum) },
			"Mean":            func() error { return linalg.Reduce(res, out, tall.Scale(float32(n)), linalg.PerColumn, expr.Mean) },
			"Norm":            func() error { return linalg.Norm(res, out, tenths.Reshape(n, 2), linalg.L1, linalg.PerColumn) },
			"inner Reduce":    func() error { return linalg.Map(res, out.Transpose(), expr.Reduce(wide, 1, expr.Sum)) },
			"ReduceRowsByKey": func() error { return linalg.ReduceRowsByKey(res, out, tall, zeros, expr.Sum) },
			"ReduceColsByKey": func() error { return linalg.ReduceColsByKey(res, out.Transpose(), wide, zeros, expr.Sum) },
			"ReduceSegments":  func() error { return linalg.ReduceSegments(res, out, tall, Upload(t, res, Vector(0, n)), expr.Sum) },
			"SpMM":            func() error { return sparse.SpMM(res, out, sparse.Edge(tenths.Reshape(n, 2)), star, expr.Sum) },
		} {
			require.NoError(t, linalg.Map(res, out, expr.Const[float32](0)))
			require.NoError(t, call(), name)
			got := Read(t, res, out)[:choose(name == "MapReduce", 1, 2)]
			bound := func(int) float64 { return SumBound[float32](2*n, total) }
			Within(t, slices.Repeat([]float32{float32(total)}, len(got)), got, bound, name)
		}
	})
}
