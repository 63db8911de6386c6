package linalg

import (
	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// Compact writes the row-major positions at which c holds, ascending, and returns their number. It waits for the device.
//
// positions is a vector, or the zero View to count only. If it is too short, the first positions are written, and if
// it is too long, the rest of it stays. I must hold the last position of c, and each axis of c needs an extent.
func Compact[I constraints.Signed](res *resources.Handle, positions mdspan.View[I], c expr.Cond) (count int, err error) {
	return plan.Begin(engineOf(res), "linalg.Compact").Compact(array.At(&positions), ir.From(c))
}

var scatterRecipe, searchRecipe = plan.NewRecipe("Scatter"), plan.NewRecipe("SearchSorted")

// Scatter writes rows of f to rows of out: out[rows[i],…] = f[i,…]. The other rows stay, and of equal rows the last wins.
//
// f has a row for each of rows, or stretches. A row out of range is ErrIndex, and then none is written. To add instead,
// use [ReduceRowsByKey] with [Accumulate]. Both take time in proportion to rows, not to out.
func Scatter[T mdspan.Number, I constraints.Integer](res *resources.Handle, out mdspan.View[T], f expr.Expr[T], rows mdspan.View[I]) error {
	c, formula := plan.Begin(engineOf(res), "linalg.Scatter"), ir.From(f)
	c.Fail(array.At(&rows).CheckIndices("rows"))
	to, by := c.Output("out", array.At(&out)), c.Input("rows", array.At(&rows))
	c.Formula(formula)
	return c.Run(scatterRecipe, func(b *plan.Builder) { b.Overwrite(b.Place(to), formula, b.Place(by)) })
}

// SearchSorted writes the number of elements of sorted that come before f: the first place where f could be inserted.
//
// sorted is a vector that ascends, with −0 equal to +0 and NaN last. If it does not, the result is still from 0 to its
// length, which I must hold. f fits out as in [Map].
func SearchSorted[T mdspan.Number, I constraints.Signed](res *resources.Handle, out mdspan.View[I], sorted mdspan.View[T], f expr.Expr[T]) error {
	c, formula := plan.Begin(engineOf(res), "linalg.SearchSorted"), ir.From(f)
	c.Fail(array.At(&sorted).CheckVector("sorted"))
	to, in := c.Output("out", array.At(&out)), c.Input("sorted", array.At(&sorted))
	c.Formula(formula)
	return c.Run(searchRecipe, func(b *plan.Builder) { b.Search(b.Place(to), b.Place(in), formula) })
}
