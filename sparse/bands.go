package sparse

import (
	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/compose/indices"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/core/size"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/sparse/internal/chain"
)

// In a large graph, a few popular sources have most of the edges, yet their rows leave the cache between one use and
// the next. So they are cut into bands whose rows fit it, and an aggregation takes one band at a time. Only a busy
// destination has enough edges in a band to repay a visit. All other edges go in a first pass.
//
// The SpMM rows of bench/compare chose these numbers.
const (
	numBands, sourcesPerBand = 16, 2048 // of the narrowest rows
	leastRowBytes            = 256      // a narrower row gains too little to repay the layout
	bandSizes                = 3        // each has half the sources of the one before
	busyDegree               = 64
	leastRun, leastStripRun  = 24, 16 // edges of one destination in one band, since a visit reads and writes its row of the result
	mostGrowth               = 2      // of a result's row over a gathered one, since each pass reads and writes it
	leastBandedShare         = 3      // the bands must have one edge in so many
)

// findBands lays out the edges into each destination that are in no band, and then, band by band, those into each busy one.
// The rows are those of the bands' segments. Each band has room for as many as there could be, and the spare ones come last.
// It reports whether the bands have enough edges.
func (m *laying) findBands(popular mdspan.View[int32], perBand, leastRun int) bool {
	c, numSrc, numDst, numEdges := m.Chain, m.g.NumSrc(), m.g.NumDst(), m.g.NumEdges()
	numBusy := min(numDst, (numEdges+busyDegree-1)/busyDegree)
	popular = popular.Slice(0, 0, min(numBands*perBand, numSrc))

	// The key of an edge is its segment. In a band, that is the sum of a number of its source and one of its destination.
	band := chain.Positions[int32](popular.Len()).Div(number(perBand))
	ofSource := chain.Place(c, chain.Store(c, number(-1), numSrc), chain.Below(popular, numSrc), band.Scale(int32(numBusy)))
	busy, count := chain.Find[int32](c, expr.Const(int64(busyDegree)).LessEqual(m.g.InDegrees()), numDst)
	ofDestination := chain.Place(c, chain.Store(c, number(-1), numDst), chain.Below(busy, numDst), chain.Positions[int32](count).Add(number(numDst)))

	keys := chain.New[int32](c, numEdges)
	c.Do(func() error { return linalg.SegmentIDs(c.Res, keys, indexView(m.in.offsets)) })
	own := chain.Below(keys, numDst)
	u, v := expr.Gather(ofSource, chain.Below(indexView(m.in.neighbors), numSrc)), expr.Gather(ofDestination, own)
	numSegments := numDst + numBands*numBusy
	wished := chain.Store(c, expr.Where(u.Min(v).Less(number(0)), own, u.Add(v)), numEdges)
	lengths, wish := chain.New[int32](c, numSegments), chain.Below(wished, numSegments)
	c.Do(func() error { return linalg.ReduceRowsByKey(c.Res, lengths, number(1), wished, expr.Sum) })
	runs := expr.Of(lengths.Slice(0, numDst, numSegments).Reshape(numBands, numBusy))
	long := number(leastRun).LessEqual(runs)
	if inBands := chain.Total(c, expr.Where(long, runs, number(0)), expr.Sum); int(inBands) < numEdges/leastBandedShare {
		return false
	}

	// The runs that are long enough close up, and any other edge goes back to the first pass.
	segments := chain.Store(c, number(-1), numSegments)
	ofRuns := segments.Slice(0, numDst, numSegments)
	closed := ofRuns.Reshape(numBands, numBusy)
	c.Do(func() error { return linalg.Scan(c.Res, closed, expr.Indicator[int32](long), 1, expr.Sum) })
	first := expr.Cast[int32](expr.Index(0)).Scale(int32(numBusy)).Add(number(numDst - 1))
	chain.Assign(c, closed, expr.Where(long, expr.Of(closed).Add(first), number(-1)))
	segment := expr.Gather(segments, wish)
	chain.Assign(c, keys, expr.Where(segment.Less(number(0)), own, segment))

	c.Fail(m.b.keepTogether([]int{numSegments + 1, numEdges, numEdges, numBands * numBusy}, &m.offsets, &m.neighbors, &m.ids, &m.rows))
	c.Do(func() error { return indices.Group(m.b.Handle, m.offsets.Array(), m.ids.Array(), array.From(keys)) })
	m.follow()
	kept, _ := chain.Find[int32](c, number(0).LessEqual(expr.Of(ofRuns)), ofRuns.Len())
	run := chain.Below(kept, ofRuns.Len())
	chain.Place(c, chain.Assign(c, indexView(m.rows), number(0)), expr.Gather(ofRuns, run).Sub(number(numDst)), expr.Gather(busy, expr.Mod(run, number(numBusy))))
	return true
}

