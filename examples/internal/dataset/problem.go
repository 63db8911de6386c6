package dataset

import (
	"cmp"
	"math"

	"github.com/skiff/skiff/examples/gnn"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
	"github.com/skiff/skiff/sparse/matrix"
)

// Problem is a Task in the memory of a handle.
type Problem struct {
	Graph    *sparse.Graph
	Features matrix.Matrix[float32]
	Classes  int

	Labels, Train, Validation, Test mdspan.View[int64]
}

// Problem puts the task in the memory of res. The edges lose their weights, and the magnitudes of each node's
// features are scaled to add up to 1. The features stay sparse.
func (t *Task) Problem(res *resources.Handle) (*Problem, error) {
	g, err := sparse.FromEdges(res, mdspan.Of(t.Edges.Src), mdspan.Of(t.Edges.Dst), t.NumNodes(), t.NumNodes())
	if err != nil {
		return nil, err
	}
	pattern, err := sparse.FromEdges(res, mdspan.Of(t.Features.Dst), mdspan.Of(t.Features.Src), t.Features.NumDst, t.NumNodes())
	if err != nil {
		return nil, err
	}
	ids := func(values []int64) mdspan.View[int64] { return resources.Upload(res, mdspan.Of(values)) }
	p := &Problem{
		Graph: g, Features: matrix.Matrix[float32]{Pattern: pattern, Values: resources.Alloc[float32](res, pattern.NumEdges())},
		Labels: ids(t.Labels), Classes: t.NumClasses(), Train: ids(t.Train), Validation: ids(t.Validation), Test: ids(t.Test),
	}
	raw, norms := sparse.Edge(resources.Upload(res, mdspan.Of(t.Features.Weights))), resources.Alloc[float64](res, t.NumNodes())
	return p, cmp.Or(
		sparse.SpMM(res, norms, raw.Abs(), pattern, expr.Sum, linalg.Init(math.SmallestNonzeroFloat64)), // so that 0 stays 0
		sparse.SDDMM(res, p.Features.Values, expr.Cast[float32](raw.Div(sparse.Dst(norms))), pattern),
	)
}

// Upload is Problem for package gnn.
func (t *Task) Upload(res *resources.Handle) (*gnn.Problem, error) {
	p, err := t.Problem(res)
	if err != nil {
		return nil, err
	}
	return &gnn.Problem{
		Graph: p.Graph, Features: gnn.Tensor{Value: p.Features.Values, Pattern: p.Features.Pattern},
		Labels: p.Labels, Classes: p.Classes, Train: p.Train, Validation: p.Validation, Test: p.Test,
	}, nil
}

// Accuracy is the share of rows whose first highest score is that of their label. It waits for the device.
func Accuracy(res *resources.Handle, scores mdspan.View[float32], labels expr.Expr[int64]) (float32, error) {
	chosen, share := resources.Alloc[int64](res, scores.Extent(0)), resources.Alloc[float32](res)
	err := cmp.Or(
		linalg.Reduce(res, mdspan.View[float32]{}, expr.Of(scores), linalg.PerRow, expr.Max, linalg.Arg(chosen)),
		linalg.MapReduce(res, share, expr.Indicator[float32](expr.Of(chosen).Equal(labels)), expr.Mean),
	)
	accuracy, read := resources.Item(res, share)
	return accuracy, cmp.Or(err, read, resources.Free(res, chosen), resources.Free(res, share))
}
