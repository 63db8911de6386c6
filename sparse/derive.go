package sparse

import (
	"cmp"
	"fmt"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// WithSelfLoops returns a new graph with the edges of g and then, under the id g.NumEdges() + v, an edge v → v
// for each destination, even one that has such an edge already. If g has edge types, the loops get one more,
// g.NumEdgeTypes().
//
// The destinations must be the first sources, as in a square or message flow graph.
func WithSelfLoops(res *resources.Handle, g *Graph) (*Graph, error) {
	const operator = "sparse.WithSelfLoops"
	if err := cmp.Or(g.check(), g.checkFlow()); err != nil {
		return nil, array.Named(operator, err)
	}
	u := union{numSrc: g.NumSrc(), numDst: g.NumDst()}
	u.add(g, 0, 0)
	nodes, loopType := expr.Iota(0, g.NumDst()), expr.Const(int64(u.numTypes))
	u.runs = append(u.runs, edgeRun{g.NumDst(), nodes, nodes, loopType})
	u.numTypes++
	return u.build(operator, res)
}

// Undirected returns a new graph with the edges of the square graph g and then, under the id g.NumEdges() + e,
// the opposite of each edge e, with its type. Nothing is merged, so g should hold each pair of nodes one way only,
// or the result should go through [Coalesce].
func Undirected(res *resources.Handle, g *Graph) (*Graph, error) {
	const operator = "sparse.Undirected"
	if err := cmp.Or(g.check(), g.checkSquare()); err != nil {
		return nil, array.Named(operator, err)
	}
	u := union{numSrc: g.NumSrc(), numDst: g.NumDst()}
	u.add(g, 0, 0)
	u.add(g.Reverse(), 0, 0)
	return u.build(operator, res)
}

func (g *Graph) checkSquare() error {
	if g.NumSrc() != g.NumDst() {
		return array.Errorf(array.ErrShape, "the graph has %d sources and %d destinations; they must be the same nodes", g.NumSrc(), g.NumDst())
	}
	return g.checkFlow()
}

// checkFlow checks that the destinations may be the first sources.
func (g *Graph) checkFlow() error {
	switch {
	case g.NumDst() > g.NumSrc():
		return array.Errorf(array.ErrShape, "the graph's %d destinations cannot be the first of its %d sources", g.NumDst(), g.NumSrc())
	case g.made() && g.store.shifted:
		return array.Errorf(array.ErrShape, "the graph is a batch of graphs that are not square, so its destinations are not its first sources")
	}
	return nil
}

// Batch returns a new graph that holds the given ones side by side. Sources, destinations and edges are each
// numbered graph by graph. Either all the graphs have edge types, or none. In a batch of message flow graphs the
// destinations are no longer the first sources, so an operator needs their features as a view of their own.
//
// nodeOffsets, in the handle's memory, is the first destination of each graph and then their total, as
// [PoolN2SFwd] takes them.
func Batch(res *resources.Handle, graphs ...*Graph) (g *Graph, nodeOffsets mdspan.View[int64], err error) {
	const operator = "sparse.Batch"
	u := union{graphs: make([]movedGraph, 0, len(graphs))}
	offsets, shifted := make([]int64, 1, len(graphs)+1), false
	for i, part := range graphs {
		if err = part.check(); err == nil && part.typed() != graphs[0].typed() {
			err = array.Errorf(array.ErrShape, "of this graph and graph 0, only one has edge types")
		}
		if err != nil {
			return nil, nodeOffsets, fmt.Errorf("%s: graph %d: %w", operator, i, err)
		}
		shifted = shifted || part.store.shifted || part.NumDst() > 0 && u.numSrc != u.numDst
		u.add(part, u.numSrc, u.numDst)
		u.numSrc, u.numDst = min(u.numSrc+part.NumSrc(), array.MaxLen), min(u.numDst+part.NumDst(), array.MaxLen)
		offsets = append(offsets, int64(u.numDst))
	}
	if g, err = u.build(operator, res); err != nil {
		return nil, nodeOffsets, err
	}
	g.store.shifted = shifted
	if nodeOffsets = resources.Upload(res, mdspan.Of(offsets)); nodeOffsets.Err() != nil {
		return nil, nodeOffsets, array.Named(operator, cmp.Or(g.Close(), nodeOffsets.Err()))
	}
	return g, nodeOffsets, nil
}
