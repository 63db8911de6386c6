package nearest

import (
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/sparse/internal/chain"
)

// BenchmarkNearest chose these.
const (
	// blockQueries have their scores stored at a time. More read the points less often, and fewer stay in the cache.
	blockQueries = 48
	// panelPoints lie together, so that no product has to pack them.
	panelPoints = 192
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
	panels := (size + panelPoints - 1) / panelPoints
	queries, padded := chain.New[float32](c, size, width+1), chain.Store(c, expr.Const[float32](0), panels*panelPoints, width+1)
	points := padded.Slice(0, 0, size)
	q := expr.Of(chain.Assign(c, queries.Slice(1, 0, width), expr.Cast[float32](centred.Scale(scale))))
	chain.Assign(c, queries.Select(1, width), expr.Const[float32](1))
	chain.Assign(c, points.Slice(1, 0, width), q.Scale(-2))
	norms := chain.Assign(c, points.Slice(1, width, width+1), squaredLength(q).Scale(float32(1-s.slack()))).Select(1, 0)
	columns := chain.Store(c, expr.Of(padded.Reshape(panels, panelPoints, width+1).Transpose(0, 2, 1)), panels, width+1, panelPoints)

	block, least, places := chain.New[float32](c, blockQueries, panels*panelPoints), chain.New[float32](c, size, count), chain.New[int64](c, size, count)
	for lo := 0; lo < size && !c.Failed(); lo += blockQueries {
		hi := min(lo+blockQueries, size)
		scores := block.Slice(0, 0, hi-lo)
		c.Do(func() error {
			return linalg.Gemm(c.Res, scores.Reshape(hi-lo, panels, panelPoints).Transpose(1, 0, 2), queries.Slice(0, lo, hi).Unsqueeze(0), columns, 1, 0)
		})
		c.Do(func() error {
			return linalg.SelectK(c.Res, least.Slice(0, lo, hi), places.Slice(0, lo, hi), expr.Of(scores.Slice(1, 0, size)), 1, linalg.Ascending)
		})
	}
	floor := expr.Cast[float64](expr.Of(least.Select(1, count-1))).Add(expr.Cast[float64](expr.Of(norms))).AddConst(-underflow)
	all := chain.Store(c, expr.Iota(0, size).AddConst(int64(first)), size)
	return s.prove(all, expr.Of(places).AddConst(int64(first)), floor.Scale(1/scale/scale))
}
