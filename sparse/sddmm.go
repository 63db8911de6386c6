package sparse

import (
	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/runtime/engine"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// SDDMM stores the message of each edge: out[e,…] = msg[e,…].
//
// out has a row for each edge, by edge id, and the other extents of msg. So for expr.Dot, which keeps its axis,
// the last extent is 1. msg may read out itself through [Edge].
func SDDMM[T mdspan.Number](res *resources.Handle, out mdspan.View[T], msg expr.Expr[T], g *Graph) error {
	c, f := plan.Begin((*engine.Handle)(res), "sparse.SDDMM"), ir.From(msg)
	graph, slot := g.declare(c), c.Output("out", array.At(&out))
	c.Formula(f)
	return c.Run(sddmmRecipe, func(b *plan.Builder) { graph.in(b).store(b.Place(slot), f) })
}

var sddmmRecipe = plan.NewRecipe("SDDMM")

// store writes the message of each edge.
func (e binder) store(out plan.Place, msg *ir.Node) {
	if e.requireRows("out", out, e.edges, "edges") {
		e.recipe.Map(plan.Assignment{Out: out, Formula: e.rowsByID(msg)})
	}
}
