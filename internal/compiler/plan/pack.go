package plan

import (
	"slices"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/ir"
)

// The distances of many points to a few centres read centres[q,d] with d innermost. Lanes along d would have to be
// folded for each pair. A transposed copy lets them run along q, as a matrix product packs one of its factors.

const (
	// leastPackedLanes fills most of a vector.
	leastPackedLanes = 12
	// leastReuse is how often a copy must be read to repay its making.
	leastReuse = 16
)

// packOperands transposes the small operands of the innermost reductions of l, where that frees them of gathers.
func (b *Builder) packOperands(l *loop) {
	if b.segments != nil || l.key != nil || l.inOrder || len(l.over) > 1 {
		return
	}
	around := slices.Concat(l.dims, l.over)
	for i := range l.accumulators {
		term := &l.accumulators[i].Term
		inners := kernel.Outermost(kernel.IsLoop, *term)
		if len(inners) == 0 && len(l.over) == 1 {
			*term = b.packed(*term, l.dims, l.over[0])
		}
		for _, inner := range inners {
			s := inner.Spec
			s.Args[0] = b.packed(s.Args[0], around, b.variableOf(inner))
			*term = b.replaced(*term, map[kernel.Spec]*kernel.Node{inner.Spec: b.nodes.Make(s)})
		}
	}
}

// packed returns a term, folded over v, in which no load jumps along the last loop around it, or else the term as it is.
func (b *Builder) packed(term *kernel.Node, around []*kernel.Node, v *kernel.Node) *kernel.Node {
	if len(around) < 2 || kernel.Holds(kernel.IsLoop, term) {
		return term
	}
	outer, q := around[:len(around)-1], around[len(around)-1]
	jumping := kernel.Outermost(func(n *kernel.Node) bool {
		return n.Op == ir.Load && n.Args[0].AccessAlong(idOf(q)) == kernel.Scattered
	}, term)
	both := []*kernel.Node{v, q}
	if len(jumping) == 0 || slices.ContainsFunc(jumping, func(n *kernel.Node) bool { return n.Vars != v.Vars|q.Vars }) ||
		b.Sizes.AtMost(extentOf(q), leastPackedLanes-1) || b.Sizes.AtMost(b.points(outer), leastReuse-1) ||
		b.Sizes.Less(b.LargestArgument(), b.points(both)) {
		return term
	}
	copies := map[kernel.Spec]*kernel.Node{}
	for _, load := range jumping {
		var l loop
		s, packed := b.spill(load, both)
		l.stores, copies[load.Spec] = []store{s}, packed
		dims, last := b.renamed(&l, both[:1], q)
		l.dims = slices.Concat(dims, last)
		b.emit(l)
	}
	return b.replaced(term, copies)
}

// replaced returns root with some of its nodes replaced.
func (b *Builder) replaced(root *kernel.Node, with map[kernel.Spec]*kernel.Node) *kernel.Node {
	return b.nodes.Rewriter(func(s kernel.Spec) *kernel.Node { return with[s] })(root)
}
