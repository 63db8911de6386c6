package plan

import (
	"slices"

	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/core/size"
)

// Selection is a formula to sort, and the places for the first elements of each of its lines. One may be absent.
type Selection struct {
	Values, Positions Place
	Formula           *ir.Node
	Descending        bool
}

// result is a place that has the extents of the outputs, and its role.
func (s *Selection) result() (Place, string) {
	if s.Values.Absent() {
		return s.Positions, "positions"
	}
	return s.Values, "values"
}

// reducesLastAxis reports whether f has lost its last axis whatever the extents of its views, as a distance has.
// Otherwise an output without that axis has a k of 1, also where a row happens to hold one element.
func reducesLastAxis(f *ir.Node, rank int) bool {
	reduces := true
	ir.Walk(f, func(n *ir.Node) bool {
		reduces = reduces && (n.Op != ir.View || n.Rank() != rank)
		return n.Op != ir.Reduce || (n.Axis()+rank)%rank != rank-1
	})
	return reduces
}

// SelectLines sorts along an axis. Unless whole is set, the outputs may be shorter there than the formula.
func (b *Builder) SelectLines(s Selection, axis int, whole bool) {
	rank := s.Formula.RankIn(max(s.Values.Rank, s.Positions.Rank, s.Formula.MinRank()))
	shape, err := b.Shapes.Of(s.Formula, rank)
	if b.Fail(err); b.Failed() {
		return
	}
	if out, _ := s.result(); axis < 0 && out.Rank > 0 && out.Rank == rank-1 && shape.Stretches(rank-1) && (whole || reducesLastAxis(s.Formula, rank)) {
		axis, err = array.Axis(axis, out.Rank)
	} else {
		axis, err = array.Axis(axis, rank)
	}
	for _, out := range []*Place{&s.Values, &s.Positions} {
		if !out.Absent() && out.Rank == rank-1 {
			*out = out.Unsqueeze(out.Rank)
		}
	}
	if b.Fail(err); !b.outputsAgree(&s) {
		return
	}
	out, role := s.result()
	if whole || out.Rank != rank {
		b.Fail(b.Shapes.Fit("the formula", s.Formula, role, out.Extents()...))
		shape.Size[axis] = out.Extent[axis]
	}
	extents, k := slices.Clone(out.Extent[:rank]), out.Extent[axis]
	for i, extent := range extents {
		if i != axis && !shape.Stretches(i) && !b.Sizes.Equal(shape.Size[i], extent) {
			b.Refuse("%s is %s but the formula is %s; they may differ only along axis %d", role, b.Shape(out), shape, axis)
		}
	}
	if extents[axis] = shape.Size[axis]; extents[axis] == size.MinusOne {
		b.Refuse("nothing in the formula gives axis %d an extent; use expr.Iota", axis)
	} else if b.Sizes.Less(extents[axis], k) {
		b.Refuse("%s is %s, so k is %d, but the formula has only %d along axis %d", role, b.Shape(out), b.Sizes.Value(k), b.Sizes.Value(extents[axis]), axis)
	} else if !b.Sizes.AtMost(b.Sizes.Mul(extents...), array.MaxLen) {
		b.Refuse("the formula has more elements than can be counted")
	}
	if b.checkPositions(s.Positions, extents[axis]); b.Failed() {
		return
	}
	b.checked(b.lower(s.Formula, b.enter(extents)))
	if b.Failed() || slices.Contains(out.Extents(), size.Zero) {
		return
	}
	b.selectInto(s, axis, extents[axis], func(step *selecting) { b.readLines(step, s.Formula, extents, axis) })
}

