package chain

import (
	"github.com/skiff/skiff/internal/compose/indices"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
)

// Runs is a list that is cut into consecutive runs, such as one of edges for each of some nodes.
type Runs[I Index] struct {
	Offsets      mdspan.View[I]
	Count, Total int // of the runs, and of their elements
	owners       mdspan.View[I]
}

// NewRuns lays count runs of the given lengths side by side. I must hold their total.
func NewRuns[I Index](c *Chain, lengths expr.Expr[I], count int) Runs[I] {
	r := Runs[I]{Offsets: Sums(c, lengths, count), Count: count}
	r.Total = int(Item(c, r.Offsets.Select(0, count)))
	if r.owners = New[I](c, r.Total); !c.Failed() {
		c.err = indices.SegmentIDs(c.scratch.Handle, array.From(r.owners), array.From(r.Offsets))
	}
	return r
}

// Starts is where each run starts in the list.
func (r *Runs[I]) Starts() expr.Expr[I] { return expr.Of(r.Offsets.Slice(0, 0, r.Count)) }

// Owner is the run of each element.
func (r *Runs[I]) Owner() expr.Expr[I] { return Below(r.owners, r.Count) }

// Of gives each element the value of its run.
func (r *Runs[I]) Of(perRun expr.Expr[I]) expr.Expr[I] { return expr.Take(perRun, 0, r.Owner()) }

// Place is the position of each element within its run.
func (r *Runs[I]) Place() expr.Expr[I] { return Positions[I](r.Total).Sub(r.Of(r.Starts())) }

// From counts up along each run from a first value of its own.
func (r *Runs[I]) From(c *Chain, first expr.Expr[I]) expr.Expr[I] {
	return Positions[I](r.Total).Add(r.Of(expr.Of(Store(c, first.Sub(r.Starts()), r.Count))))
}

// Spans returns where each of some segments starts and ends, given the offsets of all.
func Spans[I Index](c *Chain, offsets expr.Expr[int64], segments mdspan.View[I], limit int) (start, end expr.Expr[I]) {
	count, narrow := segments.Len(), expr.Cast[I](offsets)
	next := Store(c, expr.Of(segments).AddConst(1), count)
	return expr.Of(Store(c, expr.Take(narrow, 0, Below(segments, limit)), count)), expr.Of(Store(c, expr.Take(narrow, 0, Below(next, limit+1)), count))
}
