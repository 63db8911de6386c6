package loops

import (
	"slices"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// A fold down narrow rows has so few sums that each addition would wait for the one before. So its whole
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
		(g.gathersRows || g.streamsTinyRows()) && len(g.BlockLoads()) == 0 && g.suitsShortSegments(&fold{Reduction: *r}) && !kernel.Holds(kernel.IsLoop, g.Roots()...)
}

// streamsTinyRows reports whether several rows of a fold share each line that it reads, so that its one sum is slower than memory.
func (g *generator) streamsTinyRows() bool {
	return len(g.streamed) > 0 && g.Segmented() == nil && g.Heads < 2 && !g.takesHalves() && 2*g.streamedRowBytes() <= cacheLine
}

// cacheLine stands for Unit.LineBytes, which must not decide the order of a sum.
const cacheLine = 64

func (g *generator) streamedRowBytes() int {
	return g.class.Most * g.Operands[g.streamed[0].Bits].Type.Size()
}

// prefetchTinyRows asks once for each line of some rows, which mostly lie one after another.
func (g *generator) prefetchTinyRows(tile []slot, rows int) {
	var lines []line
	for _, l := range g.streamedLines(tile) {
		l.near = false // in turns, the fold has time to wait for the second-level cache
		for left := rows * g.streamedRowBytes(); left > 0; left -= g.unit.LineBytes {
			lines = append(lines, l)
			l.skip += int64(g.unit.LineBytes)
		}
	}
	g.skipping(g.ifCached(nest.PrefetchLines), g.detached(func() { g.askFor(slices.DeleteFunc(lines, line.isGathered)) }))
}

// foldInTurns takes each block but the last.
func (g *generator) foldInTurns(f *fold, tile, ahead []slot, accs [][]lir.Value, position lir.Value, endBlock func()) {
	g.while(position, g.general(g.b.Op(ir.Add, f.end, g.int(-nest.BlockLength))), func() {
		sets := [][][]lir.Value{accs, g.started(f, len(tile))}
		end := g.define(lir.Inst{Op: ir.Add, Args: args{position}, Imm: nest.BlockLength})
		step := func(row int) { g.accumulate(g.further(f, g.int(row)), tile, sets[row%2]) }
		if g.gathersRows {
			g.loopAhead(position, end, ahead, narrowStep, step)
		} else {
			g.loop(kernel.Row, position, end, narrowStep, func() {
				g.prefetchTinyRows(ahead, narrowStep)
				for row := range narrowStep {
					step(row)
				}
			})
		}
		for i := range accs {
			g.merge(f, accs[i], sets[1][i])
		}
		endBlock()
	})
}
