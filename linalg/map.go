// Package linalg holds the primitives: loops that fuse a formula from package expr into one kernel.
//
// Arguments run handle, outputs, inputs, parameters, options. The caller owns the outputs. Views may have any
// strides, and their elements pair by index. A negative axis counts from the end.
//
// It may import resources, linalg/expr, mdspan and the internal layers, but not sparse.
//
// # Errors
//
// An error names the operator, and wraps one of the sentinels in package mdspan. A call that is refused for
// its shapes, options, overlap or device has written nothing. An index, key or offset out of range is
// ErrIndex, with the lowest position and its value; the outputs are then unspecified, and a device that works
// asynchronously reports it at the next wait.
//
// An output may be the very same view as an ungathered input of a map, Scan, SearchSorted or RowNormalize.
// Any other overlap is ErrOverlap.
//
// # Gradients
//
// A Bwd function takes the formula of the forward call and gradOut, the gradient of a loss with respect to that
// call's output. It writes to grad the gradient with respect to wrt, a view that the formula reads in any number
// of places: as it is, transposed, or through expr.Row, Col or Gather. With [Accumulate] it adds to grad. A formula
// that does not read wrt is ErrShape, and one that reads a slice or a reshaping of it is ErrOverlap.
//
// A branch of expr.Where that is not taken adds nothing, even if it holds NaN. A tie in Min or Max goes to the
// first operand or term. Abs and Sqrt have slope 0 at 0, and nothing flows through an integer.
//
// # Reductions
//
// A reduction computes out = final(init ⊕ out ⊕ x₀ ⊕ x₁ ⊕ …), as its [Option] values ask. An empty line gives
// the reducer's identity. The order of the terms depends on shapes, strides and code path alone, so the same
// input gives the same bits on any number of threads.
package linalg

import (
	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/runtime/engine"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// Map evaluates f at each element of out: out[i…] = f[i…].
//
// f has the rank of out, and its extents of 1 stretch. It may read out itself.
func Map[T mdspan.Number](res *resources.Handle, out mdspan.View[T], f expr.Expr[T]) error {
	return plan.Begin(engineOf(res), "linalg.Map").Map(array.At(&out), ir.From(f))
}

// MapOffset is [Map] of a formula of each element's row-major position, whatever the layout of out.
func MapOffset[T mdspan.Number](res *resources.Handle, out mdspan.View[T], f func(offset expr.Expr[int64]) expr.Expr[T]) error {
	formula := apply("f", f, expr.Offset())
	return plan.Begin(engineOf(res), "linalg.MapOffset").Map(array.At(&out), ir.From(formula))
}

func engineOf(res *resources.Handle) *engine.Handle { return (*engine.Handle)(res) }

// apply calls a function of the user's, which the role names.
func apply[T, In mdspan.Number](role string, f func(expr.Expr[In]) expr.Expr[T], x expr.Expr[In]) expr.Expr[T] {
	if f == nil {
		return ir.As[expr.Expr[T]](ir.Failed(array.Errorf(array.ErrShape, "the function given as %s is nil", role)))
	}
	return f(x)
}
