package plan

import (
	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
)

// To a kernel a 16-bit float is a Uint16, so that moving one changes no bit. This file holds its casts.

// widened returns the Float32 that the bits of a 16-bit float stand for.
func (b *Builder) widened(from dtype.Type, bits *kernel.Node) *kernel.Node {
	k := &b.nodes
	if from == dtype.Float16 {
		return k.Unary(ir.Widen, dtype.Float32, bits, 0)
	}
	return k.Bitcast(dtype.Float32, k.Op(ir.ShiftLeft, bits, k.Int(dtype.Uint32, 16)))
}

// narrowed returns the bits of the 16-bit float that is nearest to a number.
func (b *Builder) narrowed(t dtype.Type, x *kernel.Node) *kernel.Node {
	k := &b.nodes
	if t == dtype.Float16 && !x.Type.IsFloat() { // an integer that a Float32 cannot hold overflows anyway
		x = k.Cast(dtype.Float32, x)
	}
	if x = b.roundedToOdd(x); t == dtype.Float16 {
		return k.Unary(ir.Narrow, dtype.Uint32, x, 0)
	}
	const belowHalfway, quiet = 1<<15 - 1, 1 << 22
	word := func(v int64) *kernel.Node { return k.Int(dtype.Uint32, v) }
	bits := k.Bitcast(dtype.Uint32, x)
	odd := k.Op(ir.And, k.Op(ir.ShiftRight, bits, word(16)), word(1))
	rounded := k.Op(ir.Add, k.Op(ir.Add, bits, word(belowHalfway)), odd)
	return k.Op(ir.ShiftRight, k.Op(ir.Where, k.Op(ir.NotEqual, x, x), k.Op(ir.Or, bits, word(quiet)), rounded), word(16))
}

// roundedToOdd returns a number as a Float32, which is the odd one of its two neighbours unless it is exact.
// Rounding to the nearest could land halfway between two 16-bit floats, and the next rounding then go the wrong way.
func (b *Builder) roundedToOdd(x *kernel.Node) *kernel.Node {
	k := &b.nodes
	switch x.Type {
	case dtype.Float32:
		return x
	case dtype.Int64, dtype.Uint64: // likewise to the 53 bits of a Float64: the other 11 leave a trace in the bit above them
		excess := k.Int(x.Type, 1<<11-1)
		odd := k.Op(ir.And, k.Op(ir.Or, x, k.Op(ir.Add, k.Op(ir.And, x, excess), excess)), k.Int(x.Type, -1<<11))
		fits := k.Op(ir.Less, k.Cast(dtype.Uint64, k.Op(ir.Abs, x)), k.Int(dtype.Uint64, 1<<53))
		x = k.Op(ir.Where, fits, x, odd)
	default:
	}
	exact := k.Cast(dtype.Float64, x)
	nearest, one := k.Cast(dtype.Float32, exact), k.Int(dtype.Uint32, 1)
	bits, back := k.Bitcast(dtype.Uint32, nearest), k.Cast(dtype.Float64, nearest)
	truncated := k.Op(ir.Where, k.Op(ir.Less, k.Op(ir.Abs, exact), k.Op(ir.Abs, back)), k.Op(ir.Sub, bits, one), bits)
	return k.Bitcast(dtype.Float32, k.Op(ir.Where, k.Op(ir.Equal, exact, back), bits, k.Op(ir.Or, truncated, one)))
}
