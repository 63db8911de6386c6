package plan

import (
	"io"
	"slices"

	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/core/size"
)

// Builder is where a recipe lists its loops. It keeps the first error, and then goes on with harmless values.
type Builder struct {
	Sizes  *size.Table
	Shapes *ir.Shapes

	call   *Call
	traits device.Traits
	plan   *plan
	steps  []step
	err    error

	arguments   []Place
	slots       []slotTraits
	temporaries map[Slot]temporary
	parts       map[int]Place
	operands    []operand // what a lowered Load names
	places      map[*ir.Node]Place
	numbers     map[*ir.Node]size.Size // as in described

	nodes     kernel.Builder
	lowering  // what is remembered of formulas
	faults    []fault
	rowAxis   int        // that the row variable runs along
	segments  *segments  // of the reduction that is being planned, or nil
	diagonals *Diagonals // a faster walk over those segments, or nil
	empty     bool       // whether the formula that is being lowered is evaluated at no point
}

// slotTraits is what planning has found out about a slot.
type slotTraits struct {
	length  size.Size // unless it is an argument
	local   bool
	written bool
	reduced bool // whether an inner reduction reads it
}

func newBuilder(c *Call) *Builder {
	b := &Builder{
		Sizes: size.NewTable(c.values), call: c, traits: c.handle.Device().Traits(), plan: &plan{},
		slots: make([]slotTraits, len(c.arguments)), temporaries: map[Slot]temporary{}, parts: map[int]Place{},
		places: map[*ir.Node]Place{}, numbers: map[*ir.Node]size.Size{}, lowering: newLowering(),
	}
	b.Shapes = &ir.Shapes{Sizes: b.Sizes, SizeOf: b.SizeOf}
	for slot := range c.arguments {
		b.arguments = append(b.arguments, b.placeOf(Slot(slot)))
	}
	for _, d := range c.nodes {
		node := (*ir.Node)(array.HostPointer(d.node))
		if d.size >= size.FirstInput && (node == nil || node.Op != ir.Const) {
			b.Sizes.Assume(d.size, 2)
		}
		if b.numbers[node] = d.size; node != nil && node.Op == ir.View {
			b.places[node] = b.arguments[d.slot]
			b.slots[d.slot].local = node.Bits != 0
		}
	}
	return b
}

// Fail refuses the call, unless err is nil.
func (b *Builder) Fail(err error) {
	if b.err == nil {
		b.err = err
	}
}

// Refuse is Fail with an ErrShape.
func (b *Builder) Refuse(format string, args ...any) {
	b.Fail(array.Errorf(array.ErrShape, format, args...))
}

// Failed reports whether the call has been refused.
func (b *Builder) Failed() bool { return b.err != nil }

func (b *Builder) finishPlan(recipe *Recipe) (*plan, error) {
	if b.err != nil {
		return nil, b.err
	}
	p := b.plan
	p.stages, p.slots = b.stagesOf(b.steps), len(b.slots)
	p.sizes = b.Sizes.Program()
	if w := b.call.launch.Trace; w != nil {
		_, _ = io.WriteString(w, b.trace(recipe)) // a trace must not fail the call
	}
	return p, nil
}

// Assignment is a formula, and the place that it is evaluated into.
type Assignment struct {
	Out     Place
	Formula *ir.Node
}

// Map evaluates some formulas in one loop. Their outputs have equal extents, and each formula may read any of them.
func (b *Builder) Map(all ...Assignment) {
	for _, a := range all {
		b.Fail(b.Shapes.Fit("the formula", a.Formula, "out", a.Out.Extents()...))
	}
	if b.Failed() {
		return
	}
	clear(b.gathered)
	clear(b.lowered)
	s := b.enter(all[0].Out.Extents())
	l := loop{dims: s.variables()}
	for _, a := range all {
		l.stores = append(l.stores, b.storeAt(a.Out, s.coords[:], b.checked(b.lower(a.Formula, s))))
	}
	for _, a := range all {
		b.allowInPlace(&l, a.Out)
	}
	b.write(l)
}

// allowInPlace lets out be the very same view as an argument that l reads at the point that it writes, if at all.
func (b *Builder) allowInPlace(l *loop, out Place) {
	l.aliased = append(l.aliased, out.Slot)
	if int(out.Slot) >= len(b.arguments) || b.slots[out.Slot].written || !slices.Equal(out.Extents(), b.arguments[out.Slot].Extents()) {
		return
	}
	for slot, a := range b.call.arguments {
		if a.twin && a.use < written && !b.gathered[Slot(slot)] {
			b.plan.inPlace = append(b.plan.inPlace, [2]Slot{out.Slot, Slot(slot)})
			l.aliased = append(l.aliased, Slot(slot))
		}
	}
}

// sameSize reports whether the guards so far make two sizes equal.
func (b *Builder) sameSize(x, y size.Size) bool { return b.Sizes.Canonical(x) == b.Sizes.Canonical(y) }

// Scatter evaluates row i of f into row rows[i] of out. The rows must be distinct, and in range.
func (b *Builder) Scatter(out Place, rows, f *ir.Node) {
	shape, err := b.Shapes.Of(rows, 1)
	extents := out.Extent
	extents[0] = shape.Size[0]
	if b.Fail(err); !b.Failed() {
		b.Fail(b.Shapes.Fit("the formula", f, "out", extents[:out.Rank]...))
	}
	if b.Failed() {
		return
	}
	s := b.enter(extents[:out.Rank])
	value, at := b.lower(f, s), s.coords
	at[0] = b.nodes.Cast(dtype.Int64, b.lower(rows, s.vector(0)))
	b.write(loop{dims: s.variables(), stores: []store{b.storeAt(out, at[:], b.checked(value))}})
}

// Verify raises the index errors of f, which must have all its extents.
func (b *Builder) Verify(f *ir.Node) {
	shape, err := b.Shapes.Of(f, max(f.MinRank(), 1))
	if b.Fail(err); !b.Failed() {
		b.checked(b.lower(f, b.enter(shape.Size[:shape.Rank])))
	}
}

// write emits a loop of the recipe's own, and forgets what it outdates.
func (b *Builder) write(l loop) {
	b.emit(l)
	for _, s := range l.stores {
		slot := &b.slots[b.operands[s.operand].slot]
		if slot.written = true; slot.reduced {
			b.forget()
		}
	}
	clear(b.lowered) // so that lowering notes each read of the next loop
}

// noteRead ends the sharing of a slot with the outputs that have been written.
func (b *Builder) noteRead(slot Slot) {
	b.plan.inPlace = slices.DeleteFunc(b.plan.inPlace, func(pair [2]Slot) bool { return pair[1] == slot && b.slots[pair[0]].written })
}
