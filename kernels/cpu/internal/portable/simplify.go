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

// compareOnce turns the question whether any term reaches a limit, which every check of indices asks, into whether the greatest does.
func (c *compiler) compareOnce() {
	r, b := c.Reduction, &c.builder
	if r == nil || r.Segments != nil || c.Scans() || len(r.Accumulators) > 1 {
		return
	}
	a := r.Accumulators[0]
	if a.Combine.Op != ir.Max || !a.Combine.IsPlain() || !a.Identity.IsInt(0) || a.Term.Op != ir.Cast || a.Term.Args[0].Op != ir.LessEqual {
		return
	}
	limit, x := a.Term.Args[0].Args[0], a.Term.Args[0].Args[1]
	if limit.Vars != 0 || c.loads(limit) || !x.Type.IsUnsigned() {
		return
	}
	r.Accumulators[0] = kernel.Accumulator{
		Term: x, Identity: b.Int(x.Type, 0), Combine: b.Op(ir.Max, b.Var(x.Type, kernel.Left), b.Var(x.Type, kernel.Right)),
	}
	first, end := c.rangeOf(kernel.Row)
	reached := b.Op(ir.And, b.Op(ir.Less, first, end), b.Op(ir.LessEqual, limit, b.Var(x.Type, kernel.Acc)))
	c.Kernel = c.Rewrite(func(root *kernel.Node) *kernel.Node {
		return b.Substitute(root, kernel.Acc, b.Cast(a.Term.Type, reached))
	})
}
