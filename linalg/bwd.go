package linalg

import (
	"errors"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/compiler/grad"
	"github.com/skiff/skiff/internal/compose/indices"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// MapBwd writes the gradient of [Map]: grad = Σ gradOut[i…] · ∂f[i…]/∂wrt.
//
// grad has the extents of wrt, and gradOut those of the map's output. Its one option is [Accumulate]. If f reads
// wrt element by element, grad may be the very same view as gradOut.
func MapBwd[T constraints.Float](res *resources.Handle, grad, wrt, gradOut mdspan.View[T], f expr.Expr[T], opts ...Option) error {
	return backward("linalg.MapBwd", res, &grad, &wrt, &gradOut, f, nil, opts).Map()
}

// ReduceBwd writes the gradient of [Reduce], whose output has the extents of gradOut.
//
// For Min and Max, the [Arg] of the forward call saves finding the winners again. Pass its [Init] too, if it had
// one. A Fold and [Final] are refused: differentiate the function of Final with [MapBwd] first.
func ReduceBwd[T constraints.Float](res *resources.Handle, grad, wrt, gradOut mdspan.View[T], f expr.Expr[T], axis int, r expr.Reducer, opts ...Option) error {
	return backward("linalg.ReduceBwd", res, &grad, &wrt, &gradOut, f, &r, opts).Reduce(axis)
}

// MapReduceBwd writes the gradient of [MapReduce], with the options of [ReduceBwd]. gradOut is any view of one element.
func MapReduceBwd[T constraints.Float](res *resources.Handle, grad, wrt, gradOut mdspan.View[T], f expr.Expr[T], r expr.Reducer, opts ...Option) error {
	return backward("linalg.MapReduceBwd", res, &grad, &wrt, &gradOut, f, &r, opts).All()
}

// ReduceRowsByKeyBwd writes the gradient of [ReduceRowsByKey], with the options of [ReduceBwd].
// gradOut has a row for each value that a key may take.
func ReduceRowsByKeyBwd[T constraints.Float, K constraints.Integer](res *resources.Handle, grad, wrt, gradOut mdspan.View[T], f expr.Expr[T], keys mdspan.View[K], r expr.Reducer, opts ...Option) error {
	return backward("linalg.ReduceRowsByKeyBwd", res, &grad, &wrt, &gradOut, f, &r, opts).ByKey(array.At(&keys))
}

// ReduceSegmentsBwd writes the gradient of [ReduceSegments], with the options of [ReduceBwd].
// Rows outside the offsets add nothing.
func ReduceSegmentsBwd[T constraints.Float, I constraints.Integer](res *resources.Handle, grad, wrt, gradOut mdspan.View[T], f expr.Expr[T], offsets mdspan.View[I], r expr.Reducer, opts ...Option) error {
	const operator = "linalg.ReduceSegmentsBwd"
	err := backward(operator, res, &grad, &wrt, &gradOut, f, &r, opts).Segments(array.At(&offsets), ir.Missing)
	if !needsRows(err) {
		return err
	}
	last, err := indices.Total(engineOf(res), indices.Wide(ir.Leaf(array.From(offsets), 0)), ir.Maximum)
	if err != nil {
		return array.Named(operator, err)
	}
	return backward(operator, res, &grad, &wrt, &gradOut, f, &r, opts).Segments(array.At(&offsets), int(min(max(last, 0), array.MaxLen)))
}

func needsRows(err error) bool { return errors.Is(err, grad.ErrNeedsRows) }

// backward starts the gradient of a map or, unless r is nil, of a reduction.
func backward[T constraints.Float](operator string, res *resources.Handle, out, wrt, gradOut *mdspan.View[T], f expr.Expr[T], r *expr.Reducer, opts []Option) grad.Call {
	return grad.Begin[expr.Builtin](engineOf(res), operator, array.At(out), array.At(wrt), array.At(gradOut), ir.From(f), r, opts)
}
