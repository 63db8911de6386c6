package linalg

import (
	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// ReduceRowsByKey reduces the rows of f that share a key: out[k,…] = ⊕ f[i,…] over the i with keys[i] = k.
//
// f has a row for each key, and out one for each value that a key may take. Keys need no order and may leave
// gaps; one out of range is ErrIndex. To weigh the rows, multiply f by expr.Col. In f, expr.Segment is k.
func ReduceRowsByKey[T mdspan.Number, K constraints.Integer](res *resources.Handle, out mdspan.View[T], f expr.Expr[T], keys mdspan.View[K], r expr.Reducer, opts ...Option) error {
	return byKey(reduction("linalg.ReduceRowsByKey", res, &out, f, r, opts), 0, array.At(&keys))
}

// ReduceColsByKey is [ReduceRowsByKey] along axis 1: out[i,k,…] = ⊕ f[i,j,…] over the j with keys[j] = k.
func ReduceColsByKey[T mdspan.Number, K constraints.Integer](res *resources.Handle, out mdspan.View[T], f expr.Expr[T], keys mdspan.View[K], r expr.Reducer, opts ...Option) error {
	return byKey(reduction("linalg.ReduceColsByKey", res, &out, f, r, opts), 1, array.At(&keys))
}

var byKeyRecipe = plan.NewRecipe("ReduceByKey")

func byKey(c *plan.Call, axis int, keys *array.Array) error {
	c.Fail(keys.CheckIndices("keys"))
	slot := c.Input("keys", keys)
	c.Choice(axis)
	return c.Run(byKeyRecipe, func(b *plan.Builder) {
		r := b.Reduction()
		result, role := r.Result()
		if result.Rank <= axis {
			b.Refuse("%s is %s, and needs an axis %d for the keys", role, b.Shape(result), axis)
			return
		}
		b.CheckAndReduceByKey(r, axis, b.Place(slot))
	})
}
