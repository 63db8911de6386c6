package sparse

import (
	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/core/size"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse/internal/chain"
)

// A CPU aggregates over a large graph in an order that suits its caches. That may change the order of a sum, so which one
// it takes follows from the graph, the shapes and the code path, and never from the machine or from earlier calls.
const (
	leastLaidEdges = 1 << 20
	leastReuse     = 8  // edges for each source, which a sampled block does not have
	denseDegree    = 32 // edges for each node, from which a graph counts as dense
)

// layout is the edges into each destination in such an order. It is absent if it would not pay.
type layout struct {
	adjacency
	rows    array.Vector // the destinations of some segments: see findBands and sortByDegree
	sources array.Vector // unless absent, the neighbors are ranks, and this has the source of each
	places  array.Vector // unless absent, the position of each edge by its id, and there are no ids
}

type layoutKind int

// The first kinds are bands of rows of about 256 bytes, of 512, and of more.
const (
	rankedBands layoutKind = bandSizes + iota
	rankedOnly
	rankedAndSorted
	numLayouts
)

// The parts of a layout.
const (
	laidOffsets = iota
	laidNeighbors
	laidIDs
	laidRows
	laidSources
	laidPlaces
	nearNeighbors // laidNeighbors for a pass that finds them in the cache
	numLaidParts
)

func (g *Graph) laidPart(id int) (part array.Vector, local bool, err error) {
	kind, which := layoutKind(id/numLaidParts), id%numLaidParts
	if kind >= numLayouts {
		g, kind = g.reverse, kind-numLayouts
	}
	l, err := g.dst.extra().layouts[kind].get(g.store, func(b *builder, l *layout) error { return l.build(b, g, kind) })
	if err != nil {
		return part, false, err
	}
	return *[...]*array.Vector{&l.offsets, &l.neighbors, &l.ids, &l.rows, &l.sources, &l.places, &l.neighbors}[which], which == nearNeighbors, nil
}

// laid returns a part of a layout.
func (e binder) laid(kind layoutKind, which int, length size.Size) plan.Place {
	return e.recipe.Part(int(2*numParts)+(int(e.side/numParts)*int(numLayouts)+int(kind))*numLaidParts+which, length)
}

// laying is a layout in the making.
type laying struct {
	*layout
	*chain.Chain
	b    *builder
	g    *Graph
	in   *adjacency
	uses mdspan.View[int32] // the edges of each source
}

func indexView(v array.Vector) mdspan.View[int32] { return array.As[mdspan.View[int32]](v.Array()) }

func number(n int) expr.Expr[int32] { return expr.Const(int32(n)) }

func (l *layout) build(b *builder, g *Graph, kind layoutKind) error {
	in, err := g.incoming()
	if err != nil {
		return err
	}
	c := chain.Begin((*resources.Handle)(b.Handle))
	m := &laying{layout: l, Chain: c, b: b, g: g, in: in}
	switch kind {
	case rankedOnly, rankedAndSorted:
		m.rankIfSkewed(kind == rankedAndSorted)
	case rankedBands:
		if popular := m.mostUsed(g.NumSrc()); m.findBands(popular, sourcesPerBand, leastStripRun) {
			m.rank(popular, indexView(l.neighbors))
			m.invertIDs()
		}
	default:
		perBand := sourcesPerBand >> kind
		m.findBands(m.mostUsed(min(numBands*perBand, g.NumSrc())), perBand, leastRun)
	}
	return c.End("")
}

// mostUsed lists so many sources, by falling use.
func (m *laying) mostUsed(count int) mdspan.View[int32] {
	popular := chain.New[int32](m.Chain, count)
	m.uses = chain.New[int32](m.Chain, m.g.NumSrc())
	m.Do(func() error {
		return linalg.ReduceRowsByKey(m.Res, m.uses, number(1), indexView(m.in.neighbors), expr.Sum)
	})
	m.Do(func() error {
		return linalg.SelectK(m.Res, mdspan.View[int32]{}, popular, expr.Of(m.uses), 0, linalg.Descending)
	})
	return popular
}

// follow sets the neighbors, given ids that hold the position of each edge in the graph's own order, and then the ids.
func (m *laying) follow() {
	position := chain.Below(indexView(m.ids), m.g.NumEdges())
	chain.Assign(m.Chain, indexView(m.neighbors), expr.Gather(indexView(m.in.neighbors), position))
	if !m.in.ids.Absent() {
		chain.Assign(m.Chain, indexView(m.ids), expr.Gather(indexView(m.in.ids), position))
	}
}

// invertIDs turns the ids into places.
func (m *laying) invertIDs() {
	numEdges := m.g.NumEdges()
	ids := chain.Store(m.Chain, expr.Of(indexView(m.ids)), numEdges)
	m.places, m.ids = m.ids, array.Vector{}
	chain.Place(m.Chain, indexView(m.places), chain.Below(ids, numEdges), chain.Positions[int32](numEdges))
}

// aggregateInLayout reduces msg in the place of r's formula, unless it reports that no layout would pay.
// If the message is turned, it is one of the reverse graph.
func (e binder) aggregateInLayout(r *plan.Reduction, msg *ir.Node, turned bool) bool {
	s := e.Sizes
	if s.AtMost(e.edges, leastLaidEdges-1) || e.g.store.index != dtype.Int32 || !e.recipe.MayReduceInPasses(r) ||
		s.Less(e.edges, s.Mul(e.src, s.Const(leastReuse))) || !s.AtMost(s.Add(e.dst, e.edges), plan.NarrowLimit) {
		return false
	}
	w := walk{e, turned}
	if inStrips := w.stripsFor(r, msg); inStrips != nil {
		return inStrips.aggregate(r, msg)
	}
	return w.aggregateInBands(r, msg)
}

// walk goes over the edges into each destination, for a message that may see them from their other end.
type walk struct {
	binder
	turned bool
}

// isFar reports whether n depends on the far end of the edges, and on nothing else of them.
func (w walk) isFar(n *ir.Node) bool {
	far := ir.RoleSet(1<<ir.SrcID | 1<<ir.SrcOutDegree)
	if w.turned {
		far = 1<<ir.DstID | 1<<ir.Segment | 1<<ir.DstInDegree
	}
	return n.Uses != 0 && n.Uses&^far == 0
}

func takesEdgeRow(n *ir.Node) bool { return n.Op == ir.Take && n.Args()[1].Is(ir.EdgeID) }

// own is the binder of the graph that the message belongs to.
func (w walk) own() binder {
	if w.turned {
		return w.reversed()
	}
	return w.binder
}

// bound is bind for the walk.
func (w walk) bound(msg, ids *ir.Node, neighbors plan.Place) *ir.Node {
	edges := edgeOrder{ids, w.recipe.Leaf(neighbors, w.src), ir.NewPlaceholder(dtype.Int64, ir.Segment)}
	if w.turned {
		edges.src, edges.dst = edges.dst, edges.src
	}
	return w.own().bind(msg, edges)
}
