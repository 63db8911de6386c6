package grad

import (
	"github.com/skiff/skiff/internal/indices"
	"github.com/skiff/skiff/internal/ir"
)

// lines is the terms of a reduction, as each of them sees its own line or group.
type lines struct {
	size     *ir.Node // the number of terms in the line
	position *ir.Node // of the term, as Arg gives it
	limit    int      // above every position
	winner   *ir.Node // Arg, or nil
	init     *ir.Node // or nil
	reduced  func(terms *ir.Node, r *ir.Reducer) *ir.Node
}

func linesAlong(axis, count int) lines {
	return lines{
		size: indices.Number(count), position: ir.NewIndex(axis, count), limit: count,
		reduced: func(terms *ir.Node, r *ir.Reducer) *ir.Node { return ir.NewReduce(terms, axis, r) },
	}
}

func (s *sweep) linesOfGroups(rows Rows, sizes *ir.Node) lines {
	return lines{
		size: ofGroup(sizes), position: ownRow, limit: rows.Count(),
		reduced: func(terms *ir.Node, reducer *ir.Reducer) *ir.Node {
			r := rows.Runs(terms, ir.Segment)
			r.Out, r.Reducer = s.scratch.New(terms.Type, s.GradOut.Extents()...), reducer
			s.request(r)
			return ofGroup(ir.Leaf(r.Out, 0))
		},
	}
}

// share returns the weight of each term x, from the weight of the result.
func (l *lines) share(kind ir.ReducerKind, x *ir.Node, w weight) weight {
	switch kind {
	case ir.Mean:
		return w.times(ir.Apply(ir.Div, number(x, 1), ir.NewCast(x.Type, l.size)))
	case ir.Prod:
		return w.times(l.productOfOthers(x))
	case ir.Minimum, ir.Maximum:
		return w.where(l.wins(kind, x))
	default:
		return w
	}
}

// wins holds for the term that Arg names: the first of the best.
func (l *lines) wins(kind ir.ReducerKind, x *ir.Node) *ir.Node {
	t := indices.Type(l.limit) // narrow positions keep 32-bit vectors full
	position, winner := ir.NewCast(t, l.position), l.winner
	if winner == nil {
		best := l.reduced(x, kind.Reducer())
		if l.init != nil {
			best = ir.Apply(kind.Op(), l.init, best)
		}
		none := ir.NewLiteral(t, t.Highest())
		winner = l.reduced(ir.Apply(ir.Where, orNaN(ir.Apply(ir.Equal, x, best), x), position, none), ir.Minimum.Reducer())
	}
	return ir.Apply(ir.Equal, position, ir.NewCast(t, winner))
}
