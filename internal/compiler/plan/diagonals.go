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
	// Usual and Unusual have the first segment of each regular block, and Others the segments that are in none.
	Usual, Unusual, Others Excerpt
	// UsualLength is that of the segments in Usual, or 0 if that is empty. Their kernel reads their rows at constant distances.
	UsualLength int
}

// Excerpt is the Listed segments, with their indices copied end to end. Row r of the copy, in segment i, is row r + Shifts[i]
// of the whole. The shifts never fall, so a kernel that reads ahead in the copy stays within the rows of the whole.
type Excerpt struct{ Listed, Offsets, Indices, Shifts Place }

// ReduceDiagonals is ReduceSegments along axis 0 with sound offsets, where each segment has one result.
func (b *Builder) ReduceDiagonals(r *Reduction, offsets Place, d *Diagonals) {
	b.diagonals = d
	b.ReduceSegments(r, 0, offsets, true)
	b.diagonals = nil
}

// emitDiagonals reports whether it has carried out a loop over segments as a kernel for each excerpt.
func (b *Builder) emitDiagonals(l *loop) bool {
	d, all, k := b.diagonals, b.segments, &b.nodes
	if d == nil || !b.overSegments(l) || len(l.dims) != 1 || l.when != nil || l.holdsLoops() {
		return false
	}
	sum, indexAtRow := func(x, y *kernel.Node) *kernel.Node { return k.Op(ir.Add, x, y) }, b.element(d.Index, all.row)
	// emit adds a kernel over the segments of an excerpt. Given a lane, each stands for a block, and that is the place in it.
	emit := func(e Excerpt, knownLength int, lanes ...*kernel.Node) {
		if e.Listed.Extent[0] == size.Zero {
			return
		}
		i, lane := b.variable(idOf(all.variable), e.Listed.Extent[0], false), k.Int(dtype.Int64, 0)
		if len(lanes) > 0 {
			lane = lanes[0]
		}
		length := k.Op(ir.Sub, b.element(e.Offsets, sum(i, k.Int(dtype.Int64, 1))), b.element(e.Offsets, i))
		if knownLength > 0 {
			length = k.Int(dtype.Int64, int64(knownLength))
		}
		m := l.rewritten(k.Replacer(func(n *kernel.Node) *kernel.Node {
			switch {
			case n == indexAtRow:
				return sum(b.element(e.Indices, all.row), lane)
			case n.IsVar(idOf(all.variable)):
				return sum(b.element(e.Listed, i), lane)
			case n.IsVar(idOf(all.row)):
				return sum(sum(all.row, b.element(e.Shifts, i)), k.Op(ir.Mul, lane, length))
			}
			return nil
		}))
		m.dims, m.pinned, b.segments = append([]*kernel.Node{i}, lanes...), i, &segments{variable: i, row: all.row, offsets: e.Offsets}
		b.steps, b.segments = append(b.steps, b.launchOf(&m)), all
	}

	inBlock := b.variable(spareVar, b.Sizes.Const(DiagonalBlock), true)
	emit(d.Usual, d.UsualLength, inBlock)
	emit(d.Unusual, 0, inBlock)
	emit(d.Others, 0)
	return true
}
