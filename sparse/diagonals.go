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
	leastRegularShare  = 2       // one destination in so many must be in a regular block
	blockAlignment     = 4       // a block that starts at a multiple stores whole vectors of float64
	triedBlocks        = 251
	mostUsualDegree    = 32 // bounds the kernels that one formula compiles
)

// diagonals has the parts of plan.Diagonals. They are absent if too few blocks are regular.
type diagonals struct {
	parts       [numExcerpts * numExcerptParts]array.Vector
	usualDegree int
}

// The excerpts of plan.Diagonals.
const (
	usualBlocks = iota
	unusualBlocks
	otherRows
	numExcerpts
)

// The parts of an excerpt.
const (
	excerptListed = iota
	excerptOffsets
	excerptSources
	excerptShifts
	numExcerptParts
)

func (d *diagonals) part(excerpt, which int) *array.Vector {
	return &d.parts[excerpt*numExcerptParts+which]
}

// firstDiagonalPart is the id of the first of them among the parts of a graph.
const firstDiagonalPart = int(2*numParts) + 2*int(numLayouts)*numLaidParts

func (g *Graph) diagonals() (*diagonals, error) {
	return g.dst.extra().diagonals.get(g.store, func(b *builder, d *diagonals) error { return d.build(b, g) })
}

// diagonalCounts is the lengths of the parts that depend on the edges, in a call.
type diagonalCounts struct {
	present     bool
	usualDegree int
	excerpts    [numExcerpts]excerptCounts
}

type excerptCounts struct{ segments, edges size.Size }

// declareDiagonals makes those of a declared graph an argument of a call, if they serve its output.
func (g *Graph) declareDiagonals(c *plan.Call, out *array.Array) (n diagonalCounts) {
	if !c.Failed() && g.store.numEdges >= leastDiagonalEdges && out.Len() == g.dst.count && g.store.index == dtype.Int32 && g.store.owner.Space() == "" {
		d, err := g.diagonals()
		if c.Fail(err); err == nil && !d.part(otherRows, excerptOffsets).Absent() {
			n.present, n.usualDegree = true, d.usualDegree
			for i := range n.excerpts {
				n.excerpts[i] = excerptCounts{c.Count(d.part(i, excerptListed).Len), c.Count(d.part(i, excerptSources).Len)}
			}
		}
	}
	if c.Flag(n.present); n.present {
		c.Choice(n.usualDegree)
	}
	return n
}

