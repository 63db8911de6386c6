package plan

import (
	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/core/size"
)

// segments says that row runs over the segment that a variable names.
type segments struct {
	variable, row *kernel.Node
	offsets       Place // contiguous, of Int32 or Int64
	bounded       bool  // whether the formula has a number of rows
	sound         bool
}

// ReduceSegments reduces runs of positions along axis. Sound offsets are known to rise from 0 to the number of rows.
func (b *Builder) ReduceSegments(r *Reduction, axis int, offsets Place, sound bool) {
	result, role := r.Result()
	l, _ := b.enterResult(r, r.Formula.RankIn(result.Rank), axis, false)
	if b.Failed() {
		return
	}
	count := l.kept.extents[l.axis]
	if offsets.Rank != 1 || !b.Sizes.Equal(offsets.Extent[0], b.Sizes.Add(count, size.One)) {
		b.Refuse("offsets is %s but %s has %d segments; it must be a vector of one more", b.Shape(offsets), role, b.Sizes.Value(count))
		return
	}
	defer b.enterSegments(r, l, count, offsets, sound)()
	b.enterRows(r, l, b.segments.row)
	b.reduce(r, l)
}

// enterSegments checks the offsets, and makes the reduced axis of the result count segments.
func (b *Builder) enterSegments(r *Reduction, l *reducing, count size.Size, offsets Place, sound bool) (leave func()) {
	k := &b.nodes
	s := &segments{variable: b.variable(firstAxis+kernel.Var(l.axis), count, false), sound: sound}
	if s.bounded = l.length != size.MinusOne && (l.length != size.One || r.Formula.Op == ir.Rows); !s.bounded {
		l.length = b.Sizes.Const(array.MaxLen)
	}
	if s.row = b.variable(rowVar, l.length, false); !sound {
		b.checkOffsets(offsets, l.length, s.bounded)
	}
	s.offsets = b.plainIndices(offsets)
	l.kept.coords[l.axis], l.kept.bindings[ir.Segment] = s.variable, s.variable
	l.dims, l.pinned = l.kept.variables(), s.variable
	l.count = k.Op(ir.Sub, b.element(s.offsets, k.Op(ir.Add, s.variable, k.Int(dtype.Int64, 1))), b.element(s.offsets, s.variable))
	b.segments = s
	return func() { b.segments = nil }
}

func (b *Builder) checkOffsets(offsets Place, length size.Size, bounded bool) {
	defer func(empty bool) { b.empty = empty }(b.empty)
	b.empty = false // there is always an offset
	// Each offset is read beside the next, or alone if there is no other.
	k, pairs, step := &b.nodes, offsets.Extent[0], int64(0)
	if pairs > size.One {
		pairs, step = b.Sizes.Extent(b.Sizes.Sub(pairs, size.One)), 1
	}
	i := b.coordinate(spareVar, pairs, false)
	j := k.Op(ir.Add, i, k.Int(dtype.Int64, step))
	here, next := b.load(offsets, []*kernel.Node{i}), b.load(offsets, []*kernel.Node{j})
	_, outside := b.clamp(here, b.Sizes.Add(length, size.One))
	_, nextOutside := b.clamp(next, b.Sizes.Add(length, size.One))
	bad := k.Op(ir.Or, k.Op(ir.Or, outside, nextOutside), k.Op(ir.Less, next, here))
	position, shown := k.Op(ir.Where, outside, i, j), k.Op(ir.Where, outside, here, next)
	if bounded {
		b.checked(b.check(here, bad, position, shown, "offset %d at position %d is outside [0, %d], or below the offset before it", b.known(dtype.Int64, length)))
	} else {
		b.checked(b.check(here, bad, position, shown, "offset %d at position %d is negative, too large, or below the offset before it"))
	}
}

// plainIndices returns a vector of integers as a stream takes it: contiguous, and of Int32 or Int64.
func (b *Builder) plainIndices(p Place) Place {
	if (p.Type == dtype.Int32 || p.Type == dtype.Int64) && b.isRowMajor(p) {
		b.noteRead(p.Slot)
		return p
	}
	t := dtype.Int64
	if p.Type.Size() < 4 || p.Type == dtype.Int32 {
		t = dtype.Int32
	}
	plain, i := b.Temporary(t, p.Extent[0]), []*kernel.Node{b.variable(spareVar, p.Extent[0], false)}
	b.emit(loop{dims: i, stores: []store{b.storeAt(plain, i, b.nodes.Cast(t, b.load(p, i)))}})
	return plain
}

// SegmentIDs returns the segment of each of some rows, and some segment for a row that is in none.
func (b *Builder) SegmentIDs(offsets Place, rows size.Size) Place {
	ids := b.Temporary(b.IndexType(offsets.Extent[0]), rows)
	if ids.Extent[0] != size.Zero && offsets.Extent[0] > size.One {
		b.steps = append(b.steps, &segmentIDs{b.vectorOf(ids), b.vectorOf(b.plainIndices(offsets))})
	}
	return ids
}

// segmentOfRow returns the segment as a function of the row, for loops that do not walk the segments.
func (b *Builder) segmentOfRow() *kernel.Node {
	s := b.segments
	key := storedKey{segments: s}
	if b.stored[key] == nil {
		b.stored[key] = b.element(b.SegmentIDs(s.offsets, extentOf(s.row)), s.row)
	}
	return b.stored[key]
}
