package linalg

import (
	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

var scanRecipe = plan.NewRecipe("Scan")

// Scan writes the running reduction of f along axis: out[i] = f[0] ⊕ … ⊕ f[i] for a vector.
//
// f fits out as in [Map], and may likewise read out itself. The options are [Exclusive] and [Init]. Floats are
// added in blocks, so a long sum does not drift, but it may fall by a rounding error even where no term is negative.
func Scan[T mdspan.Number](res *resources.Handle, out mdspan.View[T], f expr.Expr[T], axis int, r expr.Reducer, opts ...Option) error {
	c, t := plan.BeginWith(engineOf(res), "linalg.Scan", opts), dtype.Of[T]()
	reducer, err := ir.ReducerOf[expr.Builtin](r, t)
	c.Fail(err)
	c.Fail(c.Options.Resolve(plan.ExclusiveOption|plan.InitOption, t))
	slot, formula, init, running := c.Output("out", array.At(&out)), ir.From(f), c.Options.Init, kernel.Inclusive
	if c.Options.Given&plan.ExclusiveOption != 0 {
		running = kernel.Exclusive
	}
	c.Choice(axis)
	c.Choice(int(running))
	c.Formula(formula)
	c.Formula(init)
	if !c.Failed() {
		c.Choice(int(reducer.Kind))
		for _, part := range reducer.Parts() {
			c.Formula(part)
		}
	}
	return c.Run(scanRecipe, func(b *plan.Builder) { b.Scan(b.Place(slot), formula, axis, reducer, init, running) })
}

// Exclusive makes [Scan] leave out each position's own term, so that a line starts with the reducer's identity.
func Exclusive() Option {
	return func(o *plan.Options) { o.Given |= plan.ExclusiveOption }
}
