package matrix

import (
	"cmp"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
	"github.com/skiff/skiff/sparse/internal/chain"
)

// FromCOO makes the matrix in which entry e is values[e], at (rows[e], cols[e]). A row or column out of range is ErrIndex.
//
// The entries may come in any order, which Values keeps. [Mul] is quickest if they come row by row.
func FromCOO[T mdspan.Number, I constraints.Integer](res *resources.Handle, rows, cols mdspan.View[I], values mdspan.View[T], numRows, numCols int) (Matrix[T], error) {
	a, err := fromCOO(res, rows, cols, values, numRows, numCols)
	return a, array.Named("matrix.FromCOO", err)
}

func fromCOO[T mdspan.Number, I constraints.Integer](res *resources.Handle, rows, cols mdspan.View[I], values mdspan.View[T], numRows, numCols int) (Matrix[T], error) {
	c := chain.Begin(res)
	c.Fail(array.At(&values).CheckVector("values"))
	rows, cols = admit(c, "row", rows, values.Len(), numRows), admit(c, "column", cols, values.Len(), numCols)
	return finish(c, values, func() (*sparse.Graph, error) { return sparse.FromEdges(res, cols, rows, numCols, numRows) })
}

// FromCSR makes the matrix in which row i has the entries from offsets[i] up to offsets[i+1], in any order of columns.
//
// offsets has one element more than there are rows. They start at 0, never fall, and end at the number of
// entries; otherwise, or with a column out of range, it is ErrIndex. Values keeps the order of the entries.
func FromCSR[T mdspan.Number, I constraints.Integer](res *resources.Handle, offsets, cols mdspan.View[I], values mdspan.View[T], numCols int) (Matrix[T], error) {
	a, err := fromCompressed(res, offsets, "column", cols, values, numCols)
	return a, array.Named("matrix.FromCSR", err)
}

// FromCSC is [FromCSR] by columns: column j has the entries from offsets[j] up to offsets[j+1].
func FromCSC[T mdspan.Number, I constraints.Integer](res *resources.Handle, offsets, rows mdspan.View[I], values mdspan.View[T], numRows int) (Matrix[T], error) {
	a, err := fromCompressed(res, offsets, "row", rows, values, numRows)
	return a.Transpose(), array.Named("matrix.FromCSC", err)
}

// fromCompressed is FromCSR, but its errors call a column by the given noun.
func fromCompressed[T mdspan.Number, I constraints.Integer](res *resources.Handle, offsets mdspan.View[I], noun string, cols mdspan.View[I], values mdspan.View[T], numCols int) (Matrix[T], error) {
	c := chain.Begin(res)
	if c.Fail(cmp.Or(array.At(&offsets).CheckIndices("offsets"), array.At(&values).CheckVector("values"))); offsets.Len() == 0 {
		c.Refuse("offsets is empty, and needs at least its first 0")
	}
	cols = admit(c, noun, cols, values.Len(), numCols)
	return finish(c, values, func() (*sparse.Graph, error) { return sparse.FromCSC(res, offsets, cols, numCols) })
}

// admit checks each entry's row or column, so that an error does not speak of nodes, and brings them to the device.
func admit[I constraints.Integer](c *chain.Chain, noun string, indices mdspan.View[I], entries, limit int) mdspan.View[I] {
	if limit < 0 || limit >= array.MaxLen {
		c.Refuse("a matrix cannot have %d %ss", limit, noun)
	}
	c.Fail(checkPerEntry("the vector of "+noun+"s", array.At(&indices), entries))
	return chain.Admit(c, noun, indices, limit)
}

// finish ends a chain with the matrix of a pattern and a copy of values.
func finish[T mdspan.Number](c *chain.Chain, values mdspan.View[T], pattern func() (*sparse.Graph, error)) (a Matrix[T], err error) {
	c.Do(func() (err error) {
		a.Pattern, err = pattern()
		return err
	})
	if !c.Failed() {
		a.Values = resources.Upload(c.Res, values)
		c.Fail(cmp.Or(a.Values.Err(), c.Res.Sync())) // after the wait, a fork may use the matrix
	}
	if err := c.End(""); err != nil {
		return Matrix[T]{}, cmp.Or(err, a.Close())
	}
	return a, nil
}
