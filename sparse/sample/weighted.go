package sample

import (
	"math"
	"math/bits"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/sparse/internal/chain"
)

// weightedPool is a pool over a list of its own: the nodes' edges whose weight is not 0.
type weightedPool[I chain.Index] struct {
	pool[I]
	offsets         mdspan.View[I] // of each node's edges
	length          int
	owner, position expr.Expr[I] // of each edge: among the nodes, and in the CSC form
	weight          expr.Expr[float64]
}

// weigh reads and checks the weights of a pool.
func (s sampler[I]) weigh(p pool[I]) *weightedPool[I] {
	c, edges := s.Chain, p.runs(all, false)
	m, n, zero := edges.Total, edges.Count, expr.Const(0.0)
	positions := chain.Store(c, s.excluded.positions(c, edges.From(c, p.start), m), m)
	id := expr.Take(s.ids, 0, chain.Below(positions, s.g.NumEdges()))
	weights := chain.Store(c, expr.Take(ir.As[expr.Expr[float64]](ir.NewCast(dtype.Float64, ir.Leaf(s.weights, 0))), 0, id), m)
	w := expr.Of(weights)
	if bad, count := chain.Find[I](c, w.GreaterEqual(zero).And(w.Less(expr.Const(math.Inf(1)))).Not(), m); count > 0 {
		first := expr.Of(bad.Slice(0, 0, 1))
		c.Fail(array.Errorf(array.ErrIndex, "edge %d has the weight %v; a weight must be finite, and 0 or more",
			chain.Total(c, expr.Take(id, 0, first), expr.Max), chain.Total(c, expr.Take(w, 0, first), expr.Max)))
	}
	positive, length := chain.Find[I](c, w.Greater(zero), m)
	offsets, kept := chain.Search[I](c, positive, expr.Of(edges.Offsets), n+1), chain.Below(positive, m)
	p.start, p.end = expr.Of(offsets.Slice(0, 0, n)), expr.Of(offsets.Slice(0, 1, n+1))
	return &weightedPool[I]{p, offsets, length, expr.Take(edges.Owner(), 0, kept), expr.Gather(positions, kept), expr.Take(w, 0, kept)}
}

// draw returns a run for each node, and the positions that it has drawn.
func (p *weightedPool[I]) draw(fanout int, replace bool) (chain.Runs[I], expr.Expr[I]) {
	r := p.runs(fanout, replace)
	var places mdspan.View[I]
	switch {
	case fanout != all && replace:
		places = p.independent(&r)
	case r.Total < p.length:
		places = p.highest(&r, fanout)
	default:
		return r, p.position
	}
	return r, expr.Take(p.position, 0, chain.Below(places, p.length))
}

// independent draws with replacement, by searching the running sums of the weights. Those are scaled to whole numbers,
// whose sums are the same in any order and never fall.
func (p *weightedPool[I]) independent(r *chain.Runs[I]) mdspan.View[I] {
	c, heaviest := p.Chain, chain.New[float64](p.Chain, r.Count)
	c.Do(func() error { return linalg.ReduceSegments(c.Res, heaviest, p.weight, p.offsets, expr.Max) })
	share := p.weight.Div(expr.Gather(heaviest, p.owner)).Scale(math.Ldexp(1, 62-bits.Len(uint(p.length))))
	sums := chain.Sums(c, expr.Of(chain.Store(c, expr.Cast[int64](share).Max(expr.Const[int64](1)), p.length)), p.length)
	low, high := expr.Gather(sums, r.Of(p.start)), expr.Gather(sums, r.Of(p.end))
	point := low.Add(below(high.Sub(low), p.random.first(r.Total)))
	return chain.Search[I](c, sums.Slice(0, 1, p.length+1), point.AddConst(1), r.Total)
}

// highest draws without replacement. Only the nodes with more than k edges have a choice, and get a row of k.
func (p *weightedPool[I]) highest(r *chain.Runs[I], k int) mdspan.View[I] {
	c := p.Chain
	found, count := chain.Find[I](c, p.size().Greater(expr.Const(I(k))), r.Count)
	crowded := chain.Below(found, r.Count)
	rivals := chain.NewRuns(c, expr.Take(p.size(), 0, crowded), count)
	place := chain.Store(c, rivals.From(c, expr.Take(p.start, 0, crowded)), rivals.Total)
	score, best := priority(expr.Take(p.weight, 0, chain.Below(place, p.length)), p.random.first(rivals.Total)), chain.New[I](c, count, k)
	c.Do(func() error {
		return linalg.SelectKSegments(c.Res, mdspan.View[int64]{}, best, score, rivals.Offsets, linalg.Descending)
	})
	turns := chain.Store(c, expr.Take(r.Starts(), 0, crowded).Add(expr.Cast[I](expr.Iota(1, k))), count, k)
	places := chain.Store(c, r.From(c, p.start), r.Total)
	return chain.Place(c, places, expr.Of(turns.Reshape(count*k)), expr.Gather(place, chain.Below(best.Reshape(count*k), rivals.Total)))
}
