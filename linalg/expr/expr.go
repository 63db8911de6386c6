// Package expr builds the formulas that primitives fuse into one kernel.
//
// A formula is a small typed tree whose leaves are views. Building one computes nothing: a
// primitive in package linalg or sparse puts a loop around it, and the device compiles both into
// one kernel on first use. Views, constants and extents are arguments of that kernel, so changing
// them compiles nothing.
//
// Of Skiff's packages, it may import only mdspan and those of internal/core.
//
// # Shapes
//
// Operands have equal rank, and an extent of 1 stretches. Only scalars and gathered vectors (one
// value a row) stretch to any rank; nothing else is padded with axes. Elements pair by their
// indices, whatever the layouts.
//
// # Arithmetic
//
// Floats follow IEEE 754, and Min and Max propagate NaN. Integers wrap and shift as in Go, and a
// division by zero gives 0. mdspan.Float16 and BFloat16 are only for storage: a formula may read, gather,
// select and [Cast] them, and anything else is an error.
//
// # Errors
//
// A formula that cannot be built carries the reason to the primitive that receives it.
// One call may hold 4096 distinct nodes.
package expr

import (
	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/mdspan"
)

// Expr is a formula with elements of type T. It is immutable, and may be built once and launched often.
type Expr[T mdspan.Number] ir.Typed[T]

// String prints the formula. A view appears as its type and extents.
func (x Expr[T]) String() string { return ir.From(x).String() }

// Extents returns the extents of x at the least rank that fits it. One is -1 where the output or the graph will
// supply it. It is nil if there is an [Expr.Err].
func (x Expr[T]) Extents() []int {
	shape, err := ir.LeastShape(ir.From(x))
	if err != nil {
		return nil
	}
	return append([]int{}, shape.Extent[:shape.Rank]...)
}

// Err returns the reason why x could not be built, or why its operands do not fit each other, or nil.
func (x Expr[T]) Err() error {
	_, err := ir.LeastShape(ir.From(x))
	return err
}

// Unsqueeze adds an axis of extent 1 to the [Expr.Extents] of x, which becomes the given axis of the result.
// In a message the edges stay on axis 0.
func (x Expr[T]) Unsqueeze(axis int) Expr[T] { return wrap[T](ir.Unsqueeze(ir.From(x), axis)) }

func wrap[T mdspan.Number](n *ir.Node) Expr[T] { return ir.As[Expr[T]](n) }

// Of reads a view.
func Of[T mdspan.Number](v mdspan.View[T]) Expr[T] { return wrap[T](ir.LeafAt(array.At(&v), 0)) }

// Row reads a vector as [1, n]: the same in every row, like a bias.
func Row[T mdspan.Number](v mdspan.View[T]) Expr[T] {
	return wrap[T](matrix(array.At(&v), "the operand of expr.Row", 0))
}

// Col reads a vector as [n, 1]: one value for each row, like a scale.
func Col[T mdspan.Number](v mdspan.View[T]) Expr[T] {
	return wrap[T](matrix(array.At(&v), "the operand of expr.Col", 1))
}

func matrix(vector *array.Array, role string, newAxis int) *ir.Node {
	if err := vector.CheckVector(role); err != nil {
		return ir.Failed(err)
	}
	vector.AddAxis(newAxis)
	return ir.LeafAt(vector, 0)
}

// Const is the same value everywhere. Of a 16-bit float it must be 0, since Go would read any other number as bits.
func Const[T mdspan.Number](c T) Expr[T] {
	t := dtype.Of[T]()
	if t.IsHalf() && c != 0 {
		return wrap[T](ir.Failed(array.Errorf(array.ErrShape,
			"a constant of %s must be 0, since Go reads any other number as a bit pattern; Cast a constant of float32", t)))
	}
	return wrap[T](ir.NewConst(t, dtype.Bits(c)))
}

// literal is a constant that never changes, and so may be compiled in.
func literal[T mdspan.Number](c T) Expr[T] {
	if dtype.Bits(c) == 0 {
		return wrap[T](ir.Zero(dtype.Of[T]()))
	}
	return wrap[T](ir.NewLiteral(dtype.Of[T](), dtype.Bits(c)))
}

// Index is the position along an axis of the loop. Under [Take] it is the position taken.
func Index(axis int) Expr[int64] { return wrap[int64](ir.NewIndex(axis, ir.Missing)) }

// Iota is [Index], and it gives the axis its extent.
func Iota(axis, extent int) Expr[int64] {
	if extent < 0 || extent > array.MaxLen {
		return wrap[int64](ir.Failed(array.Errorf(array.ErrShape, "expr.Iota cannot have extent %d", extent)))
	}
	return wrap[int64](ir.NewIndex(axis, extent))
}

// Offset is the row-major position in the whole loop, whatever the layouts of the operands.
func Offset() Expr[int64] { return wrap[int64](ir.NewOffset()) }

// Segment is the segment or key being reduced. Elsewhere it is an error.
func Segment() Expr[int64] { return wrap[int64](ir.NewPlaceholder(dtype.Int64, ir.Segment)) }

// Gather reads the rows of v that index names: result[i, …] = v[index[i], …].
// It is Take(Of(v), 0, index).
func Gather[T mdspan.Number, I constraints.Integer](v mdspan.View[T], index Expr[I]) Expr[T] {
	return wrap[T](ir.NewTake(ir.LeafAt(array.At(&v), 0), 0, ir.From(index)))
}

// Take reads x at the positions along axis that the vector index names. No copy is made.
//
// A gathered vector is one value a row, and stretches to any rank. An index out of range is
// ErrIndex, unless it is in an arm of [Where] that is not selected.
func Take[T mdspan.Number, I constraints.Integer](x Expr[T], axis int, index Expr[I]) Expr[T] {
	return wrap[T](ir.NewTake(ir.From(x), axis, ir.From(index)))
}

// TakeAlong reads, in each line of x along axis, the positions that the same line of index names:
// result[i,j] = x[i, index[i,j]] for axis 1. No copy is made.
//
// index has the rank of x, and gives the result its extent along axis. The other axes broadcast. An index out of
// range is ErrIndex as in [Take], with its row-major position in index.
func TakeAlong[T mdspan.Number, I constraints.Integer](x Expr[T], axis int, index Expr[I]) Expr[T] {
	return wrap[T](ir.NewTakeAlong(ir.From(x), axis, ir.From(index)))
}

// Cast converts each element. Between integers it wraps. A float becomes an integer by dropping
// its fraction and saturating, and NaN gives 0. Any number becomes a 16-bit float by rounding once, to even.
func Cast[U, T mdspan.Number](x Expr[T]) Expr[U] {
	return wrap[U](ir.NewCast(dtype.Of[U](), ir.From(x)))
}
