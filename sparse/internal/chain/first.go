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
// The keys lie in [0, bound). Time and memory follow their number, and not the bound.
func First[I Index](c *Chain, keys mdspan.View[I], bound int) mdspan.View[I] {
	slots := 1 << bits.Len(uint(keys.Len()))
	if bound <= 2*slots { // then each key can have a slot of its own
		return claim(c, New[I](c, bound), keys)
	}
	return firstIn(c, New[I](c, slots), keys, golden)
}

// claim gives each slot of a table to the first position that asks for it, and returns the owner of each one's slot.
// It reads only slots that it has just written, so the table is never cleared.
func claim[I Index](c *Chain, table, slots mdspan.View[I]) mdspan.View[I] {
	n := slots.Len()
	c.Do(func() error { // in which the last row wins
		return linalg.Scatter(c.Res, table, expr.Const(I(n-1)).Sub(Positions[I](n)), backwards(slots))
	})
	return Store(c, expr.Gather(table, Below(slots, table.Len())), n)
}

// firstIn hashes the keys into a table whose length is a power of two. Those that lose their slot to another key
// try again with another hash.
func firstIn[I Index](c *Chain, table, keys mdspan.View[I], factor uint64) mdspan.View[I] {
	n, key := keys.Len(), expr.Of(keys)
	hash := expr.ShiftRight(expr.Cast[uint64](key).Scale(factor), expr.Const(uint64(65-bits.Len(uint(table.Len())))))
	first := claim(c, table, Store(c, expr.Cast[I](hash), n))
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

// Renumber numbers the distinct keys, which lie in [0, bound), as they first appear. It returns them, and the number
// of each key from a position on.
func Renumber[I Index](c *Chain, keys mdspan.View[I], bound, from int) (distinct expr.Expr[I], count int, numbers expr.Expr[I]) {
	n, first := keys.Len(), First(c, keys, bound)
	fresh, count := Find[I](c, expr.Of(first).Equal(Positions[I](n)), n)
	numberAt := Place(c, New[I](c, n), Below(fresh, n), Positions[I](count))
	return expr.Gather(keys, Below(fresh, n)), count, expr.Gather(numberAt, Below(first.Slice(0, from, n), n))
}
