package grad

import (
	"slices"

	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/core/size"
)

var totalRecipe = plan.NewRecipe("MapReduceBwd")

// All ends the call as the gradient of a reduction of every axis.
func (c Call) All() error {
	return c.Run(totalRecipe, func(b *plan.Builder) { c.newSweep(b).overAll() })
}

func (s *sweep) overAll() {
	shape := s.WholeShape(s.formula)
	if slices.ContainsFunc(s.gradOut.Extents(), func(extent size.Size) bool { return extent != size.One }) {
		s.Refuse("gradOut is %s, and must hold one element", s.Shape(s.gradOut))
	}
	if s.Failed() {
		return
	}
	only := func(p plan.Place) *ir.Node {
		p.Rank = 0
		return s.Leaf(p, size.Zero)
	}
	at := space{rank: shape.Rank, extent: shape.Size}
	l := s.wholeLine(at)
	if l.init = s.init; !s.arg.Absent() {
		l.winner = only(s.arg)
	}
	s.derive(at, l.share(s.reducer.Kind, s.formula, weight{value: s.fill(at, only(s.gradOut))}))
}

// wholeLine takes all points of a space as one line, in row-major order.
func (s *sweep) wholeLine(at space) lines {
	count, position := s.points(at), ir.Zero(dtype.Int64)
	for axis, extent := range at.extents() {
		position = ir.Apply(ir.Add, ir.Apply(ir.Mul, position, s.Number(extent)), s.Index(axis, extent))
	}
	return lines{
		Builder: s.Builder, count: func() *ir.Node { return s.Number(count) }, position: position, limit: count,
		storedWinner: func(r *plan.Reduction, _ *ir.Node) *ir.Node {
			r.Arg = s.Temporary(s.IndexType(count))
			s.ReduceAll(r)
			return s.Leaf(r.Arg, size.Zero)
		},
		reduced: func(terms *ir.Node, r *ir.Reducer) *ir.Node {
			result := s.Temporary(terms.Type)
			s.ReduceAll(&plan.Reduction{Out: result, Formula: terms, Reducer: r})
			return s.Leaf(result, size.Zero)
		},
	}
}
