package sparse

import (
	"cmp"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/array"
	"github.com/skiff/skiff/internal/dtype"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/grad"
	"github.com/skiff/skiff/internal/ir"
	"github.com/skiff/skiff/internal/plan"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// SpMMBwd writes the gradient of [SpMM] with respect to wrt, a view that msg reads in any number of places.
//
// grad has the extents of wrt, and gradOut those of SpMM's output. The rules and the options are those of
// linalg.ReduceBwd. What msg reads through [Src] is summed over the reverse graph, in a fixed order.
func SpMMBwd[T constraints.Float](res *resources.Handle, grad, wrt, gradOut mdspan.View[T], msg expr.Expr[T], g *Graph, r expr.Reducer, opts ...linalg.Option) error {
	c := backward("sparse.SpMMBwd", res, grad, wrt, gradOut, msg, opts)
	reducer, err := ir.ReducerOf[expr.Builtin](r, dtype.Of[T]())
	sizes := ir.From(g.InDegrees())
	if err = cmp.Or(err, sizes.Err, c.GradOut.Check("gradOut")); err == nil && (c.GradOut.Rank == 0 || c.GradOut.Extent[0] != g.NumDst()) {
		err = array.Errorf(array.ErrShape, "gradOut is %s but the graph has %d destinations; it needs a row for each", c.GradOut.Shape(), g.NumDst())
	}
	if err != nil {
		return array.Named(c.Options.Operator, err)
	}
	return c.Aggregate(edgeRows{g}, sizes, reducer)
}

// SDDMMBwd writes the gradient of [SDDMM] with respect to wrt, as [SpMMBwd] does.
// gradOut has a row for each edge. The one option is linalg.Accumulate.
func SDDMMBwd[T constraints.Float](res *resources.Handle, grad, wrt, gradOut mdspan.View[T], msg expr.Expr[T], g *Graph, opts ...linalg.Option) error {
	c := backward("sparse.SDDMMBwd", res, grad, wrt, gradOut, msg, opts)
	if err := g.checkPerEdge("gradOut", &c.GradOut); err != nil {
		return array.Named(c.Options.Operator, err)
	}
	return c.Map(edgeRows{g})
}

func backward[T constraints.Float](operator string, res *resources.Handle, out, wrt, gradOut mdspan.View[T], msg expr.Expr[T], opts []linalg.Option) *grad.Call {
	return &grad.Call{
		Handle: (*engine.Handle)(res), Grad: array.From(out), Wrt: array.From(wrt), GradOut: array.From(gradOut),
		Formula: ir.From(msg), Options: plan.Collect(operator, opts),
	}
}

// edgeRows is the edges of a graph as the rows of a derivative.
type edgeRows struct{ g *Graph }

func (e edgeRows) Count() int { return e.g.NumEdges() }

func (e edgeRows) Bind(f *ir.Node) *ir.Node { return e.g.bind(f, e.g.byID(f)) }

func (e edgeRows) Runs(f *ir.Node, key ir.Role) *plan.Request {
	walked := e.g
	if key == ir.SrcID {
		walked = e.g.reverse
	} else if key != ir.DstID && key != ir.Segment {
		return nil
	}
	r := &plan.Request{Kind: plan.Segments, Finish: plan.Finish{SoundOffsets: true}}
	in, err := walked.incoming()
	if err != nil { // the planner looks at the offsets before the formula
		r.Formula, r.Offsets = ir.Failed(err), array.Failed(e.g.store.index, err)
		return r
	}
	edges := walked.byDestination(in)
	if key == ir.SrcID {
		edges.src, edges.dst = edges.dst, edges.src
	}
	r.Formula, r.Offsets = e.g.bind(f, edges), in.offsets
	return r
}
