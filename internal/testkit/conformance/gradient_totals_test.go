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

func totalOperator(r expr.Reducer, both ...linalg.Option) differentiable {
	return differentiable{
		func(v variables, out view64, f expr64) error { return linalg.MapReduce(v.res, out, f, r, both...) },
		func(v variables, grad, wrt, gradOut view64, f expr64, opts ...linalg.Option) error {
			return linalg.MapReduceBwd(v.res, grad, wrt, gradOut, f, r, append(opts, both...)...)
		},
	}
}

func byKeyOperator(r expr.Reducer, keys Array[uint16]) differentiable {
	return differentiable{
		func(v variables, out view64, f expr64) error {
			return linalg.ReduceRowsByKey(v.res, out, f, Upload(v.t, v.res, keys), r)
		},
		func(v variables, grad, wrt, gradOut view64, f expr64, opts ...linalg.Option) error {
			return linalg.ReduceRowsByKeyBwd(v.res, grad, wrt, gradOut, f, Upload(v.t, v.res, keys), r, opts...)
		},
	}
}

func TestGradientsOfTotalsAndByKey(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		keep := Thin(t, res, 20)
		scaled := func(v variables) expr64 { return v.of(0).Mul(expr.Row(v.views[1])) }
		both := func(v variables) expr64 { return expr.Tanh(v.of(0)).Add(v.of(1)) }
		byKey := func(v variables) expr64 { return v.of(0).Mul(expr.Gather(v.views[1], expr.Segment())) }
		gathered := func(v variables) expr64 { return expr.Gather(v.views[0], v.ids(2, 0, 2, 1, 1)).Add(v.of(1)) }
		centred := func(v variables) expr64 { return v.of(0).Sub(expr.Reduce(v.of(0).Square(), 1, expr.Mean)) }
		for i, r := range differentiableReducers {
			keyed := func(rows, numKeys int) differentiable {
				return byKeyOperator(r, Whole[uint16](uint64(i), 0, numKeys, rows))
			}
			for _, c := range []struct {
				op      differentiable
				f       func(variables) expr64
				extents [][]int // of the output, and then of each input
			}{
				{totalOperator(r), scaled, [][]int{{}, {4, 3}, {3}}},
				{totalOperator(r, linalg.Init(0.3)), both, [][]int{{1, 1}, {2, 1, 3}, {2, 2, 1}}},
				{totalOperator(r), both, [][]int{{1}, {}, {}}},
				{totalOperator(r), both, [][]int{{1}, {0, 2}, {1, 2}}},
				{totalOperator(r), gathered, [][]int{{1}, {3, 2}, {5, 2}}},
				{totalOperator(r), centred, [][]int{{1}, {3, 4}}},
				{keyed(9, 3), scaled, [][]int{{4, 3}, {9, 3}, {3}}},
				{keyed(8, 3), byKey, [][]int{{3, 2}, {8, 2}, {3, 2}}},
				{keyed(5, 2), gathered, [][]int{{2}, {3}, {5}}},
				{keyed(4, 2), scaled, [][]int{{2, 3}, {1, 3}, {3}}},
				{keyed(1, 1), centred, [][]int{{1, 3}, {1, 3}}},
				{keyed(0, 2), byKey, [][]int{{2, 3}, {0, 3}, {2, 3}}},
			} {
				if keep() {
					c.op.checkGradient(t, res, c.f, c.extents[0], c.extents[1:]...)
				}
			}
		}
	})
}

func TestTiesOfTotalsAndByKeyGoToTheLowestPosition(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		x, keys := Place(t, res, ColMajor, Vector[float32](1, 5, 5, 2, 0, 5).Shaped(3, 2)), Upload(t, res, Vector[int32](1, 0, 1))
		for _, withArg := range []bool{false, true} {
			argOf := func(extents ...int) linalg.Option {
				return choose(withArg, linalg.Arg(Output[int32](t, res, RowMajor, extents...)), nil)
			}
			grad, out, arg := Output[float32](t, res, RowMajor, 3, 2), Output[float32](t, res, RowMajor, 1), argOf(1)
			require.NoError(t, linalg.MapReduce(res, out, expr.Of(x), expr.Max, arg))
			require.NoError(t, linalg.MapReduceBwd(res, grad, x, out, expr.Of(x), expr.Max, arg))
			Equal(t, []float32{0, 5, 0, 0, 0, 0}, Read(t, res, grad))

			out, arg = Output[float32](t, res, RowMajor, 2, 2), argOf(2, 2)
			require.NoError(t, linalg.ReduceRowsByKey(res, out, expr.Of(x), keys, expr.Max, arg))
			require.NoError(t, linalg.ReduceRowsByKeyBwd(res, grad, x, out, expr.Of(x), keys, expr.Max, arg))
			Equal(t, []float32{1, 5, 5, 2, 0, 0}, Read(t, res, grad))
		}
	})
}

