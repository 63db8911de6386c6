package conformance

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

func drawExtents(rng *rand.Rand, choices ...int) []int {
	return Tabulate([]int{1 + rng.IntN(3)}, func([]int) int { return choices[rng.IntN(len(choices))] }).Data
}

func replaced(list []int, at, value int) []int {
	return slices.Replace(slices.Clone(list), at, at+1, value)
}

func TestSoftmaxAndLogSumExp(t *testing.T) { eachFloat(t, testSoftmax[float32], testSoftmax[float64]) }

func testSoftmax[E float](t *testing.T, res *resources.Handle) {
	rng, layout := rand.New(rand.NewPCG(1, 0)), cycle(Layouts(res))
	for seed := range uint64(Size(res, 60, 2)) {
		extents := drawExtents(rng, 1, 2, 5, 19)
		axis, centre := rng.IntN(len(extents)), []float64{0, 2000, -2000}[rng.IntN(3)]
		if seed%20 == 19 {
			extents = replaced(slices.Repeat([]int{2}, len(extents)), axis, 20_011)
		}
		kept := replaced(extents, axis, 1)
		x := Tabulate(extents, func(i []int) E {
			masked := rng.IntN(5) == 0 || OffsetOf(kept, i)%3 == 1
			return E(choose(masked, math.Inf(-1), centre+3*rng.NormFloat64()))
		})
		power, sums := func(i []int) float64 { return math.Exp(float64(x.At(i...)) - centre) }, Filled(0.0, kept...)
		for _, i := range Indices(extents) {
			sums.Data[OffsetOf(kept, i)] += power(i)
		}
		shares := Tabulate(extents, func(i []int) E { return E(choose(power(i) == 0, 0, power(i)/sums.At(i...))) }).Data
		logs := Tabulate(kept, func(i []int) E { return E(centre + math.Log(sums.At(i...))) }).Data
		f, bound := expr.Of(Place(t, res, layout(), x)), 32*Epsilon[E]()+SumBound[E](extents[axis], 1)
		Within(t, shares, evaluate(t, res, expr.Softmax(f, axis), extents...), func(i int) float64 { return bound * float64(shares[i]) }, extents, axis)
		Within(t, logs, evaluate(t, res, expr.LogSumExp(f, axis-len(extents)), kept...),
			func(int) float64 { return bound + Epsilon[E]()*math.Abs(centre) }, extents, axis)
	}

	inf, nan := E(math.Inf(1)), E(math.NaN())
	odd := leaf(t, res, Vector(inf, 1, nan, 1, -inf, -inf, inf, inf).Shaped(4, 2))
	Equal(t, []E{nan, nan, nan, nan, 0, 0, nan, nan}, evaluate(t, res, expr.Softmax(odd, 1), 4, 2))
	Equal(t, []E{inf, nan, -inf, inf}, evaluate(t, res, expr.LogSumExp(odd, 1), 4, 1))
	Equal(t, []E{-inf, -inf}, evaluate(t, res, expr.LogSumExp(leaf(t, res, Filled[E](0, 2, 0)), 1), 2, 1))
}

func TestGradientsOfSoftmaxAndLogSumExp(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		shape := []int{3, 5}
		for axis := range Size(res, 2, 1) {
			mapOperator.checkGradient(t, res, func(v variables) expr64 { return expr.Softmax(v.of(0), axis) }, shape, shape)
			mapOperator.checkGradient(t, res, func(v variables) expr64 { return v.of(0).Sub(expr.LogSumExp(v.of(0), axis)) }, shape, shape)
		}
		masked := math.Inf(-1)
		x, gradOut := Upload(t, res, Vector(masked, masked, masked, 900, masked, 900).Shaped(2, 3)), Upload(t, res, Vector(1.0, 2, 3, 4, 5, 8).Shaped(2, 3))
		grad, near := Output[float64](t, res, RowMajor, 2, 3), func(int) float64 { return 1e-14 }
		require.NoError(t, linalg.MapBwd(res, grad, x, gradOut, expr.Softmax(expr.Of(x), 1)))
		Within(t, []float64{0, 0, 0, -1, 0, 1}, Read(t, res, grad), near)
		require.NoError(t, linalg.MapBwd(res, grad, x, gradOut.Slice(1, 0, 1), expr.LogSumExp(expr.Of(x), 1)))
		Within(t, []float64{0, 0, 0, 2, 0, 2}, Read(t, res, grad), near)
	})
}

