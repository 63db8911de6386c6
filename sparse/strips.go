package sparse

import (
	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/core/size"
)

// The fewer columns an aggregation takes at a time, the more rows stay in the cache. So it takes a strip of a few vectors.
// What the message computes from the source alone is first packed for that strip, once for each source, in the order of their ranks.
//
// The SpMM rows of bench/compare chose these numbers.
const (
	mostPackedSources = 1 << 18   // a strip of more would leave the last-level cache
	leastPackedBytes  = 128 << 10 // of a strip; fewer stay in the cache as they lie
	mostStrips        = 32        // bounds the steps of a plan
	stripBytes        = 128       // enough to pay for the index of a row, and whole lines of any cache
)

// strips is an aggregation that goes so.
type strips struct {
	walk
	rank        int
	width       size.Size // of the result
	step, count int       // the last strip has up to half a step more
	packedBytes int       // of the widest element that is packed for each column
	readsEdges  bool
}

// declareStrips keeps apart the plans for rows of very different lengths, as each serves one number of strips, and a key has room for few.
func (g *Graph) declareStrips(c *plan.Call, rows *array.Array) {
	const columnsPerKey = 64
	class := 0
	if !c.Failed() && g.store.numEdges >= leastLaidEdges && rows.Rank == 2 {
		class = min(rows.Extent[1]/columnsPerKey, 2*mostStrips)
	}
	c.Choice(class)
}

// stripsFor returns nil unless the call is sound, and its message is arithmetic on rows of the two ends and on one number of each edge.
// It must have one column, or wide rows and many edges for each node. Any other gains too little to repay a layout.
func (w walk) stripsFor(r *plan.Reduction, msg *ir.Node) *strips {
	sizes := w.Sizes
	s := &strips{walk: w, rank: r.Out.Rank, width: sizes.Mul(r.Out.Extents()[1:]...), count: 1}
	if w.recipe.VectorBytes() == 0 || s.rank > 2 || !sizes.AtMost(s.src, mostPackedSources) || !sizes.Equal(r.Out.Extent[0], s.dst) ||
		s.own().checkRows(msg) != nil || !s.isByColumns(msg, s.edges, s.suitsMessage) ||
		r.Final != nil && !s.isByColumns(r.Final, s.dst, s.suitsFinal) {
		return nil
	}
	if s.survey(msg); s.packedBytes == 0 {
		return nil
	}
	rowBytes := sizes.Mul(s.width, sizes.Const(s.packedBytes))
	if s.width != size.One && (sizes.AtMost(rowBytes, leastRowBytes-1) || !s.isDense(s.dst) || !s.isDense(s.src)) ||
		sizes.AtMost(sizes.Mul(s.src, sizes.Min(rowBytes, sizes.Const(stripBytes))), leastPackedBytes-1) {
		return nil
	}
	s.step = stripBytes / max(s.packedBytes, r.Out.Type.Size()/2) // which bounds the sums that are held
	for ; !sizes.AtMost(s.width, s.count*s.step+s.step/2); s.count++ {
		if s.count == mostStrips {
			return nil
		}
	}
	return s
}

// isByColumns reports whether f fits the result, needs no check of indices, and reads each column for that column alone.
// suits judges each node besides.
func (s *strips) isByColumns(f *ir.Node, rows size.Size, suits func(*ir.Node) bool) bool {
	plain := s.Fit("", f, "", []size.Size{rows, s.width}[:s.rank]...) == nil
	ir.Walk(f, func(n *ir.Node) bool {
		plain = plain && (n.Op <= ir.Const || n.Op == ir.Placeholder || n.Op == ir.Take && n.Axis() == 0 && n.Args()[0].Uses == 0) && suits(n)
		return plain
	})
	return plain
}

func (s *strips) suitsFinal(n *ir.Node) bool {
	if n.Op == ir.Take {
		return n.Args()[1].Is(ir.Segment) && s.hasRows(n.Args()[0], s.dst)
	}
	return true
}

// survey sets packedBytes and readsEdges.
func (s *strips) survey(msg *ir.Node) {
	ir.Walk(msg, func(n *ir.Node) bool {
		if s.isPacked(n) && (s.width == size.One || s.isWide(n)) {
			s.packedBytes = max(s.packedBytes, n.Type.Size())
		}
		s.readsEdges = s.readsEdges || isOfEdge(n)
		return !s.isPacked(n)
	})
}

func (s *strips) suitsMessage(n *ir.Node) bool {
	if n.Op != ir.Take {
		return !n.Is(ir.EdgeType)
	}
	switch x, index := n.Args()[0], n.Args()[1]; {
	case index.Is(ir.EdgeID):
		return !s.isWide(x) && s.hasRows(x, s.edges)
	case index.Is(ir.SrcID):
		return s.hasRows(x, s.own().src)
	default:
		return (index.Is(ir.DstID) || index.Is(ir.Segment)) && s.hasRows(x, s.own().dst)
	}
}

func (s *strips) shapeOf(n *ir.Node) ir.Shape {
	shape, err := s.Of(n, s.rank)
	s.recipe.Fail(err)
	return shape
}

func (s *strips) hasRows(x *ir.Node, rows size.Size) bool {
	shape := s.shapeOf(x)
	return !shape.Stretches(0) && !s.Sizes.Less(shape.Size[0], rows)
}

func (s *strips) isWide(n *ir.Node) bool {
	shape := s.shapeOf(n)
	return shape.Rank == 2 && !shape.Stretches(1)
}

func (s *strips) isPacked(n *ir.Node) bool {
	return s.isFar(n) && n.Type != dtype.Bool && (n.Op != ir.Cast || !s.widensCheaply(n.Args()[0].Type))
}

