package loops

import (
	"slices"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
)

// This file stands in for gathers and masks, where a target has none, or where they are slow.

// opLane is the lane of its argument that Bits names.
const opLane = opFold + 1

// overlapped moves each partial slot back until it ends with its row, so that all its lanes lie in the row. With four
// lanes, a row of 10 is then read at 0, 4 and 6. A tile reads all before it writes, so it may work in place, as long as
// no slot moves out of it. Even a free mask is dear in a gathered row: the lanes that it leaves out may lie in one more
// line of the cache, which the load then waits for.
func (g *generator) overlapped(tile []slot) []slot {
	if g.unit.MasksFreely && !g.gathersRows || tile[0].count != nil {
		return tile
	}
	tile = slices.Clone(tile)
	for i, s := range tile {
		switch {
		case s.count == nil:
			continue
		case s.count.Op == ir.Literal:
			s.shift = g.int(int(s.count.Bits) - g.lanes)
		default:
			s.shift = g.prepare(g.b.Op(ir.Min, g.b.Op(ir.Add, s.count, g.int(-g.lanes)), g.int(0)), nil)
			g.shifts[s.shift] = true
		}
		s.count = nil
		tile[i] = s
	}
	return tile
}

// halvedAt returns the width at which a class of gathered rows is split in two, or 0 if it stays whole. The class of
// 97 to 111 needs 14 vectors of 8. Split at 104, its narrower half has code of its own, and reads a row of 100 with 13.
// A fold across stays whole if it has inner folds, which are too long to repeat. One in batches is too narrow to be split.
func (g *generator) halvedAt() int {
	const half = 8
	middle := g.class.Most / half * half
	if g.Reduction == nil || g.across() && len(g.folds) > 0 || !g.gathersRows || !g.overlaps() || middle < g.class.Least || g.lanes > half {
		return 0
	}
	return middle
}

// forEachHalfClass emits body for each half of the class, or once for all of it.
func (g *generator) forEachHalfClass(body func()) {
	c, middle := g.class, g.halvedAt()
	if middle == 0 {
		body()
		return
	}
	within := func(class kernel.Class) func() {
		t := g.tiling
		t.class = class
		return func() {
			g.scope.guarded = true // a load of the wider half would pass the end of a narrower row
			g.retiled(t, body)
		}
	}
	g.either(lir.Inst{Cond: lir.AtMost, Args: args{g.general(g.prepare(g.extent, nil))}, Imm: int64(middle)},
		within(kernel.Class{Least: c.Least, Most: middle}), within(kernel.Class{Least: middle + 1, Most: c.Most}))
}

// overlaps reports whether one tile covers a row, with slots that overlap.
func (g *generator) overlaps() bool {
	return g.unrolled() && (g.Lane != kernel.Row || g.across()) &&
		slices.ContainsFunc(g.overlapped(g.rest(1, 0)), func(s slot) bool { return s.shift != nil })
}

// byLanes reports whether an access is made of single elements.
func (g *generator) byLanes(access *kernel.Node) bool {
	return access.Op == lir.Gather && !g.unit.Gathers || access.Args[3] != nil && !g.unit.Masks
}

// counted reports whether only the running code knows how many lanes take part in an access.
func counted(access *kernel.Node) bool {
	return access.Args[3] != nil && access.Args[3].Op != ir.Literal
}

// leading returns an access to as many of the first lanes as one instruction can move. That may be none.
func (g *generator) leading(op ir.Op, access *kernel.Node) (in lir.Inst) {
	if access.Op == lir.Read && !counted(access) && storedType(access).Size() >= 4 {
		in = g.addressing(op, access)
		in.Lanes = uint8(powerOfTwo(int(access.Args[3].Bits)))
	}
	return in
}

func (g *generator) readLanes(access *kernel.Node) lir.Value {
	first, result := g.leading(lir.Read, access), g.newValue()
	switch {
	case counted(access):
		g.move(result, g.vector(g.b.Literal(access.Type, 0)), access.Type, g.lanes)
	case first.Lanes == 0:
		first = g.element(lir.ReadLane, access, 0)
		first.Dst = result
		g.emit(first)
		first.Lanes = 1
	default:
		first.Dst = result
		g.emit(first)
	}
	g.moveLanes(lir.Inst{Op: lir.ReadLane, Dst: result, Args: args{3: result}}, access, int(first.Lanes))
	return result
}

