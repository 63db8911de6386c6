package sparse

import (
	"cmp"
	"slices"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/compose/indices"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// PoolN2SFwd reduces the nodes of each graph of a [Batch]: out[i] = ⊕ x[v] over nodeOffsets[i] ≤ v < nodeOffsets[i+1].
//
// x has a row for each node, and out one for each graph. An empty graph gets 0. The options are those of
// linalg.ReduceSegments, and linalg.Arg holds node ids.
func PoolN2SFwd[T constraints.Float, I constraints.Integer](res *resources.Handle, out, x mdspan.View[T], nodeOffsets mdspan.View[I], r expr.Reducer, opts ...linalg.Option) error {
	return linalg.ReduceSegments(res, out, nodeRows(x), nodeOffsets, r, append([]linalg.Option{plan.As("sparse.PoolN2SFwd"), plan.ZeroIfEmpty}, opts...)...)
}

// PoolN2SBwd writes the gradient of [PoolN2SFwd], with the options of linalg.ReduceSegmentsBwd.
func PoolN2SBwd[T constraints.Float, I constraints.Integer](res *resources.Handle, gradX, gradOut, x mdspan.View[T], nodeOffsets mdspan.View[I], r expr.Reducer, opts ...linalg.Option) error {
	const operator = "sparse.PoolN2SBwd"
	grad, nodes := array.From(gradX), array.From(x)
	if err := cmp.Or(grad.Check("gradX"), nodes.Check("x")); err != nil {
		return array.Named(operator, err)
	}
	if !slices.Equal(grad.Extents(), nodes.Extents()) {
		return array.Named(operator, array.Errorf(array.ErrShape, "gradX is %s but x is %s; their extents must be equal", grad.Shape(), nodes.Shape()))
	}
	return linalg.ReduceSegmentsBwd(res, gradX, x, gradOut, nodeRows(x), nodeOffsets, r, append([]linalg.Option{plan.As(operator)}, opts...)...)
}

// nodeRows is expr.Of(x), except that a single node does not stretch.
func nodeRows[T constraints.Float](x mdspan.View[T]) expr.Expr[T] {
	nodes := array.From(x)
	if err := nodes.Check("x"); err != nil {
		return ir.As[expr.Expr[T]](ir.Failed(err))
	}
	return ir.As[expr.Expr[T]](ir.NewRows(ir.Leaf(nodes, 0).CalledX(), 0, x.Extent(0), indices.Positions(x.Extent(0)), &ir.Bindings{}))
}