// bandedPasses returns those of a layout in bands, with no formulas yet, or nil if it is absent.
func (e binder) bandedPasses(kind layoutKind) []plan.Pass {
	s := e.Sizes
	numBusy := s.Min(e.dst, s.CeilDiv(e.edges, busyDegree))
	offsets := e.laid(kind, laidOffsets, s.Add(s.Add(e.dst, size.One), s.Mul(numBusy, s.Const(numBands))))
	if offsets.Absent() {
		return nil
	}
	segments := func(first, count size.Size) plan.Place {
		return e.recipe.Slice(offsets, 0, first, s.Add(s.Add(first, count), size.One))
	}
	passes, rows := []plan.Pass{{Offsets: segments(size.Zero, e.dst)}}, e.laid(kind, laidRows, s.Mul(numBusy, s.Const(numBands)))
	for band := range numBands {
		first := s.Mul(numBusy, s.Const(band))
		passes = append(passes, plan.Pass{Offsets: segments(s.Add(e.dst, first), numBusy), Rows: e.recipe.Slice(rows, 0, first, s.Add(first, numBusy))})
	}
	return passes
}

// aggregateInBands reads whole rows where they lie. It is for a message or a graph that cannot go in strips.
func (w walk) aggregateInBands(r *plan.Reduction, msg *ir.Node) bool {
	rowBytes := w.gatheredBytes(msg)
	if !w.bandsPay(msg, rowBytes, w.rowBytesOf(r.Out)) {
		return false
	}
	var kind layoutKind
	for kind < bandSizes-1 && !w.Sizes.AtMost(rowBytes, leastRowBytes*4/3<<kind) {
		kind++
	}
	passes := w.bandedPasses(kind)
	if passes == nil {
		return false
	}
	msg = w.bound(msg, w.recipe.Leaf(w.laid(kind, laidIDs, w.edges), w.edges), w.laid(kind, laidNeighbors, w.edges))
	for i := range passes {
		passes[i].Formula = msg
	}
	w.recipe.ReduceInPasses(r, w.inDegrees(), passes)
	return true
}

// bandsPay weighs the rows that would stay in the cache against what each pass must read again.
func (e binder) bandsPay(msg *ir.Node, gatheredBytes, resultBytes size.Size) bool {
	s, readsEdges := e.Sizes, false
	ir.Walk(msg, func(n *ir.Node) bool {
		readsEdges = readsEdges || takesEdgeRow(n)
		return true
	})
	return !s.AtMost(gatheredBytes, leastRowBytes-1) && !s.AtMost(s.Mul(e.src, gatheredBytes), numBands*sourcesPerBand*leastRowBytes-1) &&
		(!readsEdges || e.isDense(e.src)) && !s.Less(s.Mul(gatheredBytes, s.Const(mostGrowth)), resultBytes)
}

// isDense reports whether each of so many nodes has denseDegree edges, on average.
func (e binder) isDense(nodes size.Size) bool {
	return !e.Sizes.Less(e.edges, e.Sizes.Mul(nodes, e.Sizes.Const(denseDegree)))
}

func (e binder) rowBytesOf(p plan.Place) size.Size {
	return e.Sizes.Mul(e.Sizes.Mul(p.Extents()[1:]...), e.Sizes.Const(p.Type.Size()))
}

// gatheredBytes is how much a message reads of the far end of each edge. It is 0 if the message has index checks or
// inner reductions, since each pass would go over all edges for those.
func (w walk) gatheredBytes(msg *ir.Node) size.Size {
	total, plain := size.Zero, true
	ir.Walk(msg, func(n *ir.Node) bool {
		if plain = plain && n.Op != ir.Reduce && n.Op != ir.TakeAlong && n.Op != ir.Require && (n.Op != ir.Take || n.Args()[1].Op == ir.Placeholder); !plain || n.Op != ir.Take {
			return plain
		}
		if x := n.Args()[0]; x.Op == ir.View && x.Rank() > 1 && w.isFar(n.Args()[1]) {
			total = w.Sizes.Add(total, w.rowBytesOf(w.recipe.PlaceOf(x)))
		}
		return true
	})
	if !plain {
		return size.Zero
	}
	return total
}
