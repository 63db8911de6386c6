package loops

import (
	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// This file folds across segments. Most are short, and the processor cannot foresee a branch on their length. A wrong
// guess also throws away the gathers that were on their way. So where it can, a segment takes no such branch: it reads
// on into the next segments, which will need those elements soon, and leaves their terms out.

const (
	// scalarRows is the length up to which a segment that gathers is folded in one lane. The rows of most meshes are no longer.
	scalarRows = 7
	// fewRows is the length up to which that takes no branch.
	fewRows = 4
	// learntRows is the most rows in all for which a processor learns the branches, if a call is repeated.
	learntRows = 1 << 16
)

// suitsShortSegments reports whether the terms of a fold over segments are cheap enough for their code to be repeated.
func (g *generator) suitsShortSegments(f *fold) bool {
	nodes, formulas := 0, g.formulasOf(f.Accumulators)
	kernel.Walk(func(*kernel.Node) { nodes++ }, formulas...)
	return len(g.folds) == 0 && nodes <= tileNodes/2 && !kernel.Holds(func(n *kernel.Node) bool { return nest.IsElementary(n.Op) }, formulas...)
}

// foldSegment leaves each result in the first lane of the totals.
func (g *generator) foldSegment(f *fold, totals [][]lir.Value) {
	length := g.b.Op(ir.Sub, f.end, f.first)
	// The short way comes first in the code, so that the long one can have the registers that it is done with.
	byLength := func(most int, short, long func()) {
		g.either(lir.Inst{Cond: lir.AtLeast, Args: args{g.general(length)}, Imm: int64(most + 1)}, long, short)
	}
	switch {
	case g.streak != noStreak:
		g.retiled(tiling{along: f.v, lanes: 1, slots: 1}, func() {
			g.loop(f.v, g.counter(f.first), g.general(f.end), 1, func() { g.accumulate(&fold{Reduction: f.Reduction, v: f.v}, []slot{{}}, totals) })
		})
		return
	case g.foldsInOneLane():
		byLength(scalarRows, func() { g.foldInOneLane(f, totals) }, func() { g.foldGathering(f, totals) })
		return
	case len(g.scattered) > 0:
		g.foldGathering(f, totals)
		return
	}
	lanes := min(g.lanes, segmentLanes)
	byLength(lanes, func() {
		g.retiled(tiling{along: f.v, lanes: lanes, slots: 1}, func() {
			g.atRow(g.general(f.first), func() { g.accumulate(f, []slot{{count: length}}, totals) })
			g.mergeLanes(f, totals[0], lanes)
		})
	}, func() { g.foldLong(f, totals) })
}

// foldsInOneLane reports whether segments of up to scalarRows are folded so. A short vector wastes less than another branch.
func (g *generator) foldsInOneLane() bool {
	return len(g.scattered) > 0 && (!g.unit.Gathers || g.lanes > fewRows)
}

// pastLearning is 1 if the kernel has more than learntRows, and otherwise 0.
func (g *generator) pastLearning() *kernel.Node {
	return g.b.Op(ir.Min, g.b.Op(ir.Max, g.b.Op(ir.Add, g.word(g.Last(kernel.Row)), g.int(-learntRows)), g.int(0)), g.int(1))
}

func (g *generator) atRow(row lir.Value, body func()) {
	g.emit(g.detached(body, binding{g.variable(kernel.Row), row})...)
}

// readableBefore bounds where a run of so many rows may start, if it is to end within the kernel's rows.
func (g *generator) readableBefore(rows int) *kernel.Node {
	return g.b.Op(ir.Add, g.word(g.Last(kernel.Row)), g.int(2-rows))
}

// foldInOneLane is unrolled, and each of its ways gives the same bits. It asks once for the lines of its streams.
// Asking for what it gathers would double its time on a mesh.
func (g *generator) foldInOneLane(f *fold, totals [][]lir.Value) {
	plain, first, length := *f, g.general(f.first), g.general(g.b.Op(ir.Sub, f.end, f.first))
	plain.own = false
	between := func(least, most int) func() {
		return func() {
			done := g.newLabel()
			for row := range most {
				if row >= least {
					g.emit(lir.Inst{Op: lir.Branch, Cond: lir.AtMost, Args: args{length}, Imm: int64(row), Target: done})
				}
				g.atRow(first, func() { g.accumulate(&plain, []slot{{lane: row}}, totals) })
			}
			g.emit(lir.Inst{Op: lir.Label, Target: done})
		}
	}
	many := g.pastLearning() // or else every segment takes the branches
	branches := lir.Inst{Cond: lir.AtLeast, Args: args{first, g.general(g.b.Op(ir.Mul, g.readableBefore(fewRows), many))}}
	g.retiled(tiling{along: f.v, lanes: 1, slots: 1}, func() {
		g.atRow(first, func() { g.prefetchLines([]slot{{}}) })
		g.either(lir.Inst{Cond: lir.AtMost, Args: args{length}, Imm: fewRows}, func() {
			g.either(branches, between(0, fewRows), func() { g.atRow(first, func() { g.foldFew(f, totals[0]) }) })
		}, between(fewRows+1, scalarRows))
	})
}

// rowsLeft is the number from the current row to the end of the segment.
func (g *generator) rowsLeft(f *fold) *kernel.Node { return g.b.Op(ir.Sub, f.end, g.variable(f.v)) }

// foldFew takes fewRows steps, and keeps the outcome of those that lie in the segment.
func (g *generator) foldFew(f *fold, accs []lir.Value) {
	for row := range fewRows {
		terms, steps := f.Terms(), make([]*kernel.Node, len(accs))
		for i, term := range terms {
			terms[i] = g.at(slot{lane: row}, term)
		}
		for i, a := range f.Accumulators {
			t := dtype.Signed(a.Identity.Type.Size())
			within := g.b.Op(ir.Less, g.b.Int(t, int64(row)), g.b.Cast(t, g.rowsLeft(f)))
			steps[i] = g.prepare(g.b.Op(ir.Where, within, g.b.Step(a.Stepping(), terms...), g.b.Part(a.Identity.Type, kernel.Left, i)), nil)
		}
		g.update(accs, nil, steps, true)
	}
}

// foldGathering is foldLong with a last vector that is gathered whole, since a gather branches for each lane that it may leave out.
// Where the cache holds what is gathered, the loops have nothing to test. All of them give the same bits.
func (g *generator) foldGathering(f *fold, totals [][]lir.Value) {
	row, limit := g.counter(f.first), g.define(lir.Inst{Op: ir.Add, Args: args{g.general(f.end)}, Imm: int64(-g.lanes)})
	asks := g.b.Op(ir.Min, g.b.Op(ir.And, g.word(g.Prefetching()), g.int(-nest.PrefetchLanes)), g.int(1)) // 1 or 0
	plainest := g.b.Op(ir.Mul, g.b.Op(ir.Sub, g.int(1), asks), g.int(nest.BlockLength*g.lanes))
	step := func(s slot, accs [][]lir.Value) {
		if len(g.indirect) == 0 { // asking for the streams costs no more than testing whether to
			g.askFor(g.laterLines([]slot{s}, 0, 0, nest.NoLane))
		} else {
			g.prefetchLines([]slot{s})
		}
		g.accumulate(&fold{Reduction: f.Reduction, v: f.v}, []slot{s}, accs)
	}
	oneBlock := func() { g.loop(f.v, row, limit, g.lanes, func() { step(slot{}, totals) }) }
	manyBlocks := func() { g.foldWholeTilesBy(f, totals, row, limit, 1, func(accs [][]lir.Value) { step(slot{}, accs) }) }
	asking := func() {
		g.foldWholeTiles(f, totals, row, limit, 1)
		g.atRow(row, func() { g.prefetchLanes([]slot{{}}) })
	}
	g.either(lir.Inst{Cond: lir.Less, Args: args{g.general(plainest), g.general(g.b.Op(ir.Sub, f.end, f.first))}},
		func() {
			g.either(lir.Inst{Cond: lir.Equal, Args: args{g.general(asks)}}, manyBlocks, func() { g.seldom(asking) })
		}, oneBlock)
	last := func(readsAll bool) func() {
		return func() { g.atRow(row, func() { step(slot{count: g.rowsLeft(f), readsAll: readsAll}, totals) }) }
	}
	g.either(lir.Inst{Cond: lir.AtLeast, Args: args{row, g.general(g.readableBefore(g.lanes))}}, func() { g.seldom(last(false)) }, last(true))
	g.mergeLanes(f, totals[0], g.lanes)
}
