package indices

import (
	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/runtime/engine"
)

// Total reduces an integer formula in its own type, waits, and returns the result converted to int64.
func Total(h *engine.Handle, f *ir.Node, kind ir.ReducerKind) (int64, error) {
	c := plan.Begin(h, "")
	c.Choice(int(kind))
	c.Formula(f)
	return c.Ask(totalRecipe, func(b *plan.Builder) { b.Answer(f, kind) })
}

var totalRecipe = plan.NewRecipe("Total")
