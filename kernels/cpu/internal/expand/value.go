package expand

import (
	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
)

// value is a legal node, with methods that let a rule be written as a formula.
type value struct {
	*kernel.Node
	e *expander
}

// apply returns op of x and the other arguments, made legal.
func (x value) apply(op ir.Op, others ...value) value {
	s := kernel.Spec{Op: op, Type: x.Type, Args: [4]*kernel.Node{x.Node}}
	for i, other := range others {
		s.Args[i+1] = other.Node
	}
	switch {
	case op.IsComparison() || op == Unordered:
		s.Type = dtype.Signed(x.Type.Size())
	case op == ir.Where || op == ir.Rarely:
		s.Type = others[0].Type
	}
	return x.e.legalise(s)
}

func (x value) add(y value) value     { return x.apply(ir.Add, y) }
func (x value) sub(y value) value     { return x.apply(ir.Sub, y) }
func (x value) mul(y value) value     { return x.apply(ir.Mul, y) }
func (x value) div(y value) value     { return x.apply(ir.Div, y) }
func (x value) fma(y, z value) value  { return x.apply(ir.FMA, y, z) }
func (x value) neg() value            { return x.apply(ir.Neg) }
func (x value) abs() value            { return x.apply(ir.Abs) }
func (x value) not() value            { return x.apply(ir.Not) }
func (x value) less(y value) value    { return x.apply(ir.Less, y) }
func (x value) equal(y value) value   { return x.apply(ir.Equal, y) }
func (x value) unequal(y value) value { return x.apply(ir.NotEqual, y) }

// The bitwise operations read y as the type of x, so a mask applies to any number of its size.

func (x value) and(y value) value    { return x.apply(ir.And, y.as(x.Type)) }
func (x value) or(y value) value     { return x.apply(ir.Or, y.as(x.Type)) }
func (x value) xor(y value) value    { return x.apply(ir.Xor, y.as(x.Type)) }
func (x value) andNot(y value) value { return x.apply(AndNot, y.as(x.Type)) }

func (x value) shiftLeft(count int) value  { return x.shift(ShiftLeftBy, uint64(count)) }
func (x value) shiftRight(count int) value { return x.shift(ShiftRightBy, uint64(count)) }

func (x value) shift(op ir.Op, count uint64) value {
	return x.e.legalise(kernel.Spec{Op: op, Type: x.Type, Args: [4]*kernel.Node{x.Node}, Bits: count})
}

// as reads the bits of x as a t.
func (x value) as(t dtype.Type) value {
	switch x.Op {
	case ir.Literal:
		return x.e.literal(t, x.Bits)
	case ir.Bitcast:
		x.Node = x.Args[0]
	}
	return value{x.e.builder.Bitcast(t, x.Node), x.e}
}

func (x value) signed() value   { return x.as(dtype.Signed(x.Type.Size())) }
func (x value) unsigned() value { return x.as(dtype.Unsigned(x.Type.Size())) }

// width is the size of x in bits.
func (x value) width() int { return 8 * x.Type.Size() }

// literal returns the constant of type t that has the low bits of the pattern.
func (e *expander) literal(t dtype.Type, pattern uint64) value {
	storage := t
	if t.IsFloat() {
		storage = dtype.Unsigned(t.Size())
	}
	return value{e.builder.Literal(t, storage.FromInt(int64(pattern))), e}
}

// The constants take their type from x.

func (x value) pattern(bits uint64) value { return x.e.literal(x.Type, bits) }
func (x value) number(v float64) value    { return x.pattern(x.Type.FromFloat(v)) }
func (x value) zero() value               { return x.pattern(0) }
func (x value) ones() value               { return x.pattern(^uint64(0)) }
func (x value) signBit() value            { return x.pattern(1 << (x.width() - 1)) }
