package portable

import (
	"slices"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// clampedIndex is an ir.Clamp of 32 bits, extended to an Int64.
const clampedIndex = nest.FirstPrivate

// simplify is a rule for a Rewriter. It saves steps, each of which is a pass over a tile.
func (c *compiler) simplify(s kernel.Spec) *kernel.Node {
	b, x := &c.builder, s.Args[0]
	switch {
	case s.Op == ir.Where && x.Op == ir.Not:
		return b.Op(ir.Where, x.Args[0], s.Args[2], s.Args[1])
	case s.Op == ir.Where && s.Args[1].IsInt(1) && s.Args[2].IsInt(0):
		return b.Cast(s.Type, x)
	case s.Op == ir.Equal && x == s.Args[1] && x.Type.IsFloat(): // one flag answers this, and it takes two to tell equality
		return b.Op(ir.LessEqual, x, x)
	case s.Op == ir.Add && s.Type.IsFloat() && !c.InOrder() && slices.ContainsFunc(s.Operands(), isProduct):
		i := slices.IndexFunc(s.Operands(), isProduct)
		if product, other := s.Args[i], s.Args[1-i]; product != other && product.Vars&other.Vars == other.Vars { // or else it might be hoisted
			return b.Op(ir.FMA, product.Args[0], product.Args[1], other)
		}
	case !isIntegerCast(s) || s.Type != dtype.Int64:
	case x.Op == ir.Load && c.Operands[x.Bits].Type.Arithmetic() == x.Type:
		return b.Load(s.Type, int(x.Bits), x.Args[0])
	case x.Op == ir.Clamp && x.Type.Size() == 4:
		return b.Make(kernel.Spec{Op: clampedIndex, Type: s.Type, Args: x.Args})
	}
	return nil
}

func isIntegerCast(s kernel.Spec) bool {
	return s.Op == ir.Cast && !s.Type.IsFloat() && !s.Args[0].Type.IsFloat() && s.Args[0].Type != dtype.Bool
}

func isProduct(n *kernel.Node) bool { return n.Op == ir.Mul }
