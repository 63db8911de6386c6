package sample

import (
	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/sparse/internal/chain"
)

// Option changes how [Neighbors] draws. With the zero View it does nothing.
type Option func(*options)

type options struct {
	replace bool
	weights array.Array
	exclude []func(c *chain.Chain, numEdges int) (edges expr.Expr[int64], count int)
}

// Replace draws with replacement: exactly fanouts[i] times for each node that has an edge to draw.
// A fan-out of −1 still takes each edge once.
func Replace() Option { return func(o *options) { o.replace = true } }

// Weights makes each draw proportional to a weight, by edge id, among the edges that are left. An edge of weight 0
// is never drawn, even at a fan-out of −1.
//
// The weights are in the handle's memory. Those of the edges into each layer's destinations are read, and one of them
// that is negative, infinite or NaN is ErrIndex.
func Weights[T constraints.Float](byEdge mdspan.View[T]) Option {
	return func(o *options) { o.weights = array.From(byEdge) }
}

// Exclude draws every layer as if the graph lacked some edges, such as those to be predicted. List their opposites
// too, or those give the answer away. Several lists add up.
//
// The ids may be on the host, and may repeat; one out of range is ErrIndex.
func Exclude[I constraints.Integer](edges mdspan.View[I]) Option {
	if array.At(&edges).Absent() {
		return nil
	}
	return func(o *options) {
		o.exclude = append(o.exclude, func(c *chain.Chain, numEdges int) (expr.Expr[int64], int) {
			return expr.Cast[int64](expr.Of(chain.Admit(c, "excluded edge", edges, numEdges))), edges.Len()
		})
	}
}
