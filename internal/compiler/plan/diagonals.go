package plan

import (
	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/core/size"
)

// DiagonalBlock is the number of segments in a block of Diagonals.
const DiagonalBlock = 16

// Diagonals is another way over the same segments, for an index that has a value for each of their rows. A block of
// segments is regular if they have one length, and the indices of each are those of the one before, plus 1. What it
// reads through the index then lies side by side, and only the first segment's indices are needed.
type Diagonals struct {
	Index Place
	// Firsts has the first segment of each whole block, or an empty one unless that is regular.
	Firsts Excerpt
	// Others has the segments that are in no regular block, and Listed their numbers.
	Others Excerpt
	Listed Place
}

// Excerpt is some segments, with their indices copied end to end. Row r of the copy, in segment i, is row r + Shifts[i]
// of the whole. The shifts never fall, so a kernel that reads ahead in the copy stays within the rows of the whole.
type Excerpt struct{ Offsets, Indices, Shifts Place }

// ReduceDiagonals is ReduceSegments along axis 0 with sound offsets, where each segment has one result.
func (b *Builder) ReduceDiagonals(r *Reduction, offsets Place, d *Diagonals) {
	b.diagonals = d
	b.ReduceSegments(r, 0, offsets, true)
	b.diagonals = nil
}

// emitDiagonals reports whether it has carried out a loop over segments as one over the regular blocks, and one over the rest.
func (b *Builder) emitDiagonals(l *loop) bool {
	d, all, k := b.diagonals, b.segments, &b.nodes
	if d == nil || !b.overSegments(l) || len(l.dims) != 1 || l.when != nil || l.holdsLoops() {
		return false
	}
	sum, indexAtRow := func(x, y *kernel.Node) *kernel.Node { return k.Op(ir.Add, x, y) }, b.element(d.Index, all.row)
	// emit adds a kernel in which dims[0] runs over the segments of an excerpt. Each point stands for a segment of l, whose
	// rows and indices are those of the excerpt's, plus rowsPast and indexPast.
	emit := func(e Excerpt, dims []*kernel.Node, segment, rowsPast, indexPast, when *kernel.Node) {
		m := l.rewritten(k.Replacer(func(n *kernel.Node) *kernel.Node {
			switch {
			case n == indexAtRow:
				return sum(b.element(e.Indices, all.row), indexPast)
			case n.IsVar(idOf(all.variable)):
				return segment
			case n.IsVar(idOf(all.row)):
				return sum(sum(all.row, b.element(e.Shifts, dims[0])), rowsPast)
			}
			return nil
		}))
		m.dims, m.pinned, m.when, b.segments = dims, dims[0], when, &segments{variable: dims[0], row: all.row, offsets: e.Offsets}
		b.steps, b.segments = append(b.steps, b.launchOf(&m)), all
	}

	zero, one := k.Int(dtype.Int64, 0), k.Int(dtype.Int64, 1)
	block, lane := b.variable(idOf(all.variable), d.Firsts.Shifts.Extent[0], false), b.variable(spareVar, b.Sizes.Const(DiagonalBlock), true)
	length := k.Op(ir.Sub, b.element(d.Firsts.Offsets, sum(block, one)), b.element(d.Firsts.Offsets, block))
	segment := sum(k.Op(ir.Mul, block, k.Int(dtype.Int64, DiagonalBlock)), lane)
	emit(d.Firsts, []*kernel.Node{block, lane}, segment, k.Op(ir.Mul, lane, length), lane, k.Op(ir.Less, zero, length))
	if count := d.Listed.Extent[0]; count != size.Zero {
		i := b.variable(idOf(all.variable), count, false)
		emit(d.Others, []*kernel.Node{i}, b.element(d.Listed, i), zero, zero, nil)
	}
	return true
}
