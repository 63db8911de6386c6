package loops

import (
	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// A fold down narrow gathered rows has so few sums that each addition would wait for the one before. So its whole
// blocks take several rows in a step, and give them to two sets of accumulators in turn.
const narrowSums, narrowStep = 4, 4

// takesTurns reports whether the kernel's fold is such a one, in a tile of some slots.
func (g *generator) takesTurns(slots int) bool {
	r := g.Reduction
	return r != nil && !g.across() && !g.Scans() && !g.Scalar && r.Rounds() && slots*len(r.Accumulators) <= narrowSums && g.unrolled() &&
		len(g.indirect) > 0 && len(g.BlockLoads()) == 0 && g.suitsShortSegments(&fold{Reduction: *r}) && !kernel.Holds(kernel.IsLoop, g.Roots()...)
}

// foldInTurns takes each block but the last.
func (g *generator) foldInTurns(f *fold, tile, ahead []slot, accs [][]lir.Value, position lir.Value, endBlock func()) {
	g.while(position, g.general(g.b.Op(ir.Add, f.end, g.int(-nest.BlockLength))), func() {
		sets := [][][]lir.Value{accs, g.started(f, len(tile))}
		end := g.define(lir.Inst{Op: ir.Add, Args: args{position}, Imm: nest.BlockLength})
		g.loopAhead(position, end, ahead, narrowStep, func(row int) { g.accumulate(g.further(f, g.int(row)), tile, sets[row%2]) })
		for i := range accs {
			g.merge(f, accs[i], sets[1][i])
		}
		endBlock()
	})
}