// aggregateDiagonals is aggregate for a graph that has them.
func (e binder) aggregateDiagonals(r *plan.Reduction, n diagonalCounts) {
	if result, role := r.Result(); !e.requireRows(role, result, e.dst, "destinations") {
		return
	}
	excerpt := func(i int) plan.Excerpt {
		n := n.excerpts[i]
		place := func(which int, length size.Size) plan.Place {
			return e.recipe.Part(firstDiagonalPart+i*numExcerptParts+which, length)
		}
		return plan.Excerpt{
			Listed: place(excerptListed, n.segments), Offsets: place(excerptOffsets, e.Sizes.Add(n.segments, size.One)),
			Indices: place(excerptSources, n.edges), Shifts: place(excerptShifts, n.segments),
		}
	}
	r.Formula = e.sortedRows(r.Formula)
	e.recipe.ReduceDiagonals(r, e.place(offsetsPart), &plan.Diagonals{
		Index: e.place(neighborsPart), UsualLength: n.usualDegree,
		Usual: excerpt(usualBlocks), Unusual: excerpt(unusualBlocks), Others: excerpt(otherRows),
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

// streakStarts lists the destinations that do not follow the one before, and then the number of all.
func streakStarts(c *chain.Chain, offsets, sources, degrees mdspan.View[int32]) mdspan.View[int32] {
	numEdges, numDst, zero, one := sources.Len(), degrees.Len(), expr.Const[int32](0), expr.Const[int32](1)
	// Among equal degrees, above is the matching edge of the destination before. An edge strays unless its source is that one's, plus 1.
	above := chain.Clamped(chain.Positions[int32](numEdges).Sub(expr.Gather(degrees, expr.Segment())), numEdges)
	stray, strays := expr.Of(sources).Sub(expr.Gather(sources, above)).NotEqual(one), chain.New[int32](c, numDst)
	c.Do(func() error {
		return linalg.ReduceSegments(c.Res, strays, expr.Indicator[int32](stray), offsets, expr.Sum)
	})

	later := func(v mdspan.View[int32]) expr.Expr[int32] { return expr.Of(v.Slice(0, 1, numDst)) }
	follows := later(strays).Equal(zero).And(later(degrees).Equal(expr.Of(degrees.Slice(0, 0, numDst-1)))).And(zero.Less(later(degrees)))
	following := chain.Store(c, zero, numDst+1)
	chain.Assign(c, following.Slice(0, 1, numDst), expr.Indicator[int32](follows))
	starts, _ := chain.Find[int32](c, expr.Of(following).Equal(zero), numDst+1)
	return starts
}

// regularBlocks returns the first destination of each block. A streak of destinations that each follow the one before
// is cut into as many as it holds.
func regularBlocks(c *chain.Chain, offsets, sources, degrees mdspan.View[int32]) mdspan.View[int32] {
	starts, number := streakStarts(c, offsets, sources, degrees), expr.Const[int32]
	if c.Failed() {
		return starts
	}
	count := starts.Len() - 1
	start := expr.Of(starts.Slice(0, 0, count))
	length, skip := expr.Of(starts.Slice(0, 1, count+1)).Sub(start), expr.And(start.Neg(), number(blockAlignment-1))
	first := expr.Where(skip.LessEqual(expr.And(length, number(plan.DiagonalBlock-1))), start.Add(skip), start)
	blocks := chain.NewRuns(c, length.Div(number(plan.DiagonalBlock)), count)
	return chain.Store(c, blocks.Of(first).Add(blocks.Place().Scale(plan.DiagonalBlock)), blocks.Total)
}

// usualDegreeOf returns the degree of more than half of some blocks, or 0. Only the median can be that.
func usualDegreeOf(c *chain.Chain, degrees expr.Expr[int32], count int) int {
	sorted, _ := chain.Sort[int32](c, degrees, count)
	median := int(chain.Item(c, sorted.Select(0, count/2)))
	if median > mostUsualDegree || 2*int(chain.Total(c, expr.Indicator[int32](degrees.Equal(number(median))), expr.Sum)) <= count {
		return 0
	}
	return median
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
	firsts := regularBlocks(c, offsets, sources, degrees)
	if c.Failed() || leastRegularShare*firsts.Len() < blocks {
		return c.End("")
	}

	keep := func(part *array.Vector, length int, f expr.Expr[int32]) {
		if c.Do(func() error { return b.keepTogether([]int{length}, part) }); !c.Failed() {
			chain.Assign(c, vector(part.Array()), f)
		}
	}
	keepExcerpt := func(i int, listed mdspan.View[int32]) {
		count, starts := listed.Len(), expr.Gather(offsets, expr.Of(listed))
		copies := chain.NewRuns(c, expr.Gather(degrees, expr.Of(listed)), count)
		keep(d.part(i, excerptListed), count, expr.Of(listed))
		keep(d.part(i, excerptOffsets), count+1, expr.Of(copies.Offsets))
		keep(d.part(i, excerptSources), copies.Total, expr.Gather(sources, copies.From(c, starts)))
		keep(d.part(i, excerptShifts), count, starts.Sub(copies.Starts()))
	}
	inBlocks := chain.Store(c, expr.Of(firsts.Unsqueeze(1)).Add(expr.Cast[int32](expr.Iota(1, plan.DiagonalBlock))), firsts.Len(), plan.DiagonalBlock)
	regular := chain.Place(c, chain.Store(c, zero, numDst), chain.Below(inBlocks.Reshape(-1), numDst), expr.Const[int32](1))
	others, _ := chain.Find[int32](c, expr.Of(regular).Equal(zero), numDst)
	keepExcerpt(otherRows, others)

	ofBlocks := expr.Gather(degrees, expr.Of(firsts))
	d.usualDegree = usualDegreeOf(c, ofBlocks, firsts.Len())
	usual := ofBlocks.Equal(number(d.usualDegree))
	for i, belongs := range []expr.Cond{usualBlocks: usual, unusualBlocks: usual.Not()} {
		at, count := chain.Find[int32](c, belongs, firsts.Len())
		keepExcerpt(i, chain.Store(c, expr.Gather(firsts, expr.Of(at)), count))
	}
	return c.End("")
}
