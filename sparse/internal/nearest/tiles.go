package nearest

import (
	"math"
	"math/bits"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/sparse/internal/chain"
)

const (
	// tileSize is the most points of a tile, unless the candidates are more.
	tileSize = 32
	// tilesAtOnce bounds the tiles that are copied for some groups of queries.
	tilesAtOnce = 1 << 14
)

// tiling is a set cut into tiles of equally many points that lie close together: the leaves of a k-d tree.
type tiling[T constraints.Float] struct {
	*search[T]
	members     ids            // [tiles, size]
	coordinates mdspan.View[T] // [tiles, size, width], each side by side
	low, high   mdspan.View[T] // [tiles, width]: the corners of a box around each
}

// screenByTiles compares the points of each tile with those of the nearest tiles. The box of the next tile is a floor.
// A query that is left in doubt tries again with the tiles that are nearest to itself, and then with more.
func (s *search[T]) screenByTiles(first, size int) (left ids) {
	t, c := s.tile(first, size), s.Chain
	if c.Failed() {
		return left
	}
	tiles := t.members.Extent(0)
	reach := min(t.firstReach(), tiles-1)
	left = t.screen(t.members, t.low, t.high, reach)
	for reach = max(reach/2, 2); !c.Failed() && left.Len() > 0 && 4*reach < tiles; reach *= 4 {
		at := chain.Store(c, s.rows(left), left.Len(), s.width)
		left = t.screen(left.Unsqueeze(1), at, at, reach)
	}
	return left
}

// firstReach is how many tiles hold the candidates of nearly all of a tile's points, if those are evenly spread:
// the tiles that come within the radius of a ball that holds them, and a margin.
func (t *tiling[T]) firstReach() int {
	const margin = 1.2
	d := float64(t.width)
	unitBall := math.Pow(math.Pi, d/2) / math.Gamma(d/2+1)
	radius := math.Pow(float64(t.candidates())/float64(t.members.Extent(1))/unitBall, 1/d) // in sides of a tile
	return int(math.Ceil(margin * math.Pow(2+2*radius, d)))
}

// tile halves a set again and again, across the widest extent of each part. To halve evenly, it is padded with some
// of its points a second time, which then give way to the id of no point.
func (s *search[T]) tile(first, size int) tiling[T] {
	c, width := s.Chain, s.width
	tiles := 1 << bits.Len(uint((size-1)/max(tileSize, s.candidates())))
	each := (size + tiles - 1) / tiles
	total, start, end := tiles*each, expr.Const(int64(first)), expr.Const(int64(first+size))
	order := chain.Store(c, expr.Iota(0, total).Add(start), total)
	id := expr.Of(order)
	x := chain.New[T](c, width, total)
	chain.Assign(c, x.Transpose(), expr.Gather(s.points, expr.Where(id.Less(end), id, id.AddConst(int64(-size)))))

	t := tiling[T]{search: s}
	spareOrder, spareX := chain.New[int64](c, total), chain.New[T](c, width, total)
	for parts := 1; parts < tiles; parts *= 2 {
		c.Nested(func() {
			length := total / parts
			byPart := x.Reshape(width, parts, length)
			low, high := corners(c, byPart.Transpose(1, 2, 0), parts, width)
			_, widest := selectNearest(c, expr.Of(low).Sub(expr.Of(high)), parts, 1)
			places := chain.New[int32](c, 1, parts, length)
			c.Do(func() error {
				key := expr.TakeAlong(expr.Of(byPart), 0, chain.Below(widest.Unsqueeze(0), width))
				return linalg.Sort(c.Res, mdspan.View[T]{}, places, key, 2, linalg.Ascending)
			})
			chain.Assign(c, spareX.Reshape(width, parts, length), expr.TakeAlong(expr.Of(byPart), 2, chain.Below(places, length)))
			chain.Assign(c, spareOrder.Reshape(1, parts, length), expr.TakeAlong(expr.Of(order.Reshape(1, parts, length)), 2, chain.Below(places, length)))
		})
		order, spareOrder, x, spareX = spareOrder, order, spareX, x
	}
	t.low, t.high = corners(c, x.Reshape(width, tiles, each).Transpose(1, 2, 0), tiles, width)
	id = expr.Of(order.Reshape(tiles, each))
	t.members = chain.Store(c, expr.Where(id.Less(end), id, expr.Const(int64(s.n))), tiles, each)
	t.coordinates = chain.Assign(c, chain.New[T](c, tiles, width, each).Transpose(0, 2, 1), s.rows(t.members))
	return t
}

