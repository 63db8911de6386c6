package chain

import (
	"math/bits"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
)

// golden is 2⁶⁴ over the golden ratio. As a factor, it spreads neighbouring keys far apart.
const golden uint64 = 0x9e3779b97f4a7c15

// First returns, for each element of a vector, the first position that holds its key.
// Its time and memory follow the number of keys, however large they are.
func First[I Index](c *Chain, keys mdspan.View[I]) mdspan.View[I] {
	return firstIn(c, New[I](c, 1<<bits.Len(uint(keys.Len()))), keys, golden)
}

// firstIn hashes the keys into a table whose length is a power of two. Each slot goes to the first position that
// asks for it, and the keys that lost theirs to another key try again with another hash. Only slots that have just
// been written are read, so the table is never cleared.
func firstIn[I Index](c *Chain, table, keys mdspan.View[I], factor uint64) mdspan.View[I] {
	n, key := keys.Len(), expr.Of(keys)
	hash := expr.ShiftRight(expr.Cast[uint64](key).Scale(factor), expr.Const(uint64(65-bits.Len(uint(table.Len())))))
	slots := Store(c, expr.Cast[I](hash), n)
	c.Do(func() error { // in which the last row wins
		return linalg.Scatter(c.Res, table, expr.Const(I(n-1)).Sub(Positions[I](n)), backwards(slots))
	})
	first := Store(c, expr.Gather(table, Below(slots, table.Len())), n)
	losers, count := Find[I](c, expr.Gather(keys, Below(first, n)).NotEqual(key), n)
	if count > 0 {
		lost := Below(losers, n)
		among := firstIn(c, table, Store(c, expr.Take(key, 0, lost), count), factor*golden)
		Place(c, first, lost, expr.Gather(losers, Below(among, count)))
	}
	return first
}

func backwards[I Index](v mdspan.View[I]) mdspan.View[I] {
	a := array.From(v)
	a.Data, a.Stride[0] = a.Data.Add(max(a.Len()-1, 0)*a.Stride[0]*a.Type.Size()), -a.Stride[0]
	return array.As[mdspan.View[I]](a)
}

// Renumber numbers the distinct keys from 0 as they first appear. It returns them, and the number of each key
// from a position on.
func Renumber[I Index](c *Chain, keys mdspan.View[I], from int) (distinct expr.Expr[I], count int, numbers expr.Expr[I]) {
	n, first := keys.Len(), First(c, keys)
	fresh, count := Find[I](c, expr.Of(first).Equal(Positions[I](n)), n)
	numberAt := Place(c, New[I](c, n), Below(fresh, n), Positions[I](count))
	return expr.Gather(keys, Below(fresh, n)), count, expr.Gather(numberAt, Below(first.Slice(0, from, n), n))
}
