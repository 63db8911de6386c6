package nearest

import (
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/sparse/internal/chain"
)

// The scores of a block of queries are stored at a time. More queries share the cost of packing the points for
// the product, and fewer scores stay in the cache.
const (
	blockQueries = 288
	blockScores  = 1 << 25
)

// screenByProducts ranks points by |p|² − 2·q·p, which is one matrix product in float32. That cancels, so the points
// are centred first, and each |p|² is lowered by the most that rounding can add.
func (s *search[T]) screenByProducts(first, size int) (left ids) {
	c, width, count := s.Chain, s.width, s.candidates()
	x, mean := expr.Cast[float64](expr.Of(s.points.Slice(0, first, first+size))), chain.New[float64](c, 1, width)
	c.Do(func() error { return linalg.Reduce(c.Res, mean, x, 0, expr.Mean) })
	centred := x.Sub(expr.Of(mean))
	scale := min(scaleTo(0, chain.Total(c, centred.Abs(), expr.Max)), 0x1p500)

	// A query is [q, 1], and a point is [−2p, |p|²].
	queries, points := chain.New[float32](c, size, width+1), chain.New[float32](c, size, width+1)
	q := expr.Of(chain.Assign(c, queries.Slice(1, 0, width), expr.Cast[float32](centred.Scale(scale))))
	chain.Assign(c, queries.Select(1, width), expr.Const[float32](1))
	chain.Assign(c, points.Slice(1, 0, width), q.Scale(-2))
	norms := chain.Assign(c, points.Slice(1, width, width+1), squaredLength(q).Scale(float32(1-s.slack()))).Select(1, 0)
	columns := chain.Store(c, expr.Of(points.Transpose()), width+1, size)

	step := max(min(blockQueries, blockScores/size), 1)
	block, least, places := chain.New[float32](c, step, size), chain.New[float32](c, size, count), chain.New[int64](c, size, count)
	for lo := 0; lo < size && !c.Failed(); lo += step {
		hi := min(lo+step, size)
		scores := block.Slice(0, 0, hi-lo)
		c.Do(func() error { return linalg.Gemm(c.Res, scores, queries.Slice(0, lo, hi), columns, 1, 0) })
		c.Do(func() error {
			return linalg.SelectK(c.Res, least.Slice(0, lo, hi), places.Slice(0, lo, hi), expr.Of(scores), 1, linalg.Ascending)
		})
	}
	floor := expr.Cast[float64](expr.Of(least.Select(1, count-1))).Add(expr.Cast[float64](expr.Of(norms))).AddConst(-underflow)
	all := chain.Store(c, expr.Iota(0, size).AddConst(int64(first)), size)
	return s.prove(all, expr.Of(places).AddConst(int64(first)), floor.Scale(1/scale/scale))
}
