package sparse

import (
	"cmp"

	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/compose/indices"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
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
	if u.canStack(s.Handle, numEdges) {
		g, err := u.stack(&s, numEdges)
		return g, array.Named(operator, err)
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

// canStack reports whether the union is graphs that each have destinations of their own, in a form that stack can copy.
func (u *union) canStack(h *engine.Handle, numEdges int) bool {
	slots, _ := array.Product(max(u.numSrc, u.numDst, 1), u.numTypes+1) // as in construct
	if len(u.runs) > 0 || len(u.graphs) == 0 || !indices.CanJoin(h, indices.Type(max(slots, numEdges))) {
		return false
	}
	next := 0
	for _, g := range u.graphs {
		if g.firstDst != next || !indices.CanJoin(g.store.owner, g.store.index) {
			return false
		}
		next += g.NumDst()
	}
	return next == u.numDst
}

// stack lays the CSC forms of the graphs end to end, so that nothing is checked or sorted again.
func (u *union) stack(s *engine.Scratch, numEdges int) (*Graph, error) {
	var o graphOptions
	if u.typed {
		o.types, o.numTypes = s.New(dtype.Int32, numEdges), u.numTypes
		if err := u.stackTypes(s, &o.types); err != nil {
			return nil, err
		}
	}
	parts, sorted := make([]*adjacency, len(u.graphs)), true
	for i, g := range u.graphs {
		var err error
		if parts[i], err = g.incoming(); err != nil {
			return nil, err
		}
		sorted = sorted && parts[i].ids.Absent()
	}
	return construct(s.Handle, u.numSrc, u.numDst, numEdges, &o, func(b *builder, in *adjacency) (err error) {
		lengths, vectors := []int{u.numDst + 1, numEdges, numEdges}, []*array.Vector{&in.offsets, &in.neighbors, &in.ids}
		if sorted {
			lengths = lengths[:2]
		}
		if err = b.keepTogether(lengths, vectors...); err != nil {
			return err
		}
		var joined [3]indices.Joined
		for i := range lengths {
			if joined[i], err = indices.Join(s, *vectors[i]); err != nil {
				return err
			}
		}
		offsets, neighbors, ids, first := joined[0], joined[1], joined[2], 0
		for i, g := range u.graphs {
			part := parts[i]
			if err = cmp.Or(offsets.Put(g.firstDst, part.offsets, first), neighbors.Put(first, part.neighbors, g.firstSrc)); err != nil {
				return err
			}
			if !part.ids.Absent() {
				if err = ids.Put(first, part.ids, first); err != nil {
					return err
				}
			} else if !sorted {
				ids.PutPositions(first, g.NumEdges())
			}
			first += g.NumEdges()
		}
		return nil
	})
}

func (u *union) stackTypes(s *engine.Scratch, all *array.Array) error {
	if all.Err != nil {
		return all.Err
	}
	types, err := indices.Join(s, all.Vector())
	for i, first := 0, 0; i < len(u.graphs) && err == nil; i++ {
		err = types.Put(first, u.graphs[i].store.types, 0)
		first += u.graphs[i].NumEdges()
	}
	return err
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
