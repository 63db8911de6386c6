package loops

import (
	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// Most segments of a graph are a few rows. Choosing for each how to fold it, prefetch and store would take as long as
// those do, and the branches would crowd out the history by which a processor foresees where segments end.
// So a streak of segments of one block goes through a loop that has made those choices. The bits are the same.

// streak says which such loop is being emitted.
type streak uint8

const (
	noStreak streak = iota
	plainStreak
	prefetchingStreak
)

// takesStreaks reports whether v runs over segments that are each one tile of a cheap fold down gathered rows.
func (g *generator) takesStreaks(v kernel.Var) bool {
	s := g.Segmented()
	return s != nil && kernel.Var(s.Dim) == v && v == g.Lane-1 && !g.Scalar && g.unrolled() && g.When == nil && len(g.indirect) > 0 &&
		len(g.BlockLoads()) == 0 && g.suitsShortSegments(&fold{Reduction: *g.Reduction}) && !kernel.Holds(kernel.IsLoop, g.Roots()...)
}

// inStreaks runs v on from position to end, and gives body the segments that end a streak too.
func (g *generator) inStreaks(v kernel.Var, position, end lir.Value, body func()) {
	// With stores that bypass the cache, no segment is short enough.
	longest := g.general(g.b.Op(ir.Sub, g.int(nest.BlockLength), g.b.Op(ir.Mul, g.word(g.Streaming()), g.int(2*nest.BlockLength))))
	loop := func(kind streak) func() {
		return func() {
			done := g.newLabel()
			g.streak = kind
			g.loop(v, position, end, 1, func() {
				f := g.ownFold()
				g.emit(lir.Inst{Op: lir.Branch, Cond: lir.Less, Args: args{longest, g.general(g.b.Op(ir.Sub, f.end, f.first))}, Target: done})
				if kind == prefetchingStreak {
					g.emit(lir.Inst{Op: lir.Branch, Cond: lir.Less, Args: args{g.general(g.readableBefore(g.mostRowsAhead() + 1)), g.general(f.end)}, Target: done})
				}
				body()
			})
			g.streak = noStreak
			g.emit(lir.Inst{Op: lir.Label, Target: done})
		}
	}
	g.while(position, end, func() {
		g.either(g.ifCached(nest.PrefetchLines), loop(plainStreak), loop(prefetchingStreak))
		g.once(v, position, end, body)
		g.increment(position, 1)
	})
}
