package loops

import (
	"slices"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// A core with narrow vectors reads two streams that lie far apart faster than one, if their prefetching is left to it.
// So a long fold whose terms are cheap goes through both halves of its rows at once. That changes the order of a sum,
// so the choice follows from the shape and the code path, and not from the cache or the threads.
const (
	leastHalvedAcross, leastHalvedDown = 1 << 15, 1 << 9 // rows
	leastHalvedBytes                   = 32              // of a row going down: a processor does not follow shorter steps far enough ahead
	streamedNodes                      = 32              // the most in a fold for which memory sets the pace
)

// gainsByHalves reports whether memory sets the pace of the kernel's fold, is read straight through, and comes faster so.
func (g *generator) gainsByHalves() bool {
	r := g.Reduction
	if g.unit.VectorBytes >= 64 { // whose cores read one prefetched stream as fast, and narrow rows faster
		return false
	}
	if r == nil || r.Segments != nil || g.Scans() || g.Scalar || len(g.streamed) == 0 || g.gathersRows || len(g.folds) > 0 {
		return false
	}
	nodes, formulas := 0, g.formulasOf(r.Accumulators)
	kernel.Walk(func(*kernel.Node) { nodes++ }, formulas...)
	return nodes <= streamedNodes && !kernel.Holds(func(n *kernel.Node) bool { return nest.IsElementary(n.Op) || n.Op == ir.Loop }, formulas...)
}

// takesHalves reports whether the kernel's fold gets code for halves, which runs if there are enough rows.
func (g *generator) takesHalves() bool {
	r := g.Reduction
	if !g.gainsByHalves() {
		return false
	}
	if g.across() {
		return !g.class.Bounded() && g.slots > 1
	}
	if g.class.Bounded() && g.class.Most*g.streamed[0].Type.Size() < leastHalvedBytes {
		return false
	}
	// Going down, the halves share their accumulators, which a Step would need in order.
	return g.unrolled() && r.Rounds() && !slices.ContainsFunc(r.Accumulators, func(a kernel.Accumulator) bool { return a.Step != nil })
}

// inHalves splits a fold of at least some rows into two halves, each a multiple of step long. It calls block until row
// reaches limit, the end of the first half; at the same row, second gives the terms of the other half.
// It leaves row past both, so that the caller folds the few rows that remain.
func (g *generator) inHalves(f *fold, row lir.Value, least, step int, block func(limit lir.Value, first, second *fold)) {
	length := g.b.Op(ir.Sub, f.end, f.first)
	g.skipping(lir.Inst{Cond: lir.Less, Args: args{g.general(length)}, Imm: int64(least)}, g.guarded(func() {
		half := g.prepare(g.b.Op(ir.And, g.b.Op(ir.ShiftRight, length, g.int(1)), g.int(-step)), nil)
		limit, first := g.general(g.b.Op(ir.Add, f.first, half)), *f
		first.own = false
		g.while(row, limit, func() { block(limit, &first, g.further(&first, half)) })
		g.emit(lir.Inst{Op: ir.Add, Dst: row, Args: args{row, g.general(half)}})
	}))
}

// foldHalvesAcross gives each half some of the slots of a tile.
func (g *generator) foldHalvesAcross(f *fold, totals [][]lir.Value, row lir.Value, slots int) {
	width := slots / 2 * g.lanes
	g.inHalves(f, row, leastHalvedAcross, width, func(limit lir.Value, first, second *fold) {
		accs := g.started(f, slots)
		g.loop(f.v, row, g.blockEnd(row, limit, nest.BlockLength*width), width, func() {
			g.accumulate(first, g.whole(width), accs[:slots/2])
			g.accumulate(second, g.whole(width), accs[slots/2:])
		})
		g.merge(f, totals[0], g.mergeAll(f, accs))
	})
}

// foldHalvesDown makes each block of half a block from either side.
func (g *generator) foldHalvesDown(f *fold, tile []slot, accs [][]lir.Value, row lir.Value, endBlock func()) {
	g.inHalves(f, row, leastHalvedDown, 1, func(limit lir.Value, first, second *fold) {
		g.loop(f.v, row, g.blockEnd(row, limit, nest.BlockLength/2), 1, func() {
			g.accumulate(first, tile, accs)
			g.accumulate(second, tile, accs)
		})
		endBlock()
	})
}

// takesLinesInHalves reports whether the kernel folds short lines that lie one after another, each by itself.
func (g *generator) takesLinesInHalves() bool {
	return g.across() && g.unrolled() && g.batch == nil && g.When == nil && g.gainsByHalves()
}

// linesInHalves runs v over both halves of its range at once, if the lines come from memory. It leaves position past both.
func (g *generator) linesInHalves(v kernel.Var, position lir.Value) {
	first, end := g.bounds(v)
	g.skipping(g.ifCached(nest.PrefetchLines), g.guarded(func() {
		half := g.prepare(g.b.Op(ir.ShiftRight, g.b.Op(ir.Sub, end, first), g.int(1)), nil)
		other, streamed := g.counter(g.b.Op(ir.Add, first, half)), g.streamed
		g.streamed = nil // so that the lines prefetch nothing
		g.loop(v, position, g.general(g.b.Op(ir.Add, first, half)), 1, func() {
			g.forEachPoint(v + 1)
			g.emit(g.detached(func() { g.forEachPoint(v + 1) }, binding{g.variable(v), other})...)
			g.increment(other, 1)
		})
		g.streamed = streamed
		g.emit(lir.Inst{Op: lir.Move, Dst: position, Args: args{other}})
	}))
}

// further returns f with the terms that lie some rows further on.
func (g *generator) further(f *fold, rows *kernel.Node) *fold {
	later := *f
	later.Accumulators = slices.Clone(f.Accumulators)
	for i, a := range f.Accumulators {
		later.Accumulators[i].Term = g.b.Substitute(a.Term, f.v, g.b.Op(ir.Add, g.variable(f.v), rows))
	}
	return &later
}
