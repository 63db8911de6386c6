package plan

import (
	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
)

// Some reductions read the result of another over the same terms, and yet need no second pass over them:
//
//	Σ exp(x − c), where c follows from max x: a softmax
//	Σ (x − c)²,   where c follows from Σ x:   a variance

// centred takes the term of a sum apart, if it is exp(x − c) or (x − c)², and c is the same for all terms.
func centred(inner *kernel.Node) (x, c *kernel.Node) {
	term := inner.Args[0]
	squared := term.Op == ir.Mul && term.Args[0] == term.Args[1] && term.Type == dtype.Float32
	if !inner.Args[3].IsSum() || inner.Args[2].Op != ir.Literal || term.Op != ir.Exp && !squared {
		return nil, nil
	}
	if difference := term.Args[0]; difference.Op == ir.Sub && !difference.Args[1].Vars.Has(idOf(inner)) {
		return difference.Args[0], difference.Args[1]
	}
	return nil, nil
}

// partnerOf returns the reduction that can share a pass with one that reads it, or nil.
func (b *Builder) partnerOf(inner *kernel.Node) *kernel.Node {
	x, c := centred(inner)
	if x == nil {
		return nil
	}
	op := ir.Add
	if inner.Args[0].Op == ir.Exp {
		op = ir.Max
	}
	found := kernel.Outermost(kernel.IsLoop, c)
	if len(found) != 1 {
		return nil
	}
	// An infinite term makes the squares NaN, as it does those around a multiple of the sum, but not around any centre.
	if scaled := (c.Op == ir.Mul || c.Op == ir.Div) && c.Args[0] == found[0]; op == ir.Add && !scaled {
		return nil
	}
	if p := found[0]; p.Args[0] == x && p.Bits == inner.Bits && p.Vars == inner.Vars && p.Args[2].Op == ir.Literal &&
		p.Args[3].Op == op && p.Args[3].IsPlain() && b.stored[b.keyOf(p)] == nil {
		return p
	}
	return nil
}

// storePair stores an inner reduction and its partner from one pass.
func (b *Builder) storePair(w toStore, partner *kernel.Node) {
	x, c := centred(w.inner)
	k, t := &b.nodes, x.Type
	c = b.replaced(c, map[kernel.Spec]*kernel.Node{partner.Spec: k.Var(t, kernel.Acc)})
	accumulators, total := b.exponentials(x), b.sumOfExponentials(c)
	if w.inner.Args[0].Op != ir.Exp {
		accumulators, total = b.squares(x, c, b.variableOf(w.inner))
	}
	results := []*kernel.Node{k.Var(t, kernel.Acc), total}
	b.storeResults(w, accumulators, []*kernel.Node{partner, w.inner}, func(i int) *kernel.Node { return results[i] })
}

// exponentials keeps the largest x so far, and the sum of exp(x − largest), which shrinks when a larger one comes.
func (b *Builder) exponentials(x *kernel.Node) []kernel.Accumulator {
	k, t := &b.nodes, x.Type
	largest, otherLargest := k.Part(t, kernel.Left, 0), k.Part(t, kernel.Right, 0)
	sum, otherSum := k.Part(t, kernel.Left, 1), k.Part(t, kernel.Right, 1)

	// A sum is at least 1, so a lower power adds nothing. The floor also stands in for the NaN of two infinities.
	floor := k.Float(t, -20*float64(t.Size()))
	gap := k.Op(ir.Neg, k.Op(ir.Abs, k.Op(ir.Sub, largest, otherLargest)))
	shrink, rises := k.Op(ir.Exp, k.Op(ir.Where, k.Op(ir.Less, floor, gap), gap, floor)), k.Op(ir.Less, largest, otherLargest)
	return []kernel.Accumulator{
		{Term: x, Identity: k.Literal(t, t.Lowest()), Combine: k.Op(ir.Max, largest, otherLargest)},
		{Term: k.Int(t, 1), Identity: k.Int(t, 0), Combine: k.Op(ir.FMA, k.Op(ir.Where, rises, sum, otherSum), shrink, k.Op(ir.Where, rises, otherSum, sum))},
	}
}

// sumOfExponentials is Σ exp(x − c), from the accumulators of exponentials.
func (b *Builder) sumOfExponentials(c *kernel.Node) *kernel.Node {
	k := &b.nodes
	largest, sum := k.Part(c.Type, kernel.Acc, 0), k.Part(c.Type, kernel.Acc, 1)
	if c == largest { // the difference is 0 or NaN
		return k.Op(ir.Add, sum, k.Op(ir.Sub, largest, c))
	}
	return k.Op(ir.Mul, sum, k.Op(ir.Exp, k.Op(ir.Sub, largest, c)))
}

// squares keeps Σ x, and returns Σ (x − c)² from the sums of d and d², where d is x less its first value.
// They are added in float64, so that what cancels costs no digit of a float32.
func (b *Builder) squares(x, c, v *kernel.Node) (accumulators []kernel.Accumulator, total *kernel.Node) {
	const wide = dtype.Float64
	k := &b.nodes
	pivot := k.Cast(wide, k.Substitute(x, idOf(v), k.Int(dtype.Int64, 0)))
	d := k.Op(ir.Sub, k.Cast(wide, x), pivot)
	for i, term := range []*kernel.Node{x, d, k.Op(ir.Mul, d, d)} {
		sum := k.Op(ir.Add, k.Part(term.Type, kernel.Left, i), k.Part(term.Type, kernel.Right, i))
		accumulators = append(accumulators, kernel.Accumulator{Term: term, Identity: k.Int(term.Type, 0), Combine: sum})
	}
	shift, sum := k.Op(ir.Sub, k.Cast(wide, c), pivot), k.Part(wide, kernel.Acc, 1)
	slope := k.Op(ir.Sub, k.Op(ir.Mul, k.Cast(wide, b.known(dtype.Int64, extentOf(v))), shift), k.Op(ir.Add, sum, sum))
	total = k.Op(ir.Add, k.Part(wide, kernel.Acc, 2), k.Op(ir.Mul, shift, slope))
	return accumulators, k.Cast(x.Type, k.Op(ir.Max, total, k.Int(wide, 0)))
}

// shifted makes l the sum of exp(term − shift), as [Reduction.Shift] says. It returns that sum, and the store of the
// shift if l makes that too. One pass costs half as much arithmetic again as two. A processor that reads the
// terms in order gains less than that.
func (b *Builder) shifted(l *reducing, term *kernel.Node, shift Place, at []*kernel.Node) (total *kernel.Node, beside []store) {
	k, t := &b.nodes, term.Type
	acc, zero := k.Var(t, kernel.Acc), k.Int(t, 0)
	masked := k.Op(ir.Equal, acc, k.Literal(t, t.Lowest()))
	beside = []store{b.storeAt(shift, at, k.Op(ir.Where, masked, zero, acc))}
	gathers := func(n *kernel.Node) bool { return n.Op == ir.Load && kernel.Holds(kernel.IsLoad, n.Args[0]) }
	if !b.call.onHost || kernel.Holds(gathers, term) {
		l.accumulators = b.exponentials(term)
		return k.Op(ir.Where, masked, zero, b.sumOfExponentials(acc)), beside
	}
	largest := l.loop
	largest.accumulators, largest.stores = []kernel.Accumulator{b.newFold(ir.Maximum, t, nil).of(term)}, beside
	b.write(largest)
	l.accumulators = []kernel.Accumulator{b.newFold(ir.Sum, t, nil).of(k.Op(ir.Exp, k.Op(ir.Sub, term, b.load(shift, at))))}
	return acc, nil
}
