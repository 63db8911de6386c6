package plan

import (
	"fmt"
	"slices"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/core/size"
)

// A kernel scans a line from one end to the other, so a long line is cut into blocks, and takes three steps:
// a reduction gives the total of each block, those totals are scanned, and then each block is scanned and combined
// with the total of those before it. The cuts follow from the length and the layout alone, so no bit depends on the
// number of threads, and the rounding error grows with the number of levels.

// The most rows of a block, where they lie side by side and where they do not. Changing them changes how sums round.
const (
	threadRowsAlong, threadRowsAcross = 1 << 14, 1 << 12 // on a device with few threads
	laneRowsAlong, laneRowsAcross     = 1 << 10, 1 << 6
	// exactBlocks is how many blocks one thread scans sooner than several can read them twice, if nothing rounds.
	exactBlocks = 8
)

// scan is some lines to be scanned.
type scan struct {
	fold
	lines     []*kernel.Node // the variables that tell them apart
	row       *kernel.Node
	running   kernel.Running
	blockRows int

	term func(position *kernel.Node) *kernel.Node
	// store is given the fold of the terms up to a position, or before it.
	store func(position, total *kernel.Node) store
}

// Scan folds the positions of f along axis up to each one of out, or before it. init may be nil.
func (b *Builder) Scan(out Place, f *ir.Node, axis int, r *ir.Reducer, init *ir.Node, running kernel.Running) {
	b.Fail(b.Shapes.Fit("the formula", f, "out", out.Extents()...))
	axis, err := array.Axis(axis, out.Rank)
	if err != nil {
		b.Fail(fmt.Errorf("out is %s: %w", b.Shape(out), err))
	}
	if b.Failed() {
		return
	}
	if holdsReduction(f) { // which is then computed once, and before any of out is overwritten
		b.Map(Assignment{out, f})
		f = b.Leaf(out, size.Zero)
	}
	k, at, along := &b.nodes, b.enter(out.Extents()), firstAxis+kernel.Var(axis)
	value := b.checked(b.lower(f, at))
	b.allowInPlace(&loop{}, out)

	s := scan{
		fold: b.newFold(r.Kind, f.Type, r.Parts()), running: running, blockRows: b.blockRows(out, axis),
		row:   b.variable(rowVar, out.Extent[axis], axis > 0),
		lines: slices.DeleteFunc(at.variables(), func(v *kernel.Node) bool { return idOf(v) == along }),
	}
	s.term = func(position *kernel.Node) *kernel.Node {
		return b.termOf(s.fold, k.Substitute(value, along, position))
	}
	s.store = func(position, total *kernel.Node) store {
		coords, count := at.coords, position
		if coords[axis] = position; running == kernel.Inclusive {
			count = k.Op(ir.Add, position, k.Int(dtype.Int64, 1))
		}
		result := b.resultOf(s.fold, total, count)
		if init != nil {
			result = b.combined(s.fold, b.lower(init, scope{}), result)
		}
		return b.storeAt(out, coords[:], result)
	}
	if !b.Failed() && !slices.Contains(out.Extents(), size.Zero) {
		b.scanLines(s)
	}
}

func holdsReduction(f *ir.Node) (holds bool) {
	ir.Walk(f, func(n *ir.Node) bool {
		holds = holds || n.Op == ir.Reduce
		return !holds
	})
	return holds
}

func (b *Builder) blockRows(out Place, axis int) int {
	along, across := laneRowsAlong, laneRowsAcross
	if b.traits.FewThreads {
		along, across = threadRowsAlong, threadRowsAcross
	}
	for other, extent := range out.Extents() {
		if other != axis && extent > size.One && b.Sizes.Less(b.Sizes.Abs(out.Stride[other]), b.Sizes.Abs(out.Stride[axis])) {
			return across
		}
	}
	return along
}

func (b *Builder) scanLines(s scan) {
	k, length := &b.nodes, extentOf(s.row)
	zero, minusOne := k.Int(dtype.Int64, 0), k.Int(dtype.Int64, -1)
	uncut := s.blockRows
	if s.blockRows == threadRowsAlong && !s.combine.Rounds() {
		uncut *= exactBlocks
	}
	if b.Sizes.AtMost(length, uncut) {
		b.scanBlocks(s, s.lines, s.row, zero, nil)
		return
	}
	// The last block may be short, and its total is not needed.
	rows, all := b.Sizes.Const(s.blockRows), b.Sizes.CeilDiv(length, s.blockRows)
	whole := b.Sizes.Sub(all, size.One)
	block, row := b.variable(spareVar, whole, false), b.variable(rowVar, rows, false)
	first := k.Op(ir.Mul, block, k.Make(kernel.Spec{Op: opSize, Type: dtype.Int64, Bits: uint64(rows)}))
	acc := k.Var(s.identity.Type, kernel.Acc)
	blocks := b.inMemoryOrder(append(slices.Clone(s.lines), block), s.store(first, acc).address)
	room := slices.Clone(blocks)
	room[slices.Index(room, block)] = b.variable(spareVar, all, false) // a temporary of one element would get kernels of its own
	toTotal, total := b.spill(acc, room)
	b.emit(loop{dims: blocks, over: []*kernel.Node{row}, accumulators: []kernel.Accumulator{s.of(s.term(k.Op(ir.Add, first, row)))}, stores: []store{toTotal}})

	totals := s
	totals.row, totals.running = b.variable(rowVar, whole, false), kernel.Inclusive
	totals.term = func(position *kernel.Node) *kernel.Node { return k.Substitute(total, spareVar, position) }
	totals.store = func(position, value *kernel.Node) store {
		return store{toTotal.operand, k.Substitute(toTotal.address, spareVar, position), value}
	}
	b.scanLines(totals)

	before := totals.term(k.Op(ir.Max, k.Op(ir.Add, block, minusOne), zero))
	b.scanBlocks(s, blocks, row, first, k.Op(ir.Where, k.Op(ir.Equal, block, zero), s.identity, before))
	done := b.Sizes.Mul(whole, rows)
	b.scanBlocks(s, s.lines, b.variable(rowVar, b.Sizes.Sub(length, done), false), b.known(dtype.Int64, done),
		totals.term(b.known(dtype.Int64, b.Sizes.Sub(whole, size.One))))
}

// scanBlocks scans some rows from a first position on, at each point of dims. before is the fold of the earlier rows, or nil.
func (b *Builder) scanBlocks(s scan, dims []*kernel.Node, row, first, before *kernel.Node) {
	position, total := b.nodes.Op(ir.Add, first, row), b.nodes.Var(s.identity.Type, kernel.Acc)
	if before != nil {
		total = b.nodes.Combine(s.combine, before, total)
	}
	b.write(loop{
		dims: dims, over: []*kernel.Node{row}, running: s.running,
		accumulators: []kernel.Accumulator{s.of(s.term(position))}, stores: []store{s.store(position, total)},
	})
}