// widensCheaply reports whether a type is best read as it is, at each edge. A row of Float16 widens as it is loaded, but a single number does not.
// A BFloat16 takes a shuffle besides, which the saved bytes do not repay in short vectors.
func (s *strips) widensCheaply(t dtype.Type) bool {
	return s.width != size.One && (t == dtype.Float16 || t == dtype.BFloat16 && s.recipe.VectorBytes() >= 32)
}

// isOfEdge reports whether n is what a message reads of an edge.
func isOfEdge(n *ir.Node) bool { return n.Is(ir.EdgeID) || takesEdgeRow(n) }

// passes returns those of the layout that suits the call, with no formulas yet, or nil if it is absent.
func (s *strips) passes() (layoutKind, []plan.Pass) {
	if s.width != size.One {
		return rankedBands, s.bandedPasses(rankedBands)
	}
	kind := rankedAndSorted
	if ids := s.place(idsPart); s.isDense(s.dst) {
		kind = rankedOnly
	} else if s.readsEdges && ids.Absent() { // sorted, they would have to be gathered, and ranks alone do not repay their copy
		return kind, nil
	}
	if offsets := s.laid(kind, laidOffsets, s.Sizes.Add(s.dst, size.One)); !offsets.Absent() {
		return kind, []plan.Pass{{Offsets: offsets, Rows: s.laid(kind, laidRows, s.dst)}}
	}
	return kind, nil
}

// aggregate reports whether the graph has a layout for it.
func (s *strips) aggregate(r *plan.Reduction, msg *ir.Node) bool {
	b := s.recipe
	kind, passes := s.passes()
	if passes == nil {
		return false
	}
	ids := s.positions()
	if kind == rankedBands {
		msg = s.withEdgesPlaced(msg, s.laid(kind, laidPlaces, s.edges))
	} else if laid := s.laid(kind, laidIDs, s.edges); !laid.Absent() {
		ids = b.Leaf(laid, s.edges)
	}
	far, sources := ir.SrcID, s.laid(kind, laidSources, s.src)
	if s.turned {
		far = ir.DstID
	}
	for i := range s.count {
		part, f := *r, msg
		first, end, pitch := s.columns(i)
		if s.count > 1 {
			part.Out, part.Final, f = b.Slice(r.Out, 1, first, end), s.inColumns(r.Final, first, end), s.inColumns(msg, first, end)
		}
		f = s.withPacked(f, far, sources, pitch)
		passes[0].Formula = s.bound(f, ids, s.laid(kind, laidNeighbors, s.edges))
		for band := range passes[1:] {
			passes[1+band].Formula = s.bound(f, ids, s.laid(kind, nearNeighbors, s.edges))
		}
		b.ReduceInPasses(&part, s.inDegrees(), passes)
	}
	return true
}

// columns returns those of a strip, and the room for them in a packed row: a step, and for the last perhaps some quarters more.
func (s *strips) columns(strip int) (first, end, pitch size.Size) {
	number, room := s.Sizes.Const, s.step
	if strip < s.count-1 {
		return number(strip * s.step), number((strip + 1) * s.step), number(room)
	}
	for !s.Sizes.AtMost(s.width, strip*s.step+room) {
		room += s.step / 4
	}
	return number(strip * s.step), s.width, number(room)
}

// inColumns returns f, which may be nil, for the columns from first up to end.
func (s *strips) inColumns(f *ir.Node, first, end size.Size) *ir.Node {
	return ir.Replace(f, func(n *ir.Node) *ir.Node {
		if p := s.recipe.PlaceOf(n); n.Op == ir.View && p.Rank == 2 && p.Extent[1] != size.One {
			return s.recipe.Leaf(s.recipe.Slice(p, 1, first, end), size.Zero)
		}
		return nil
	})
}

// withPacked stores the packed parts of f for each source in turn, and returns f reading those copies by the role of
// the far end. Wide rows lie a pitch apart.
func (s *strips) withPacked(f *ir.Node, far ir.Role, sources plan.Place, pitch size.Size) *ir.Node {
	b, rows := s.recipe, sources.Extent[0]
	id := b.Leaf(sources, rows)
	return ir.Replace(f, func(n *ir.Node) *ir.Node {
		if !s.isPacked(n) {
			return nil
		}
		var copied plan.Place
		if s.isWide(n) {
			copied = b.Slice(b.Temporary(n.Type, rows, pitch), 1, size.Zero, s.shapeOf(n).Size[1])
		} else {
			copied = s.column(n.Type, rows)
		}
		b.Map(plan.Assignment{Out: copied, Formula: s.own().bindRows(n, rows, edgeOrder{id, id, id})})
		return ir.NewTake(b.Leaf(copied, size.Zero), 0, properties[far])
	})
}

// withEdgesPlaced stores what f reads of each edge in the layout's order, once for all strips, and returns f reading that
// by position. A scatter reads the values once, where a gather would go over all of their lines for each band.
func (s *strips) withEdgesPlaced(f *ir.Node, places plan.Place) *ir.Node {
	b, id := s.recipe, s.positions()
	return ir.Replace(f, func(n *ir.Node) *ir.Node {
		if !isOfEdge(n) {
			return nil
		}
		copied := s.column(n.Type, s.edges)
		b.Scatter(copied, b.Leaf(places, s.edges), s.own().bindRows(n, s.edges, edgeOrder{id, id, id}))
		return ir.NewTake(b.Leaf(copied, size.Zero), 0, properties[ir.EdgeID])
	})
}

// column returns a temporary with one number in each row.
func (s *strips) column(t dtype.Type, rows size.Size) plan.Place {
	return s.recipe.Temporary(t, []size.Size{rows, size.One}[:s.rank]...)
}
