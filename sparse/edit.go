package sparse

import (
	"cmp"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse/internal/chain"
)

// KeepEdges returns a new graph with the nodes of g, and those of its edges for which keep holds, in their order and
// with their types. keep is a message of one value, such as SrcID().NotEqual(DstID()).
//
// edges, in the handle's memory, is the old id of each new edge, ascending.
func KeepEdges(res *resources.Handle, g *Graph, keep expr.Cond) (kept *Graph, edges mdspan.View[int64], err error) {
	c := chain.Begin(res)
	msg, extents := expr.Indicator[uint8](keep), []int{g.NumEdges()}
	c.Fail(cmp.Or(g.check(), msg.Err()))
	for axis, extent := range msg.Extents() {
		if axis > 0 && extent != 1 && extent != ir.Missing {
			c.Refuse("keep is %v, and must have one value for each edge", msg.Extents())
		} else if axis > 0 {
			extents = append(extents, 1)
		}
	}
	flags := chain.New[uint8](c, extents...)
	c.Do(func() error { return SDDMM(res, flags, msg, g) })
	found, count := chain.Find[int64](c, expr.Of(flags).NotEqual(expr.Const[uint8](0)), g.NumEdges())
	edges = chain.Assign(c, chain.Result[int64](c, count), expr.Of(found))
	return endEdit(c, "sparse.KeepEdges", g.withEdges(c, edges), edges)
}

// Subgraph returns a new graph of some nodes of the square graph g, with all the edges between them, in their order
// and with their types. nodes[i] becomes node i, so its features are expr.Gather(x, expr.Of(nodes)).
//
// edges, in the handle's memory, is the old id of each new edge, ascending. nodes may be on the host. One that is out
// of range or repeated is ErrIndex. The time follows the edges into those nodes, and not the size of g.
func Subgraph[I constraints.Integer](res *resources.Handle, g *Graph, nodes mdspan.View[I]) (sub *Graph, edges mdspan.View[int64], err error) {
	c := chain.Begin(res)
	c.Fail(cmp.Or(g.check(), g.checkSquare()))
	nodes = chain.Admit(c, "node", nodes, g.NumDst())
	sub, edges = g.induced(c, chain.Store(c, expr.Cast[int64](expr.Of(nodes)), nodes.Len()))
	return endEdit(c, "sparse.Subgraph", sub, edges)
}

func (g *Graph) induced(c *chain.Chain, nodes mdspan.View[int64]) (sub *Graph, edges mdspan.View[int64]) {
	n := nodes.Len()
	if repeats, count := chain.Find[int64](c, expr.Of(chain.First(c, nodes, g.NumDst())).NotEqual(expr.Iota(0, n)), n); count > 0 {
		at := int(chain.Item(c, repeats.Select(0, 0)))
		c.Fail(array.Errorf(array.ErrIndex, "node %d at position %d is listed twice", chain.Item(c, nodes.Select(0, at)), at))
	}
	offsets, sources, ids := g.CSC()
	start, end := chain.Spans(c, offsets, nodes, g.NumDst())
	incoming := chain.NewRuns(c, end.Sub(start), n)
	m := incoming.Total
	position := chain.Below(chain.Store(c, incoming.From(c, start), m), g.NumEdges())

	// With the nodes listed before the sources, the first position of a source that stays is its new number.
	ends := chain.New[int64](c, n+m)
	chain.Assign(c, ends.Slice(0, 0, n), expr.Of(nodes))
	chain.Assign(c, ends.Slice(0, n, n+m), expr.Take(sources, 0, position))
	src := expr.Of(chain.First(c, ends, g.NumDst()).Slice(0, n, n+m))
	inside, count := chain.Find[int64](c, src.Less(expr.Const(int64(n))), m)

	sorted, order := chain.Sort[int64](c, expr.Take(expr.Take(ids, 0, position), 0, chain.Below(inside, m)), count)
	edges = chain.Assign(c, chain.Result[int64](c, count), expr.Of(sorted))
	byID := expr.Take(chain.Below(inside, m), 0, chain.Below(order, count))
	return g.edited(c, n, n, edges, expr.Take(src, 0, byID), expr.Take(incoming.Owner(), 0, byID)), edges
}

