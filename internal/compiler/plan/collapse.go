package plan

import (
	"slices"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/core/size"
)

// inMemoryOrder sorts variables as an offset walks memory, with the shortest step last.
// A variable that has no slope jumps about, and goes first.
func (b *Builder) inMemoryOrder(vars []*kernel.Node, offset *kernel.Node) []*kernel.Node {
	known := slopes{b, map[slopeKey]size.Size{}}
	further := func(v, w *kernel.Node) bool {
		x, y := b.Sizes.Abs(known.of(offset, v)), b.Sizes.Abs(known.of(offset, w))
		return y != size.Zero && (x == size.Zero || b.Sizes.Less(y, x))
	}
	vars = slices.Clone(vars)
	for i := range vars {
		for j := i; j > 0 && further(vars[j], vars[j-1]); j-- {
			vars[j], vars[j-1] = vars[j-1], vars[j]
		}
	}
	return vars
}

// merged joins the neighbours among vars that can run as one loop, and returns the variables that are left.
func (b *Builder) merged(l *loop, vars []*kernel.Node) (left []*kernel.Node) {
	for _, outer := range slices.Backward(vars) {
		if len(left) == 0 || outer == l.pinned || left[0] == l.pinned || !b.mergeable(l, outer, left[0]) {
			left = slices.Insert(left, 0, outer)
			continue
		}
		for _, f := range l.formulas() {
			*f = b.nodes.Substitute(*f, idOf(outer), b.nodes.Int(dtype.Int64, 0))
		}
		left[0] = b.variable(idOf(left[0]), b.Sizes.Mul(extentOf(outer), extentOf(left[0])), isWidth(outer) && isWidth(left[0]))
	}
	return left
}

// mergeable reports whether two loops can run as one. For a row-major [m,n] operand, the offset i·n + j becomes k in
// [0, m·n). That needs a step of outer to be as many steps of inner as inner has, wherever either is read.
func (b *Builder) mergeable(l *loop, outer, inner *kernel.Node) bool {
	known := slopes{b, map[slopeKey]size.Size{}}
	var pairs [][2]size.Size
	compare := func(n *kernel.Node) {
		pairs = append(pairs, [2]size.Size{known.of(n, outer), b.Sizes.Mul(known.of(n, inner), extentOf(inner))})
	}
	for _, f := range l.formulas() {
		compare(*f)
		kernel.Walk(func(n *kernel.Node) {
			if !isLinear(n) {
				for _, arg := range n.Operands() {
					compare(arg)
				}
			}
		}, *f)
	}
	// A slope of 0 beside another settles it without a guard.
	return !slices.ContainsFunc(pairs, func(p [2]size.Size) bool { return (p[0] == size.Zero) != (p[1] == size.Zero) }) &&
		!slices.ContainsFunc(pairs, func(p [2]size.Size) bool { return !b.Sizes.Equal(p[0], p[1]) })
}

func isLinear(n *kernel.Node) bool {
	return n.Type == dtype.Int64 && (n.Op == ir.Add || n.Op == ir.Mul && (n.Args[1].Op == opSize || n.Args[1].IsInt(-1)))
}

// slopes remembers how much the linear part of a value grows with each variable.
type slopes struct {
	*Builder
	found map[slopeKey]size.Size
}

type slopeKey struct {
	node *kernel.Node
	v    kernel.Var
}

func (known slopes) of(n, v *kernel.Node) size.Size {
	switch {
	case n.IsVar(idOf(v)):
		return size.One
	case !n.Vars.Has(idOf(v)) || !isLinear(n):
		return size.Zero
	case n.Op == ir.Mul && n.Args[1].Op == opSize:
		return known.Sizes.Mul(known.of(n.Args[0], v), size.Size(n.Args[1].Bits))
	case n.Op == ir.Mul:
		return known.Sizes.Mul(known.of(n.Args[0], v), size.MinusOne)
	}
	slope, found := known.found[slopeKey{n, idOf(v)}]
	if !found {
		slope = known.Sizes.Add(known.of(n.Args[0], v), known.of(n.Args[1], v))
		known.found[slopeKey{n, idOf(v)}] = slope
	}
	return slope
}
