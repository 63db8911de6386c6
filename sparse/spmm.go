package sparse

import (
	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/runtime/engine"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// SpMM reduces the messages that reach each destination: out[v,…] = ⊕ msg[e,…] over the edges e into v.
//
// out has a row for each destination, and the other extents of msg. In msg, a view that is not read through
// [Src], [Dst], [Edge] or another index has one row. A destination without edges gets 0, whatever the reducer,
// unless linalg.Empty, Init or Accumulate says otherwise. linalg.Arg holds edge ids.
func SpMM[T mdspan.Number](res *resources.Handle, out mdspan.View[T], msg expr.Expr[T], g *Graph, r expr.Reducer, opts ...linalg.Option) error {
	c, t := plan.BeginWith((*engine.Handle)(res), "sparse.SpMM", opts), dtype.Of[T]()
	graph := g.declare(c)
	diagonals := g.declareDiagonals(c, array.At(&out))
	g.declareStrips(c, array.At(&out))
	reducer, err := ir.ReducerOf[expr.Builtin](r, t)
	plan.ZeroIfEmpty(&c.Options)
	c.Reduction(array.At(&out), t, ir.From(msg), reducer, err)
	return c.Run(spmmRecipe, func(b *plan.Builder) {
		if diagonals.present {
			graph.in(b).aggregateDiagonals(b.Reduction(), diagonals)
		} else {
			graph.in(b).aggregate(b.Reduction())
		}
	})
}

var spmmRecipe = plan.NewRecipe("SpMM")

// aggregate reduces a message over the edges into each destination.
func (e binder) aggregate(r *plan.Reduction) {
	if result, role := r.Result(); e.requireRows(role, result, e.dst, "destinations") && !e.aggregateInLayout(r, r.Formula, false) {
		r.Formula = e.sortedRows(r.Formula)
		e.recipe.ReduceSegments(r, 0, e.place(offsetsPart), true)
	}
}
