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
	// For each whole block, Offsets has a segment of Firsts: the indices of its first segment, or none unless it is regular.
	// Shifts is how far the rows of that first segment lie past those.
	Offsets, Firsts, Shifts Place
	// Others lists the segments that are in no regular block, and OtherOffsets has the running sums of their lengths.
	Others, OtherOffsets Place
}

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
	emit := func(m loop, offsets Place, dims ...*kernel.Node) {
		m.dims, m.pinned, b.segments = dims, dims[0], &segments{variable: dims[0], row: all.row, offsets: offsets}
		b.steps, b.segments = append(b.steps, b.launchOf(&m)), all
	}
	moved := func(segment, row, index *kernel.Node) loop {
		indexAtRow := b.element(d.Index, all.row)
		return l.rewritten(k.Replacer(func(n *kernel.Node) *kernel.Node {
			switch {
			case n == indexAtRow:
				return index
			case n.IsVar(idOf(all.variable)):
				return segment
			case n.IsVar(idOf(all.row)):
				return row
			}
			return nil
		}))
	}
	sum := func(x, y *kernel.Node) *kernel.Node { return k.Op(ir.Add, x, y) }

	block, lane := b.variable(idOf(all.variable), d.Shifts.Extent[0], false), b.variable(spareVar, b.Sizes.Const(DiagonalBlock), true)
	length := k.Op(ir.Sub, b.element(d.Offsets, sum(block, k.Int(dtype.Int64, 1))), b.element(d.Offsets, block))
	regular := moved(
		sum(k.Op(ir.Mul, block, k.Int(dtype.Int64, DiagonalBlock)), lane),
		sum(sum(all.row, b.element(d.Shifts, block)), k.Op(ir.Mul, lane, length)),
		sum(b.element(d.Firsts, all.row), lane))
	regular.when = k.Op(ir.Less, k.Int(dtype.Int64, 0), length)
	emit(regular, d.Offsets, block, lane)

	if count := d.Others.Extent[0]; count != size.Zero {
		i := b.variable(idOf(all.variable), count, false)
		segment := b.element(d.Others, i)
		shift := k.Op(ir.Sub, b.element(all.offsets, segment), b.element(d.OtherOffsets, i))
		row := sum(all.row, shift)
		emit(moved(segment, row, b.element(d.Index, row)), d.OtherOffsets, i)
	}
	return true
}
