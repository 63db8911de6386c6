package sparse

import (
	"cmp"
	"fmt"

	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/compose/indices"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/runtime/engine"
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
	var u union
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

// union is a graph to be made from the edges of some graphs and then from some runs, whose ids follow on.
type union struct {
	graphs                   []movedGraph
	runs                     []edgeRun
	numSrc, numDst, numTypes int
	typed                    bool
}

// movedGraph is a graph whose nodes are numbered from the given ones.
type movedGraph struct {
	*Graph
	firstSrc, firstDst int
}

type edgeRun struct {
	count           int
	src, dst, types expr.Expr[int64]
}

func (u *union) add(g *Graph, firstSrc, firstDst int) {
	u.graphs = append(u.graphs, movedGraph{g, firstSrc, firstDst})
	u.typed, u.numTypes = g.typed(), max(u.numTypes, g.NumEdgeTypes())
}

func (u *union) build(operator string, res *resources.Handle) (*Graph, error) {
	s := engine.Scratch{Handle: (*engine.Handle)(res)}
	defer s.Release()
	numEdges := 0
	for _, g := range u.graphs {
		numEdges += g.NumEdges()
	}
	for _, r := range u.runs {
		numEdges += r.count
	}
	var o graphOptions
	index := indices.Type(max(u.numSrc, u.numDst, u.numTypes))
	fields := []array.Array{s.New(index, numEdges), s.New(index, numEdges)}
	if u.typed {
		o.types, o.numTypes = s.New(index, numEdges), u.numTypes
		fields = append(fields, o.types)
	}
	if err := cmp.Or(fields[0].Err, fields[1].Err, o.types.Err); err != nil {
		return nil, array.Named(operator, err)
	}
	if err := u.join(s.Handle, fields); err != nil {
		return nil, array.Named(operator, err)
	}
	g, err := fromEdges(s.Handle, &fields[0], &fields[1], u.numSrc, u.numDst, &o)
	return g, array.Named(operator, err)
}

// join writes the fields: the source, the destination and any type of each edge.
func (u *union) join(h *engine.Handle, fields []array.Array) error {
	first := 0
	for _, g := range u.graphs {
		if err := g.list(h, fields, first); err != nil {
			return err
		}
		first += g.NumEdges()
	}
	for _, r := range u.runs {
		for i, f := range []expr.Expr[int64]{r.src, r.dst, r.types}[:len(fields)] {
			if err := indices.Assign(h, fields[i].Slice(0, first, first+r.count), ir.From(f)); err != nil {
				return err
			}
		}
		first += r.count
	}
	return nil
}

var listRecipe = plan.NewRecipe("the edges of a graph")

// list writes the edges of g to the fields, from some position on. A batch has many small graphs, so it is one call.
func (g movedGraph) list(h *engine.Handle, fields []array.Array, first int) error {
	c := plan.Begin(h, "")
	graph := g.declare(c)
	var slots [3]plan.Slot
	for i := range fields {
		part := fields[i].Slice(0, first, first+g.NumEdges())
		slots[i] = c.Output("the graph", &part)
	}
	firstSrc, firstDst := indices.Number(g.firstSrc), indices.Number(g.firstDst)
	c.Formula(firstSrc)
	c.Formula(firstDst)
	return c.Run(listRecipe, func(b *plan.Builder) {
		var stores []plan.Assignment
		for i, f := range []*ir.Node{ir.Apply(ir.Add, ir.From(SrcID()), firstSrc), ir.Apply(ir.Add, ir.From(DstID()), firstDst), ir.From(EdgeType())}[:len(fields)] {
			stores = append(stores, plan.Assignment{Out: b.Place(slots[i]), Formula: graph.in(b).rowsByID(ir.NewCast(fields[i].Type, f))})
		}
		b.Map(stores...)
	})
}
