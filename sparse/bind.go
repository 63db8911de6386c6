package sparse

import (
	"cmp"

	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/compose/indices"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/core/size"
)

// part is an array of a graph. A part of its reverse is numParts further on.
type part int

const (
	offsetsPart part = iota // of the edges into each destination, like the next two
	neighborsPart
	idsPart
	sourcesPart // by edge id, like the next
	typesPart
	numParts
)

// parts is a Graph as plan.Parts. It builds each array when a plan first asks for it.
type parts Graph

func (p *parts) Part(id int) (array.Vector, bool, error) {
	g := (*Graph)(p)
	if id >= firstDiagonalPart {
		d, err := g.diagonals()
		if err != nil {
			return array.Vector{}, false, err
		}
		return d.parts[id-firstDiagonalPart], false, nil
	}
	if part(id) >= 2*numParts {
		return g.laidPart(id - int(2*numParts))
	}
	if part(id) >= numParts {
		g = g.reverse
	}
	switch part(id) % numParts {
	case typesPart:
		return g.store.types, false, nil
	case sourcesPart:
		ends, err := g.sources()
		if err != nil {
			return array.Vector{}, false, err
		}
		out := g.src.adjacency.value.Load()
		return ends.Vector(), out != nil && out.ids.Absent(), nil
	default:
		in := g.dst.adjacency.value.Load()
		if in == nil || g.store.check() != nil {
			var err error
			if in, err = g.incoming(); err != nil {
				return array.Vector{}, false, err
			}
		}
		return *in.part(part(id) % numParts), false, nil
	}
}

func (a *adjacency) part(p part) *array.Vector {
	switch p {
	case offsetsPart:
		return &a.offsets
	case neighborsPart:
		return &a.neighbors
	default:
		return &a.ids
	}
}

// counts is the sizes of a graph in a call.
type counts struct {
	g                      *Graph
	src, dst, edges, types size.Size
}

// declare makes g an argument of a call.
func (g *Graph) declare(c *plan.Call) counts {
	if c.Fail(g.check()); c.Failed() {
		return counts{}
	}
	c.SetParts((*parts)(g))
	c.Choice(int(g.store.index))
	c.Flag(g.store.shifted)
	return counts{g, c.Count(g.src.count), c.Count(g.dst.count), c.Count(g.store.numEdges), c.Count(g.store.numTypes)}
}

// binder gives messages their graph. In a recipe its formulas serve every graph, and otherwise they read this one.
type binder struct {
	counts
	*ir.Shapes
	recipe *plan.Builder // or nil
	side   part          // 0, or numParts on the reverse
}

func (n counts) in(b *plan.Builder) binder { return binder{counts: n, Shapes: b.Shapes, recipe: b} }

func (g *Graph) binder() binder {
	s := ir.NewShapes()
	number := s.Sizes.Const
	return binder{counts: counts{g, number(g.NumSrc()), number(g.NumDst()), number(g.NumEdges()), number(g.NumEdgeTypes())}, Shapes: s}
}

func (e binder) reversed() binder {
	e.src, e.dst, e.side = e.dst, e.src, numParts-e.side
	return e
}

func (e binder) place(p part) plan.Place {
	if p == offsetsPart {
		return e.recipe.Part(int(e.side+p), e.Sizes.Add(e.dst, size.One))
	}
	return e.recipe.Part(int(e.side+p), e.edges)
}

// read returns the formula of a part whose values lie below a bound, or nil if it is absent.
func (e binder) read(p part, bound size.Size) *ir.Node {
	if e.recipe != nil {
		if place := e.place(p); !place.Absent() {
			return e.recipe.Leaf(place, bound)
		}
		return nil
	}
	switch a, ascending, err := (*parts)(e.g).Part(int(e.side + p)); {
	case err != nil:
		return ir.Failed(err)
	case a.Absent():
		return nil
	case ascending:
		return ir.Ascending(a.Array(), e.Sizes.Value(bound))
	default:
		return ir.Leaf(a.Array(), e.Sizes.Value(bound))
	}
}

func (e binder) positions() *ir.Node {
	if e.recipe != nil {
		return e.recipe.Index(0, e.edges)
	}
	return indices.Positions(e.g.NumEdges())
}

// inDegreeOf is the number of edges into each of some destinations.
func (e binder) inDegreeOf(nodes *ir.Node) *ir.Node {
	return ir.NewTake(e.inDegrees(), 0, nodes)
}

func (e binder) inDegrees() *ir.Node {
	b := e.recipe
	switch {
	case b == nil && e.side == 0:
		return ir.From(e.g.InDegrees())
	case b == nil:
		return ir.From(e.g.OutDegrees())
	}
	starts := e.place(offsetsPart)
	starts.Extent[0] = e.dst
	ends := starts
	ends.Offset = size.One
	return indices.Wide(ir.Apply(ir.Sub, b.Leaf(ends, size.Zero), b.Leaf(starts, size.Zero)))
}

