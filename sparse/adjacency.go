package sparse

import (
	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/compose/indices"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/core/size"
	"github.com/skiff/skiff/internal/runtime/engine"
)

// A constructor stores one adjacency. The ends of the edges follow from it, and the other adjacency from those.

// incoming returns the edges of each destination: the CSC form.
func (g *Graph) incoming() (*adjacency, error) {
	if !g.made() {
		return nil, g.check()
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
		return in.fromEdges(b, ir.LeafAt(src, 0), dst, g.dst.count)
	})
}

// sources returns the source of each edge, by edge id.
func (g *Graph) sources() (*array.Array, error) {
	return g.src.extra().ends.get(g.store, func(b *builder, ends *array.Array) (err error) {
		if in := g.dst.adjacency.value.Load(); in != nil {
			*ends, err = in.byEdgeID(b, in.neighbors.Array())
			return err
		}
		out := g.src.adjacency.value.Load()
		if out.ids.Absent() {
			*ends = b.keep(g.NumEdges())
			return indices.SegmentIDs(b.Handle, *ends, out.offsets.Array())
		}
		nodes := b.temporary(g.NumEdges())
		if err = indices.SegmentIDs(b.Handle, nodes, out.offsets.Array()); err == nil {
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
	numEdges := a.neighbors.Len
	if a.ids.Absent() {
		return indices.Positions(numEdges)
	}
	return ir.Leaf(a.ids.Array(), numEdges)
}

// fromEdges groups edges by their node in nodes. Both vectors go by edge id, and have been checked.
func (a *adjacency) fromEdges(b *builder, neighbors *ir.Node, nodes *array.Array, numNodes int) error {
	found, err := survey(b.Handle, nodes, numNodes, &array.Array{}, 0)
	if err != nil {
		return err
	}
	return a.group(b, neighbors, nodes, numNodes, found == ascending)
}

// finding is the worst that a survey of some edges has met.
type finding int64

const (
	ascending finding = iota
	unsorted
	outOfRange
)

var (
	surveyRecipe    = plan.NewRecipe("the survey of a graph")
	adjacencyRecipe = plan.NewRecipe("the adjacency of a graph")
	checkedRecipe   = plan.NewRecipe("the adjacency of a small graph")
)

// survey reads the ends of some edges once. Only the order of nodes counts, and neighbors may be absent.
func survey(h *engine.Handle, nodes *array.Array, numNodes int, neighbors *array.Array, numNeighbors int) (finding, error) {
	c := plan.Begin(h, "")
	slots := [...]plan.Slot{c.Input("the nodes", nodes), c.Optional("the nodes", neighbors, false)}
	limits := [...]size.Size{c.Count(numNodes), c.Count(numNeighbors)}
	worst, err := c.Ask(surveyRecipe, func(b *plan.Builder) {
		found := ir.Int(dtype.Uint32, int64(ascending))
		where := func(holds *ir.Node, f finding) {
			found = ir.Apply(ir.Where, holds, ir.Int(dtype.Uint32, int64(f)), found)
		}
		for i, slot := range slots {
			if slot == plan.NoSlot {
				continue
			}
			earlier, later := b.Place(slot), b.Place(slot) // each edge beside the next
			if count := earlier.Extent[0]; count > size.One {
				earlier, later = b.Slice(earlier, 0, size.Zero, b.Sizes.Sub(count, size.One)), b.Slice(later, 0, size.One, count)
			}
			x, y := b.Leaf(earlier, size.Zero), b.Leaf(later, size.Zero)
			if i == 0 {
				where(ir.Apply(ir.Less, y, x), unsorted)
			}
			where(ir.Apply(ir.Or, b.Outside(x, limits[i]), b.Outside(y, limits[i])), outOfRange)
		}
		b.Answer(found, ir.Maximum)
	})
	return finding(worst), err
}

// group is fromEdges, given whether the nodes ascend. If they do, edge data is read in storage order, and no ids are kept.
func (a *adjacency) group(b *builder, neighbors *ir.Node, nodes *array.Array, numNodes int, sorted bool) error {
	if err := a.allocate(b, numNodes, nodes.Len(), sorted); err != nil {
		return err
	}
	c := plan.Begin(b.Handle, "")
	g := a.declare(c, nodes, numNodes)
	c.Formula(neighbors)
	return c.Run(adjacencyRecipe, func(b *plan.Builder) { g.plan(b, neighbors) })
}

// fewEdges is the number up to which a survey, and the wait for it, cost more than the ids that it may save.
const fewEdges = 256

// checkAndGroup is a survey and group in one call, which takes the edges for unsorted. There must be a destination.
func (a *adjacency) checkAndGroup(b *builder, src, dst *array.Array, numSrc, numDst int) error {
	err := a.allocate(b, numDst, dst.Len(), false)
	if err != nil || indices.GroupSmall(&b.Scratch, &a.offsets, &a.ids, &a.neighbors, dst, src, numSrc) {
		return err
	}
	c := plan.Begin(b.Handle, "")
	g := a.declare(c, dst, numDst)
	sources, limit := c.Input("the nodes", src), c.Count(numSrc)
	return c.Run(checkedRecipe, func(b *plan.Builder) {
		b.CheckRange("source", b.Place(sources), limit)
		b.CheckRange("destination", b.Place(g.nodes), g.numNodes)
		g.plan(b, b.Leaf(b.Place(sources), size.Zero))
	})
}

// grouping is the arguments of a call that fills an adjacency.
type grouping struct {
	offsets, neighbors, ids, nodes plan.Slot
	numNodes                       size.Size
}

func (a *adjacency) allocate(b *builder, numNodes, numEdges int, sorted bool) error {
	if sorted {
		return b.keepTogether([]int{numNodes + 1, numEdges}, &a.offsets, &a.neighbors)
	}
	return b.keepTogether([]int{numNodes + 1, numEdges, numEdges}, &a.offsets, &a.neighbors, &a.ids)
}

// declare makes the vectors of a the outputs of a call.
func (a *adjacency) declare(c *plan.Call, nodes *array.Array, numNodes int) grouping {
	const role = "the graph"
	return grouping{c.OutputVector(role, &a.offsets), c.OutputVector(role, &a.neighbors), c.OutputVector(role, &a.ids), c.Input("the nodes", nodes), c.Count(numNodes)}
}

func (g grouping) plan(b *plan.Builder, neighbors *ir.Node) {
	out, order := b.Place(g.neighbors), b.Place(g.ids)
	if order.Absent() {
		order = b.Temporary(out.Type, out.Extent[0])
	} else {
		neighbors = ir.NewTake(neighbors, 0, b.Leaf(order, out.Extent[0]))
	}
	b.GroupInto(b.Place(g.offsets), order, b.Place(g.nodes), g.numNodes, false)
	b.Map(plan.Assignment{Out: out, Formula: ir.NewCast(out.Type, neighbors)})
}
