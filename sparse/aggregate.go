package sparse

import (
	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// AggSimpleN2NFwd reduces the sources of each destination: out[v] = ⊕ x[u] over the edges u → v.
//
// The Agg operators take matrices: x has a row for each source, edge for each edge, and own and out for each
// destination. A destination without edges gets 0. The one option is linalg.Arg, which holds edge ids, and has
// the columns of out that are reduced.
func AggSimpleN2NFwd[T constraints.Float](res *resources.Handle, out, x mdspan.View[T], g *Graph, r expr.Reducer, opts ...linalg.Option) error {
	return aggregate[T]("sparse.AggSimpleN2NFwd", res, g, r, opts).nodes(x).forward(out)
}

// AggSimpleN2NBwd writes the gradient of [AggSimpleN2NFwd].
//
// In each Agg Bwd a gradient has the extents of its input, and is skipped if it is absent. For Min and Max,
// the linalg.Arg of the forward pass saves finding the winners again. With linalg.Accumulate, it adds to every gradient.
func AggSimpleN2NBwd[T constraints.Float](res *resources.Handle, gradX, gradOut, x mdspan.View[T], g *Graph, r expr.Reducer, opts ...linalg.Option) error {
	return aggregate[T]("sparse.AggSimpleN2NBwd", res, g, r, opts).nodes(x).backward(gradOut, gradX)
}

// AggSimpleE2NFwd reduces the edges of each destination: out[v] = ⊕ edge[e] over the edges e into v.
// See [AggSimpleN2NFwd].
func AggSimpleE2NFwd[T constraints.Float](res *resources.Handle, out, edge mdspan.View[T], g *Graph, r expr.Reducer, opts ...linalg.Option) error {
	return aggregate[T]("sparse.AggSimpleE2NFwd", res, g, r, opts).edges(edge).forward(out)
}

// AggSimpleE2NBwd writes the gradient of [AggSimpleE2NFwd]. See [AggSimpleN2NBwd].
func AggSimpleE2NBwd[T constraints.Float](res *resources.Handle, gradEdge, gradOut, edge mdspan.View[T], g *Graph, r expr.Reducer, opts ...linalg.Option) error {
	return aggregate[T]("sparse.AggSimpleE2NBwd", res, g, r, opts).edges(edge).backward(gradOut, gradEdge)
}

// AggSimpleN2NE2NFwd reduces both, side by side: out[v] = [⊕ x[u] | ⊕ edge[e]]. See [AggSimpleN2NFwd].
func AggSimpleN2NE2NFwd[T constraints.Float](res *resources.Handle, out, x, edge mdspan.View[T], g *Graph, r expr.Reducer, opts ...linalg.Option) error {
	return aggregate[T]("sparse.AggSimpleN2NE2NFwd", res, g, r, opts).nodes(x).edges(edge).forward(out)
}

// AggSimpleN2NE2NBwd writes the gradients of [AggSimpleN2NE2NFwd]. See [AggSimpleN2NBwd].
func AggSimpleN2NE2NBwd[T constraints.Float](res *resources.Handle, gradX, gradEdge, gradOut, x, edge mdspan.View[T], g *Graph, r expr.Reducer, opts ...linalg.Option) error {
	return aggregate[T]("sparse.AggSimpleN2NE2NBwd", res, g, r, opts).nodes(x).edges(edge).backward(gradOut, gradX, gradEdge)
}

// AggConcatN2NFwd is the aggregation of GraphSAGE: out[v] = [⊕ x[u] | own[v]].
// If own is absent, it is the first rows of x. See [AggSimpleN2NFwd].
func AggConcatN2NFwd[T constraints.Float](res *resources.Handle, out, x, own mdspan.View[T], g *Graph, r expr.Reducer, opts ...linalg.Option) error {
	return aggregate[T]("sparse.AggConcatN2NFwd", res, g, r, opts).nodes(x).concat(own).forward(out)
}

// AggConcatN2NBwd writes the gradients of [AggConcatN2NFwd]. Without own, gradX takes both roles.
// See [AggSimpleN2NBwd].
func AggConcatN2NBwd[T constraints.Float](res *resources.Handle, gradX, gradOwn, gradOut, x, own mdspan.View[T], g *Graph, r expr.Reducer, opts ...linalg.Option) error {
	return aggregate[T]("sparse.AggConcatN2NBwd", res, g, r, opts).nodes(x).concat(own).backward(gradOut, gradX, gradOwn)
}

// AggConcatE2NFwd writes out[v] = [⊕ edge[e] | own[v]]. See [AggSimpleN2NFwd].
func AggConcatE2NFwd[T constraints.Float](res *resources.Handle, out, edge, own mdspan.View[T], g *Graph, r expr.Reducer, opts ...linalg.Option) error {
	return aggregate[T]("sparse.AggConcatE2NFwd", res, g, r, opts).edges(edge).concat(own).forward(out)
}

// AggConcatE2NBwd writes the gradients of [AggConcatE2NFwd]. See [AggSimpleN2NBwd].
func AggConcatE2NBwd[T constraints.Float](res *resources.Handle, gradEdge, gradOwn, gradOut, edge, own mdspan.View[T], g *Graph, r expr.Reducer, opts ...linalg.Option) error {
	return aggregate[T]("sparse.AggConcatE2NBwd", res, g, r, opts).edges(edge).concat(own).backward(gradOut, gradEdge, gradOwn)
}

// AggConcatN2NE2NFwd writes out[v] = [⊕ x[u] | ⊕ edge[e] | own[v]].
// If own is absent, it is the first rows of x. See [AggSimpleN2NFwd].
func AggConcatN2NE2NFwd[T constraints.Float](res *resources.Handle, out, x, edge, own mdspan.View[T], g *Graph, r expr.Reducer, opts ...linalg.Option) error {
	return aggregate[T]("sparse.AggConcatN2NE2NFwd", res, g, r, opts).nodes(x).edges(edge).concat(own).forward(out)
}

// AggConcatN2NE2NBwd writes the gradients of [AggConcatN2NE2NFwd]. Without own, gradX takes both roles.
// See [AggSimpleN2NBwd].
func AggConcatN2NE2NBwd[T constraints.Float](res *resources.Handle, gradX, gradEdge, gradOwn, gradOut, x, edge, own mdspan.View[T], g *Graph, r expr.Reducer, opts ...linalg.Option) error {
	return aggregate[T]("sparse.AggConcatN2NE2NBwd", res, g, r, opts).nodes(x).edges(edge).concat(own).backward(gradOut, gradX, gradEdge, gradOwn)
}