func TestTakeAlongAndItsGradient(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		rng, layout := rand.New(rand.NewPCG(2, 0)), cycle(Layouts(res))
		for seed := range uint64(Size(res, 120, 3)) {
			extents := drawExtents(rng, 0, 1, 1, 1, 2, 3, 3, 7, 7, 18, 18)
			someStretched := func() []int {
				return Tabulate([]int{len(extents)}, func(i []int) int { return choose(rng.IntN(5) == 0, 1, extents[i[0]]) }).Data
			}
			axis, count := rng.IntN(len(extents)), 1+rng.IntN(20)
			x, index := Whole[float32](seed, -50, 50, replaced(someStretched(), axis, count)...), Whole[int32](seed+1, 0, count, someStretched()...)
			source := func(i []int) int { return OffsetOf(x.Extents, replaced(i, axis, int(index.At(i...)))) }
			v := Place(t, res, layout(), x)
			f := expr.TakeAlong(expr.Of(v).Scale(2), axis, expr.Of(Place(t, res, layout(), index)))
			checkMap(t, res, f, extents, func(i []int) float32 { return 2 * x.Data[source(i)] })

			gradOut, want := Whole[float32](seed+2, -9, 9, extents...), make([]float32, len(x.Data))
			for offset, i := range Indices(extents) {
				want[source(i)] += 2 * gradOut.Data[offset]
			}
			grad := Output[float32](t, res, layout(), x.Extents...)
			require.NoError(t, linalg.MapBwd(res, grad, v, Upload(t, res, gradOut), f), "%v over %v", f, extents)
			Equal(t, want, Read(t, res, grad), "%v over %v", f, extents)
		}
	})
}

func TestGradientsOfTakeAlongInOtherLoops(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		keep, edges := Thin(t, res, 6), len(gradientGraph.src)
		columns := func(v variables, extents ...int) expr.Expr[int32] {
			return leaf(t, v.res, Whole[int32](5, 0, 4, extents...))
		}
		if keep() {
			reduceOperator(0, expr.Mean).checkGradient(t, res, func(v variables) expr64 {
				return expr.LogSumExp(v.of(0), 1).Sub(expr.TakeAlong(v.of(0), 1, expr.Take(v.ids(3, 0, 2), 0, v.ids(1, 1, 0)).Unsqueeze(1)))
			}, []int{1}, []int{3, 4})
		}
		for _, width := range []int{1, 3} {
			if keep() {
				spmmOperator(expr.Sum).checkGradient(t, res, func(v variables) expr64 {
					return expr.TakeAlong(sparse.Src(v.views[0]).Square(), 1, expr.Take(columns(v, edges, width), 0, sparse.EdgeID()))
				}, []int{5, width}, []int{6, 4})
			}
			if keep() {
				sddmmOperator.checkGradient(t, res, func(v variables) expr64 {
					return expr.TakeAlong(v.of(0), 0, expr.Take(columns(v, 6, width), 0, sparse.SrcID()))
				}, []int{edges, width}, []int{4, width})
			}
			if keep() {
				mapOperator.checkGradient(t, res, func(v variables) expr64 { // the operand of Take is larger than any view
					return expr.Take(expr.TakeAlong(v.of(0).Mul(v.of(1)), 1, columns(v, 1, 9)), width/3, v.ids(2, 0))
				}, replaced([]int{7, 9}, width/3, 2), []int{7, 1}, []int{1, 4})
			}
		}
	})
}

func TestBadTakeAlong(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		v, out := Upload(t, res, Vector[float32](1, 2, 3, 4, 5, 6).Shaped(2, 3)), Output[float32](t, res, RowMajor, 2, 2)
		x, index := expr.Of(v), leaf(t, res, Vector[int64](0, 2, 3, -1).Shaped(2, 2))
		f, grad, gradOut := expr.TakeAlong(x, 1, index), Output[float32](t, res, RowMajor, 2, 3), Upload(t, res, Filled[float32](1, 2, 2))
		for _, err := range []error{Outcome(res, linalg.Map(res, out, f)), Outcome(res, linalg.MapBwd(res, grad, v, gradOut, f))} {
			require.ErrorIs(t, err, mdspan.ErrIndex)
			require.ErrorContains(t, err, "index 3 at position 2 is outside [0, 3)")
		}
		stretched := expr.TakeAlong(x, 1, leaf(t, res, Vector[int64](0, 7).Shaped(2, 1)))
		require.ErrorContains(t, Outcome(res, linalg.Map(res, out, stretched)), "index 7 at position 1")
		require.ErrorIs(t, Outcome(res, linalg.Map(res, out, expr.TakeAlong(expr.Of(v.Slice(1, 0, 0)), 1, index))), mdspan.ErrIndex)

		guarded := expr.Where(index.Equal(index.Clamp(0, 2)), f, expr.Const[float32](0))
		Equal(t, []float32{1, 3, 0, 0}, evaluate(t, res, guarded, 2, 2))
		require.NoError(t, linalg.MapBwd(res, grad, v, gradOut, guarded))
		Equal(t, []float32{1, 0, 1, 0, 0, 0}, Read(t, res, grad))

		require.ErrorIs(t, linalg.Map(res, v, expr.TakeAlong(x, 1, expr.Const[int32](0))), mdspan.ErrOverlap)
		for _, bad := range []expr.Expr[float32]{
			expr.TakeAlong(x, 2, index), expr.TakeAlong(x, 0, index), expr.TakeAlong(x, 1, leaf(t, res, Vector[int32](0, 1))),
		} {
			require.ErrorIs(t, bad.Err(), mdspan.ErrShape)
			require.ErrorIs(t, linalg.Map(res, out, bad), mdspan.ErrShape)
		}
	})
}

