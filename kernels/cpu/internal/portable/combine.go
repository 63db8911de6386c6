package portable

import (
	"slices"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// set has a tile for each accumulator of a fold.
type set []tile

type tile struct {
	slot
	size int // of an element
}

// newSet makes tiles of some lanes each.
func (c *compiler) newSet(r *kernel.Reduction, lanes int) (tiles set) {
	for _, a := range r.Accumulators {
		size := sizeOf(a.Identity.Type)
		tiles = append(tiles, tile{c.reserve(lanes * size), size})
	}
	return tiles
}

// evalSet evaluates a formula of each accumulator.
func (c *compiler) evalSet(s *scope, r *kernel.Reduction, l *level, formula func(*kernel.Accumulator) *kernel.Node) (tiles set) {
	for _, a := range r.Accumulators {
		tiles = append(tiles, tile{c.evalAt(s, formula(&a), l), sizeOf(a.Identity.Type)})
	}
	return tiles
}

func termOf(a *kernel.Accumulator) *kernel.Node     { return a.Term }
func identityOf(a *kernel.Accumulator) *kernel.Node { return a.Identity }
func combineOf(a *kernel.Accumulator) *kernel.Node  { return a.Combine }

func (tiles set) assign(f *nest.Frame, src set, n int) {
	for i, t := range tiles {
		copyBytes(t.in(f), src[i].in(f), n*t.size)
	}
}

// from returns the tiles without their first lanes.
func (tiles set) from(lane int) (rest set) {
	for _, t := range tiles {
		rest = append(rest, tile{t.slot + slot(lane*t.size), t.size})
	}
	return rest
}

func (tiles set) values(l *level) (values []value) {
	for _, t := range tiles {
		values = append(values, value{t.slot, l})
	}
	return values
}

func isPlain(r *kernel.Reduction) bool {
	return !slices.ContainsFunc(r.Accumulators, func(a kernel.Accumulator) bool { return !a.Combine.IsPlain() })
}

// loopsOf returns the loops of each accumulator, or nil unless all are common combinations.
func loopsOf(r *kernel.Reduction) (all []*foldLoops) {
	for _, a := range r.Accumulators {
		loops := byType[a.Combine.Type].folds[a.Combine.Op]
		if loops == nil || !a.Combine.IsPlain() {
			return nil
		}
		all = append(all, loops)
	}
	return all
}

// findsPosition reports whether r keeps the least or greatest term, and the lowest position at which that stands.
func (c *compiler) findsPosition(r *kernel.Reduction) bool {
	if len(r.Accumulators) != 2 {
		return false
	}
	b, best, position := &c.builder, r.Accumulators[0].Combine, r.Accumulators[1].Combine
	ifWins := func(side kernel.Var) *kernel.Node {
		x := b.Part(best.Type, side, 0)
		wins := b.Op(ir.Equal, x, best)
		if best.Type.IsFloat() {
			wins = b.Op(ir.Or, wins, b.Op(ir.NotEqual, x, x))
		}
		return b.Op(ir.Where, wins, b.Part(position.Type, side, 1), b.Int(position.Type, -1))
	}
	return best.IsPlain() && (best.Op == ir.Min || best.Op == ir.Max) && position.Type.IsUnsigned() &&
		position == b.Op(ir.Min, ifWins(kernel.Left), ifWins(kernel.Right))
}

// combiner sets dst to the combination of left and right, in n lanes.
type combiner func(f *nest.Frame, dst, left, right set, n int)

func (c *compiler) combiner(s *scope, r *kernel.Reduction) combiner {
	if isPlain(r) {
		var ops []operation
		for _, a := range r.Accumulators {
			ops = append(ops, c.operation(a.Combine))
		}
		return func(f *nest.Frame, dst, left, right set, n int) {
			for i, op := range ops {
				op(tiles{dst: dst[i].in(f), x: left[i].in(f), y: right[i].in(f)}, n)
			}
		}
	}
	m := c.newMerger(s, r)
	return func(f *nest.Frame, dst, left, right set, n int) {
		m.x.assign(f, left, n)
		m.y.assign(f, right, n)
		m.body.level.runs(f).setOne(0, 0, int32(n))
		m.body.run(f)
		dst.assign(f, m.results, n)
	}
}

// merger evaluates any combination, for many pairs at once.
type merger struct {
	body          *scope
	x, y, results set
	movers        []mover
	left, right   slot // the lanes of each pair
}

func (c *compiler) newMerger(s *scope, r *kernel.Reduction) *merger {
	l := c.newLevel(c.root.level, nest.NoLane)
	m := &merger{body: &scope{parent: s, level: l}, x: c.newSet(r, tileLength), y: c.newSet(r, tileLength)}
	m.left, m.right = c.allocate(dtype.Int64, l).slot, c.allocate(dtype.Int64, l).slot
	m.body.bind(kernel.Left, m.x.values(l)...)
	m.body.bind(kernel.Right, m.y.values(l)...)
	m.results = c.evalSet(m.body, r, l, combineOf)
	for _, a := range r.Accumulators {
		m.movers = append(m.movers, moverFor(a.Identity.Type, a.Identity.Type))
	}
	return m
}

// merge combines the first n pairs of lanes of work, and writes to the lanes that dst lists.
func (m *merger) merge(f *nest.Frame, work set, dst slot, n int) {
	r := m.body.level.runs(f)
	r.setOne(0, 0, int32(n))
	r.offset[0], r.joined = 0, true
	at := func(i int, index slot) places { return places{work[i].in(f), index.in(f), 0, r} }
	for i, mover := range m.movers {
		mover.load(m.x[i].in(f), at(i, m.left))
		mover.load(m.y[i].in(f), at(i, m.right))
	}
	m.body.run(f)
	for i, mover := range m.movers {
		mover.store(m.results[i].in(f), at(i, dst))
	}
}

// The work of the functions below has two tiles: the total of each item, and then the term of each lane.

// fold adds each run to the total of its item. It halves all runs together, the upper half onto the lower.
func (m *merger) fold(f *nest.Frame, work set, r *runs) {
	left, right := m.left.int64s(f), m.right.int64s(f)
	for round := 0; ; round++ {
		n, first := 0, int64(tileLength)
		for _, length := range r.lengths() {
			remaining := int64(length-1)>>round + 1
			for i := range remaining / 2 {
				left[n], right[n] = first+i, first+i+(remaining+1)/2
				n++
			}
			first += int64(length)
		}
		if n == 0 {
			break
		}
		m.merge(f, work, m.left, n)
	}
	m.merge(f, work, m.left, m.pairWithTotals(f, r))
}

// scan turns the terms into running totals, by doubling the distance that each covers.
func (m *merger) scan(f *nest.Frame, work set, r *runs) {
	m.merge(f, work, m.right, m.pairWithTotals(f, r))
	left, right := m.left.int64s(f), m.right.int64s(f)
	for distance := int64(1); distance < int64(r.length[0]); distance *= 2 { // the lines of a scan are equally long
		n, first := 0, int64(tileLength)
		for _, length := range r.lengths() {
			for i := distance; i < int64(length); i++ {
				left[n], right[n] = first+i-distance, first+i
				n++
			}
			first += int64(length)
		}
		m.merge(f, work, m.right, n)
	}
}

// pairWithTotals pairs the total of each item with the first lane of its run, if it has one.
func (m *merger) pairWithTotals(f *nest.Frame, r *runs) (n int) {
	left, right, first := m.left.int64s(f), m.right.int64s(f), int64(tileLength)
	for k, length := range r.lengths() {
		if length > 0 {
			left[n], right[n] = int64(r.firstItem+k), first
			n, first = n+1, first+int64(length)
		}
	}
	return n
}
