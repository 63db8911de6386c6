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

// takesTurns reports whether the kernel's fold is such a one. It counts the sums of the largest tile, also for heads that
// are left over and go alone: which those are depends on the number of threads, and turns change the order of a sum.
func (g *generator) takesTurns() bool {
	r := g.Reduction
	if r == nil || g.across() || g.Scans() || g.Scalar || !r.Rounds() || !g.unrolled() {
		return false
	}
	heads, _ := g.headsAtOnce()
	return len(g.rest(heads, 0))*len(r.Accumulators) <= narrowSums &&
		g.gathersRows && len(g.BlockLoads()) == 0 && g.suitsShortSegments(&fold{Reduction: *r}) && !kernel.Holds(kernel.IsLoop, g.Roots()...)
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
