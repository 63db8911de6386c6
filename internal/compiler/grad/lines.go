package grad

import (
	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/core/size"
)

// lines is the terms of a reduction, as each of them sees its own line or group.
type lines struct {
	*plan.Builder
	count    func() *ir.Node // of the terms in the line
	position *ir.Node        // of the term, as Arg gives it
	limit    size.Size       // above every position
	winner   *ir.Node        // Arg, or nil
	init     *ir.Node        // or nil
	reduced  func(terms *ir.Node, r *ir.Reducer) *ir.Node
	// storedWinner runs a reduction for its Arg alone, and returns that as each term sees it. Only where when holds is it read.
	storedWinner func(r *plan.Reduction, when *ir.Node) *ir.Node
}

// linesAlong takes the space of the terms.
func (s *sweep) linesAlong(at space, axis int) lines {
	count := at.extent[axis]
	return lines{
		storedWinner: func(r *plan.Reduction, when *ir.Node) *ir.Node {
			each := at.with(axis, size.One)
			r.Arg, r.Formula = s.Temporary(s.IndexType(count), each.extents()...), s.Stretch(at.bind(weight{when, r.Formula}.formula()), axis, count)
			s.ReduceLines(r, axis)
			return s.read(each, r.Arg)
		},
		Builder: s.Builder, count: func() *ir.Node { return s.Number(count) }, position: s.Index(axis, count), limit: count,
		reduced: func(terms *ir.Node, r *ir.Reducer) *ir.Node { return ir.NewReduce(terms, axis, r) },
	}
}

func (s *sweep) linesOfGroups(rows Rows, sizes func() *ir.Node) lines {
	return lines{
		Builder: s.Builder, count: func() *ir.Node { return ofGroup(sizes()) }, position: ownRow, limit: rows.Count(),
		storedWinner: func(r *plan.Reduction, _ *ir.Node) *ir.Node {
			runs, _ := rows.Runs(r.Formula, ir.Segment)
			r.Arg, r.Formula = s.Temporary(s.IndexType(rows.Count()), s.gradOut.Extents()...), runs.Formula
			s.ReduceSegments(r, 0, runs.Offsets, runs.Sound)
			return ofGroup(s.Leaf(r.Arg, size.Zero))
		},
		reduced: func(terms *ir.Node, r *ir.Reducer) *ir.Node {
			runs, _ := rows.Runs(terms, ir.Segment)
			result := s.Temporary(terms.Type, s.gradOut.Extents()...)
			s.reduceRuns(sink{Place: result}, runs, r)
			return ofGroup(s.Leaf(result, size.Zero))
		},
	}
}

// share returns the weight of each term x, from the weight of the result.
func (l *lines) share(kind ir.ReducerKind, x *ir.Node, w weight) weight {
	switch kind {
	case ir.Mean:
		return w.times(ir.Apply(ir.Div, number(x, 1), ir.NewCast(x.Type, l.count())))
	case ir.Prod:
		return w.times(l.productOfOthers(x))
	case ir.Minimum, ir.Maximum:
		return w.where(l.wins(kind, x, w.when))
	default:
		return w
	}
}

// wins holds for the term that Arg names: the first of the best.
func (l *lines) wins(kind ir.ReducerKind, x, when *ir.Node) *ir.Node {
	t := l.IndexType(l.limit) // narrow positions keep 32-bit vectors full
	position, winner := ir.NewCast(t, l.position), l.winner
	if winner == nil && roundsAnew(x) {
		winner = l.storedWinner(&plan.Reduction{Formula: x, Reducer: kind.Reducer(), Init: l.init}, when)
	} else if winner == nil {
		best := l.reduced(x, kind.Reducer())
		if l.init != nil {
			best = ir.Apply(kind.Op(), l.init, best)
		}
		none := ir.NewLiteral(t, t.Highest())
		winner = l.reduced(ir.Apply(ir.Where, orNaN(ir.Apply(ir.Equal, x, best), x), position, none), ir.Minimum.Reducer())
	}
	return ir.Apply(ir.Equal, position, ir.NewCast(t, winner))
}

// roundsAnew reports whether x holds a sum or the like. Two loops may add that in different orders, so that
// the best that one has found need not equal any term of the other.
func roundsAnew(x *ir.Node) (found bool) {
	ir.Walk(x, func(n *ir.Node) bool {
		found = found || n.Op == ir.Reduce && n.Type.IsFloat() && !ir.ReducerKind(n.Bits).Selects()
		return !found
	})
	return found
}