// corners returns the boxes around groups of points, [groups, points, width].
func corners[T constraints.Float](c *chain.Chain, points mdspan.View[T], groups, width int) (low, high mdspan.View[T]) {
	low, high = chain.New[T](c, width, groups).Transpose(), chain.New[T](c, width, groups).Transpose()
	c.Do(func() error { return linalg.Reduce(c.Res, low, expr.Of(points), 1, expr.Min) })
	c.Do(func() error { return linalg.Reduce(c.Res, high, expr.Of(points), 1, expr.Max) })
	return low, high
}

// screen compares each row of queries with the tiles that are nearest to its box, and returns the queries left in doubt.
func (t *tiling[T]) screen(queries ids, low, high mdspan.View[T], reach int) (left ids) {
	c, groups, each, count := t.Chain, queries.Extent(0), queries.Extent(1), t.candidates()
	candidates, floor := chain.New[int64](c, groups, each, count), chain.New[float64](c, groups, each)
	step := max(tilesAtOnce/reach, 1)
	for lo := 0; lo < groups && !c.Failed(); lo += step {
		hi := min(lo+step, groups)
		c.Nested(func() {
			gaps, near := t.nearestTiles(low.Slice(0, lo, hi), high.Slice(0, lo, hi), reach+1)
			found, last := t.nearestIn(near.Slice(1, 0, reach), queries.Slice(0, lo, hi))
			chain.Assign(c, candidates.Slice(0, lo, hi), found)
			// A square that has overflowed is only known to be large.
			beyond := expr.Cast[float64](last.Min(expr.Of(gaps.Slice(1, reach, reach+1)))).Min(expr.Const(t.largestSquare()))
			chain.Assign(c, floor.Slice(0, lo, hi), beyond.Scale(1-t.slack()).AddConst(-underflow))
		})
	}
	return t.prove(queries.Reshape(groups*each), expr.Of(candidates.Reshape(groups*each, count)), expr.Of(floor.Reshape(groups*each)))
}

func (t *tiling[T]) largestSquare() float64 {
	if largest := math.MaxFloat64; float64(T(largest)) == largest {
		return largest
	}
	return math.MaxFloat32
}

// nearestTiles returns, for each of some boxes, its squared distance to the nearest tiles' boxes, and those tiles.
func (t *tiling[T]) nearestTiles(low, high mdspan.View[T], count int) (mdspan.View[T], ids) {
	gap := expr.Of(t.low.Unsqueeze(0)).Sub(expr.Of(high.Unsqueeze(1))).Max(expr.Of(low.Unsqueeze(1)).Sub(expr.Of(t.high.Unsqueeze(0))))
	return selectNearest(t.Chain, squaredLength(gap.Max(expr.Const[T](0))), low.Extent(0), count)
}

// nearestIn returns the candidates of queries[g,q] among the points of tiles[g,:], and the squared distance of the last.
func (t *tiling[T]) nearestIn(tiles, queries ids) (candidates expr.Expr[int64], last expr.Expr[T]) {
	c, width, count := t.Chain, t.width, t.candidates()
	if c.Failed() {
		return candidates, last
	}
	groups, reach, size, each := tiles.Extent(0), tiles.Extent(1), t.members.Extent(1), queries.Extent(1)
	near, numTiles := tiles.Unsqueeze(2), t.members.Extent(0)
	listed := chain.Store(c, expr.TakeAlong(expr.Of(t.members.Unsqueeze(0)), 1, chain.Below(near, numTiles)), groups, reach, size)
	others := chain.New[T](c, groups, width, reach, size)
	chain.Assign(c, others.Transpose(0, 2, 3, 1), expr.TakeAlong(expr.Of(t.coordinates.Unsqueeze(0)), 1, chain.Below(near.Unsqueeze(3), numTiles)))
	own := chain.Store(c, t.rows(queries), groups, each, width)
	difference := expr.Of(own.Unsqueeze(2)).Sub(expr.Of(others.Reshape(groups, 1, width, reach*size).Transpose(0, 1, 3, 2)))
	least, places := selectNearest(c, squaredLength(difference), groups, each, count)
	return expr.TakeAlong(expr.Of(listed.Reshape(groups, 1, reach*size)), 2, chain.Below(places, reach*size)), expr.Of(least.Select(2, count-1))
}
