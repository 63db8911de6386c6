package matrix

import (
	"cmp"
	"slices"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse/internal/chain"
)

// FromDense makes the matrix of the elements of x that are not 0, row by row. A NaN is kept.
func FromDense[T mdspan.Number](res *resources.Handle, x mdspan.View[T]) (a Matrix[T], err error) {
	c := chain.Begin(res)
	if c.Fail(array.At(&x).Check("x")); x.Rank() != 2 {
		c.Refuse("x is %v, and must have rows and columns", x.Extents())
	}
	x = chain.Resident(c, x)
	if positions := nonzeros(c, x); !c.Failed() {
		n, flat := positions.Len(), x.Reshape(x.Len())
		if flat.Err() != nil {
			flat = chain.Store(c, expr.Of(x), x.Extents()...).Reshape(x.Len())
		}
		at, width := expr.Of(positions), expr.Const(int64(max(x.Extent(1), 1)))
		rows, cols, values := chain.Store(c, at.Div(width), n), chain.Store(c, expr.Mod(at, width), n), chain.Store(c, expr.Gather(flat, at), n)
		if !c.Failed() {
			a, err = fromCOO(res, rows, cols, values, x.Extent(0), x.Extent(1))
			c.Fail(err)
		}
	}
	return a, c.End("matrix.FromDense")
}

// nonzeros returns the row-major positions of the elements that are not 0. It counts them first, to take no more room.
func nonzeros[T mdspan.Number](c *chain.Chain, x mdspan.View[T]) (positions mdspan.View[int64]) {
	count := 0
	list := func() (err error) {
		count, err = linalg.Compact(c.Res, positions, expr.Of(x).NotEqual(expr.Const[T](0)))
		return err
	}
	c.Do(list)
	positions = chain.New[int64](c, count)
	c.Do(list)
	return positions
}

// ToDense writes every element of a to out, which is [rows, cols].
func ToDense[T mdspan.Number](res *resources.Handle, out mdspan.View[T], a Matrix[T]) error {
	const operator = "matrix.ToDense"
	c := chain.Begin(res)
	numRows, numCols := a.Dims()
	if c.Fail(cmp.Or(a.check(), array.At(&out).Check("out"))); !slices.Equal(out.Extents(), []int{numRows, numCols}) {
		c.Refuse("out is %v but the matrix is [%d %d]; they must agree", out.Extents(), numRows, numCols)
	}
	if c.Failed() {
		return c.End(operator)
	}
	cols, rows := a.Pattern.Edges()
	positions, flat := chain.Store(c, rows.Scale(int64(numCols)).Add(cols), a.Values.Len()), out.Reshape(out.Len())
	strided := flat.Err() != nil
	if strided {
		flat = chain.New[T](c, out.Len())
	}
	c.Do(func() error { return linalg.ReduceRowsByKey(res, flat, expr.Of(a.Values), positions, expr.Sum) })
	if strided {
		chain.Assign(c, out, expr.Of(flat.Reshape(numRows, numCols)))
	}
	return c.End(operator)
}