// SelectSegments sorts the runs of a vector. The outputs have a row for each.
func (b *Builder) SelectSegments(s Selection, offsets Place) {
	f := s.Formula
	shape, err := b.Shapes.Of(f, max(f.MinRank(), 1))
	if b.Fail(err); !b.outputsAgree(&s) {
		return
	}
	out, role := s.result()
	length := shape.Size[0]
	switch {
	case shape.Rank > 2 || shape.Rank == 2 && !shape.Stretches(1):
		b.Refuse("the formula is %s, and must be a vector or one column", shape)
	case length == size.MinusOne:
		b.Refuse("nothing in the formula gives axis 0 an extent; use expr.Iota")
	case out.Rank != 2 || !b.Sizes.Equal(offsets.Extent[0], b.Sizes.Add(out.Extent[0], size.One)):
		b.Refuse("%s is %s and offsets is %s; they must be [segments k] and [segments+1]", role, b.Shape(out), b.Shape(offsets))
	}
	if b.checkPositions(s.Positions, length); b.Failed() {
		return
	}
	b.checkOffsets(offsets, length, true)
	if slices.Contains(out.Extents(), size.Zero) {
		return
	}
	extents := []size.Size{length, size.One}[:shape.Rank]
	in, direct := b.asLines(f, extents, 0)
	if !direct && length != size.Zero {
		in = b.Temporary(f.Type.Arithmetic(), length)
		at := b.enter(extents)
		if f.Uses&(1<<ir.Segment) != 0 {
			at.bindings[ir.Segment] = b.element(b.SegmentIDs(offsets, length), at.coords[0])
			b.bounds[at.bindings[ir.Segment]] = out.Extent[0]
		}
		b.write(loop{dims: at.variables(), stores: []store{b.storeAt(in, at.coords[:], b.sortable(f.Type, b.checked(b.lower(f, at))))}})
	}
	if length == size.Zero {
		b.pad(s.Values, 0)
		b.pad(s.Positions, -1)
		return
	}
	if offsets.Type != dtype.Int64 || !b.isRowMajor(offsets) {
		wide := b.Temporary(dtype.Int64, offsets.Extent[0])
		b.Map(Assignment{wide, ir.NewCast(dtype.Int64, b.Leaf(offsets, size.Zero))})
		offsets = wide
	}
	b.selectInto(s, 1, length, func(step *selecting) { step.in, step.offsets = b.memoryOf(in), b.memoryOf(offsets) })
}

func (b *Builder) pad(out Place, value int64) {
	if !out.Absent() {
		b.Map(Assignment{out, ir.Int(out.Type, value)})
	}
}

func (b *Builder) outputsAgree(s *Selection) bool {
	switch {
	case s.Values.Absent() && s.Positions.Absent():
		b.Refuse("values and positions are both absent; give at least one")
	case s.Values.Absent() || s.Positions.Absent():
	case !slices.EqualFunc(s.Values.Extents(), s.Positions.Extents(), b.Sizes.Equal):
		b.Refuse("values is %s but positions is %s; they must agree", b.Shape(s.Values), b.Shape(s.Positions))
	}
	return !b.Failed()
}

func (b *Builder) checkPositions(positions Place, length size.Size) {
	if last := b.Sizes.Sub(length, size.One); !positions.Absent() && positions.Type != dtype.Int64 && !b.Sizes.AtMost(last, int(positions.Type.Highest())) {
		b.Refuse("positions is of %s, which cannot hold %d; use a wider type", positions.Type, b.Sizes.Value(last))
	}
}

// withLast moves an axis of p to the end.
func withLast(p Place, axis int) Place {
	for i := axis; i < p.Rank-1; i++ {
		p.Extent[i], p.Extent[i+1], p.Stride[i], p.Stride[i+1] = p.Extent[i+1], p.Extent[i], p.Stride[i+1], p.Stride[i]
	}
	return p
}

// linesAlong returns a temporary whose lines along axis are contiguous.
func (b *Builder) linesAlong(t dtype.Type, extents []size.Size, axis int) Place {
	p := b.Temporary(t, append(slices.Delete(slices.Clone(extents), axis, axis+1), extents[axis])...)
	for range len(extents) - 1 - axis {
		p = withLast(p, axis)
	}
	return p
}

// asLines returns the view that f is, with the axis last, if a stream can read it where it lies.
func (b *Builder) asLines(f *ir.Node, extents []size.Size, axis int) (p Place, direct bool) {
	if p = b.places[f]; f.Op != ir.View || f.Type != f.Type.Arithmetic() || !slices.EqualFunc(p.Extents(), extents, b.Sizes.Equal) {
		return p, false
	}
	p = withLast(p, axis)
	return p, p.Rank == 2 && p.Stride[1] == size.One || b.isRowMajor(p)
}

