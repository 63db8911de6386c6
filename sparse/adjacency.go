package sparse

import (
	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/compose/indices"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/runtime/engine"
)

// A constructor stores one adjacency. The ends of the edges follow from it, and the other adjacency from those.

// incoming returns the edges of each destination: the CSC form.
func (g *Graph) incoming() (*adjacency, error) {
	if err := g.check(); err != nil {
		return nil, err
	}
	return g.dst.adjacency.get(g.store, func(b *builder, in *adjacency) error {
		src, err := g.sources()
		if err != nil {
			return err
		}
		dst, err := g.reverse.sources()
		if err != nil {
			return err
		}
		return in.fromEdges(b, ir.Leaf(*src, 0), *dst, g.dst.count)
	})
}

// sources returns the source of each edge, by edge id.
func (g *Graph) sources() (*array.Array, error) {
	return g.src.ends.get(g.store, func(b *builder, ends *array.Array) (err error) {
		if in := g.dst.adjacency.value.Load(); in != nil {
			*ends, err = in.byEdgeID(b, in.neighbors)
			return err
		}
		out := g.src.adjacency.value.Load()
		if out.ids.Absent() {
			*ends = b.keep(g.NumEdges())
			return indices.SegmentIDs(b.Handle, *ends, out.offsets)
		}
		nodes := b.temporary(g.NumEdges())
		if err = indices.SegmentIDs(b.Handle, nodes, out.offsets); err == nil {
			*ends, err = out.byEdgeID(b, nodes)
		}
		return err
	})
}

// byEdgeID returns values, which go by position in a, in the order of the edge ids.
func (a *adjacency) byEdgeID(b *builder, values array.Array) (array.Array, error) {
	if a.ids.Absent() {
		return values, nil
	}
	sorted := b.keep(values.Len())
	return sorted, plan.Scatter(b.Handle, sorted, a.edgeIDs(), ir.Leaf(values, 0))
}

// edgeIDs is the id of the edge at each position.
func (a *adjacency) edgeIDs() *ir.Node {
	numEdges := a.neighbors.Len()
	if a.ids.Absent() {
		return indices.Positions(numEdges)
	}
	return ir.Leaf(a.ids, numEdges)
}

// fromEdges groups edges by their node in nodes. Both vectors go by edge id, and have been checked.
func (a *adjacency) fromEdges(b *builder, neighbors *ir.Node, nodes array.Array, numNodes int) error {
	h, numEdges := b.Handle, b.store.numEdges
	a.offsets, a.neighbors, a.ids = b.keep(numNodes+1), b.keep(numEdges), b.keep(numEdges)
	if err := indices.Group(h, a.offsets, a.ids, nodes); err != nil {
		return err
	}
	ids := ir.Leaf(a.ids, numEdges)
	if err := indices.Assign(h, a.neighbors, ir.NewTake(neighbors, 0, ids)); err != nil {
		return err
	}
	moved := ir.Apply(ir.NotEqual, indices.Wide(ids), indices.Positions(numEdges))
	anyMoved, err := indices.Total(h, ir.Apply(ir.Where, moved, ir.Int(dtype.Uint32, 1), ir.Int(dtype.Uint32, 0)), ir.Maximum)
	if err == nil && anyMoved == 0 { // then edge data is read in storage order
		engine.Free(a.ids)
		a.ids = array.Array{}
	}
	return err
}
