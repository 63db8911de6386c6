package sample

import (
	"math/bits"

	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/sparse/internal/chain"
)

// exclusion is some positions that are struck from a list. The place of any other is its number among those that
// are left, so a draw of places never meets one that is struck. The zero exclusion strikes none.
type exclusion[I chain.Index] struct {
	count  int
	struck mdspan.View[I] // ascending
	before mdspan.View[I] // how many places come before each
}

// exclusion finds the excluded edges in the CSC form.
func (s sampler[I]) exclusion() (x exclusion[I]) {
	c, numEdges, n := s.Chain, s.g.NumEdges(), 0
	lists, counts := make([]expr.Expr[int64], len(s.exclude)), make([]int, len(s.exclude))
	for i, admit := range s.exclude {
		lists[i], counts[i] = admit(c, numEdges)
		n += counts[i]
	}
	if n == 0 || c.Failed() {
		return x
	}
	edges, first := chain.New[int64](c, n), 0
	for i, list := range lists {
		chain.Assign(c, edges.Slice(0, first, first+counts[i]), list)
		first += counts[i]
	}
	distinct, count := chain.Distinct(c, expr.Of(s.positionsOf(edges)), n)
	struck := chain.Store(c, expr.Cast[I](distinct), count)
	return exclusion[I]{count, struck, chain.Store(c, expr.Of(struck).Sub(chain.Positions[I](count)), count)}
}

// positionsOf searches for each edge among those into its destination, whose ids ascend.
func (r *request) positionsOf(edges mdspan.View[int64]) mdspan.View[int64] {
	c, n, numEdges := r.Chain, edges.Len(), r.g.NumEdges()
	_, dst := r.g.Edges()
	start, end := chain.Spans(c, r.offsets, chain.Store(c, expr.Take(dst, 0, chain.Below(edges, numEdges)), n), r.g.NumDst())
	found := chain.Store(c, start, n)
	for step := int64(1) << bits.Len64(uint64(chain.Total(c, end.Sub(start), expr.Max))) / 2; step > 0; step /= 2 {
		next := expr.Of(found).AddConst(step).Min(end.AddConst(-1))
		reached := expr.Take(r.ids, 0, chain.Clamped(next, numEdges)).LessEqual(expr.Of(edges))
		found = chain.Store(c, expr.Where(reached, next, expr.Of(found)), n)
	}
	return found
}

// from turns a pool of positions into one of places.
func (x exclusion[I]) from(p pool[I]) pool[I] {
	if x.count > 0 {
		for _, bound := range []*expr.Expr[I]{&p.start, &p.end} {
			*bound = bound.Sub(expr.Of(chain.Search[I](p.Chain, x.struck, *bound, p.nodes)))
		}
	}
	return p
}

// positions turns a vector of places back.
func (x exclusion[I]) positions(c *chain.Chain, places expr.Expr[I], length int) expr.Expr[I] {
	if x.count == 0 {
		return places
	}
	return skipping(c, x.before, places, length)
}

// skipping returns the position of each place, given how many places come before each struck position.
func skipping[I chain.Index](c *chain.Chain, before mdspan.View[I], places expr.Expr[I], length int) expr.Expr[I] {
	place := expr.Of(chain.Store(c, places, length))
	return place.Add(expr.Of(chain.Search[I](c, before, place.AddConst(1), length)))
}