// selectInto adds the step that selects, whose input source fills in. An output that a stream cannot write is copied.
func (b *Builder) selectInto(s Selection, axis int, length size.Size, source func(*selecting)) {
	out, _ := s.result()
	var copies []Assignment
	writable := func(p Place, t dtype.Type) *operand {
		if !p.Absent() && (p.Type != t || !b.isRowMajor(withLast(p, axis))) {
			plain := b.linesAlong(t, p.Extents(), axis)
			sorted := b.Leaf(plain, size.Zero)
			if p.Type.IsHalf() {
				sorted = ir.Apply(ir.ShiftRight, sorted, ir.Int(t, halfShift))
			} else {
				sorted = ir.NewCast(p.Type, sorted)
			}
			p, copies = plain, append(copies, Assignment{p, sorted})
		}
		return b.memoryOf(p)
	}
	step := &selecting{
		kind:  device.Selection{Type: s.Formula.Type.Arithmetic(), PositionType: s.Positions.Type, Descending: s.Descending},
		lines: b.Sizes.Use(b.Sizes.Mul(slices.Delete(slices.Clone(out.Extents()), axis, axis+1)...)), length: b.Sizes.Use(length), k: b.Sizes.Use(out.Extent[axis]),
	}
	if s.Positions.Type.Size() < 4 {
		step.kind.PositionType = b.IndexType(length)
	}
	step.values, step.positions = writable(s.Values, step.kind.Type), writable(s.Positions, step.kind.PositionType)
	if t := s.Formula.Type; t.IsHalf() {
		step.kind.Type, step.kind.Infinity = dtype.Float32, t.Highest()<<halfShift
	} else if t.IsUnsigned() && !s.Descending {
		step.kind.Bound = t.Highest()
	}
	source(step)
	b.steps = append(b.steps, step)
	for _, a := range copies {
		b.Map(a)
	}
	clear(b.plan.inPlace)
}

const halfShift = 16

// sortable returns a value of type t as a stream sorts it. A 16-bit float moves to the upper half of its word.
func (b *Builder) sortable(t dtype.Type, value *kernel.Node) *kernel.Node {
	if t.IsHalf() {
		return b.nodes.Op(ir.ShiftLeft, value, b.nodes.Int(value.Type, halfShift))
	}
	return value
}

func (b *Builder) memoryOf(p Place) *operand {
	if p.Absent() {
		return nil
	}
	return &operand{p.Slot, b.Sizes.Use(p.Offset), p.Type}
}

const (
	// leastBlockLines share a block, however long they are, so that what they all read is still in the cache.
	leastBlockLines = 16
	// sharedParts is how many times smaller than a block the part of an operand is that all its lines read.
	sharedParts = 4
	// leastShrinkage is how many times longer a chunk is than what is kept of it.
	leastShrinkage = 64
)

// BlockLimit bounds the elements of a formula that are stored at a time. Tests lower it, to reach many blocks with small inputs.
var BlockLimit = array.MaxLen