// Coalesce returns a new graph in which the parallel edges of g that have one type are one edge. Its edges are
// ordered by source, destination and type.
//
// Old edge e becomes merged[e], which is in the handle's memory. With that key, linalg.ReduceRowsByKey merges
// the edges' features.
func Coalesce(res *resources.Handle, g *Graph) (simple *Graph, merged mdspan.View[int64], err error) {
	c, m := chain.Begin(res), g.NumEdges()
	c.Fail(g.check())
	keys, order := g.edgeKeys(), expr.Iota(0, m)
	var sorted mdspan.View[int64]
	for _, key := range keys {
		var step mdspan.View[int64]
		sorted, step = chain.Sort[int64](c, expr.Take(key, 0, order), m)
		order = chain.Below(chain.Store(c, expr.Take(order, 0, chain.Below(step, m)), m), m)
	}
	fresh := chain.StartsRun(expr.Of(sorted), m)
	for _, key := range keys[:len(keys)-1] {
		fresh = fresh.Or(chain.StartsRun(expr.Take(key, 0, order), m))
	}
	numbers := chain.Sums(c, expr.Indicator[int64](fresh), m).Slice(0, 1, m+1)
	merged = chain.Place(c, chain.Result[int64](c, m), order, expr.Of(numbers).AddConst(-1))
	starts, count := chain.Find[int64](c, fresh, m)
	return endEdit(c, "sparse.Coalesce", g.withEdges(c, chain.Store(c, expr.Take(order, 0, chain.Below(starts, m)), count)), merged)
}

// edgeKeys packs the type, the destination and the source of each edge into as few keys as hold them.
// The last is the most significant.
func (g *Graph) edgeKeys() (keys []expr.Expr[int64]) {
	key, span := expr.Const[int64](0), 1
	add := func(field expr.Expr[int64], values int) {
		if _, fits := array.Product(span, values); !fits {
			keys, key, span = append(keys, key), expr.Const[int64](0), 1
		}
		key, span = key.Add(field.Scale(int64(span))), span*values
	}
	if g.typed() {
		add(g.EdgeTypes(), g.NumEdgeTypes())
	}
	src, dst := g.Edges()
	add(dst, g.NumDst())
	add(src, g.NumSrc())
	return append(keys, key)
}

// withEdges returns the graph of some edges of g, on the same nodes.
func (g *Graph) withEdges(c *chain.Chain, edges mdspan.View[int64]) *Graph {
	src, dst := g.Edges()
	old := chain.Below(edges, g.NumEdges())
	made := g.edited(c, g.NumSrc(), g.NumDst(), edges, expr.Take(src, 0, old), expr.Take(dst, 0, old))
	if made != nil {
		made.store.shifted = g.store.shifted
	}
	return made
}

// edited returns the graph of some edges of g, with new ends. It is the last step of a chain, and nil if that fails.
func (g *Graph) edited(c *chain.Chain, numSrc, numDst int, edges mdspan.View[int64], src, dst expr.Expr[int64]) (made *Graph) {
	u := union{numSrc: numSrc, numDst: numDst, numTypes: g.NumEdgeTypes(), typed: g.typed()}
	u.runs = []edgeRun{{edges.Len(), src, dst, expr.Take(g.EdgeTypes(), 0, chain.Below(edges, g.NumEdges()))}}
	c.Do(func() (err error) {
		made, err = u.build("the edited graph", c.Res)
		return err
	})
	return made
}

func endEdit(c *chain.Chain, operator string, g *Graph, perEdge mdspan.View[int64]) (*Graph, mdspan.View[int64], error) {
	if err := c.End(operator); err != nil {
		return nil, mdspan.View[int64]{}, err
	}
	return g, perEdge, nil
}
