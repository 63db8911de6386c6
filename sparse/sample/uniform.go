package sample

import (
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/sparse/internal/chain"
)

// pool is what some nodes may draw: for each, the places from start up to end in a list of edges.
type pool[I chain.Index] struct {
	*chain.Chain
	random     stream
	nodes      int
	start, end expr.Expr[I]
}

func (p *pool[I]) size() expr.Expr[I] { return p.end.Sub(p.start) }

// runs lays out the edges that each node will draw.
func (p *pool[I]) runs(fanout int, replace bool) chain.Runs[I] {
	count := p.size()
	switch {
	case fanout == all:
	case replace:
		count = count.Min(expr.Const[I](1)).Scale(I(fanout))
	default:
		count = count.Min(expr.Const(I(fanout)))
	}
	return chain.NewRuns(p.Chain, count, p.nodes)
}

// draw returns a run for each node, and the places that it has drawn.
func (p *pool[I]) draw(fanout int, replace bool) (chain.Runs[I], expr.Expr[I]) {
	r := p.runs(fanout, replace)
	switch {
	case fanout == all || r.Total == 0:
		return r, r.From(p.Chain, p.start)
	case replace:
		return r, r.Of(p.start).Add(below(r.Of(p.size()), p.random.first(r.Total)))
	}
	return r, p.subsets(&r, min(fanout, r.Total))
}

// subsets is Floyd's algorithm for all nodes and turns at once. A node that draws k places has k turns, and one of
// its last k places is the spare of each. In a turn it picks any place up to the spare, and takes the spare instead if
// its pick has been taken.
//
// A pick has been taken if an earlier turn picked it too, or if it is the spare of a turn whose own pick had been
// taken. So each turn links to the end of the list, to that earlier turn or to itself, and the links lead to the answer.
func (p *pool[I]) subsets(r *chain.Runs[I], k int) expr.Expr[I] {
	c, m, zero, turn := p.Chain, r.Total, expr.Const[I](0), chain.Positions[I](r.Total)
	// A node without a choice always picks its spare.
	unused := p.size().AddConst(I(-k))
	choices := r.From(c, expr.Where(unused.Greater(zero), unused.AddConst(1), expr.Const(I(-k)))).Max(zero)
	back := expr.Of(chain.Store(c, below(choices, p.random.first(m)), m))

	padded := chain.New[I](c, k-1+m)
	chain.Assign(c, padded.Slice(0, 0, k-1), expr.Const[I](-1))
	picks := chain.Assign(c, padded.Slice(0, k-1, k-1+m), r.From(c, p.start.Add(unused.Max(zero))).Sub(back))
	if k == 1 {
		return expr.Of(picks)
	}

	links, taken := chain.New[I](c, m+1), expr.Const(I(m))
	chain.Assign(c, links.Slice(0, m, m+1), taken)
	chain.Assign(c, links.Slice(0, 0, m), expr.Where(repeats(c, padded, k-1), taken, expr.Where(back.LessEqual(r.Place()), turn.Sub(back), turn)))
	for followed := 2; followed < k-1; followed *= 2 { // a path has up to k − 1 links
		links = chain.Store(c, expr.Gather(links, chain.Below(links, m+1)), m+1)
	}
	end := expr.Gather(links, chain.Below(links.Slice(0, 0, m), m+1))
	return expr.Of(picks).Add(expr.Where(end.Equal(taken), back, zero))
}

// widestWindow is how many comparisons take about as long as hashing a pick. No benchmark chose it.
const widestWindow = 64

// repeats holds where a pick, of those that follow some padding, equals an earlier one. That is never further
// back than the padding is long, since two nodes have no place in common.
func repeats[I chain.Index](c *chain.Chain, padded mdspan.View[I], padding int) expr.Cond {
	m := padded.Len() - padding
	picks := padded.Slice(0, padding, padding+m)
	if padding > widestWindow || c.Failed() {
		return expr.Of(chain.First(c, picks, array.MaxLen)).NotEqual(chain.Positions[I](m))
	}
	earlier, nearest := array.From(padded), chain.New[I](c, m)
	earlier.Layout, earlier.Err = array.Strided(earlier.Type, []int{padding, m}, []int{1, 1})
	difference := expr.Of(array.As[mdspan.View[I]](earlier)).Sub(expr.Row(picks)).Abs()
	c.Do(func() error { return linalg.Reduce(c.Res, nearest, difference, 0, expr.Min) })
	return expr.Of(nearest).Equal(expr.Const[I](0))
}
