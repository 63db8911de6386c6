package loops

import (
	"slices"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

const (
	// lanesAhead is how many elements are on their way if each lies in a line of its own.
	lanesAhead = 64
	// segmentsAhead is how early the row of a result is asked for. Most segments are short.
	segmentsAhead = 8
	// leastRowsAhead keeps wide rows early enough.
	leastRowsAhead = 8
	// bytesAhead carries a stream over the end of a small page, where the processor's own prefetcher stops.
	bytesAhead = 3072
	// With Unit.FeedsNear, gathered rows of leastFedLines are asked for again, into the first-level cache, at 3/8 of the distance.
	// So is the stream of a map in order, fedBytes ahead, unless it has fewer than longRow elements in a row.
	leastFedLines, fedBytes, longRow = 4, 2048, 64
)

// linesAhead is how many cache lines are on their way. Fewer leave memory idle, and more evict each other.
// The cores with the widest vectors also have larger caches.
func (g *generator) linesAhead() int { return max(128, 4*g.unit.VectorBytes) }

// mostRowsAhead keeps narrow rows from evicting each other, which they do sooner in those smaller caches.
func (g *generator) mostRowsAhead() int {
	if g.unit.VectorBytes < 64 {
		return 32
	}
	return 128
}

// streamAhead is how many bytes early a stream is asked for. A map in order mostly adds to a table of keys, and pauses while
// that is stored and cleared. The larger caches have room for what it needs after such a pause.
func (g *generator) streamAhead() int {
	if g.InOrder() && g.unit.VectorBytes >= 64 {
		return 2 * bytesAhead
	}
	return bytesAhead
}

// streamsNear reports whether the kernel does so much with each line of a stream that it should not also wait for the second-level cache.
func (g *generator) streamsNear() bool {
	return g.unit.FeedsNear && !g.InOrder() && (g.Reduction == nil || g.hasShortRows())
}

func (g *generator) hasShortRows() bool { return g.Class.Bounded() && g.Class.Most < longRow }

// prefetch asks for the lines that a tile will read later, if the frame says that it pays.
func (g *generator) prefetch(tile []slot) {
	g.prefetchLanes(tile)
	g.prefetchLines(tile)
}

func (g *generator) prefetchLines(tile []slot) {
	var counters []binding
	rows := g.rowsAhead(tile)
	if g.batch != nil && g.streak != noStreak {
		if g.streak == prefetchingStreak {
			g.askFor(g.laterLines(tile, rows, 0, g.batch.along))
		}
		return
	}
	if rows > 0 {
		along := g.indirect[0].Along
		if g.across() && g.Reduction.Segments == nil && int(along) < len(g.Dims)-1 {
			rows = 2 * leastRowsAhead // each of its heads asks again
		} else { // so that the addresses are computed behind the branch too
			counters = append(counters, binding{g.variable(along), g.general(g.variable(along))})
		}
	}
	if lines := g.laterLines(tile, rows, 0, nest.NoLane); len(lines) > 0 {
		g.skipping(g.ifCached(nest.PrefetchLines), g.detached(func() { g.askFor(lines) }, counters...))
	}
}

// loopAhead runs step for the rows of a fold that goes down, some at a time, and prefetches for a tile. The step of a gathered
// row may be only a few instructions, so that loop has two versions, and neither tests whether to prefetch, or how far it may.
func (g *generator) loopAhead(position, limit lir.Value, ahead []slot, atOnce int, step func(row int)) {
	loop := func(prefetch func(row int)) {
		g.loop(kernel.Row, position, limit, atOnce, func() {
			for row := range atOnce {
				prefetch(row)
				step(row)
			}
		})
	}
	rows := g.rowsAhead(ahead)
	if rows == 0 || len(g.folds) > 0 || kernel.Holds(kernel.IsLoop, g.Roots()...) {
		loop(func(int) { g.prefetch(ahead) })
		return
	}
	plain := func() { loop(func(int) {}) }
	asking := func(listed int) {
		g.atRow(position, func() { g.askFor(g.listLines(listed)) })
		loop(func(row int) { g.askFor(g.laterLines(ahead, rows, row, kernel.Row)) })
	}
	switch g.streak {
	case plainStreak:
		plain()
		return
	case prefetchingStreak:
		asking(1)
		return
	case noStreak:
	}
	pays := g.b.Op(ir.And, g.word(g.Prefetching()), g.int(nest.PrefetchLines)) // 0 or 1
	safeEnd := g.general(g.b.Op(ir.Mul, g.b.Op(ir.Add, g.word(g.Last(kernel.Row)), g.int(1-rows)), pays))
	g.either(lir.Inst{Cond: lir.AtMost, Args: args{limit, safeEnd}}, func() { asking(nest.BlockLength) }, plain)
}

// rowsAhead is how early a tile asks for its gathered rows, or 0 if it has none.
func (g *generator) rowsAhead(tile []slot) int {
	if perRow := len(g.gatheredLines(tile, 1, nest.NoLane)); perRow > 0 {
		return min(max(g.linesAhead()/perRow, leastRowsAhead), g.mostRowsAhead())
	}
	return 0
}

// laterLines lists all that a tile prefetches, for a row of its step. The variable safe is known to stay in its range so far ahead.
func (g *generator) laterLines(tile []slot, rows, row int, safe kernel.Var) []line {
	lines := slices.Concat(g.streamedLines(tile), g.gatheredLines(tile, rows+row, safe))
	if g.unit.FeedsNear && len(g.gatheredLines(tile, 1, nest.NoLane)) >= leastFedLines {
		for _, l := range g.gatheredLines(tile, rows*3/8+row, safe) {
			l.near = true
			lines = append(lines, l)
		}
	}
	return slices.DeleteFunc(lines, line.isGathered)
}

func (g *generator) askFor(lines []line) {
	for _, l := range lines {
		in := g.addressing(lir.Prefetch, l.access)
		if l.near {
			in.Op = lir.PrefetchNear
		}
		in.Imm += l.skip
		g.emit(in)
	}
}

// prefetchOutput asks for where a reduction will store, if an index says where that is. Among segments it looks ahead.
func (g *generator) prefetchOutput(tile []slot) {
	address, segments := g.Stores[0].Address, g.Segmented()
	if !g.Reads(0) && segments == nil || !kernel.Holds(kernel.IsLoad, address) || address.AccessAlong(g.lane()) != kernel.Contiguous {
		return
	}
	ask := func() {
		var lines []line
		for _, s := range tile {
			access := g.at(s, g.destination(0))
			if segments != nil {
				v := kernel.Var(segments.Dim)
				access = g.b.Substitute(access, v, g.b.Op(ir.Min, g.b.Op(ir.Add, g.variable(v), g.int(segmentsAhead)), g.word(g.Last(v))))
			}
			lines = g.withLine(lines, line{access: g.prepare(access, nil)})
		}
		last := lines[len(lines)-1]
		g.askFor(append(lines, line{access: last.access, skip: int64(g.unit.LineBytes - 1)})) // a row may end in one more line
	}
	if g.Reads(0) {
		ask()
	} else {
		g.skipping(lir.Inst{Cond: lir.NotEqual, Args: args{g.general(g.word(g.Streaming()))}}, g.forSegment(ask))
	}
}

// ifCached is the condition that a bit of Prefetching is clear.
func (g *generator) ifCached(bit int) lir.Inst {
	return lir.Inst{Cond: lir.Equal, Args: args{g.general(g.b.Op(ir.And, g.word(g.Prefetching()), g.int(bit)))}}
}

// prefetchLanes asks for each element that a later tile will gather, since a gather waits for few lines at a time.
func (g *generator) prefetchLanes(tile []slot) {
	if g.class.Bounded() || len(g.scattered) == 0 {
		return
	}
	v, width := g.variable(g.Lane), len(tile)*g.lanes
	position := g.general(v)
	limit := g.general(g.b.Op(ir.Sub, g.word(g.Last(g.Lane)), g.int(lanesAhead+width)))
	for i, load := range g.scattered {
		g.skipping(g.ifCached(nest.PrefetchLanes<<i), g.detached(func() {
			g.skipping(lir.Inst{Cond: lir.AtLeast, Args: args{position, limit}},
				g.detached(func() { g.askForLanes(lir.Prefetch, load.Node, width) }, binding{v, position}))
		}))
	}
}

func (g *generator) askForLanes(op ir.Op, load *kernel.Node, width int) {
	for lane := range width {
		later := g.b.Substitute(load, g.Lane, g.b.Op(ir.Add, g.variable(g.Lane), g.int(lanesAhead+lane)))
		g.emit(g.addressing(op, g.prepare(later, nil)))
	}
}

// updateAhead runs a map in order for as far as prefetching pays, and is safe. Its step is only a few instructions,
// so the loop that follows does the rest, and neither tests whether to prefetch.
func (g *generator) updateAhead(position lir.Value, end *kernel.Node, tile []slot) {
	if !g.InOrder() || g.class.Bounded() || len(g.scattered) == 0 {
		return
	}
	safeEnd := g.b.Op(ir.Min, end, g.b.Op(ir.Sub, g.word(g.Last(g.Lane)), g.int(lanesAhead)))
	g.skipping(g.ifCached(nest.PrefetchLanes), g.guarded(func() {
		g.forWholeSteps(g.Lane, position, safeEnd, len(tile), func() {
			g.askForLanes(lir.PrefetchNear, g.scattered[0].Node, len(tile)) // stores leave one after another, so each must find its line at hand
			g.tile(tile, tile)
		})
	}))
}

// listLines lists those that some later rows will take from indices and weights, which have an element for each row.
func (g *generator) listLines(rows int) (lines []line) {
	kernel.Walk(func(n *kernel.Node) {
		if n.Op != ir.Load || n.Vars != kernel.SetOf(kernel.Row) || n.Args[0].AccessAlong(kernel.Row) != kernel.Contiguous {
			return
		}
		for skip := 0; skip < rows*g.Operands[n.Bits].Type.Size(); skip += g.unit.LineBytes {
			lines = append(lines, line{access: g.prepare(n, nil), skip: int64(bytesAhead + skip)})
		}
	}, g.Reduction.Terms()...)
	return lines
}

// streamedLines lists the lines that lie some way past those that a tile reads in order.
func (g *generator) streamedLines(tile []slot) (lines []line) {
	for _, load := range g.streamed {
		for _, s := range tile {
			lines = g.withLine(lines, line{access: g.prepare(g.at(s, load), nil), skip: int64(g.streamAhead()), near: g.streamsNear()})
		}
	}
	if g.unit.FeedsNear && g.InOrder() && !g.hasShortRows() {
		for _, l := range lines {
			lines = append(lines, line{access: l.access, skip: fedBytes, near: true})
		}
	}
	return lines
}

// line is a cache line, some bytes past a prepared access.
type line struct {
	access *kernel.Node
	skip   int64
	near   bool // whether it goes to the first-level cache on any processor
}

// isGathered reports whether the access has no one address, as with a reversed row of bytes.
func (l line) isGathered() bool { return l.access.Op == lir.Gather }

// gatheredLines lists the lines that a tile reads through an index, a number of rows from now.
func (g *generator) gatheredLines(tile []slot, rows int, safe kernel.Var) (lines []line) {
	for _, indirect := range g.indirect {
		v := indirect.Along
		ahead := g.b.Op(ir.Add, g.variable(v), g.int(rows))
		if v != safe {
			ahead = g.b.Op(ir.Min, ahead, g.word(g.Last(v)))
		}
		for _, s := range tile {
			if v == g.Lane-1 && s.head != 0 || v == g.Lane && s.lane != 0 { // the slot's distance would carry the index past its end
				continue
			}
			access := g.prepare(g.b.Substitute(g.at(s, indirect.Node), v, ahead), nil)
			lines = g.withLine(lines, line{access: access})
			endsRow := s.count != nil && s.lane == tile[len(tile)-1].lane && g.class.Bounded()
			switch bytes := g.lanes * storedType(access).Size(); {
			case access.Op != lir.Read:
			case endsRow && tile[0].count != nil && bytes >= g.unit.LineBytes, // a load waits for the lanes that its mask leaves out too
				s == tile[len(tile)-1] && g.foldsWideRowsDown(): // the next tile's lines come only in a later pass
				lines = append(lines, line{access: access, skip: int64(bytes - 1)})
			case endsRow: // such a row may end in one more line
				last := slot{head: s.head, lane: s.lane - 1, shift: g.prepare(s.count, nil)}
				g.shifts[last.shift] = true
				if before := lines[len(lines)-1].access; g.endsEarlyInLine(access) && before.Args[0] == access.Args[0] && displacement(before) > 0 {
					lines = lines[:len(lines)-1]
				}
				lines = append(lines, line{access: g.prepare(g.b.Substitute(g.at(last, indirect.Node), v, ahead), nil)})
			}
		}
	}
	return lines
}

func (g *generator) foldsWideRowsDown() bool {
	return g.Reduction != nil && !g.across() && !g.class.Bounded()
}

// endsEarlyInLine reports whether the rows of an access are some whole lines and at most half of one more. The start of that
// half and the end of the row then mostly lie in one line.
func (g *generator) endsEarlyInLine(access *kernel.Node) bool {
	return (g.class.Most*storedType(access).Size()-1)%g.unit.LineBytes < g.unit.LineBytes/2
}

// withLine adds a line to a list, unless it is there.
func (g *generator) withLine(lines []line, next line) []line {
	b, lineBytes := next.access, int64(g.unit.LineBytes)
	if slices.ContainsFunc(lines, func(l line) bool {
		a := l.access
		return a.Args[0] == b.Args[0] && a.Args[1] == b.Args[1] && displacement(a)/lineBytes == displacement(b)/lineBytes
	}) {
		return lines
	}
	return append(lines, next)
}
