package sample

import (
	"cmp"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/runtime/engine"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
	"github.com/skiff/skiff/sparse/internal/chain"
)

// readsPerSort is how many times the edges can be read in the time of sorting them. No benchmark chose it.
const readsPerSort = 16

// NonEdges fills two vectors of one length with pairs src[i] → dst[i] that are neither edges of g nor loops, drawn
// uniformly and with replacement. If there is no such pair, it is ErrShape. Only a square graph has loops: in any
// other, source v and destination v are two nodes.
//
// It waits for the device. A pair costs a reading of its destination's edges, and a call at most a sort of all edges.
func NonEdges(res *resources.Handle, src, dst mdspan.View[int64], g *sparse.Graph, seed uint64) error {
	c := chain.Begin(res)
	p := pairs{Chain: c, g: g, seed: seed, count: src.Len()}
	if p.offsets, p.sources, _ = g.CSC(); !c.Failed() {
		c.Fail(cmp.Or(p.offsets.Err(), checkEnds(c.Handle(), array.At(&src), array.At(&dst))))
	}
	if g.NumSrc() == g.NumDst() {
		p.loops = g.NumDst()
	}
	total, countable := array.Product(g.NumSrc(), g.NumDst())
	draw := p.byRejection
	if countable && (total <= 2*(g.NumEdges()+p.loops) || p.count > readsPerSort*g.NumDst()) {
		draw = p.byRank
	}
	u, v := draw()
	chain.Assign(c, src, u)
	chain.Assign(c, dst, v)
	return c.End("sample.NonEdges")
}

func checkEnds(h *engine.Handle, src, dst *array.Array) error {
	err := cmp.Or(src.CheckVector("src"), dst.CheckVector("dst"), h.Admit("src", src), h.Admit("dst", dst), src.CheckWritable("src"), dst.CheckWritable("dst"))
	switch {
	case err != nil:
		return err
	case src.Len() != dst.Len():
		return array.Errorf(array.ErrShape, "src is %s but dst is %s; they must agree", src.Shape(), dst.Shape())
	case array.Overlaps(src, dst):
		return array.OverlapError("src", src, "dst", dst)
	}
	return nil
}

// pairs is a call of NonEdges.
type pairs struct {
	*chain.Chain
	g                *sparse.Graph
	offsets, sources expr.Expr[int64]
	seed             uint64
	count, loops     int
}

// below draws a whole number for each value of counter.
func (p *pairs) below(limit, use int, counter expr.Expr[int64]) expr.Expr[int64] {
	return below(expr.Const(int64(limit)), newStream(p.seed, use).uniform(counter))
}

// byRejection draws any pairs, and again those that are ruled out. Fewer than half of all pairs are.
func (p *pairs) byRejection() (src, dst expr.Expr[int64]) {
	c, numSrc, numDst := p.Chain, p.g.NumSrc(), p.g.NumDst()
	u, v := chain.New[int64](c, p.count), chain.New[int64](c, p.count)
	pending, n := expr.Iota(0, p.count), p.count
	for round := 0; n > 0 && !c.Failed(); round++ {
		counter := pending.AddConst(int64(round) * int64(p.count))
		from, to := chain.Store(c, p.below(numSrc, firstPairStream, counter), n), chain.Store(c, p.below(numDst, secondPairStream, counter), n)
		chain.Place(c, u, pending, expr.Of(from))
		chain.Place(c, v, pending, expr.Of(to))
		rejected, count := chain.Find[int64](c, p.ruledOut(from, to), n)
		pending, n = expr.Of(chain.Store(c, expr.Take(pending, 0, chain.Below(rejected, n)), count)), count
	}
	return expr.Of(u), expr.Of(v)
}

// ruledOut holds for the pairs that are edges or loops. It reads the edges into each destination where they lie.
func (p *pairs) ruledOut(src, dst mdspan.View[int64]) expr.Cond {
	c, n := p.Chain, src.Len()
	start, end := chain.Spans(c, p.offsets, dst, p.g.NumDst())
	sums, found := chain.Sums(c, end.Sub(start), n), chain.New[int32](c, n)
	shift := chain.Store(c, start.Sub(expr.Of(sums.Slice(0, 0, n))), n)
	position := chain.Clamped(expr.Index(0).Add(expr.Gather(shift, expr.Segment())), p.g.NumEdges())
	matches := expr.Indicator[int32](expr.Take(p.sources, 0, position).Equal(expr.Gather(src, expr.Segment())))
	c.Do(func() error { return linalg.ReduceSegments(c.Res, found, matches, sums, expr.Max) })
	isLoop := expr.Of(src).Equal(expr.Of(dst)).And(expr.Of(dst).Less(expr.Const(int64(p.loops))))
	return isLoop.Or(expr.Of(found).Greater(expr.Const[int32](0)))
}

// byRank numbers all pairs, strikes out the edges and loops, and draws among the rest.
func (p *pairs) byRank() (src, dst expr.Expr[int64]) {
	c, m, width := p.Chain, p.g.NumEdges(), expr.Const(int64(p.g.NumSrc()))
	numbers := chain.New[int64](c, m+p.loops)
	u, v := p.g.Edges()
	chain.Assign(c, numbers.Slice(0, 0, m), v.Mul(width).Add(u))
	chain.Assign(c, numbers.Slice(0, m, m+p.loops), expr.Index(0).Mul(width.AddConst(1)))
	struck, count := chain.Distinct(c, expr.Of(numbers), m+p.loops)
	left := p.g.NumSrc()*p.g.NumDst() - count
	if left == 0 {
		c.Refuse("there is no pair to draw: of the graph's %d sources and %d destinations, each is an edge or a loop", p.g.NumSrc(), p.g.NumDst())
	}
	// One draw has 53 bits, and a second fills the gaps between its values.
	counter := expr.Iota(0, p.count)
	place := expr.Mod(p.below(left, firstPairStream, counter).Add(p.below(min(left, 1<<30), secondPairStream, counter)), expr.Const(int64(left)))
	pair := skipping(c, chain.Store(c, struck.Sub(expr.Iota(0, count)), count), place, p.count)
	return expr.Mod(pair, width), pair.Div(width)
}