// An unsqueezed formula has the same values, and repeats them along its new axis.
func TestUnsqueezeOfAFormula(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		x, ids := leaf(t, res, Whole[int64](1, 0, 3, 4, 3)), leaf(t, res, Vector[int32](2, 0, 1, 1))
		vector, keep := expr.Take(leaf(t, res, Vector[int64](10, 20, 30)), 0, ids), Thin(t, res, 10)
		for _, f := range []expr.Expr[int64]{
			x.Add(vector), vector, expr.Iota(0, 4), expr.Const[int64](3), x.Mul(expr.Offset()), x.Add(expr.Index(-1).Mul(expr.Index(0))),
			x.Sub(expr.Reduce(x, -2, expr.Max)), expr.Take(x, 1, ids), expr.TakeAlong(x, 1, x), expr.Iota(0, 2).Add(expr.Iota(-1, 5).Scale(9)),
			x.Unsqueeze(1).Add(vector),
		} {
			extents := f.Extents()
			want := Vector(evaluate(t, res, f, extents...)...)
			for axis := range len(extents) + 1 {
				if !keep() {
					continue
				}
				wider, unit := f.Unsqueeze(choose(axis == len(extents), -1, axis)), slices.Insert(slices.Clone(extents), axis, 1)
				require.Equal(t, unit, wider.Extents(), "%v at %d", f, axis)
				checkMap(t, res, wider, replaced(unit, axis, 2), func(i []int) int64 { return want.Shaped(unit...).At(i...) })
			}
		}
		mapOperator.checkGradient(t, res, func(v variables) expr64 {
			return v.of(0).Square().Unsqueeze(1).Mul(expr.Gather(v.views[1], v.ids(1, 1, 0)).Unsqueeze(0))
		}, []int{2, 3}, []int{2}, []int{4})
		spmmOperator(expr.Sum).checkGradient(t, res, func(v variables) expr64 {
			return sparse.Src(v.views[0]).Mul(expr.Softmax(sparse.Dst(v.views[1]), 1).Unsqueeze(2))
		}, []int{5, 2, 3}, []int{6, 2, 3}, []int{5, 2})
	})
}

func TestExtentsAndErrOfAFormula(t *testing.T) {
	m, row := mdspan.Of(make([]int64, 6), 2, 3), expr.Row(mdspan.Of(make([]int64, 3)))
	for _, c := range []struct {
		f    expr.Expr[int64]
		want []int
	}{
		{expr.Const[int64](1), []int{}}, {expr.Of(m).Add(row), []int{2, 3}}, {row.Add(expr.Offset()), []int{1, 3}},
		{expr.Iota(1, 4), []int{-1, 4}}, {expr.Dot(expr.Of(m), row), []int{2, 1}}, {sparse.SrcID(), []int{-1}},
		{sparse.Src(m).Mul(row), []int{-1, 3}}, {sparse.DstID().Unsqueeze(1), []int{-1, 1}},
	} {
		require.NoError(t, c.f.Err())
		require.Equal(t, c.want, c.f.Extents(), c.f)
	}
	for i, f := range []expr.Expr[int64]{
		{}, expr.Of(m.Reshape(5)), expr.Of(m).Add(expr.Of(m.Transpose())), expr.Of(m).Add(expr.Index(2)), expr.Reduce(expr.Index(0), 0, expr.Sum),
		row.Unsqueeze(3), sparse.Src(m).Unsqueeze(0), expr.Iota(5, 2).Unsqueeze(0), expr.Expr[int64]{}.Unsqueeze(0),
	} {
		require.ErrorIs(t, f.Err(), mdspan.ErrShape, i)
		require.Nil(t, f.Extents(), i)
	}
}

func TestClamp(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		Equal(t, []int8{-3, -3, 4, 9, 9}, evaluate(t, res, leaf(t, res, Vector[int8](-128, -3, 4, 9, 127)).Clamp(-3, 9), 5))
		x := leaf(t, res, Vector(math.Inf(-1), math.NaN(), 0.5, 7))
		Equal(t, []float64{0, math.NaN(), 0.5, 1}, evaluate(t, res, x.Clamp(0, 1), 4))
		Equal(t, []float64{1, math.NaN(), 1, 1}, evaluate(t, res, x.Clamp(2, 1), 4))
	})
}
