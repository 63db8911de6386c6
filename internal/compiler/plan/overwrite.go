package plan

import (
	"slices"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/core/size"
)

// Rows may repeat in Overwrite, and the last must win. One thread can simply write them in order. Many need the
// rows sorted, so that only the last of each run is written. No benchmark chose where that repays the sort on a CPU.
const (
	leastSharedWidth    = 128
	leastSharedElements = 1 << 20
)

// Overwrite evaluates row i of f into row rows[i] of out. If one is out of range, it writes none.
func (b *Builder) Overwrite(out Place, f *ir.Node, rows Place) {
	if out.Rank == 0 {
		b.Refuse("out is a scalar, and needs an axis for the rows")
		return
	}
	extents, count, limit := slices.Clone(out.Extents()), rows.Extent[0], out.Extent[0]
	extents[0] = count
	if b.Fail(b.Shapes.Fit("the formula", f, "the part of out that rows names", extents...)); b.Failed() {
		return
	}
	b.CheckRange("row", rows, limit)
	k, s := &b.nodes, b.enter(extents)
	value := b.checked(b.lower(f, s))
	if b.Failed() || b.empty || limit == size.Zero {
		return
	}
	at, width := s.coords, b.Sizes.Mul(extents[1:]...)
	if b.traits.FewThreads && (b.Sizes.AtMost(width, leastSharedWidth-1) ||
		b.Sizes.AtMost(b.Sizes.Mul(count, width), leastSharedElements) || !b.isRowMajor(out)) {
		at[0] = b.element(rows, at[0])
		b.write(loop{dims: s.variables(), stores: []store{b.storeAt(out, at[:], value)}, pinned: s.coords[0], inOrder: true})
		return
	}
	l, position := loop{dims: s.variables(), when: b.allWithin(rows, limit)}, s.coords[0]
	if count != size.One {
		// A CPU may also visit a position that does not end its run, so each stands for the one that does.
		offsets, order := b.Group(rows, limit, true)
		next := k.Op(ir.Add, position, k.Int(dtype.Int64, 1))
		end := b.element(offsets, next)
		l.when = k.Op(ir.And, l.when, k.Op(ir.Equal, end, next))
		position = b.element(order, k.Op(ir.Add, end, k.Int(dtype.Int64, -1)))
	}
	row, _ := b.clamp(b.load(rows, []*kernel.Node{position}), limit)
	at[0] = k.Cast(dtype.Int64, row)
	l.stores = []store{b.storeAt(out, at[:], k.Substitute(value, firstAxis, position))}
	if l.when.IsInt(1) {
		l.when = nil
	}
	b.write(l)
}

// allWithin returns the condition that every element of a vector lies in [0, limit), for the kernels that follow its
// CheckRange. They run even after an error, unless the device is the host.
func (b *Builder) allWithin(x Place, limit size.Size) *kernel.Node {
	k := &b.nodes
	if b.call.handle.Space() == "" {
		return k.Int(dtype.Bool, 1)
	}
	_, bad := b.clamp(b.load(x, []*kernel.Node{b.variable(spareVar, x.Extent[0], false)}), limit)
	failed := b.Temporary(dtype.Int64)
	b.total(b.storeAt(failed, nil, nil), ir.Maximum, bad, k.Int(dtype.Uint32, 1))
	return k.Op(ir.Equal, b.load(failed, nil), k.Int(dtype.Int64, 0))
}
