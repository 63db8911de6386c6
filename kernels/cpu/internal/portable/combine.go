package portable

import (
	"slices"

	"github.com/skiff/skiff/internal/backend/kernel"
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

// positionLoopsOf is for a reduction that findsPosition.
func positionLoopsOf(r *kernel.Reduction) positionLoops {
	best, position := r.Accumulators[0].Combine, r.Accumulators[1].Combine
	return byType[best.Type].folds[best.Op].withPosition[position.Type.Size()]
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
