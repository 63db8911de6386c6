package matrix

import (
	"cmp"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/runtime/engine"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

// FromCOO makes the matrix in which entry e is values[e], at (rows[e], cols[e]). A row or column out of range is ErrIndex.
//
// The entries may come in any order, which Values keeps. [Mul] is quickest if they come row by row.
func FromCOO[T mdspan.Number, I constraints.Integer](res *resources.Handle, rows, cols mdspan.View[I], values mdspan.View[T], numRows, numCols int) (Matrix[T], error) {
	a, err := fromCOO(res, rows, cols, values, numRows, numCols)
	return a, array.Named("matrix.FromCOO", err)
}

func fromCOO[T mdspan.Number, I constraints.Integer](res *resources.Handle, rows, cols mdspan.View[I], values mdspan.View[T], numRows, numCols int) (a Matrix[T], err error) {
	s := scratch(res)
	defer s.Release()
	if err := array.At(&values).CheckVector("values"); err != nil {
		return a, err
	}
	if err := cmp.Or(admit(s, "row", &rows, values.Len(), numRows), admit(s, "column", &cols, values.Len(), numCols)); err != nil {
		return a, err
	}
	pattern, err := sparse.FromEdges(res, cols, rows, numCols, numRows)
	if err != nil {
		return a, err
	}
	return withValues(res, pattern, values)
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
func fromCompressed[T mdspan.Number, I constraints.Integer](res *resources.Handle, offsets mdspan.View[I], noun string, cols mdspan.View[I], values mdspan.View[T], numCols int) (a Matrix[T], err error) {
	s := scratch(res)
	defer s.Release()
	if err := cmp.Or(array.At(&offsets).CheckIndices("offsets"), array.At(&values).CheckVector("values")); err != nil {
		return a, err
	}
	if offsets.Len() == 0 {
		return a, array.Errorf(array.ErrShape, "offsets is empty, and needs at least its first 0")
	}
	if err := admit(s, noun, &cols, values.Len(), numCols); err != nil {
		return a, err
	}
	pattern, err := sparse.FromCSC(res, offsets, cols, numCols)
	if err != nil {
		return a, err
	}
	return withValues(res, pattern, values)
}

// admit checks each entry's row or column, so that an error does not speak of nodes, and brings them to the device.
func admit[I constraints.Integer](s *engine.Scratch, noun string, indices *mdspan.View[I], entries, limit int) error {
	if limit < 0 || limit >= array.MaxLen {
		return array.Errorf(array.ErrShape, "a matrix cannot have %d %ss", limit, noun)
	}
	if err := cmp.Or(s.Handle.Check(), checkPerEntry("the vector of "+noun+"s", array.At(indices), entries)); err != nil {
		return err
	}
	if err := makeResident(s, indices); err != nil {
		return err
	}
	return cmp.Or(plan.CheckRange(s.Handle, noun, array.From(*indices), limit), s.Handle.Stream().Sync())
}

// withValues gives a pattern a copy of values, or closes it.
func withValues[T mdspan.Number](res *resources.Handle, pattern *sparse.Graph, values mdspan.View[T]) (Matrix[T], error) {
	a := Matrix[T]{pattern, resources.Upload(res, values)}
	if err := cmp.Or(a.Values.Err(), res.Sync()); err != nil { // after the wait, a fork may use the matrix
		return Matrix[T]{}, cmp.Or(err, a.Close())
	}
	return a, nil
}
