package loops

import (
	"slices"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// forEachBatch emits the loop over the lines. Those that are left over are finished alone, and so are those of a
// batch that needs a rare arm. Lines that gather have two versions, so that neither tests whether to prefetch, or how far it may.
func (g *generator) forEachBatch(b *batch) {
	_, end := g.bounds(b.along)
	if !g.across() || len(g.indirect) == 0 || slices.ContainsFunc(g.indirect, func(l nest.IndirectLoad) bool { return l.Along != b.along }) {
		g.batchesBefore(b, noStreak, end)
		return
	}
	apart := func(kind streak, end *kernel.Node) func() {
		return func() { g.emit(g.guarded(func() { g.batchesBefore(b, kind, end) })...) }
	}
	safeEnd := g.b.Op(ir.Min, end, g.b.Op(ir.Sub, g.word(g.Last(b.along)), g.int(g.mostRowsAhead())))
	g.either(g.ifCached(nest.PrefetchLines), apart(plainStreak, end), apart(prefetchingStreak, safeEnd))
}

// batchesBefore is forEachBatch with batches, of some kind, only up to a line.
func (g *generator) batchesBefore(b *batch, kind streak, endOfBatches *kernel.Node) {
	first, end := g.bounds(b.along)
	position, limit, next := g.counter(first), g.general(end), g.newLabel()
	lastWhole := g.general(g.b.Op(ir.Add, endOfBatches, g.int(-b.lanes)))
	g.while(position, limit, func() {
		g.skipping(lir.Inst{Cond: lir.Less, Args: args{lastWhole, position}}, g.detached(func() {
			var totals []lir.Value
			g.streak = kind
			for _, f := range b.folds {
				g.retiled(f.tiling, func() { totals = append(totals, g.foldBatch(b, f.fold, position)...) })
			}
			g.streak = noStreak
			g.finishBatch(b, totals, position, func() {
				g.increment(position, b.lanes)
				g.emit(lir.Inst{Op: lir.Branch, Target: next})
			})
		}, binding{g.variable(b.along), position}))
		g.loop(b.along, position, g.blockEnd(position, limit, b.lanes), 1, func() { g.forEachPoint(b.along + 1) })
		g.emit(lir.Inst{Op: lir.Label, Target: next})
	})
}

// foldBatch returns a vector for each accumulator, with a lane for each line from position on.
func (g *generator) foldBatch(b *batch, f *fold, position lir.Value) []lir.Value {
	inPart := lir.UnzipBytes / f.totalBytes()
	line := func(i int) (accs []lir.Value) {
		g.atLine(b, position, i, func() { accs = g.mergeHalves(f, g.foldUnrolled(f), b.lanes, g.class.Most) })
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

// atLine emits body for the i-th line of the batch at position.
func (g *generator) atLine(b *batch, position lir.Value, i int, body func()) {
	at := g.define(lir.Inst{Op: ir.Add, Args: args{position}, Imm: int64(i)})
	g.emit(g.detached(body, binding{g.variable(b.along), at})...)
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
func (g *generator) finishBatch(b *batch, totals []lir.Value, position lir.Value, done func()) {
	alone := g.Nest
	g.Nest = b.nest
	defer func() { g.Nest = alone }()
	var bound []binding
	for _, f := range b.folds {
		for _, a := range f.Accumulators {
			bound = append(bound, binding{g.b.Part(a.Identity.Type, kernel.Acc, len(bound)), totals[len(bound)]})
		}
	}
	withTotals := func(body func()) { g.retiled(b.tiling, func() { g.with(true, bound, body) }) }
	store := func() {
		if b.ofRow == nil {
			g.retiled(b.tiling, func() { g.storeResults([]slot{{}}, [][]lir.Value{totals}) })
		} else {
			var values []binding
			withTotals(func() {
				for i, n := range b.ofRow {
					values = append(values, binding{g.b.Part(n.Type, kernel.Acc, i), g.vector(g.prepare(g.at(slot{}, n), nil))})
				}
			})
			g.mapRows(b, position, 0, b.lanes, values)
		}
		done()
	}
	if b.rare.IsInt(0) {
		store()
		return
	}
	var rare lir.Value
	withTotals(func() { rare = g.any(g.prepare(g.at(slot{}, b.rare), nil)) })
	g.unless(lir.NotEqual, rare, 0, store)
}

// mapRows stores some rows of a batch. The first lanes of the values belong to them.
func (g *generator) mapRows(b *batch, position lir.Value, first, count int, values []binding) {
	if count == 1 {
		g.atLine(b, position, first, func() { g.with(false, values, g.forEachTile) })
		return
	}
	half, uppers := count/2, slices.Clone(values)
	g.mapRows(b, position, first, half, values)
	g.retiled(b.tiling, func() {
		for i, v := range values {
			uppers[i].value = g.upper(v.value, v.variable.Type, half)
		}
	})
	g.mapRows(b, position, first+half, half, uppers)
}