// edgeOrder is a walk over every edge, as vectors by position in the walk. Their ranges are known to the
// planner, so reading through them needs no index check.
type edgeOrder struct{ id, src, dst *ir.Node }

// byDestination walks the CSC form, for a reduction over its segments.
func (e binder) byDestination() edgeOrder {
	return edgeOrder{id: cmp.Or(e.read(idsPart, e.edges), e.positions()), src: e.read(neighborsPart, e.src), dst: ir.NewPlaceholder(dtype.Int64, ir.Segment)}
}

// byID walks the edges in the order of their ids. It asks the graph only for the ends that msg reads.
func (e binder) byID(msg *ir.Node) edgeOrder {
	edges := edgeOrder{id: e.positions()}
	if msg.Uses.Has(ir.SrcID) || msg.Uses.Has(ir.SrcOutDegree) {
		edges.src = e.read(sourcesPart, e.src)
	}
	if msg.Uses.Has(ir.DstID) || msg.Uses.Has(ir.DstInDegree) || msg.Uses.Has(ir.Segment) {
		edges.dst = e.reversed().read(sourcesPart, e.dst)
	}
	return edges
}

// sortedRows and rowsByID bind a message to one of those walks.

func (e binder) sortedRows(msg *ir.Node) *ir.Node { return e.bind(msg, e.byDestination()) }
func (e binder) rowsByID(msg *ir.Node) *ir.Node   { return e.bind(msg, e.byID(msg)) }

// bind returns the message as a formula with a row for each position of the walk, or one that carries the
// reason why it does not fit the graph.
func (e binder) bind(msg *ir.Node, edges edgeOrder) *ir.Node {
	if err := e.checkRows(msg); err != nil {
		return ir.Failed(err)
	}
	return e.bindRows(msg, e.edges, edges)
}

// bindRows is bind for a walk of any length, and checks nothing.
func (e binder) bindRows(msg *ir.Node, length size.Size, edges edgeOrder) *ir.Node {
	bindings := ir.Bindings{ir.EdgeID: edges.id} // which marks the formula as a message
	for role := ir.Segment; role < ir.NumRoles; role++ {
		if msg.Uses.Has(role) {
			bindings[role] = e.property(role, edges)
		}
	}
	if e.recipe != nil {
		return e.recipe.Rows(msg, 0, length, edges.id, &bindings)
	}
	return ir.NewRows(msg, 0, e.Sizes.Value(length), edges.id, &bindings)
}

func (e binder) property(role ir.Role, edges edgeOrder) *ir.Node {
	switch role {
	case ir.SrcID:
		return edges.src
	case ir.DstID, ir.Segment:
		return edges.dst
	case ir.SrcOutDegree:
		return e.reversed().inDegreeOf(edges.src)
	case ir.DstInDegree:
		return e.inDegreeOf(edges.dst)
	case ir.EdgeType:
		if types := e.read(typesPart, e.types); types != nil {
			return ir.NewTake(types, 0, edges.id)
		}
		return ir.Failed(array.Errorf(array.ErrShape, "the message uses EdgeType, and the graph has none; make it with the option EdgeTypes"))
	default:
		return edges.id
	}
}

// checkRows checks that each view under Src, Dst or Edge has the rows that the graph calls for.
func (e binder) checkRows(msg *ir.Node) (err error) {
	ir.Walk(msg, func(n *ir.Node) bool {
		if target := n.Target(); err == nil && target != "" && n.Args()[0].Op == ir.View {
			err = e.checkOperand(target, n.Args()[0])
		}
		return n.Uses != 0
	})
	return err
}

func (e binder) checkOperand(target string, x *ir.Node) error {
	want, noun, spare := e.edges, "edges", false
	switch target {
	case "Src":
		want, noun = e.src, "sources"
	case "Dst":
		want, noun, spare = e.dst, "destinations", !e.g.store.shifted
	}
	if x.Array().Rank > 0 && (spare && !e.Sizes.Less(e.SizeOf(x, 0), want) || !spare && e.Sizes.Equal(e.SizeOf(x, 0), want)) {
		return nil
	}
	return array.Errorf(array.ErrShape, "%s operand is %s but the graph has %d %s; it needs a row for each", target, x.Array().Shape(), e.Sizes.Value(want), noun)
}

// requireRows refuses a call unless an argument has a row for each of some things.
func (e binder) requireRows(role string, p plan.Place, count size.Size, noun string) bool {
	if p.Rank == 0 || !e.Sizes.Equal(p.Extent[0], count) {
		e.recipe.Refuse("%s is %s but the graph has %d %s; it needs a row for each", role, e.recipe.Shape(p), e.Sizes.Value(count), noun)
	}
	return !e.recipe.Failed()
}
