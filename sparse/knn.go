package sparse

import (
	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/compose/indices"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse/internal/chain"
	"github.com/skiff/skiff/sparse/internal/nearest"
)

// KNN returns the graph with an edge into each point from its k nearest others, or from all if there are fewer.
// The ids of the edges go by destination, and then nearest first. Of equally near points the lowest comes first.
//
// points is [nodes, width], and a coordinate that is not finite is ErrIndex. The result is that of Euclidean distances
// in float64, also far from the origin. With nodeOffsets, as [Batch] gives them, the neighbours of a point are from its
// own set. The views are taken as by [FromEdges].
func KNN[T constraints.Float](res *resources.Handle, points mdspan.View[T], k int, nodeOffsets mdspan.View[int64]) (g *Graph, err error) {
	c := chain.Begin(res)
	if c.Fail(array.At(&points).Check("points")); points.Rank() != 2 {
		c.Refuse("points is %v, and must be a matrix with a row for each", points.Extents())
	}
	if k < 0 {
		c.Refuse("k is %d, and must be 0 or more", k)
	}
	n := array.At(&points).Extent[0]
	if offsets, bounds := pointSets(c, nodeOffsets, n); !c.Failed() {
		table := nearest.Table(c, chain.Resident(c, points), k, bounds)
		width := array.At(&table).Extent[1]
		sizes := expr.Of(offsets.Slice(0, 1, len(bounds))).Sub(expr.Of(offsets.Slice(0, 0, len(bounds)-1)))
		sets := chain.NewRuns(c, sizes, len(bounds)-1)
		edges := chain.NewRuns(c, sets.Of(sizes).AddConst(-1).Min(expr.Const(int64(width))), n)
		sources := chain.Store(c, expr.Gather(table.Reshape(table.Len()), edges.From(c, expr.Iota(0, n).Scale(int64(width)))), edges.Total)
		c.Do(func() (err error) {
			g, err = FromCSC(res, edges.Offsets, sources, n)
			return err
		})
	}
	return g, c.End("sparse.KNN")
}

// pointSets checks the offsets of some sets of n points, and returns them on the device and on the host.
func pointSets(c *chain.Chain, given mdspan.View[int64], n int) (offsets mdspan.View[int64], bounds []int64) {
	if array.At(&given).Absent() {
		given = mdspan.Of([]int64{0, int64(n)})
	}
	if c.Fail(array.At(&given).CheckVector("nodeOffsets")); given.Len() == 0 {
		c.Refuse("nodeOffsets is empty, and needs one element more than there are sets")
	}
	if offsets = chain.Resident(c, given); !c.Failed() {
		c.Fail(indices.CheckOffsets(c.Handle(), array.From(offsets), n))
	}
	c.Do(func() (err error) {
		bounds, err = resources.Download(c.Res, offsets)
		return err
	})
	return offsets, bounds
}
