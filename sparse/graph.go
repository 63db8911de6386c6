// Package sparse holds graphs and the operators on them, composed from linalg.
//
// A message is a formula with one row for each edge, built from [Src], [Dst], [Edge] and their kin. An operator
// binds it to a [Graph] and fuses it into one kernel, so the messages are not stored.
// Per-edge data always goes by edge id.
//
// A named operator, such as [MHAGATN2NFwd], is a family, a direction and a pass. N2N goes from nodes to nodes, E2N
// from edges to nodes, E2E from edges to edges, and N2S from nodes to whole graphs. Fwd is the operator, and Bwd
// its gradient. An absent input, or a gradient that is not needed, is the zero View.
//
// Arguments and errors follow package linalg. A Bwd function takes the gradients that it writes, then gradOut,
// and then what its forward pass read or saved. [SpMMBwd] and [SDDMMBwd] also name wrt, straight after its gradient.
//
// It may import linalg and the layers below it, but neither a back end nor unsafe.
package sparse

import (
	"sync/atomic"

	"github.com/skiff/skiff/internal/compose/indices"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/linalg/expr"
)

// Graph is an immutable directed graph from sources to destinations, which in general are two sets of nodes.
// A message flow graph is one whose destinations are its first sources. Parallel edges stay separate.
//
// It copies its inputs, picks its own index width, and builds its reverse when an operator first needs it.
// Goroutines, and forks of the handle that made it, may share it. It lasts until it or that handle is closed.
type Graph struct {
	store    *store
	src, dst *nodeSet
	reverse  *Graph
}

// nodeSet is the sources or the destinations, with what has been built for them.
type nodeSet struct {
	count     int
	adjacency lazy[adjacency]
	extras    atomic.Pointer[extras]
}

// extras is what few graphs need. Serving may build a graph for each request, and the collector charges it by the byte.
type extras struct {
	layouts   [numLayouts]lazy[layout]
	diagonals lazy[diagonals]
	ends      lazy[array.Array] // the node of each edge, by edge id

	typeDegrees lazy[array.Array] // how many edges share the node and the type of each edge, by edge id
	byType      [2]lazy[Graph]    // without and with a spare slot
	toTypes     lazy[Graph]

	looped  lazy[looped]
	vectors []*keptVector // guarded by store.mu
}

func (n *nodeSet) extra() *extras {
	if n.extras.Load() == nil {
		n.extras.CompareAndSwap(nil, new(extras))
	}
	return n.extras.Load()
}

// adjacency lists the edges of each node by ascending id.
type adjacency struct {
	offsets   array.Vector
	neighbors array.Vector // the other end of each edge
	ids       array.Vector // absent if each edge's id is its position
}

// sides is what a Graph points to, but for its store.
type sides struct {
	reverse  Graph
	src, dst nodeSet
}

func (g *Graph) init(s *store, numSrc, numDst int) { g.initIn(new(sides), s, numSrc, numDst) }

func (g *Graph) initIn(rest *sides, s *store, numSrc, numDst int) {
	rest.src.count, rest.dst.count = numSrc, numDst
	g.store, g.src, g.dst, g.reverse = s, &rest.src, &rest.dst, &rest.reverse
	rest.reverse = Graph{store: s, src: g.dst, dst: g.src, reverse: g}
}

// made reports whether g came from a constructor.
func (g *Graph) made() bool { return g != nil && g.store != nil }

// check returns the reason why g cannot be used, if there is one.
func (g *Graph) check() error {
	if !g.made() {
		return array.Errorf(array.ErrShape, "there is no graph; make one with FromEdges, FromCSC or FromELL")
	}
	return g.store.check()
}

// NumSrc is the number of sources.
func (g *Graph) NumSrc() int {
	if !g.made() {
		return 0
	}
	return g.src.count
}

// NumDst is the number of destinations.
func (g *Graph) NumDst() int { return g.Reverse().NumSrc() }

// NumEdges is the number of edges.
func (g *Graph) NumEdges() int {
	if !g.made() {
		return 0
	}
	return g.store.numEdges
}

// NumEdgeTypes is the number that [EdgeTypes] gave, or 0.
func (g *Graph) NumEdgeTypes() int {
	if !g.made() {
		return 0
	}
	return g.store.numTypes
}

// Edges is the vectors of each edge's source and destination, by edge id. linalg.Map stores them.
func (g *Graph) Edges() (src, dst expr.Expr[int64]) { return g.perEdge(SrcID()), g.perEdge(DstID()) }

// EdgeTypes is the vector of each edge's type, by edge id.
func (g *Graph) EdgeTypes() expr.Expr[int64] { return g.perEdge(EdgeType()) }

func (g *Graph) perEdge(property expr.Expr[int64]) expr.Expr[int64] {
	if err := g.check(); err != nil {
		return ir.As[expr.Expr[int64]](ir.Failed(err))
	}
	n, e := ir.From(property), g.binder()
	return ir.As[expr.Expr[int64]](indices.Wide(e.property(ir.Role(n.Bits), e.byID(n))))
}

// InDegrees is the vector of the number of edges into each destination.
func (g *Graph) InDegrees() expr.Expr[int64] {
	in, err := g.incoming()
	if err != nil {
		return ir.As[expr.Expr[int64]](ir.Failed(err))
	}
	return ir.As[expr.Expr[int64]](indices.Wide(indices.Lengths(in.offsets.Array())))
}

// OutDegrees is the vector of the number of edges out of each source.
func (g *Graph) OutDegrees() expr.Expr[int64] { return g.Reverse().InDegrees() }

// Reverse returns the graph with every edge turned round, under the same id and type.
// The two share their memory, so closing either closes both.
func (g *Graph) Reverse() *Graph {
	if !g.made() {
		return g
	}
	return g.reverse
}

// Close frees the graph's memory, behind the work that uses it. After that, using the graph is ErrDevice.
// Closing again does nothing.
func (g *Graph) Close() error {
	if g.made() {
		g.store.close()
	}
	return nil
}
