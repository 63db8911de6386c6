package loops

import (
	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// scanner emits a scan. It holds the fold of the rows so far, for each slot of a tile that goes down, or once for a
// line that goes across. Where that rounds, it is in two parts, so that no more than a block is added in a row.
type scanner struct {
	*generator
	fold           *fold
	recent, blocks [][]lir.Value // blocks may be nil
}

// acrossScanSlots is how many vectors one step of a long line covers. More only make the code longer.
const acrossScanSlots = 4

func (g *generator) newScanner(sets int) *scanner {
	s := &scanner{generator: g, fold: g.ownFold()}
	if s.recent = g.started(s.fold, sets); s.fold.Rounds() {
		s.blocks = g.started(s.fold, sets)
	}
	return s
}

// scanDown scans the lines of a tile, each in a lane of its own.
func (g *generator) scanDown(tile, ahead []slot) {
	s := g.newScanner(len(tile))
	s.forSteps(g.counter(s.fold.first), g.general(s.fold.end), 1, func() {
		g.prefetch(ahead)
		totals := make([][]lir.Value, len(tile))
		for i, at := range tile {
			recent, term := s.recent[i], []lir.Value{s.term(at)}
			if s.fold.Running == kernel.Inclusive {
				g.merge(s.fold, recent, term)
			}
			if totals[i] = []lir.Value{s.afterBlocks(i, s.copyOf(recent[0]))}; s.fold.Running == kernel.Exclusive {
				g.merge(s.fold, recent, term)
			}
		}
		g.storeResults(tile, totals)
	})
}

// scanAcross scans one line whose rows lie along the lanes.
func (g *generator) scanAcross() {
	if g.unrolled() {
		(&scanner{generator: g, fold: g.ownFold()}).scanTile(g.rest(1, 0))
		return
	}
	s, width := g.newScanner(1), min(g.slots, acrossScanSlots)*g.lanes
	row := g.counter(s.fold.first)
	s.forSteps(row, g.general(g.b.Op(ir.Add, s.fold.end, g.int(1-width))), width, func() {
		g.prefetch(g.whole(width))
		s.scanTile(g.whole(width))
	})
	g.forEachVector(row, s.fold.end, width, func(at slot) { s.scanTile([]slot{at}) })
}

// forSteps runs body for each step of the rows, and closes a block after so many.
func (s *scanner) forSteps(row, limit lir.Value, step int, body func()) {
	if s.blocks == nil {
		s.loop(kernel.Row, row, limit, step, body)
		return
	}
	s.while(row, limit, func() {
		s.loop(kernel.Row, row, s.blockEnd(row, limit, nest.BlockLength*step), step, body)
		for i, recent := range s.recent {
			s.merge(s.fold, s.blocks[i], recent)
			s.move(recent[0], s.identity(), s.valueType(), s.lanes)
		}
	})
}

// scanTile scans and stores some vectors that follow each other. A lane that takes no part changes only later ones.
func (s *scanner) scanTile(tile []slot) {
	before, totals := lir.None, make([][]lir.Value, len(tile))
	if s.recent != nil {
		before = s.recent[0][0]
	}
	for i, at := range tile {
		x := s.term(at)
		for distance := 1; distance < s.lanes && (!s.unrolled() || at.lane+distance < s.class.Most); distance *= 2 {
			x = s.combined(s.slide(x, distance), x)
		}
		own := x
		if s.fold.Running == kernel.Exclusive {
			own = s.slide(x, 1)
		}
		totals[i] = []lir.Value{s.afterBlocks(0, s.combined(before, own))}
		if s.recent != nil || i < len(tile)-1 {
			last := s.define(lir.Inst{Op: lir.SplatLast, Type: s.valueType(), Lanes: uint8(s.lanes), Args: args{x}})
			before = s.combined(before, last)
		}
	}
	s.storeResults(tile, totals)
	if s.recent != nil {
		s.move(s.recent[0][0], before, s.valueType(), s.lanes)
	}
}

func (s *scanner) valueType() dtype.Type { return s.fold.Accumulators[0].Identity.Type }

func (s *scanner) identity() lir.Value {
	return s.vector(s.prepare(s.fold.Accumulators[0].Identity, nil))
}

func (s *scanner) term(at slot) lir.Value {
	return s.vector(s.prepare(s.at(at, s.fold.Accumulators[0].Term), at.count))
}

func (s *scanner) copyOf(x lir.Value) lir.Value {
	return s.define(lir.Inst{Op: lir.Move, Type: s.valueType(), Lanes: uint8(s.lanes), Args: args{x}})
}

func (s *scanner) slide(x lir.Value, distance int) lir.Value {
	return s.define(lir.Inst{Op: lir.Slide, Type: s.valueType(), Lanes: uint8(s.lanes), Args: args{x, s.identity()}, Imm: int64(distance)})
}

func (s *scanner) afterBlocks(set int, recent lir.Value) lir.Value {
	if s.blocks == nil {
		return recent
	}
	return s.combined(s.blocks[set][0], recent)
}

// combined returns left ⊕ right, or right if left is None.
func (s *scanner) combined(left, right lir.Value) (result lir.Value) {
	if left == lir.None {
		return right
	}
	t := s.valueType()
	s.with(true, []binding{{s.b.Var(t, kernel.Left), left}, {s.b.Var(t, kernel.Right), right}}, func() {
		result = s.vector(s.prepare(s.fold.Accumulators[0].Combine, nil))
	})
	return result
}
