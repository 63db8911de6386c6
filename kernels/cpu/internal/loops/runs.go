package loops

import (
	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// In a block of segments, such as the rows of a mesh, each lane reads a run of values that follows the last lane's.
// A step takes a few values of each run, as a square, and adds them in the order that single steps would.

// rowsOfRunsAtOnce is the side of those squares, or 1 if the terms are too long to be repeated.
func (g *generator) rowsOfRunsAtOnce() int {
	loads := g.BlockLoads()
	if len(loads) == 0 || !g.suitsShortSegments(&fold{Reduction: *g.Reduction}) {
		return 1
	}
	return lir.UnzipBytes / loads[0].Type.Size()
}

// loopOverRuns is loopAhead for a fold with BlockLoads. What it gathers lies on diagonals, each of which is a stream that the
// processor follows by itself.
func (g *generator) loopOverRuns(f *fold, tile []slot, accs [][]lir.Value, position, limit lir.Value) {
	g.atRow(position, func() { g.askFor(g.listLines(1)) })
	steps := func(limit lir.Value, atOnce int) {
		g.loop(kernel.Row, position, limit, atOnce, func() {
			ask := func() { g.askFor(g.blockLines(atOnce)) }
			switch g.streak {
			case noStreak:
				g.skipping(g.ifCached(nest.PrefetchLines), g.detached(ask, binding{g.variable(kernel.Row), position}))
			case prefetchingStreak:
				ask()
			case plainStreak:
			}
			var rows []*fold
			var terms []*kernel.Node
			for row := range atOnce {
				rows = append(rows, g.further(f, g.int(row)))
				terms = append(terms, rows[row].Terms()...)
			}
			g.squares = g.squaresOf(g.stridedLoads(tile, terms))
			for _, row := range rows {
				g.accumulate(row, tile, accs)
			}
			g.squares = nil
		})
	}
	if side := g.rowsOfRunsAtOnce(); side > 1 {
		steps(g.define(lir.Inst{Op: ir.Add, Args: args{limit}, Imm: int64(1 - side)}), side)
	}
	steps(limit, 1)
}

// blockLines lists as many bytes of each of the BlockLoads as some rows take, in the order of memory and some way ahead.
func (g *generator) blockLines(rows int) (lines []line) {
	for _, load := range g.BlockLoads() {
		first, _ := g.bounds(kernel.Row)
		row := g.variable(kernel.Row)
		passed := g.b.Op(ir.Mul, g.b.Op(ir.Sub, row, first), g.int(g.class.Most-1))
		access := g.prepare(g.b.Load(load.Type, int(load.Bits), g.b.Op(ir.Add, g.b.Substitute(load.Args[0], g.Lane, g.int(0)), passed)), nil)
		for skip := 0; skip < rows*g.class.Most*storedType(access).Size(); skip += g.unit.LineBytes {
			lines = append(lines, line{access: access, skip: int64(2*bytesAhead + skip)}) // a block takes several lines at once
		}
	}
	return lines
}
