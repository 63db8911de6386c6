// Package indices checks, converts and groups vectors of keys, ids and offsets, whose width is chosen at run time.
//
// It may import internal/compose, internal/compiler and the layers below them.
package indices

import (
	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/runtime/engine"
)

// Type returns the narrower of Int32 and Int64 that holds largest.
func Type(largest int) dtype.Type {
	if largest <= plan.NarrowLimit {
		return dtype.Int32
	}
	return dtype.Int64
}

// Positions is the vector 0, 1, … of the given length.
func Positions(length int) *ir.Node { return ir.NewIndex(0, length) }

// Number is v as an Int64 that is passed at each launch.
func Number(v int) *ir.Node { return ir.NewConst(dtype.Int64, uint64(v)) }

// Wide converts an integer to Int64.
func Wide(x *ir.Node) *ir.Node { return ir.NewCast(dtype.Int64, x) }

// Previous is the vector x moved up by one position, with its first element repeated.
func Previous(x *ir.Node, length int) *ir.Node {
	before := ir.Apply(ir.Max, ir.Apply(ir.Sub, Positions(length), ir.Int(dtype.Int64, 1)), ir.Int(dtype.Int64, 0))
	return ir.NewRows(x, 0, length, before, &ir.Bindings{}) // unlike a Take, it needs no index check
}

// Lengths is the length of each segment, in the type of the offsets.
func Lengths(offsets array.Array) *ir.Node {
	n := offsets.Len() - 1
	return ir.Apply(ir.Sub, ir.Leaf(offsets.Slice(0, 1, n+1), 0), ir.Leaf(offsets.Slice(0, 0, n), 0))
}

// Assign evaluates the integer formula f into out, in out's type.
func Assign(h *engine.Handle, out array.Array, f *ir.Node) error {
	if out.Err != nil {
		return out.Err
	}
	return plan.Assign(h, out, ir.NewCast(out.Type, f))
}

// InRange is the vector x, and raises the error of plan.CheckRange where it is read.
func InRange(noun string, x *ir.Node, limit int) *ir.Node {
	bad := ir.Apply(ir.LessEqual, ir.NewConst(dtype.Uint64, uint64(limit)), ir.NewCast(dtype.Uint64, Wide(x)))
	return ir.NewRequire(x, bad, noun+" %d at position %d is outside [0, %d)", Number(limit))
}

// CheckOffsets raises ErrIndex unless offsets start at 0, never fall, and end at total.
func CheckOffsets(h *engine.Handle, offsets array.Array, total int) error {
	x, length, zero := ir.Leaf(offsets, 0), offsets.Len(), ir.Int(dtype.Int64, 0)
	at := func(position *ir.Node) *ir.Node { return ir.Apply(ir.Equal, Positions(length), position) }
	least := ir.Apply(ir.Where, at(Number(length-1)), Number(total), ir.Apply(ir.Max, Previous(Wide(x), length), zero))
	most := ir.Apply(ir.Where, at(zero), zero, Number(total))
	bad := ir.Apply(ir.Or, ir.Apply(ir.Less, Wide(x), least), ir.Apply(ir.Less, most, Wide(x)))
	return plan.Check(h, ir.NewRequire(x, bad,
		"offset %d at position %d is out of place; offsets must start at 0, never fall, and end at %d", Number(total)))
}
