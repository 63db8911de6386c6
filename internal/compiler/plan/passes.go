package plan

import (
	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/core/size"
)

// Pass is some of the terms of a reduction along axis 0, in segments whose offsets are known to be valid.
type Pass struct {
	Formula *ir.Node
	Offsets Place
	// Rows is the row of the output that each segment belongs to. They are distinct, but for empty segments.
	// The first pass has a segment for each row, and needs no Rows if those are in order.
	Rows Place
}

// MayReduceInPasses reports whether the terms of r may be taken in any order, a part at a time, and whether the device
// has a cache for that to pay. Only the formula's own checks and inner reductions are left to the caller to rule out.
func (b *Builder) MayReduceInPasses(r *Reduction) bool {
	kind := r.Reducer.Kind
	return b.traits.FewThreads && r.Arg.Absent() && r.Shift.Absent() && r.Settle == nil &&
		(kind == ir.Sum || kind.Selects() || kind == ir.Mean && r.Formula.Type.IsFloat())
}

// VectorBytes is that of device.Traits.
func (b *Builder) VectorBytes() int { return b.traits.VectorBytes }

// ReduceInPasses gives each row of the output its first pass, and then adds the others to it.
// counts is the vector of the terms that each row has in all.
func (b *Builder) ReduceInPasses(r *Reduction, counts *ir.Node, passes []Pass) {
	b.checkOptions(r)
	for i, p := range passes {
		part := *r
		if part.Formula = p.Formula; len(passes) > 1 {
			part.Final = nil
		}
		if i > 0 {
			part.Init, part.Empty, part.Accumulate = nil, nil, true
		}
		b.reducePass(&part, counts, p, i == 0)
	}
	if r.Final != nil && len(passes) > 1 && !b.Failed() {
		s := b.enter(r.Out.Extents())
		s.bindings[ir.Segment] = s.coords[0]
		value := b.finish(&Reduction{Final: r.Final}, &reducing{}, b.load(r.Out, s.coords[:]), s)
		b.write(loop{dims: s.variables(), stores: []store{b.storeAt(r.Out, s.coords[:], value)}})
	}
}

func (b *Builder) reducePass(r *Reduction, counts *ir.Node, p Pass, first bool) {
	l, _ := b.enterResult(r, r.Formula.RankIn(r.Out.Rank), 0, false)
	if b.Failed() {
		return
	}
	if p.Rows.Absent() {
		defer b.enterSegments(r, l, r.Out.Extent[0], p.Offsets, true)()
	} else {
		defer b.enterSegments(r, l, p.Rows.Extent[0], p.Offsets, true)()
		b.redirect(l, b.element(p.Rows, l.pinned), r.Out.Extent[0])
	}
	if !first {
		b.skipEmpty(l)
	}
	l.count = b.lower(counts, l.kept.vector(0))
	b.enterRows(r, l, b.segments.row)
	b.reduce(r, l)
}

// redirect sends the result of each segment to a position below limit.
func (b *Builder) redirect(l *reducing, position *kernel.Node, limit size.Size) {
	b.bounds[position] = limit
	l.kept.coords[l.axis], l.kept.bindings[ir.Segment] = position, position
}

func (b *Builder) skipEmpty(l *reducing) {
	l.when, l.skipsEmpty = b.nodes.Op(ir.Less, b.nodes.Int(dtype.Int64, 0), l.count), true
}
