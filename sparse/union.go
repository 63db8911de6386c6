package sparse

import (
	"cmp"

	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/compose/indices"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/runtime/engine"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/resources"
)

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
