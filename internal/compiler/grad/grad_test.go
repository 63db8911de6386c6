package grad_test

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/compiler/grad"
	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/runtime/engine"
	"github.com/skiff/skiff/internal/testkit/conformance"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

type view = mdspan.View[float64]

func by(v, gradient view, accumulate bool) grad.Wrt {
	return grad.Wrt{View: array.At(&v), Grad: array.At(&gradient), Accumulate: accumulate}
}

func declare(res *resources.Handle, gradOut view, f expr.Expr[float64], r *ir.Reducer, wrt ...grad.Wrt) grad.Call {
	h := (*engine.Handle)(res)
	return grad.Declare(h, plan.Begin(h, "test"), array.At(&gradOut), ir.From(f), r, wrt...)
}

func requireNear(t *testing.T, res *resources.Handle, want []float64, got view, name string) {
	t.Helper()
	conformance.Within(t, want, conformance.Read(t, res, got), func(int) float64 { return 1e-12 }, name)
}

func TestOneDerivationServesSeveralViewsAndAnyRows(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		var trace strings.Builder
		res = conformance.BackendOf(res).Open(t, resources.Trace(&trace))
		for _, rows := range []int{7, 12} {
			const width, old = 5, conformance.Sentinel
			x, w, b := conformance.Normal[float64](1, rows, width), conformance.Normal[float64](2, width), conformance.Normal[float64](3, rows)
			gradOut := conformance.Normal[float64](4, rows, width)
			wantX, wantW, wantB := make([]float64, rows*width), conformance.Filled[float64](old, width).Data, make([]float64, rows)
			for at, i := range conformance.Indices(x.Extents) {
				y := math.Tanh(x.Data[at]*w.Data[i[1]] + b.Data[i[0]])
				weight := gradOut.Data[at] * (1 - y*y)
				wantX[at] = weight * w.Data[i[1]]
				wantW[i[1]] += weight * x.Data[at]
				wantB[i[0]] += weight
			}

			var views, grads []view
			for _, a := range []conformance.Array[float64]{x, w, b} {
				views = append(views, conformance.Upload(t, res, a))
				grads = append(grads, conformance.Output[float64](t, res, conformance.RowMajor, a.Extents...))
			}
			f := expr.Tanh(expr.Of(views[0]).Mul(expr.Row(views[1])).Add(expr.Col(views[2])))
			require.NoError(t, declare(res, conformance.Upload(t, res, gradOut), f, nil,
				by(views[0], grads[0], false), by(views[1], grads[1], true), by(views[2], grads[2], false)).Map())
			requireNear(t, res, wantX, grads[0], "x")
			requireNear(t, res, wantW, grads[1], "w")
			requireNear(t, res, wantB, grads[2], "b")
		}
		require.Equal(t, 1, strings.Count(trace.String(), "plan for test"))
	})
}

// The formula is x[1:]·x[:-1] along an axis, so all but the ends of the gradient get a part from each view.
func TestViewsThatOverlap(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		for _, c := range []struct {
			extents []int
			axis    int
			summed  bool
		}{{[]int{100}, 0, false}, {[]int{6, 40}, 1, true}, {[]int{6, 40}, 0, false}, {[]int{6, 40}, 1, false}, {[]int{70_000}, 0, false}}[:conformance.Size(res, 5, 2)] {
			n, step := c.extents[c.axis], conformance.Count(c.extents[c.axis+1:])
			later := func(v view) view { return v.Slice(c.axis, 1, n) }
			earlier := func(v view) view { return v.Slice(c.axis, 0, n-1) }
			values := conformance.Normal[float64](1, c.extents...)
			x, gradient := conformance.Upload(t, res, values), resources.Alloc[float64](res, c.extents...)
			pairs, outExtents, reducer := later(x).Extents(), later(x).Extents(), (*ir.Reducer)(nil)
			if c.summed {
				outExtents[c.axis], reducer = 1, ir.Sum.Reducer()
			}
			gradOut, want := conformance.Normal[float64](2, outExtents...), make([]float64, len(values.Data))
			for _, i := range conformance.Indices(pairs) {
				at := conformance.OffsetOf(c.extents, i)
				want[at] += gradOut.At(i...) * values.Data[at+step]
				want[at+step] += gradOut.At(i...) * values.Data[at]
			}

			call := declare(res, conformance.Upload(t, res, gradOut), expr.Of(later(x)).Mul(expr.Of(earlier(x))), reducer,
				by(later(x), later(gradient), true), by(earlier(x), earlier(gradient), true))
			if c.summed {
				require.NoError(t, call.Reduce(c.axis))
			} else {
				require.NoError(t, call.Map())
			}
			requireNear(t, res, want, gradient, "x")
		}
	})
}

func TestAnOverlappingViewThatIsNoWrtIsRefused(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		x, gradient := resources.Alloc[float64](res, 9), resources.Alloc[float64](res, 8)
		f := expr.Of(x.Slice(0, 1, 9)).Mul(expr.Of(x.Slice(0, 0, 8)))
		require.ErrorIs(t, declare(res, resources.Alloc[float64](res, 8), f, nil, by(x.Slice(0, 1, 9), gradient, true)).Map(), mdspan.ErrOverlap)
	})
}
