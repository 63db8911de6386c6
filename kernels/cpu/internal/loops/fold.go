package loops

import (
	"slices"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// fold is the kernel's reduction, or a Loop.
type fold struct {
	kernel.Reduction
	v          kernel.Var
	first, end *kernel.Node // prepared
	own        bool         // whether it is the kernel's, which alone prefetches
	// opening, unless it is nil, is a faster way over the first blocks, where there are several. It moves position past them.
	opening func(position lir.Value, endBlock func())
}

func (g *generator) ownFold() *fold {
	f := &fold{Reduction: *g.Reduction, v: kernel.Row, own: true}
	f.first, f.end = g.bounds(kernel.Row)
	return f
}

// foldDown reduces the rows of a tile. Each slot has accumulators of its own.
func (g *generator) foldDown(f *fold, tile, ahead []slot) [][]lir.Value {
	accs := g.started(f, len(tile))
	var identities []*kernel.Node
	for range tile {
		for _, a := range f.Accumulators {
			identities = append(identities, g.prepare(a.Identity, nil))
		}
	}
	if g.takesTurns() {
		f.opening = func(position lir.Value, endBlock func()) { g.foldInTurns(f, tile, ahead, accs, position, endBlock) }
	} else if g.takesHalves() {
		f.opening = func(position lir.Value, endBlock func()) { g.foldHalvesDown(f, tile, accs, position, endBlock) }
	}
	g.inBlocks(f, f.Rounds(), slices.Concat(accs...), identities, true,
		func(position, limit lir.Value) {
			if len(g.BlockLoads()) > 0 {
				g.loopOverRuns(f, tile, accs, position, limit)
			} else {
				g.loopAhead(position, limit, ahead, 1, func(int) { g.accumulate(f, tile, accs) })
			}
		},
		func(totals []lir.Value) {
			for i, own := range slices.Collect(slices.Chunk(totals, len(f.Accumulators))) {
				g.merge(f, own, accs[i])
			}
		})
	return accs
}

// inBlocks has loop run a fold's variable from position up to limit. If the fold rounds and has many terms, that is a
// block at a time, after which the accumulators are added to some totals, and start again.
func (g *generator) inBlocks(f *fold, rounds bool, accs []lir.Value, identities []*kernel.Node, vector bool, loop func(position, limit lir.Value), addTo func(totals []lir.Value)) {
	position, limit := g.counter(f.first), g.general(f.end)
	if !rounds || g.streak != noStreak {
		loop(position, limit)
		return
	}
	restart := func(values []lir.Value) {
		for i, value := range values {
			start, lanes := g.inLanes(identities[i], vector)
			g.move(value, start, identities[i].Type, lanes)
		}
	}
	// Most segments are one block, and never touch the totals.
	length, totals := g.general(g.b.Op(ir.Sub, f.end, f.first)), g.newValues(len(accs))
	endBlock := func() {
		addTo(totals)
		restart(accs)
	}
	g.unless(lir.AtMost, length, nest.BlockLength, func() {
		if restart(totals); f.opening != nil {
			f.opening(position, endBlock)
		}
	})
	next, done := g.newLabel(), g.newLabel()
	block := g.detached(func() {
		loop(position, g.blockEnd(position, limit, nest.BlockLength))
		g.emit(lir.Inst{Op: lir.Branch, Cond: lir.AtMost, Args: args{length}, Imm: nest.BlockLength, Target: done})
		endBlock()
	})
	g.emit(lir.Inst{Op: lir.Label, Target: next})
	g.emit(block...)
	g.emit(lir.Inst{Op: lir.Branch, Cond: lir.Less, Args: args{position, limit}, Target: next})
	for i, acc := range accs {
		_, lanes := g.inLanes(identities[i], vector)
		g.move(acc, totals[i], identities[i].Type, lanes)
	}
	g.emit(lir.Inst{Op: lir.Label, Target: done})
}

// acrossSums is the most accumulators of one result in a fold along the lanes. Cores with short vectors have more adders.
func (g *generator) acrossSums() int { return max(4, 128/g.unit.VectorBytes) }

// foldAcross reduces one line whose rows lie along the lanes. Each result is in the first lane.
func (g *generator) foldAcross(f *fold) []lir.Value {
	if g.unrolled() {
		return g.mergeLanes(f, g.foldUnrolled(f), g.class.Most)
	}
	totals := g.started(f, 1)
	if f.Segments == nil || !g.suitsShortSegments(f) {
		return g.foldLong(f, totals)
	}
	g.foldSegment(f, totals)
	return totals[0]
}

// foldUnrolled reduces a line that one tile covers to one vector.
func (g *generator) foldUnrolled(f *fold) []lir.Value {
	tile := g.rest(1, 0)
	accs := g.started(f, powerOfTwo(min(len(tile), g.acrossSums()/2))) // the next line fills the pipeline
	g.accumulate(f, tile, accs)
	return g.mergeAll(f, accs)
}

func (g *generator) foldLong(f *fold, totals [][]lir.Value) []lir.Value {
	slots := powerOfTwo(min(g.slots, g.acrossSums()))
	row, width := g.counter(f.first), slots*g.lanes
	if f.own && g.takesHalves() {
		g.foldHalvesAcross(f, totals, row, slots)
	}
	g.foldWholeTiles(f, totals, row, g.general(g.b.Op(ir.Add, f.end, g.int(1-width))), slots)
	g.forEachVector(row, f.end, width, func(s slot) { g.accumulate(f, []slot{s}, totals) })
	return g.mergeLanes(f, totals[0], g.lanes)
}

// foldWholeTiles adds a tile at a time to the totals, for as long as row is below limit.
func (g *generator) foldWholeTiles(f *fold, totals [][]lir.Value, row, limit lir.Value, slots int) {
	g.foldWholeTilesBy(f, totals, row, limit, slots, func(accs [][]lir.Value) { g.accumulate(f, g.whole(slots*g.lanes), accs) })
}

// foldWholeTilesBy is foldWholeTiles with another way to add a tile to the accumulators of its block.
func (g *generator) foldWholeTilesBy(f *fold, totals [][]lir.Value, row, limit lir.Value, slots int, step func(accs [][]lir.Value)) {
	width := slots * g.lanes
	g.while(row, limit, func() {
		accs := g.started(f, slots)
		g.loop(f.v, row, g.blockEnd(row, limit, nest.BlockLength*width), width, func() { step(accs) })
		g.merge(f, totals[0], g.mergeAll(f, accs))
	})
}

// mergeAll combines a power of two of sets of accumulators into the first.
func (g *generator) mergeAll(f *fold, accs [][]lir.Value) []lir.Value {
	for half := len(accs) / 2; half > 0; half /= 2 {
		for i := range half {
			g.merge(f, accs[i], accs[half+i])
		}
	}
	return accs[0]
}

// mergeLanes combines the lanes of some accumulators, of which only the first few may differ from the identity, into their first.
func (g *generator) mergeLanes(f *fold, accs []lir.Value, used int) []lir.Value {
	return g.mergeHalves(f, accs, 1, used)
}

// mergeHalves is mergeLanes until some lanes are left.
func (g *generator) mergeHalves(f *fold, accs []lir.Value, left, used int) []lir.Value {
	for half := g.lanes / 2; half >= left; half /= 2 {
		if half < used {
			uppers := make([]lir.Value, len(accs))
			for i, acc := range accs {
				uppers[i] = g.upper(acc, f.Accumulators[i].Identity.Type, half)
			}
			g.merge(f, accs, uppers)
		}
	}
	return accs
}

func (g *generator) upper(x lir.Value, t dtype.Type, half int) lir.Value {
	return g.define(lir.Inst{Op: lir.Upper, Type: t, Lanes: uint8(g.lanes), Args: args{x}, Imm: int64(half)})
}

// any returns a general register that is 0 unless some lane of a prepared mask is set.
func (g *generator) any(n *kernel.Node) lir.Value {
	if !g.varies(n) {
		return g.general(n)
	}
	x := g.vector(n)
	if g.unit.Signs {
		return g.define(lir.Inst{Op: lir.Signs, Type: n.Type, Lane: uint8(g.lanes), Args: args{x}})
	}
	for half := g.lanes / 2; half > 0; half /= 2 {
		x = g.define(lir.Inst{Op: ir.Or, Type: n.Type, From: n.Type, Lanes: uint8(g.lanes), Args: args{x, g.upper(x, n.Type, half)}})
	}
	return g.define(lir.Inst{Op: lir.ToGeneral, Type: n.Type, Args: args{x}})
}

func (g *generator) blockEnd(row, limit lir.Value, length int) lir.Value {
	return g.define(lir.Inst{Op: ir.Min, Args: args{g.define(lir.Inst{Op: ir.Add, Args: args{row}, Imm: int64(length)}), limit}})
}

// started returns some sets of accumulators that hold the identity.
func (g *generator) started(f *fold, sets int) [][]lir.Value {
	accs := make([][]lir.Value, sets)
	for i := range accs {
		accs[i] = g.newValues(len(f.Accumulators))
		for j, a := range f.Accumulators {
			g.move(accs[i][j], g.vector(g.prepare(a.Identity, nil)), a.Identity.Type, g.lanes)
		}
	}
	return accs
}

// accumulate adds the terms of each slot to the sets of accumulators, in turn.
func (g *generator) accumulate(f *fold, tile []slot, accs [][]lir.Value) {
	across := g.along == f.v
	if across && f.own {
		g.prefetch(tile)
	}
	if across {
		tile = g.overlapped(tile)
	}
	steps := make([][]*kernel.Node, len(tile))
	for i, s := range tile {
		terms := f.Terms()
		for j, term := range terms {
			if terms[j] = g.at(s, term); across && (s.count != nil || s.shift != nil) {
				terms[j] = g.b.Op(ir.Where, g.isNew(s, dtype.Signed(term.Type.Size())), terms[j], f.Accumulators[j].Identity)
			}
		}
		if s.readsAll {
			s.count = nil
		}
		for _, a := range f.Accumulators {
			steps[i] = append(steps[i], g.prepare(g.b.Step(a.Stepping(), terms...), s.count))
		}
	}
	g.jam(slices.Concat(steps...))
	for i := range tile {
		g.update(accs[i%len(accs)], nil, steps[i], true)
	}
}

// isNew is the condition that a lane of a partial slot lies in the row, and in no slot before. It compares values of type t.
func (g *generator) isNew(s slot, t dtype.Type) *kernel.Node {
	lane := g.b.Var(t, laneNumber)
	if s.shift != nil {
		return g.b.Op(ir.Less, g.b.Cast(t, g.b.Op(ir.Sub, g.int(-1), s.shift)), lane)
	}
	return g.b.Op(ir.Less, lane, g.b.Cast(t, s.count))
}

// merge combines one set of accumulators into another.
func (g *generator) merge(f *fold, accs, others []lir.Value) {
	next := make([]*kernel.Node, len(accs))
	for i, a := range f.Accumulators {
		next[i] = g.prepare(a.Combine, nil)
	}
	g.update(accs, others, next, true)
}

// update assigns to each accumulator a formula that reads them as the parts of Left, and the others as those of Right.
func (g *generator) update(accs, others []lir.Value, next []*kernel.Node, vector bool) {
	var bound []binding
	for v, values := range [...][]lir.Value{accs, others} {
		for i, value := range values {
			bound = append(bound, binding{g.b.Part(next[i].Type, kernel.Left+kernel.Var(v), i), value})
		}
	}
	g.with(vector, bound, func() {
		values, lanes := make([]lir.Value, len(accs)), 0
		for i, n := range next {
			values[i], lanes = g.inLanes(n, vector)
		}
		for i, n := range slices.Backward(next) {
			code := *g.scope.code
			if last := len(code) - 1; i == len(next)-1 && n.Vars.Has(kernel.Left) && n.Op != ir.Bitcast && last >= 0 && code[last].Dst == values[i] {
				code[last].Dst = accs[i] // nothing else can have seen that value
			} else {
				g.move(accs[i], values[i], n.Type, lanes)
			}
		}
	})
}
