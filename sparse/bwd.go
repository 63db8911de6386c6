package sparse

import (
	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/compiler/grad"
	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/core/size"
	"github.com/skiff/skiff/internal/runtime/engine"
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
	c := backward("sparse.SpMMBwd", res, &grad, &wrt, &gradOut, msg, &r, opts)
	graph := g.declare(c.Call)
	g.declareStrips(c.Call, array.At(&gradOut))
	return c.Run(spmmBwdRecipe, func(b *plan.Builder) {
		if e := graph.in(b); e.requireRows("gradOut", c.GradOut(b), e.dst, "destinations") {
			c.DeriveAggregate(b, &edgeRows{e}, e.inDegrees)
		}
	})
}

var (
	spmmBwdRecipe  = plan.NewRecipe("SpMMBwd")
	sddmmBwdRecipe = plan.NewRecipe("SDDMMBwd")
)

// SDDMMBwd writes the gradient of [SDDMM] with respect to wrt, as [SpMMBwd] does.
// gradOut has a row for each edge. The one option is linalg.Accumulate.
func SDDMMBwd[T constraints.Float](res *resources.Handle, grad, wrt, gradOut mdspan.View[T], msg expr.Expr[T], g *Graph, opts ...linalg.Option) error {
	c := backward("sparse.SDDMMBwd", res, &grad, &wrt, &gradOut, msg, nil, opts)
	graph := g.declare(c.Call)
	return c.Run(sddmmBwdRecipe, func(b *plan.Builder) {
		if e := graph.in(b); e.requireRows("gradOut", c.GradOut(b), e.edges, "edges") {
			c.DeriveMap(b, &edgeRows{e})
		}
	})
}

func backward[T constraints.Float](operator string, res *resources.Handle, out, wrt, gradOut *mdspan.View[T], msg expr.Expr[T], r *expr.Reducer, opts []linalg.Option) grad.Call {
	return grad.Begin[expr.Builtin]((*engine.Handle)(res), operator, array.At(out), array.At(wrt), array.At(gradOut), ir.From(msg), r, opts)
}

// edgeRows is the edges of a graph as the rows of a derivative.
type edgeRows struct{ binder }

func (e *edgeRows) Count() size.Size { return e.edges }

func (e *edgeRows) Bind(f *ir.Node) *ir.Node { return e.rowsByID(f) }

func (e *edgeRows) Runs(f *ir.Node, key ir.Role) (grad.Runs, bool) {
	walked := e.binder
	if key == ir.SrcID {
		walked = e.reversed()
	} else if key != ir.DstID && key != ir.Segment {
		return grad.Runs{}, false
	}
	edges := walked.byDestination()
	if key == ir.SrcID {
		edges.src, edges.dst = edges.dst, edges.src
	}
	return grad.Runs{
		Formula: e.bind(f, edges), Offsets: walked.place(offsetsPart), Count: walked.dst, Sound: true,
		Shortcut: func(r *plan.Reduction) bool { return walked.aggregateInLayout(r, f, key == ir.SrcID) },
	}, true
}
