package grad

import (
	"cmp"

	"github.com/skiff/skiff/internal/array"
	"github.com/skiff/skiff/internal/dtype"
	"github.com/skiff/skiff/internal/indices"
	"github.com/skiff/skiff/internal/ir"
	"github.com/skiff/skiff/internal/plan"
)

// sink is an array that receives a sum of weights. It has the rank of their space.
type sink struct {
	array.Array
	accumulate bool
}

// target returns the sink of a leaf that reads wrt. The first one overwrites grad.
func (s *sweep) target(leaf *ir.Node, at space) sink {
	to := sink{withRank(s.targets[leaf], at.rank), s.written}
	s.written = true
	return to
}

// withRank adds the last axes along which a scalar or a gathered vector stretches.
func withRank(a array.Array, rank int) array.Array {
	for a.Err == nil && a.Rank < rank {
		a = a.Unsqueeze(a.Rank)
	}
	return a
}

func (s *sweep) clear(a array.Array) {
	s.request(&plan.Request{Kind: plan.Map, Out: a, Formula: ir.Int(a.Type, 0)})
}

// sumStretched sums f along the axes, other than the given one, along which the sink stretches.
func sumStretched(f *ir.Node, to *sink, at space, but int) *ir.Node {
	for axis := at.rank - 1; axis >= 0; axis-- {
		if axis != but && to.Extent[axis] != at.extent[axis] {
			f = ir.NewReduce(f, axis, ir.Sum.Reducer())
		}
	}
	return f
}

// sumInto gives each element of the sink the sum of f over the points that read it.
func (s *sweep) sumInto(to sink, at space, f *ir.Node) {
	for axis, extent := range at.extents() {
		if to.Extent[axis] != extent {
			s.reduce(to, &plan.Request{Kind: plan.Lines, Axis: axis, Formula: at.bind(sumStretched(f, &to, at, axis))})
			return
		}
	}
	if f = at.bind(f); to.accumulate {
		f = ir.Apply(ir.Add, ir.Leaf(to.Array, 0), f)
	}
	s.request(&plan.Request{Kind: plan.Map, Out: to.Array, Formula: f})
}

func (s *sweep) reduce(to sink, r *plan.Request) {
	r.Out, r.Reducer, r.Accumulate = to.Array, ir.Sum.Reducer(), to.accumulate
	s.request(r)
}

// sumByIndex is sumInto for points that read the sink through a Take.
func (s *sweep) sumByIndex(to sink, take *ir.Node, at space, w weight) {
	axis, index := (take.Axis+at.rank)%at.rank, take.Args[1]
	overRows := axis == 0 && at.rows != nil
	f, rest := w.formula(), at
	if !overRows { // the rows may be among the axes to sum
		f, rest.rows = at.bind(f), nil
	}
	f = sumStretched(f, &to, at, axis)
	if at.extent[axis] == 0 { // nothing reads the sink
		if !to.accumulate {
			s.clear(to.Array)
		}
		return
	}
	if (index.Op == ir.Index || overRows && index.Is(ir.EdgeID)) && to.Extent[axis] == at.extent[axis] {
		s.sumInto(to, spaceOf(&to.Layout, rest.rows), f)
		return
	}
	if overRows && index.Op == ir.Placeholder {
		if r := at.rows.Runs(f, ir.Role(index.Bits)); r != nil && r.Offsets.Len()-1 <= to.Extent[0] {
			groups := max(r.Offsets.Len()-1, 0)
			if !to.accumulate && groups < to.Extent[0] {
				s.clear(to.Slice(0, groups, to.Extent[0]))
			}
			s.reduce(sink{to.Slice(0, 0, groups), to.accumulate}, r)
			return
		}
	}
	s.verify(take, at, w)
	if overRows {
		index = at.bind(index)
	}
	s.sumByKey(to, axis, rest.bind(f), index, at.extent[axis])
}

// verify raises the error of an index out of range, where the formula reads through it. Elsewhere its weight is 0.
func (s *sweep) verify(take *ir.Node, at space, w weight) {
	s.request(&plan.Request{Kind: plan.Verify, Formula: at.bind(at.fill(weight{w.when, take}.formula()))})
}

// sumByKey sums the count positions of f along axis by their key. A key out of range counts as a valid one.
func (s *sweep) sumByKey(to sink, axis int, f, key *ir.Node, count int) {
	numKeys := to.Extent[axis]
	keys := s.scratch.New(indices.Type(numKeys), count)
	offsets, order := s.scratch.New(indices.Type(count), numKeys+1), s.scratch.New(indices.Type(count), count)
	s.steps = append(s.steps, func() error {
		valid := ir.Apply(ir.Max, ir.Apply(ir.Min, indices.Wide(key), indices.Number(numKeys-1)), ir.Int(dtype.Int64, 0))
		return cmp.Or(indices.Assign(s.Handle, keys, valid), indices.Group(s.Handle, offsets, order, keys))
	})
	s.reduce(to, plan.ByKey(f, axis, offsets, order))
}
