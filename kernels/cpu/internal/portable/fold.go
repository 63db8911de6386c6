package portable

import (
	"slices"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// blockLevels is how deep blocks of blocks nest over the longest range: 64¹¹ > 2⁶³.
const blockLevels = 11

// mostAccumulators bounds those of one reduction.
const mostAccumulators = 4

// set has a tile for each accumulator of a fold.
type set [mostAccumulators]slot

// combiner sets left to its combination with right, in n lanes.
type combiner func(f *nest.Frame, left, right set, n int)

// fold is a reduction or an ir.Loop, ready to run.
type fold struct {
	bounds            span
	prelude, body     steps // the prelude runs once, unless the range is empty
	counter           slot
	terms, identities set
	combine           combiner
	sizes             []int // of an element of each accumulator
	levels            []set // the results, then one for each level of blocks

	// A fold along the lanes takes a tile of rows at a time, and folds it in the workspace.
	alongLanes bool
	workspace  set
}

// reduction adds the kernel's reduction to s, the innermost parallel loop.
func (c *compiler) reduction(s *scope) []value {
	r := c.Reduction
	bounds := c.frameRange(kernel.Row)
	if r.Segments != nil {
		segment := c.builder.Var(dtype.Int64, kernel.Var(r.Segments.Dim))
		next := c.builder.Op(ir.Add, segment, c.builder.Int(dtype.Int64, 1))
		bounds = c.between(s,
			c.builder.Load(dtype.Int64, r.Segments.Offsets, segment),
			c.builder.Load(dtype.Int64, r.Segments.Offsets, next))
	}
	var vars kernel.VarSet
	for _, term := range r.Terms() {
		vars |= term.Vars
	}
	return c.fold(s, r, kernel.Row, bounds, s.varies(vars&^kernel.SetOf(kernel.Row)))
}

// loop adds an ir.Loop to s.
func (c *compiler) loop(s *scope, n *kernel.Node) value {
	r := &kernel.Reduction{Accumulators: []kernel.Accumulator{{Term: n.Args[0], Identity: n.Args[2], Combine: n.Args[3]}}}
	bounds := c.between(s, c.builder.Int(dtype.Int64, 0), n.Args[1])
	return c.fold(s, r, kernel.Var(n.Bits), bounds, s.varies(n.Vars))[0]
}

func (c *compiler) between(s *scope, first, end *kernel.Node) span {
	from, to := c.eval(s, first), c.eval(s, end)
	return func(f *nest.Frame) (int64, int64) { return *from.int64(f), *to.int64(f) }
}

func (c *compiler) newSet(r *kernel.Reduction, varying bool) (tiles set) {
	for i, a := range r.Accumulators {
		tiles[i] = c.allocate(a.Identity.Type, varying)
	}
	return tiles
}

// fold adds to s the fold of r over v.
func (c *compiler) fold(s *scope, r *kernel.Reduction, v kernel.Var, bounds span, varying bool) (results []value) {
	prelude := &scope{parent: s, guarded: true}
	body := c.loopScope(prelude, v)
	d := &fold{bounds: bounds, counter: body.variable(v).slot, alongLanes: v == c.Lane}
	for i, a := range r.Accumulators {
		d.identities[i], d.terms[i] = c.evalAs(s, a.Identity, varying), c.evalAs(body, a.Term, varying || d.alongLanes)
		d.sizes = append(d.sizes, sizeOf(a.Identity.Type))
	}
	d.combine = c.combiner(prelude, r, d)
	d.prelude, d.body = prelude.steps, body.steps

	levels := 1
	if r.Rounds() {
		levels = blockLevels
	}
	for range levels {
		d.levels = append(d.levels, c.newSet(r, varying))
	}
	if d.alongLanes {
		d.workspace = c.newSet(r, true)
	}
	s.add(d.run, varying)
	for _, result := range d.levels[0][:len(d.sizes)] {
		results = append(results, value{result, varying})
	}
	return results
}

func (c *compiler) combiner(parent *scope, r *kernel.Reduction, d *fold) combiner {
	if !slices.ContainsFunc(r.Accumulators, func(a kernel.Accumulator) bool { return !a.Combine.IsPlain() }) {
		var ops []operation
		for _, a := range r.Accumulators {
			ops = append(ops, c.operation(a.Combine))
		}
		return func(f *nest.Frame, left, right set, n int) {
			for i, op := range ops {
				op(tiles{dst: left[i].in(f), x: left[i].in(f), y: right[i].in(f), n: n})
			}
		}
	}
	s := &scope{parent: parent, setsWidth: true}
	x, y := c.newSet(r, true), c.newSet(r, true)
	var lefts, rights []value
	for i := range r.Accumulators {
		lefts, rights = append(lefts, value{x[i], true}), append(rights, value{y[i], true})
	}
	s.bind(kernel.Left, lefts...)
	s.bind(kernel.Right, rights...)
	var results set
	for i, a := range r.Accumulators {
		results[i] = c.evalAs(s, a.Combine, true)
	}
	return func(f *nest.Frame, left, right set, n int) {
		d.copy(f, &x, &left, n)
		d.copy(f, &y, &right, n)
		s.steps.run(f, n)
		d.copy(f, &left, &results, n)
	}
}

func (d *fold) copy(f *nest.Frame, dst, src *set, n int) {
	for i, bytes := range d.sizes {
		copyBytes(dst[i].in(f), src[i].in(f), n*bytes)
	}
}

func (d *fold) run(f *nest.Frame, n int) {
	first, end := d.bounds(f)
	if first < end {
		d.prelude.run(f, n)
	}
	d.accumulate(f, d.levels, first, end, n)
}

// accumulate folds a range into the first of the levels. Given more of them, it folds at
// most BlockLength terms in a row, then as many such blocks, and so on.
func (d *fold) accumulate(f *nest.Frame, levels []set, first, end int64, n int) {
	acc, inner := &levels[0], levels[1:]
	d.copy(f, acc, &d.identities, n)

	unit := int64(1)
	if d.alongLanes {
		unit = tileLength
	}
	stride := unit
	for len(inner) > 0 && stride <= (end-first-1)/nest.BlockLength {
		stride *= nest.BlockLength
	}
	for row := first; row < end; row += stride {
		*d.counter.int64(f) = row
		switch {
		case stride > unit:
			d.accumulate(f, inner, row, min(row+stride, end), n)
			d.combine(f, *acc, inner[0], n)
		case d.alongLanes:
			d.foldTile(f, int(min(stride, end-row)))
			d.combine(f, *acc, d.workspace, 1)
		default:
			d.body.run(f, n)
			d.combine(f, *acc, d.terms, n)
		}
	}
}

// foldTile computes the terms of n rows and folds them pairwise in the workspace, the upper half onto the lower.
func (d *fold) foldTile(f *nest.Frame, n int) {
	d.body.run(f, n)
	d.copy(f, &d.workspace, &d.terms, n)
	for n > 1 {
		pairs, upper := n/2, d.workspace
		n -= pairs
		for i, bytes := range d.sizes {
			upper[i] += slot(n * bytes)
		}
		d.combine(f, d.workspace, upper, pairs)
	}
}