// readLines has step read the lines of f, whose indices have been checked. Unless f is a view that serves as it is,
// it is stored a block at a time. A block is some whole lines, or else a chunk of each of a few.
func (b *Builder) readLines(step *selecting, f *ir.Node, extents []size.Size, axis int) {
	t := b.Sizes
	if in, direct := b.asLines(f, extents, axis); direct {
		if step.in, step.lead = b.memoryOf(in), step.length; in.Rank == 2 {
			step.lead = t.Use(in.Stride[0])
		}
		return
	}
	block, room := slices.Clone(extents), t.Const(min(b.traits.Block, BlockLimit))
	if t.Less(room, t.Mul(extents...)) {
		evenly := func(extent, most size.Size) size.Size { return t.Extent(t.Share(extent, t.Share(extent, most))) }
		chunk := t.Share(room, t.Max(t.Min(step.lines, t.Const(leastBlockLines)), t.Mul(b.sharedWidth(extents, axis), t.Const(sharedParts))))
		block[axis] = evenly(extents[axis], t.Max(chunk, t.Mul(step.k, t.Const(leastShrinkage))))
		room = t.Share(room, block[axis])
		for i := range slices.Backward(extents) {
			if i != axis {
				block[i], room = evenly(extents[i], room), t.Share(room, extents[i])
			}
		}
	}

	in, at, lineStride := b.linesAlong(f.Type.Arithmetic(), block, axis), b.enter(extents), size.One
	within := b.enter(block)
	var starts []size.Size
	for i := range slices.Backward(extents) {
		if t.Less(block[i], extents[i]) {
			c := cut{start: t.Use(t.Variable()), count: t.Use(block[i]), extent: t.Use(extents[i]), lineStride: t.Use(lineStride)}
			start := b.nodes.Make(kernel.Spec{Op: opConstant, Type: dtype.Int64, Bits: uint64(c.start)})
			b.bounds[start] = t.Add(t.Sub(extents[i], block[i]), size.One)
			at.coords[i], starts = b.nodes.Op(ir.Add, within.coords[i], start), append(starts, c.start)
			if i == axis {
				step.chunks = &c
			} else {
				step.cuts = append(step.cuts, c)
			}
		}
		if i != axis {
			lineStride = t.Mul(lineStride, extents[i])
		}
	}
	for i := range extents {
		if !t.Less(block[i], extents[i]) {
			at.coords[i] = within.coords[i]
		}
	}
	step.in, step.lead = b.memoryOf(in), t.Use(block[axis])
	step.lines = t.Use(t.Mul(slices.Delete(slices.Clone(block), axis, axis+1)...))
	if step.chunks != nil {
		kept := t.Mul(step.lines, t.Share(extents[axis], block[axis]), step.k)
		step.keptValues = b.memoryOf(b.Temporary(step.kind.Type, kept))
		if step.positions != nil {
			step.keptPositions = b.memoryOf(b.Temporary(step.kind.PositionType, kept))
		}
	}
	fill := b.apart(func() {
		b.write(loop{dims: within.variables(), stores: []store{b.storeAt(in, within.coords[:], b.sortable(f.Type, b.unchecked(b.lower(f, at))))}})
	})
	step.fill = b.hoist(fill, starts)
}

// sharedWidth returns the most elements that an operand has at one position along axis, if many lines read the same.
// For the distances of queries to points, that is the width of a point.
func (b *Builder) sharedWidth(extents []size.Size, axis int) size.Size {
	widest := size.Zero
	for slot, p := range b.arguments {
		shared := false
		if b.call.arguments[slot].use != leaf || p.Rank != len(extents) || p.Extent[axis] <= size.One {
			continue
		}
		for i, extent := range extents {
			shared = shared || extent > size.One && p.Extent[i] == size.One
		}
		if p.Extent[axis] = size.One; shared {
			widest = b.Sizes.Max(widest, b.Sizes.Mul(p.Extents()...))
		}
	}
	return widest
}

// unchecked returns root without its checks.
func (b *Builder) unchecked(root *kernel.Node) *kernel.Node {
	defer func(empty bool) { b.empty = empty }(b.empty)
	b.empty = true
	return b.checked(root)
}

// hoist adds those steps to the plan that are the same for every block, such as a mean over all of them.
// It returns the others.
func (b *Builder) hoist(steps []step, starts []size.Size) (varying []step) {
	changed := map[Slot]bool{}
	for _, s := range steps {
		l, isLaunch := s.(*launch)
		if isLaunch && !slices.ContainsFunc(l.params, func(p size.Size) bool { return slices.Contains(starts, p) }) &&
			!slices.ContainsFunc(l.uses(), func(slot Slot) bool { return changed[slot] }) {
			b.steps = append(b.steps, s)
			continue
		}
		written := s.uses()
		if isLaunch {
			written = written[:len(l.kernel.Stores)]
		}
		for _, slot := range written {
			changed[slot] = true
		}
		varying = append(varying, s)
	}
	return varying
}
