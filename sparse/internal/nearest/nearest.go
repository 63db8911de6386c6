// Package nearest finds the nearest neighbours of points, exactly.
//
// Comparing all pairs in float64 is the definition, and serves for small sets. A large set is screened first: a cheap
// method lists a few candidates for each query, and a floor under the squared distance of every other point. If the
// last neighbour among the candidates is nearer than the floor, the answer is proven. The queries that are left are
// compared with all points. So a screen decides the time, and never the result.
//
// It may import sparse/internal, linalg and the layers below it, but neither a back end nor unsafe.
package nearest

import (
	"maps"
	"math"
	"math/bits"
	"slices"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/sparse/internal/chain"
)

const (
	// leastScreened is the size of a set from which a screen repays its calls. No benchmark chose it.
	leastScreened = 1024
	// spareCandidates are listed beyond the query and its neighbours, so that a near tie seldom spoils a proof.
	spareCandidates = 3
	// widestTiled is the most coordinates at which boxes still rule out most points.
	widestTiled = 4
)

type ids = mdspan.View[int64]

// search is one call of Table. The id n stands for no point, and pads lists of ids.
type search[T constraints.Float] struct {
	*chain.Chain
	n, width, k int
	points      mdspan.View[T] // [n+1, width], with NaN in the last row
	table       ids            // [n+1, k]
}

// Table returns a temporary whose row i starts with the nearest others of point i within its set, nearest first.
// It has k columns, unless no set has that many others. Set s is the points from bounds[s] up to bounds[s+1].
func Table[T constraints.Float](c *chain.Chain, points mdspan.View[T], k int, bounds []int64) mdspan.View[int64] {
	n, largest := int(bounds[len(bounds)-1]), 1
	for set, end := range bounds[1:] {
		largest = max(largest, int(end-bounds[set]))
	}
	s := search[T]{Chain: c, n: n, width: array.At(&points).Extent[1], k: min(k, largest-1)}
	x := expr.Of(points)
	magnitude := s.largestMagnitude(x)
	switch {
	case s.k == 0 || c.Failed():
		return chain.New[int64](c, n, 0)
	case dtype.Of[T]() == dtype.Float32: // whose squares all fit a float64
		return s.find(x, bounds, largest, true)
	}
	// Scaled by a power of two, no square overflows. Beside a far outlier, those of the other points may then vanish.
	scale := scaleTo(400, magnitude)
	table := s.find(x.Scale(T(scale)), bounds, largest, true)
	if scale < 1 && float64(chain.Total(c, expr.Where(x.Equal(expr.Const[T](0)), expr.Const(T(magnitude)), x.Abs()), expr.Min))*scale < 0x1p-450 {
		s.preferFinite(table.Slice(0, 0, n), s.find(x, bounds, largest, false).Slice(0, 0, n))
	}
	return table
}

func (s *search[T]) candidates() int { return s.k + 1 + spareCandidates }

// largestMagnitude also refuses a coordinate that is not finite.
func (s *search[T]) largestMagnitude(x expr.Expr[T]) float64 {
	largest := float64(chain.Total(s.Chain, x.Abs(), expr.Max))
	if bad := x.Abs().Less(expr.Const(T(math.Inf(1)))).Not(); !(largest < math.Inf(1)) {
		first := chain.Total(s.Chain, expr.Where(bad, expr.Index(0), expr.Const(int64(s.n))), expr.Min)
		s.Fail(array.Errorf(array.ErrIndex, "point %d has a coordinate that is infinite or NaN", first))
	}
	return largest
}

// find copies the points x, and returns a new table of their neighbours. No set has more than largest points.
func (s *search[T]) find(x expr.Expr[T], bounds []int64, largest int, screened bool) ids {
	c := s.Chain
	s.points, s.table = chain.New[T](c, s.n+1, s.width), chain.New[int64](c, s.n+1, s.k)
	chain.Assign(c, s.points.Slice(0, 0, s.n), x)
	chain.Assign(c, s.points.Select(0, s.n), expr.Const(T(math.NaN())))
	small := map[int][]int64{} // the bounds of the sets, by the power of two that they are padded to
	for set, end := range bounds[1:] {
		switch first, size := int(bounds[set]), int(end-bounds[set]); {
		case screened && size >= max(leastScreened, 8*s.candidates()) && s.width > 0:
			c.Nested(func() { s.screenSet(first, size) })
		case size > 1:
			class := bits.Len(uint(size - 1))
			small[class] = append(small[class], bounds[set], end)
		}
	}
	for _, class := range slices.Sorted(maps.Keys(small)) {
		c.Nested(func() { s.compareSets(small[class], min(1<<class, largest)) })
	}
	return s.table
}

// preferFinite copies to table each neighbour of unscaled, the last that find returned, unless its square has overflowed.
func (s *search[T]) preferFinite(table, unscaled ids) {
	listed := chain.Store(s.Chain, chain.Clamped(expr.Of(unscaled), s.n), s.n, s.k) // a short row ends in anything
	finite := squaredLength(s.rows(listed).Sub(expr.Of(s.points.Slice(0, 0, s.n).Unsqueeze(1)))).Less(expr.Const(T(math.Inf(1))))
	chain.Assign(s.Chain, table.Unsqueeze(2), expr.Where(finite, expr.Of(listed.Unsqueeze(2)), expr.Of(table.Unsqueeze(2))))
}