func TestBadGradientsOfTotalsAndByKey(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		b := bench{t, res}
		x := b.out(4, 3)
		f := expr.Of(x)
		refusals{"linalg.MapReduceBwd": {
			"two elements":    linalg.MapReduceBwd(res, b.out(4, 3), x, b.out(2), f, expr.Sum),
			"wrt is not read": linalg.MapReduceBwd(res, b.out(4, 3), x, b.out(1), b.in(4, 3), expr.Sum),
		}, "linalg.ReduceRowsByKeyBwd": {
			"too few keys":     linalg.ReduceRowsByKeyBwd(res, b.out(4, 3), x, b.out(2, 3), f, b.zeros(3), expr.Sum),
			"another width":    linalg.ReduceRowsByKeyBwd(res, b.out(4, 3), x, b.out(2, 2), f, b.zeros(4), expr.Sum),
			"a scalar":         linalg.ReduceRowsByKeyBwd(res, b.out(4, 3), x, b.out(), f, b.zeros(4), expr.Sum),
			"a matrix of keys": linalg.ReduceRowsByKeyBwd(res, b.out(4, 3), x, b.out(2, 3), f, b.zeros(4, 1), expr.Sum),
		}}.check(t, mdspan.ErrShape)
		for _, r := range []expr.Reducer{expr.Mean, expr.Max} {
			keys := Upload(t, res, Vector[int64](0, 1<<40, -1, 1))
			err := Outcome(res, linalg.ReduceRowsByKeyBwd(res, resources.Alloc[float32](res, 4, 3), x, b.out(2, 3), f, keys, r))
			require.ErrorIs(t, err, mdspan.ErrIndex)
			require.ErrorContains(t, err, "key 1099511627776 at position 1")
		}
	})
}

func TestNamedGradientsAccumulate(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		g, keep := gradientGraph.build(t, res), Thin(t, res, 4)
		whole := func(rows, cols int) view64 {
			return Upload(t, res, Whole[float64](uint64(rows+cols), -9, 10, rows, cols))
		}
		x, edge, own, r := whole(6, 2), whole(11, 2), whole(5, 2), expr.Max
		for i, backward := range []func(gradX, gradEdge, gradOwn view64, opt linalg.Option) error{
			func(gradX, gradEdge, gradOwn view64, opt linalg.Option) error {
				return sparse.AggConcatN2NE2NBwd(res, gradX, gradEdge, gradOwn, whole(5, 6), x, edge, own, g, expr.Sum, opt)
			},
			func(gradX, _, _ view64, opt linalg.Option) error {
				return sparse.AggConcatN2NBwd(res, gradX, view64{}, whole(5, 4), x, view64{}, g, r, opt)
			},
			func(_, gradEdge, gradOwn view64, opt linalg.Option) error {
				return sparse.AggConcatE2NBwd(res, gradEdge, gradOwn, whole(5, 4), edge, own, g, r, opt)
			},
			func(gradX, _, _ view64, opt linalg.Option) error {
				return sparse.AggSimpleN2NBwd(res, gradX, whole(5, 2), x, g, r, opt)
			},
			func(_, gradEdge, _ view64, opt linalg.Option) error {
				return sparse.AggSimpleE2NBwd(res, gradEdge, whole(5, 2), edge, g, r, opt)
			},
			func(gradX, gradEdge, _ view64, opt linalg.Option) error {
				return sparse.AggSimpleN2NE2NBwd(res, gradX, gradEdge, whole(5, 4), x, edge, g, r, opt)
			},
			func(gradX, _, _ view64, opt linalg.Option) error {
				return sparse.PoolN2SBwd(res, gradX, whole(2, 2), x, Upload(t, res, Vector(0, 2, 6)), r, opt)
			},
		} {
			from := func(start float64, opt linalg.Option) []float64 {
				filled := func(rows int) view64 { return Upload(t, res, Filled(start, rows, 2)) }
				gradX, gradEdge, gradOwn := filled(6), filled(11), filled(5)
				require.NoError(t, backward(gradX, gradEdge, gradOwn, opt))
				return slices.Concat(Read(t, res, gradX), Read(t, res, gradEdge), Read(t, res, gradOwn))
			}
			if keep() {
				want := from(0, nil)
				for j := range want {
					want[j] += Sentinel
				}
				Equal(t, want, from(Sentinel, linalg.Accumulate()), "operator %d", i)
			}
		}
		require.ErrorIs(t, sparse.AggSimpleN2NFwd(res, own, x, g, r, linalg.Accumulate()), mdspan.ErrShape)
	})
}
