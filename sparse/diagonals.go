package sparse

import (
	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/size"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse/internal/chain"
)

// In a mesh, an image or a banded matrix, the sources of most destinations are those of the one before, plus 1: the
// entries lie on diagonals. With one number for each node, the indices are then a third of what SpMM reads, and say
// nothing new. So a CPU takes such destinations in blocks, as plan.Diagonals describes.
//
// That changes the order of a sum, so these numbers are the same on every machine.
const (
	leastDiagonalEdges = 1 << 18 // a smaller graph's indices stay in the cache
	leastRegularShare  = 2       // one block in so many must be regular
	triedBlocks        = 251
)

// diagonals has the parts of plan.Diagonals. They are absent if too few blocks are regular.
type diagonals [numDiagonalParts]array.Vector

// The parts of an excerpt, and where each excerpt starts.
const (
	excerptOffsets = iota
	excerptSources
	excerptShifts
	numExcerptParts

	firstsPart, othersPart = 0, numExcerptParts
	listedPart             = 2 * numExcerptParts
	numDiagonalParts       = listedPart + 1
)

// firstDiagonalPart is the id of the first of them among the parts of a graph.
const firstDiagonalPart = int(2*numParts) + 2*bandSizes*numBandedParts

func (g *Graph) diagonals() (*diagonals, error) {
	return g.dst.extra().diagonals.get(g.store, func(b *builder, d *diagonals) error { return d.build(b, g) })
}

// diagonalCounts is the lengths of the parts that depend on the edges, in a call.
type diagonalCounts struct {
	present                bool
	firsts, others, listed size.Size // edges, edges and destinations
}

// declareDiagonals makes those of a declared graph an argument of a call, if they serve its output.
func (g *Graph) declareDiagonals(c *plan.Call, out *array.Array) (n diagonalCounts) {
	if !c.Failed() && g.store.numEdges >= leastDiagonalEdges && out.Len() == g.dst.count && g.store.index == dtype.Int32 && g.store.owner.Space() == "" {
		d, err := g.diagonals()
		if c.Fail(err); err == nil && !d[firstsPart].Absent() {
			n = diagonalCounts{true, c.Count(d[firstsPart+excerptSources].Len), c.Count(d[othersPart+excerptSources].Len), c.Count(d[listedPart].Len)}
		}
	}
	c.Flag(n.present)
	return n
}

// aggregateDiagonals is aggregate for a graph that has them.
func (e binder) aggregateDiagonals(r *plan.Reduction, n diagonalCounts) {
	if result, role := r.Result(); !e.requireRows(role, result, e.dst, "destinations") {
		return
	}
	s, place := e.Sizes, func(which int, length size.Size) plan.Place { return e.recipe.Part(firstDiagonalPart+which, length) }
	excerpt := func(first int, segments, edges size.Size) plan.Excerpt {
		return plan.Excerpt{
			Offsets: place(first+excerptOffsets, s.Add(segments, size.One)), Indices: place(first+excerptSources, edges), Shifts: place(first+excerptShifts, segments),
		}
	}
	blocks := s.CeilDiv(s.Sub(e.dst, s.Const(plan.DiagonalBlock-1)), plan.DiagonalBlock)
	r.Formula = e.sortedRows(r.Formula)
	e.recipe.ReduceDiagonals(r, e.place(offsetsPart), &plan.Diagonals{
		Index: e.place(neighborsPart), Firsts: excerpt(firstsPart, blocks, n.firsts), Others: excerpt(othersPart, n.listed, n.others), Listed: place(listedPart, n.listed),
	})
}

// looksDiagonal tries two rows each of a few blocks, so that a graph without diagonals costs next to nothing.
func looksDiagonal(c *chain.Chain, offsets, sources mdspan.View[int32], blocks int) bool {
	const middle = plan.DiagonalBlock / 2 // the edge of a mesh often lies at the start of a block
	tried := min(blocks, triedBlocks)
	firstSource := func(row int) expr.Expr[int32] {
		starts := offsets.Slice(0, 0, blocks/tried*tried*plan.DiagonalBlock).Reshape(tried, -1).Select(1, row)
		return expr.Gather(sources, chain.Clamped(expr.Of(starts), sources.Len()))
	}
	rises := firstSource(middle + 1).Sub(firstSource(middle)).Equal(expr.Const[int32](1))
	return 2*leastRegularShare*int(chain.Total(c, expr.Indicator[int32](rises), expr.Sum)) >= tried
}

