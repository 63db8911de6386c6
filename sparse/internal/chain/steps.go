package chain

import (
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

// Below reads a view whose values are sure to lie in [0, bound), so that reading through it needs no index check.
func Below[I constraints.Integer](v mdspan.View[I], bound int) expr.Expr[I] {
	return ir.As[expr.Expr[I]](ir.LeafAt(array.At(&v), bound))
}

// Clamped is the nearest index in [0, bound), which likewise needs no check.
func Clamped[I Index](index expr.Expr[I], bound int) expr.Expr[I] {
	return expr.Const[I](0).Max(expr.Const(I(bound - 1)).Min(index))
}

// Positions is the vector 0, 1, … of the given length.
func Positions[I Index](length int) expr.Expr[I] { return expr.Cast[I](expr.Iota(0, length)) }

// Assign evaluates f into out, and returns out.
func Assign[T mdspan.Number](c *Chain, out mdspan.View[T], f expr.Expr[T]) mdspan.View[T] {
	c.Do(func() error { return linalg.Map(c.Res, out, f) })
	return out
}

// Store evaluates f into a temporary.
func Store[T mdspan.Number](c *Chain, f expr.Expr[T], extents ...int) mdspan.View[T] {
	return Assign(c, New[T](c, extents...), f)
}

// Place writes row i of f to row rows[i] of out, and returns out. The rows must be distinct, and in range.
func Place[T mdspan.Number, I Index](c *Chain, out mdspan.View[T], rows expr.Expr[I], f expr.Expr[T]) mdspan.View[T] {
	if !c.Failed() {
		c.err = plan.Scatter(c.scratch.Handle, array.From(out), ir.From(rows), ir.From(f))
	}
	return out
}

// Find lists the positions at which a condition of the given length holds.
func Find[I Index](c *Chain, holds expr.Cond, length int) (positions mdspan.View[I], count int) {
	positions = New[I](c, length)
	c.Do(func() (err error) {
		count, err = linalg.Compact(c.Res, positions, holds)
		return err
	})
	return positions.Slice(0, 0, count), count
}

// Sort returns the elements of a vector in ascending order, and their positions.
func Sort[I Index, T mdspan.Number](c *Chain, f expr.Expr[T], length int) (sorted mdspan.View[T], order mdspan.View[I]) {
	sorted, order = New[T](c, length), New[I](c, length)
	c.Do(func() error { return linalg.Sort(c.Res, sorted, order, f, 0, linalg.Ascending) })
	return sorted, order
}

// Distinct returns the distinct elements of a vector, ascending.
func Distinct[I Index](c *Chain, f expr.Expr[I], length int) (distinct expr.Expr[I], count int) {
	sorted := New[I](c, length)
	c.Do(func() error { return linalg.Sort(c.Res, sorted, mdspan.View[I]{}, f, 0, linalg.Ascending) })
	starts, count := Find[I](c, StartsRun(expr.Of(sorted), length), length)
	return expr.Gather(sorted, Below(starts, length)), count
}

// StartsRun holds for the first element of a vector, and for each that differs from the one before.
func StartsRun[I Index](x expr.Expr[I], length int) expr.Cond {
	previous := ir.As[expr.Expr[I]](indices.Previous(ir.From(x), length))
	return x.NotEqual(previous).Or(expr.Iota(0, length).Equal(expr.Const[int64](0)))
}

// Search returns, for each element of the vector f, how many of sorted are less.
func Search[I, T Index](c *Chain, sorted mdspan.View[T], f expr.Expr[T], length int) mdspan.View[I] {
	places := New[I](c, length)
	c.Do(func() error { return linalg.SearchSorted(c.Res, places, sorted, f) })
	return places
}

// Sums returns 0 and then the running sums of a vector.
func Sums[I Index](c *Chain, terms expr.Expr[I], length int) mdspan.View[I] {
	sums := New[I](c, length+1)
	Assign(c, sums.Slice(0, 0, 1), expr.Const[I](0))
	c.Do(func() error { return linalg.Scan(c.Res, sums.Slice(0, 1, length+1), terms, 0, expr.Sum) })
	return sums
}

// Item waits for the only element of v.
func Item[T mdspan.Number](c *Chain, v mdspan.View[T]) (item T) {
	c.Do(func() (err error) {
		item, err = resources.Item(c.Res, v)
		return err
	})
	return item
}

// Total waits for the reduction of all of f.
func Total[T mdspan.Number](c *Chain, f expr.Expr[T], r expr.Reducer) T {
	total := New[T](c)
	c.Do(func() error { return linalg.MapReduce(c.Res, total, f, r) })
	return Item(c, total)
}
