package loops

import (
	"slices"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// slot is one vector of a tile.
type slot struct {
	head, lane int          // its distance from the tile's corner
	count      *kernel.Node // the number of lanes that take part, which may be more than all or less than none; nil for all
	readsAll   bool         // whether the lanes that take no part may be read all the same
	shift      *kernel.Node // unless nil, what is added to its distance so that it overlaps the slots before; at most 0
}

// at returns n as it is in a slot. The variable of the lanes then holds the tile's first position.
func (g *generator) at(s slot, n *kernel.Node) *kernel.Node {
	position := g.int(s.lane)
	if !g.unrolled() {
		position = g.b.Op(ir.Add, g.variable(g.along), position)
	}
	if s.shift != nil {
		position = g.b.Op(ir.Add, position, s.shift)
	}
	if g.lanes > 1 {
		position = g.b.Op(ir.Add, position, g.variable(laneNumber))
	}
	n = g.b.Substitute(n, g.along, position)
	if s.head != 0 {
		n = g.b.Substitute(n, g.along-1, g.b.Op(ir.Add, g.variable(g.along-1), g.int(s.head)))
	}
	return n
}

// unrolled reports whether one tile covers the lanes' whole extent, so that they need no loop.
func (t *tiling) unrolled() bool { return t.class.Bounded() && t.class.Most <= t.slots*t.lanes }

// whole returns the slots of a number of elements that is a multiple of the lanes.
func (g *generator) whole(elements int) (tile []slot) {
	for lane := 0; lane < elements; lane += g.lanes {
		tile = append(tile, slot{lane: lane})
	}
	return tile
}

// rest returns the slots that cover a bounded extent from some position on, in each of some heads.
func (g *generator) rest(heads, from int) (tile []slot) {
	for head := range heads {
		for lane := from; lane < g.class.Most; lane += g.lanes {
			s := slot{head: head, lane: lane - from}
			switch {
			case lane+g.lanes <= g.class.Least:
			case g.class.Exact():
				s.count = g.int(g.class.Most - lane)
			default:
				s.count = g.b.Op(ir.Add, g.extent, g.int(-lane))
			}
			tile = append(tile, s)
		}
	}
	return tile
}

// forEachPoint emits the parallel loops from v inwards.
func (g *generator) forEachPoint(v kernel.Var) {
	switch {
	case int(v) == len(g.Dims) && g.Scans():
		g.scanAcross()
	case int(v) == len(g.Dims):
		g.ifNeeded([]slot{{}}, func() { g.storeResults([]slot{{}}, [][]lir.Value{g.foldAcross(g.ownFold())}) })
	case v == g.Lane:
		g.forEachTile()
	case g.batch != nil && v == g.batch.along:
		g.forEachBatch(g.batch)
	case g.takesStreaks() && int(v) == g.Segmented().Dim:
		g.forEachSegment(v)
	default:
		first, end := g.bounds(v)
		position := g.counter(first)
		if heads, strip := g.headsAtOnce(); v == g.Lane-1 && heads > 1 {
			if line := g.headsOfALine(); line > 0 {
				g.unless(lir.Equal, g.general(g.word(g.Streaming())), 0, func() {
					g.forWholeSteps(v, position, end, line, func() { g.tile(g.rest(line, 0), g.rest(line, 0)) })
				})
			}
			g.forWholeSteps(v, position, end, heads, func() {
				ahead := g.rest(heads, 0)
				for first := 0; first < g.class.Most; first += strip {
					g.tile(slices.DeleteFunc(g.rest(heads, 0), func(s slot) bool { return s.lane < first || s.lane >= first+strip }), ahead)
					ahead = nil // the first strip has asked for all of each row
				}
			})
		}
		if int(v) == len(g.Dims)-1 && g.takesLinesInHalves() {
			g.linesInHalves(v, position)
		}
		g.loop(v, position, g.general(end), 1, func() { g.forEachPoint(v + 1) })
	}
}

// sharingHeads is how many heads a tile covers if they all read one gathered row.
const sharingHeads = 4

// headsAtOnce returns how many narrow rows a tile covers, and how many elements of each. Heads that share a
// gathered row take it a strip at a time, so that it is loaded once for all of them.
func (g *generator) headsAtOnce() (heads, strip int) {
	if g.Heads < 2 || !g.unrolled() {
		return 1, g.class.Most
	}
	heads = min(g.slots/len(g.rest(1, 0)), g.Heads)
	shared := func(load nest.IndirectLoad) bool { return load.Vars.Has(g.Lane) && !load.Vars.Has(g.Lane-1) }
	if g.Reduction == nil || g.slots < maxSlots || heads >= min(g.Heads, sharingHeads) || !slices.ContainsFunc(g.indirect, shared) {
		return heads, g.class.Most
	}
	heads = min(g.Heads, sharingHeads)
	accumulators := g.unit.Registers / 2
	return heads, accumulators / heads * g.lanes
}

func (g *generator) forEachTile() {
	row := func(tile []slot) { g.tile(tile, tile) }
	if g.unrolled() {
		row(g.rest(1, 0))
		return
	}
	first, end := g.bounds(g.Lane)
	position, width := g.counter(first), g.slots*g.lanes
	g.updateAhead(position, end, g.whole(width))
	g.forWholeSteps(g.Lane, position, end, width, func() { row(g.whole(width)) })
	if from := g.class.Least / width * width; g.class.Bounded() && g.class.Most < from+width {
		if from < g.class.Most {
			g.once(g.Lane, position, g.general(end), func() { row(g.rest(1, from)) })
		}
		return
	}
	// A narrower tile still goes over the rows of a reduction once for several vectors.
	for half := width / 2; g.Dims[g.Lane].Width && !g.Scalar && half > g.lanes; half /= 2 {
		g.forWholeSteps(g.Lane, position, end, half, func() { row(g.whole(half)) })
	}
	if width > 1 {
		g.forEachVector(position, end, width, func(s slot) { row([]slot{s}) })
	}
}

// forWholeSteps runs v on from position for as long as a whole step fits before end.
func (g *generator) forWholeSteps(v kernel.Var, position lir.Value, end *kernel.Node, step int, body func()) {
	g.loop(v, position, g.general(g.b.Op(ir.Add, end, g.int(1-step))), step, body)
}

// forEachVector covers the lanes from position to end, which are fewer than width, one masked vector at a time.
// Where masks are not free, only the last is partial.
func (g *generator) forEachVector(position lir.Value, end *kernel.Node, width int, body func(slot)) {
	var s slot
	if g.lanes > 1 && !g.unit.MasksFreely {
		if width > g.lanes {
			g.forWholeSteps(g.along, position, end, g.lanes, func() { body(s) })
		}
		s.count = g.b.Op(ir.Sub, end, g.variable(g.along))
		g.once(g.along, position, g.general(end), func() { body(s) })
		return
	}
	if g.lanes > 1 {
		s.count = g.b.Op(ir.Min, g.b.Op(ir.Sub, end, g.variable(g.along)), g.int(g.lanes))
	}
	g.loop(g.along, position, g.general(end), g.lanes, func() { body(s) })
}

// tile computes and stores the elements of a tile whose lanes run along the output, and prefetches for another.
func (g *generator) tile(tile, ahead []slot) {
	if tile = g.overlapped(tile); g.Scans() {
		g.scanDown(tile, ahead)
		return
	}
	accs := make([][]lir.Value, len(tile))
	defer g.noteSquares(tile)()
	if g.InOrder() { // the slots may share an element, and so are updated one after another
		if !g.Scalar {
			g.prefetchLines(ahead)
		}
		for _, s := range tile {
			g.addressing(lir.Advance, g.prepare(g.at(s, g.destination(0)), s.count))
		}
		for i := 0; g.Scalar && len(g.folds) == 0 && i < len(tile); i++ {
			g.computeTerms(g.prepare(g.at(tile[i], g.Stores[0].Value), nil))
		}
		together := 1
		if tile[len(tile)-1].shift != nil { // the slots of a row overlap, so all are read before any is written
			together = len(tile) / (tile[len(tile)-1].head + 1)
		}
		for some := range slices.Chunk(tile, together) {
			g.with(false, nil, func() {
				g.scope.rereads = true
				g.storeResults(some, accs)
			})
		}
		return
	}
	g.ifNeeded(tile, func() {
		if g.Reduction != nil {
			g.prefetchOutput(tile)
			g.computeDivisors()
			accs = g.foldDown(g.ownFold(), tile, ahead)
		} else {
			g.prefetch(ahead)
		}
		g.storeResults(tile, accs)
	})
}

// computeTerms computes what an update adds to its element, so that its loads need not wait for the stores before it.
func (g *generator) computeTerms(update *kernel.Node) {
	if !g.readsOutput(update) || update.Op == lir.ReadSplat {
		return
	}
	for _, operand := range update.Operands() {
		if operand.Vars != 0 && !g.readsOutput(operand) {
			g.natural(operand)
		}
	}
}

// computeDivisors computes before its fold what divides all results of a segment, as in a mean. Afterwards the
// accumulators would hold every register, and the divisions would wait for a long chain of spills.
func (g *generator) computeDivisors() {
	if g.Segmented() == nil || len(g.folds) > 0 || kernel.Holds(kernel.IsLoop, g.Roots()...) {
		return
	}
	segment := kernel.SetOf(kernel.Var(g.Segmented().Dim))
	kernel.Walk(func(n *kernel.Node) {
		if n.Op == ir.Div && n.Args[0].Vars.Has(kernel.Acc) && n.Args[1].Vars == segment && !g.Scalar {
			g.vector(g.prepare(n.Args[1], nil))
		}
	}, g.Results()...)
}

// storeResults computes all that a tile stores, given the accumulators of each slot, and then writes it.
func (g *generator) storeResults(tile []slot, accs [][]lir.Value) {
	values := make([][]lir.Value, len(g.Stores))
	for i, s := range tile {
		g.with(!g.across(), g.asResults(accs[i]), func() {
			for store := range g.Stores {
				values[store] = append(values[store], g.result(s, store))
			}
		})
	}
	for store := range g.Stores {
		g.store(store, tile, values[store])
	}
}

// asResults binds the parts of Acc.
func (g *generator) asResults(accs []lir.Value) (bound []binding) {
	for i, acc := range accs {
		bound = append(bound, binding{g.b.Part(g.Reduction.Accumulators[i].Identity.Type, kernel.Acc, i), acc})
	}
	return bound
}

// result returns what to store in a slot.
func (g *generator) result(s slot, store int) lir.Value {
	formula, evaluate := g.Stores[store].Value, g.natural
	if !g.across() {
		formula, evaluate = g.at(s, formula), g.vector
	}
	if t := g.Operands[store].Type; t.Size() < 4 { // a target packs only what needs no saturation
		formula = g.b.Op(ir.And, formula, g.b.Literal(formula.Type, dtype.Unsigned(t.Size()).Highest()))
	}
	return evaluate(g.prepare(formula, s.count))
}

// bounds returns the range of v in one call of the routine.
func (g *generator) bounds(v kernel.Var) (first, end *kernel.Node) {
	if v != kernel.Row || g.Reduction.Segments == nil {
		return g.word(g.Range(v)), g.word(g.Range(v) + 1)
	}
	s := g.Reduction.Segments
	offset := func(i int) *kernel.Node {
		at := g.b.Op(ir.Add, g.variable(kernel.Var(s.Dim)), g.int(i))
		return g.prepare(g.b.Cast(dtype.Int64, g.b.Load(g.Operands[s.Offsets].Type, s.Offsets, at)), nil)
	}
	return offset(0), offset(1)
}

func (g *generator) int(v int) *kernel.Node { return g.b.Int(dtype.Int64, int64(v)) }

func (g *generator) variable(v kernel.Var) *kernel.Node { return g.b.Var(dtype.Int64, v) }

// word returns an element of Frame.Words, ready to evaluate.
func (g *generator) word(i int) *kernel.Node { return g.prepare(g.b.Param(dtype.Int64, i), nil) }