// scaleTo returns the power of two that brings a magnitude just below 2^exponent, as far as one can.
func scaleTo(exponent int, magnitude float64) float64 {
	_, present := math.Frexp(magnitude)
	return math.Ldexp(1, min(exponent-present, 1000))
}

// compareSets compares all pairs within each of some sets, given as first and end, that have at most size points.
func (s *search[T]) compareSets(bounds []int64, size int) {
	ranges := chain.Resident(s.Chain, mdspan.Of(bounds, len(bounds)/2, 2))
	id := expr.Col(ranges.Select(1, 0)).Add(expr.Iota(1, size))
	members := chain.Store(s.Chain, expr.Where(id.Less(expr.Col(ranges.Select(1, 1))), id, expr.Const(int64(s.n))), len(bounds)/2, size)
	s.compare(members, members)
}

// screenSet finds the neighbours within one large set.
func (s *search[T]) screenSet(first, size int) {
	screen := s.screenByProducts
	if s.width <= widestTiled {
		screen = s.screenByTiles
	}
	if left := screen(first, size); !s.Failed() && left.Len() > 0 {
		s.compare(left.Unsqueeze(0), chain.Store(s.Chain, expr.Iota(1, size).AddConst(int64(first)), 1, size))
	}
}

// rows is the points of a list of ids, with one more axis for their coordinates.
func (s *search[T]) rows(list ids) expr.Expr[T] {
	points := s.points
	for range list.Rank() - 1 {
		points = points.Unsqueeze(0)
	}
	return expr.TakeAlong(expr.Of(points), list.Rank()-1, chain.Below(list.Unsqueeze(list.Rank()), s.n+1))
}

// compare writes to the table, for queries[g,q], the nearest others of candidates[g,:], which ascend.
// It returns their squared distances, [g, q, k].
func (s *search[T]) compare(queries, candidates ids) mdspan.View[float64] {
	c := s.Chain
	if c.Failed() {
		return chain.New[float64](c)
	}
	groups, each, count := queries.Extent(0), queries.Extent(1), candidates.Extent(1)
	k, listed := min(s.k, count), candidates.Unsqueeze(1)
	others := expr.Cast[float64](s.rows(listed))
	if each > 1 { // then it pays to lay each coordinate side by side
		others = expr.Of(chain.Assign(c, chain.New[float64](c, groups, 1, s.width, count).Transpose(0, 1, 3, 2), others))
	}
	own := chain.Store(c, expr.Cast[float64](s.rows(queries)), groups, each, s.width)
	isSelf := expr.Of(listed.Unsqueeze(3)).Equal(expr.Of(queries.Unsqueeze(2).Unsqueeze(3)))
	distance := expr.Where(isSelf, expr.Const(math.NaN()), squaredLength(expr.Of(own.Unsqueeze(2)).Sub(others)))
	distances, places := selectNearest(c, distance, groups, each, k)
	found := chain.Store(c, expr.TakeAlong(expr.Of(listed), 2, chain.Below(places, count)), groups, each, k)
	c.Do(func() error {
		return linalg.Scatter(c.Res, s.table.Slice(1, 0, k), expr.Of(found.Reshape(groups*each, k)), queries.Reshape(groups*each))
	})
	return distances
}

func squaredLength[T constraints.Float](x expr.Expr[T]) expr.Expr[T] {
	return expr.Reduce(x.Square(), -1, expr.Sum)
}

// selectNearest returns the least distances along the last of some extents, and their positions.
func selectNearest[T constraints.Float](c *chain.Chain, distance expr.Expr[T], extents ...int) (mdspan.View[T], ids) {
	least, places := chain.New[T](c, extents...), chain.New[int64](c, extents...)
	c.Do(func() error { return linalg.SelectK(c.Res, least, places, distance, len(extents)-1, linalg.Ascending) })
	return least, places
}

// prove answers a vector of queries from a screen's candidates, a row for each. It returns those that the floor
// leaves in doubt.
func (s *search[T]) prove(queries ids, candidates expr.Expr[int64], floor expr.Expr[float64]) (left ids) {
	c, count := s.Chain, queries.Len()
	ascending := chain.New[int64](c, count, s.candidates())
	c.Do(func() error { return linalg.Sort(c.Res, ascending, ids{}, candidates, 1, linalg.Ascending) })
	last := s.compare(queries.Unsqueeze(1), ascending).Select(2, s.k-1).Select(1, 0)
	doubtful, found := chain.Find[int64](c, expr.Of(last).Less(floor).Not().And(expr.Of(queries).Less(expr.Const(int64(s.n)))), count)
	return chain.Store(c, expr.Gather(queries, chain.Below(doubtful, count)), found)
}

// slack bounds the relative error of a sum of squares or products of the points' width, in float32.
func (s *search[T]) slack() float64 { return float64(s.width+8) * 0x1p-22 }

// underflow bounds what such a sum loses to subnormal numbers.
const underflow = 0x1p-100
