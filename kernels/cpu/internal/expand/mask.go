package expand

import (
	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
)

// condition rewrites a node that gives or takes a Bool. Its Bool arguments are masks already.
func (e *expander) condition(s kernel.Spec) value {
	x, y, z := value{s.Args[0], e}, value{s.Args[1], e}, value{s.Args[2], e}
	switch {
	case s.Op == ir.Literal:
		return e.literal(dtype.Int32, -s.Bits)
	case s.Op == ir.Not:
		return x.not()
	case s.Op.IsComparison():
		return x.apply(s.Op, y)
	case s.Op == ir.Rarely:
		return cast(x, dtype.Signed(y.Type.Size())).apply(ir.Rarely, y, z)
	case s.Op != ir.Where:
		x, y = sameSize(x, y)
		return x.apply(s.Op, y)
	case s.Type == dtype.Bool:
		y, z = sameSize(y, z)
	}
	return where(x, y, z)
}

// sameSize gives two masks one type. It narrows, since wide values take twice the registers.
func sameSize(a, b value) (value, value) {
	if a.Op == ir.Literal || b.Op != ir.Literal && b.width() < a.width() {
		return cast(a, b.Type), b
	}
	return a, cast(b, a.Type)
}

// where selects by a mask of either size.
func where(mask, yes, no value) value {
	if mask.Op == ir.Xor && mask.Args[1].IsInt(-1) {
		return where(value{mask.Args[0], mask.e}, no, yes)
	}
	if mask.Op == ir.Less && yes.Type.IsFloat() {
		switch [2]*kernel.Node(mask.Args[:2]) {
		case [2]*kernel.Node{yes.Node, no.Node}:
			return yes.apply(Least, no)
		case [2]*kernel.Node{no.Node, yes.Node}:
			return yes.apply(Greatest, no)
		}
	}
	return cast(mask, dtype.Signed(yes.Type.Size())).apply(ir.Where, yes, no)
}
