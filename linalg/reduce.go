package linalg

import (
	"slices"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// The axis to reduce for one result per row, and per column.
const (
	PerRow    = -1
	PerColumn = 0
)

// MapReduce reduces every element of f to one: out = f[0,…] ⊕ f[1,…] ⊕ ….
//
// out is any view of one element. Each axis of f needs an extent.
func MapReduce[T mdspan.Number](res *resources.Handle, out mdspan.View[T], f expr.Expr[T], r expr.Reducer, opts ...Option) error {
	return reduction("linalg.MapReduce", res, &out, f, r, opts).All()
}

// Reduce reduces each line of f along axis: out[i] = f[i,0] ⊕ f[i,1] ⊕ … for PerRow.
//
// out has the other extents of f, and either drops the axis or keeps it with extent 1.
func Reduce[T mdspan.Number](res *resources.Handle, out mdspan.View[T], f expr.Expr[T], axis int, r expr.Reducer, opts ...Option) error {
	return reduction("linalg.Reduce", res, &out, f, r, opts).Lines(axis)
}

// CoalescedReduction is [Reduce] of main(x) along the axis of the matrix x that is contiguous, or has the
// shorter stride: one result per row of a row-major x, and per column of a column-major one.
func CoalescedReduction[T, In mdspan.Number](res *resources.Handle, out mdspan.View[T], x mdspan.View[In], main func(expr.Expr[In]) expr.Expr[T], r expr.Reducer, opts ...Option) error {
	return reduction("linalg.CoalescedReduction", res, &out, apply("main", main, matrix(x)), r, opts).Lines(coalescedAxis(array.From(x)))
}

// StridedReduction is [CoalescedReduction] along the other axis: one result per column of a row-major x.
func StridedReduction[T, In mdspan.Number](res *resources.Handle, out mdspan.View[T], x mdspan.View[In], main func(expr.Expr[In]) expr.Expr[T], r expr.Reducer, opts ...Option) error {
	return reduction("linalg.StridedReduction", res, &out, apply("main", main, matrix(x)), r, opts).Lines(1 - coalescedAxis(array.From(x)))
}

// matrix reads a view that must have two axes.
func matrix[T mdspan.Number](x mdspan.View[T]) expr.Expr[T] {
	if a := array.From(x); a.Check("x") == nil && a.Rank != 2 {
		return ir.As[expr.Expr[T]](ir.Failed(array.Errorf(array.ErrShape, "x is %s, and must be a matrix; Reduce takes any rank", a.Shape())))
	}
	return expr.Of(x)
}

func coalescedAxis(x array.Array) int {
	down, across := max(x.Stride[0], -x.Stride[0]), max(x.Stride[1], -x.Stride[1])
	// The strides are equal in a row-major matrix of one column, and in a column-major one of one row.
	if down < across || down == across && x.Extent[0] <= 1 && x.Extent[1] > 1 {
		return 0
	}
	return 1
}

// MeanSquaredError writes weight · Σ (a − b)² / n, over all n elements, to the only element of out.
// a and b have equal extents. With no elements it is 0.
func MeanSquaredError[T constraints.Float](res *resources.Handle, out, a, b mdspan.View[T], weight T) error {
	const name = "linalg.MeanSquaredError"
	if a.Err() == nil && b.Err() == nil && !slices.Equal(a.Extents(), b.Extents()) {
		return array.Named(name, array.Errorf(array.ErrShape, "a is %v but b is %v; their extents must be equal", a.Extents(), b.Extents()))
	}
	return MapReduce(res, out, expr.Of(a).Sub(expr.Of(b)).Square().Scale(weight), expr.Mean, plan.As(name))
}

// ReduceSegments reduces runs of the rows of f: out[s] = f[offsets[s]] ⊕ … ⊕ f[offsets[s+1]−1].
//
// out has a row for each segment, and offsets one element more. The offsets never fall, and lie between 0 and
// the rows of f; rows outside them are ignored. In f, expr.Segment is s.
func ReduceSegments[T mdspan.Number, I constraints.Integer](res *resources.Handle, out mdspan.View[T], f expr.Expr[T], offsets mdspan.View[I], r expr.Reducer, opts ...Option) error {
	c := reduction("linalg.ReduceSegments", res, &out, f, r, opts)
	return c.Segments(0, array.At(&offsets), c.Options.SoundOffsets)
}

// reduction starts a call of a primitive that reduces, with all but its loop declared.
func reduction[T mdspan.Number](operator string, res *resources.Handle, out *mdspan.View[T], f expr.Expr[T], r expr.Reducer, opts []Option) *plan.Call {
	c, t := plan.BeginWith(engineOf(res), operator, opts), dtype.Of[T]()
	reducer, err := ir.ReducerOf[expr.Builtin](r, t)
	c.Reduction(array.At(out), t, ir.From(f), reducer, err)
	return c
}