// regularDegrees returns the degree in each block that is regular, and 0 for the others.
func regularDegrees(c *chain.Chain, offsets, sources, degrees mdspan.View[int32]) mdspan.View[int32] {
	numEdges, one := sources.Len(), expr.Const[int32](1)
	// In a block of equal degrees, above is the matching edge of the destination before. An edge strays unless its source is that one's, plus 1.
	above := chain.Clamped(chain.Positions[int32](numEdges).Sub(expr.Gather(degrees, expr.Segment())), numEdges)
	stray, strays := expr.Of(sources).Sub(expr.Gather(sources, above)).NotEqual(one), chain.New[int32](c, degrees.Len())
	c.Do(func() error {
		return linalg.ReduceSegments(c.Res, strays, expr.Indicator[int32](stray), offsets, expr.Sum)
	})

	later := func(v mdspan.View[int32]) expr.Expr[int32] {
		return expr.Of(byBlock(v).Slice(1, 1, plan.DiagonalBlock))
	}
	first, lengths := byBlock(degrees).Slice(1, 0, 1), chain.New[int32](c, degrees.Len()/plan.DiagonalBlock)
	follows := later(strays).Add(later(degrees).Sub(expr.Of(first)).Abs()).Less(one)
	c.Do(func() error {
		return linalg.Reduce(c.Res, lengths, expr.Indicator[int32](follows).Mul(expr.Of(first)), linalg.PerRow, expr.Min)
	})
	return lengths
}

// byBlock gives each whole block of a vector a row.
func byBlock(v mdspan.View[int32]) mdspan.View[int32] {
	return v.Slice(0, 0, v.Len()/plan.DiagonalBlock*plan.DiagonalBlock).Reshape(-1, plan.DiagonalBlock)
}

func (d *diagonals) build(b *builder, g *Graph) error {
	in, err := g.incoming()
	if err != nil {
		return err
	}
	c, vector := chain.Begin((*resources.Handle)(b.Handle)), array.As[mdspan.View[int32]]
	offsets, sources, zero := vector(in.offsets.Array()), vector(in.neighbors.Array()), expr.Const[int32](0)
	numDst, blocks := g.NumDst(), g.NumDst()/plan.DiagonalBlock
	if blocks == 0 || !looksDiagonal(c, offsets, sources, blocks) {
		return c.End("")
	}
	degrees := chain.Store(c, expr.Cast[int32](g.InDegrees()), numDst)
	lengths := regularDegrees(c, offsets, sources, degrees)
	if leastRegularShare*int(chain.Total(c, expr.Indicator[int32](zero.Less(expr.Of(lengths))), expr.Sum)) < blocks {
		return c.End("")
	}

	keep := func(part, length int, f expr.Expr[int32]) {
		if c.Do(func() error { return b.keepTogether([]int{length}, &d[part]) }); !c.Failed() {
			chain.Assign(c, vector(d[part].Array()), f)
		}
	}
	keepExcerpt := func(first, count int, starts, lengths expr.Expr[int32]) {
		copies := chain.NewRuns(c, lengths, count)
		keep(first+excerptOffsets, count+1, expr.Of(copies.Offsets))
		keep(first+excerptSources, copies.Total, expr.Gather(sources, copies.From(c, starts)))
		keep(first+excerptShifts, count, starts.Sub(copies.Starts()))
	}
	regular := chain.Store(c, zero, numDst)
	chain.Assign(c, byBlock(regular), expr.Of(lengths.Unsqueeze(1)))
	listed, count := chain.Find[int32](c, expr.Of(regular).Equal(zero), numDst)
	keepExcerpt(firstsPart, blocks, expr.Of(byBlock(offsets.Slice(0, 0, numDst)).Select(1, 0)), expr.Of(lengths))
	keepExcerpt(othersPart, count, expr.Gather(offsets, expr.Of(listed)), expr.Gather(degrees, expr.Of(listed)))
	keep(listedPart, count, expr.Of(listed))
	return c.End("")
}
