package loops

import (
	"slices"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// Most of the time of a short line goes into merging its lanes, and finishing its total in one lane. So a batch of
// lines is merged in pairs, until one vector holds a total in each lane. The order of each sum is that of mergeLanes.

// batchVectors is the length of the longest line that is batched.
const batchVectors = 2

// batch is how the totals of several lines are finished. Its lanes run along the last parallel loop.
type batch struct {
	tiling
	nest *nest.Nest   // without the rare arms of its stores
	rare *kernel.Node // an integer that is not 0 where a line needs such an arm
}

// chooseBatch returns nil if each line is better finished alone.
func (g *generator) chooseBatch() *batch {
	if !g.foldsShortLines() {
		return nil
	}
	k, n, v := *g.Kernel, *g.Nest, kernel.Var(len(g.Dims)-1)
	n.Kernel, n.Lane, k.Stores = &k, v, slices.Clone(k.Stores)
	b := &batch{tiling{along: v, lanes: min(g.lanes, 2*lir.UnzipBytes/g.totalBytes()), slots: 1}, &n, g.b.Int(dtype.Int32, 0)}
	usual := g.b.Rewriter(func(s kernel.Spec) *kernel.Node {
		if s.Op != ir.Rarely {
			return nil
		}
		b.rare = g.b.Op(ir.Where, s.Args[0], g.b.Int(dtype.Int32, 1), b.rare)
		return s.Args[2]
	})
	var roots []*kernel.Node
	for i, s := range k.Stores {
		k.Stores[i].Value = usual(s.Value)
		roots = append(roots, k.Stores[i].Value, g.destination(i), g.b.Var(s.Value.Type, kernel.Acc), b.rare)
	}
	unfit := func(n *kernel.Node) bool {
		return n.Op == ir.Loop || n.Op == opFold || n.Op == ir.Load && n.Args[0].Vars.Has(v) && n.Args[0].AccessAlong(v) != kernel.Contiguous
	}
	if kernel.Holds(unfit, roots...) || slices.ContainsFunc(k.Stores, func(s kernel.Store) bool { return !s.Address.Vars.Has(v) }) {
		return nil
	}
	fits := false
	g.retiled(b.tiling, func() {
		g.chooseTile(roots, false, 1)
		fits = g.lanes >= b.lanes
	})
	if !fits {
		return nil
	}
	return b
}

// foldsShortLines reports whether the kernel folds across lines that fill a vector or two, with terms that are cheap to repeat.
func (g *generator) foldsShortLines() bool {
	if !g.across() || !g.unrolled() || g.When != nil || g.InOrder() || g.Dims[len(g.Dims)-1].Extent.IsInt(1) {
		return false
	}
	accumulators := g.Reduction.Accumulators
	long := func(n *kernel.Node) bool { return n.Op == ir.Loop || n.Op == opFold || nest.IsElementary(n.Op) }
	return g.lanes/2 < g.class.Most && g.class.Most <= batchVectors*g.lanes && g.lanes*g.totalBytes() >= lir.UnzipBytes &&
		!slices.ContainsFunc(accumulators, func(a kernel.Accumulator) bool { return a.Identity.Type.Size() != g.totalBytes() }) &&
		!kernel.Holds(long, g.formulasOf(accumulators)...)
}

func (g *generator) totalBytes() int { return g.Reduction.Accumulators[0].Identity.Type.Size() }

// forEachBatch emits the last parallel loop. The lines that are left over are finished alone, and so are those of a
// batch that needs a rare arm.
func (g *generator) forEachBatch(b *batch) {
	first, end := g.bounds(b.along)
	position, limit, next := g.counter(first), g.general(end), g.newLabel()
	lastWhole := g.general(g.b.Op(ir.Add, end, g.int(-b.lanes)))
	g.while(position, limit, func() {
		g.skipping(lir.Inst{Cond: lir.Less, Args: args{lastWhole, position}}, g.detached(func() {
			g.finishBatch(b, g.foldBatch(b, position), func() {
				g.increment(position, b.lanes)
				g.emit(lir.Inst{Op: lir.Branch, Target: next})
			})
		}, binding{g.variable(b.along), position}))
		g.loop(b.along, position, g.blockEnd(position, limit, b.lanes), 1, func() { g.forEachPoint(b.along + 1) })
		g.emit(lir.Inst{Op: lir.Label, Target: next})
	})
}

// foldBatch returns a vector for each accumulator, with a lane for each line from position on.
func (g *generator) foldBatch(b *batch, position lir.Value) []lir.Value {
	f, inPart := g.ownFold(), lir.UnzipBytes/g.totalBytes()
	line := func(i int) (accs []lir.Value) {
		at := g.define(lir.Inst{Op: ir.Add, Args: args{position}, Imm: int64(i)})
		g.emit(g.detached(func() { accs = g.mergeHalves(f, g.foldUnrolled(f), b.lanes, g.class.Most) }, binding{g.variable(b.along), at})...)
		return accs
	}
	var lines func(first, count int) []lir.Value
	lines = func(first, count int) []lir.Value {
		switch {
		case count > 1:
			return g.mergePair(b, f, lines(first, count/2), lines(first+count/2, count/2), inPart/count)
		case b.lanes > inPart:
			return g.mergePair(b, f, line(first), line(first+inPart), inPart)
		}
		return line(first)
	}
	return lines(0, inPart)
}

// mergePair combines each even run of lanes with the next, and so makes one set of accumulators of two.
func (g *generator) mergePair(b *batch, f *fold, x, y []lir.Value, run int) []lir.Value {
	var sides [2][]lir.Value
	for side := range sides {
		for i, a := range f.Accumulators {
			in := lir.Inst{Op: lir.Unzip, Type: a.Identity.Type, Lanes: uint8(b.lanes), Args: args{x[i], y[i]}, Imm: int64(run), Lane: uint8(side)}
			sides[side] = append(sides[side], g.define(in))
		}
	}
	g.retiled(b.tiling, func() { g.merge(f, sides[0], sides[1]) })
	return sides[0]
}

// finishBatch stores the results and emits done, unless a line needs a rare arm.
func (g *generator) finishBatch(b *batch, totals []lir.Value, done func()) {
	alone := g.Nest
	g.Nest = b.nest
	defer func() { g.Nest = alone }()
	store := func() {
		g.storeResults([]slot{{}}, [][]lir.Value{totals})
		done()
	}
	g.retiled(b.tiling, func() {
		if b.rare.IsInt(0) {
			store()
			return
		}
		var rare lir.Value
		g.with(true, g.asResults(totals), func() { rare = g.any(g.prepare(g.at(slot{}, b.rare), nil)) })
		g.unless(lir.NotEqual, rare, 0, store)
	})
}
