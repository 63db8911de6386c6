package loops

import (
	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// Most segments of a graph are a few rows. Choosing for each how to fold it, prefetch and store would take as long as
// those do, and the branches would crowd out the history by which a processor foresees where segments end.
// So a streak of short segments goes through a loop that has made those choices. The bits are the same.

// streak says which such loop is being emitted, or which such batch of lines.
type streak uint8

const (
	noStreak streak = iota
	plainStreak
	prefetchingStreak
)

// takesStreaks reports whether the kernel is a cheap fold over segments, of gathered rows that are one tile or of single elements.
func (g *generator) takesStreaks() bool {
	s := g.Segmented()
	if s == nil || g.Scalar || g.When != nil || g.batch != nil ||
		!g.suitsShortSegments(&fold{Reduction: *g.Reduction}) || kernel.Holds(kernel.IsLoop, g.Roots()...) {
		return false
	}
	if g.across() {
		return s.Dim == len(g.Dims)-1 && !g.unrolled() && g.foldsInOneLane()
	}
	return kernel.Var(s.Dim) == g.Lane-1 && g.Heads < 2 && g.unrolled() && len(g.indirect) > 0
}

// streamsInStreaks reports whether a streak's stores may bypass the cache. Only a mesh's segments are regular enough to spare the branch.
func (g *generator) streamsInStreaks() bool { return len(g.BlockLoads()) > 0 }

// forEachSegment emits the loop over those of such a kernel. Past learntRows, single elements have a better way with no branch.
func (g *generator) forEachSegment(v kernel.Var) {
	first, end := g.bounds(v)
	body := func() { g.forEachPoint(v + 1) }
	inStreaks := func(emitStreak func(position lir.Value)) {
		position := g.counter(first)
		g.while(position, g.general(end), func() {
			emitStreak(position)
			g.once(v, position, g.general(end), body)
			g.increment(position, 1)
		})
	}
	if g.across() {
		apart := func(way func()) func() { // so that their invariants do not compete for registers
			return func() { g.emit(g.guarded(way)...) }
		}
		g.either(lir.Inst{Cond: lir.Equal, Args: args{g.general(g.pastLearning())}},
			apart(func() {
				inStreaks(func(position lir.Value) { g.streakOf(plainStreak, v, position, g.int(scalarRows)) })
			}),
			apart(func() { g.loop(v, g.counter(first), g.general(end), 1, body) }))
		return
	}
	longest := g.int(nest.BlockLength)
	if !g.streamsInStreaks() { // then no segment is short enough if the stores bypass the cache
		longest = g.b.Op(ir.Sub, longest, g.b.Op(ir.Mul, g.word(g.Streaming()), g.int(2*nest.BlockLength)))
	}
	inStreaks(func(position lir.Value) {
		g.either(g.ifCached(nest.PrefetchLines),
			func() { g.streakOf(plainStreak, v, position, longest) },
			func() { g.streakOf(prefetchingStreak, v, position, longest) })
	})
}

// streakOf runs v on up to the first segment that is too long, or too near the last row to prefetch for.
func (g *generator) streakOf(kind streak, v kernel.Var, position lir.Value, longest *kernel.Node) {
	_, end := g.bounds(v)
	done := g.newLabel()
	endIfLess := func(x, y *kernel.Node) {
		g.emit(lir.Inst{Op: lir.Branch, Cond: lir.Less, Args: args{g.general(x), g.general(y)}, Target: done})
	}
	g.streak = kind
	g.loop(v, position, g.general(end), 1, func() {
		f := g.ownFold()
		if endIfLess(longest, g.b.Op(ir.Sub, f.end, f.first)); kind == prefetchingStreak {
			endIfLess(g.readableBefore(g.mostRowsAhead()+1), f.end)
		}
		g.forEachPoint(v + 1)
	})
	g.streak = noStreak
	g.emit(lir.Inst{Op: lir.Label, Target: done})
}