func (g *generator) writeLanes(access *kernel.Node, value lir.Value) {
	write := func(in lir.Inst) {
		in.Args[3] = value
		g.emit(in)
	}
	first := g.leading(lir.Write, access)
	if first.Lanes > 0 {
		write(first)
	}
	rest := func() { g.moveLanes(lir.Inst{Op: lir.WriteLane, Args: args{3: value}}, access, int(first.Lanes)) }
	if access.Op == lir.Gather || !counted(access) {
		rest()
		return
	}
	whole := g.addressing(lir.Write, access)
	whole.Lanes = uint8(g.lanes)
	g.either(lir.Inst{Cond: lir.AtLeast, Args: args{g.general(access.Args[3])}, Imm: int64(g.lanes)}, func() { write(whole) }, rest)
}

// moveLanes emits a ReadLane or a WriteLane for each lane of an access that takes part, from some lane on.
func (g *generator) moveLanes(like lir.Inst, access *kernel.Node, first int) {
	move := func(lane int) lir.Inst {
		in := g.element(like.Op, access, lane)
		in.Dst, in.Args[3] = like.Dst, like.Args[3]
		return in
	}
	if !counted(access) {
		count := g.lanes
		if access.Args[3] != nil {
			count = int(access.Args[3].Bits)
		}
		for lane := first; lane < count; lane++ {
			g.emit(move(lane))
		}
		return
	}
	var code []lir.Inst // it is placed last, since later code may share the addresses that it needs
	count, end := g.general(access.Args[3]), g.newLabel()
	for lane := first; lane < g.lanes; lane++ {
		code = append(code, lir.Inst{Op: lir.Branch, Cond: lir.AtMost, Args: args{count}, Imm: int64(lane), Target: end}, move(lane))
	}
	g.emit(append(code, lir.Inst{Op: lir.Label, Target: end})...)
}

// indexOf returns one lane of the index of a gather. Taking it out of a vector is the dearest step, so an index that comes
// straight from memory is read and clamped in a general register instead.
func (g *generator) indexOf(index *kernel.Node, lane int) *kernel.Node {
	reads, simple := false, g.offsets[index] != nil
	var alone func(*kernel.Node) *kernel.Node
	alone = func(n *kernel.Node) *kernel.Node {
		switch {
		case !simple || !n.Vars.Has(laneNumber):
		case n.IsVar(laneNumber):
			return g.b.Int(n.Type, int64(lane))
		case n.Op == lir.Read && !counted(n):
			reads = true
			return g.access(lir.ReadSplat, n.Type, storedType(n), n.Args[0], n.Args[1], displacement(n)+int64(lane*storedType(n).Size()))
		case n.Op == ir.Clamp, n.Type == dtype.Int64 && (n.Op == ir.Add || n.Op == ir.Mul || n.Op == ir.Cast && !n.Args[0].Type.IsFloat()):
			return g.b.Make(n.MapArgs(alone))
		default:
			simple = false
		}
		return n
	}
	if scalar := alone(g.offsets[index]); simple && reads {
		return g.legalise(scalar)
	}
	return g.b.Unary(opLane, index.Type, index, uint64(lane))
}

// element returns an instruction with the address of one lane of an access.
func (g *generator) element(op ir.Op, access *kernel.Node, lane int) (in lir.Inst) {
	stored, base, index := storedType(access), access.Args[0], access.Args[1]
	if access.Op == lir.Gather {
		if displacement(access) != 0 {
			base = g.access(lir.Advance, base.Type, stored, base, g.int(0), displacement(access))
		}
		in = g.addressing(op, g.access(lir.ReadSplat, access.Type, stored, base, g.indexOf(index, lane), 0))
	} else {
		in = g.addressing(op, access)
		in.Imm += int64(lane * stored.Size())
	}
	in.Lanes, in.Lane = uint8(g.lanes), uint8(lane)
	return in
}
