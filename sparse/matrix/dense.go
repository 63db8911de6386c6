package matrix

import (
	"cmp"
	"slices"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/runtime/engine"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// FromDense makes the matrix of the elements of x that are not 0, row by row. A NaN is kept.
func FromDense[T mdspan.Number](res *resources.Handle, x mdspan.View[T]) (Matrix[T], error) {
	a, err := fromDense(res, x)
	return a, array.Named("matrix.FromDense", err)
}

func fromDense[T mdspan.Number](res *resources.Handle, x mdspan.View[T]) (a Matrix[T], err error) {
	s := scratch(res)
	defer s.Release()
	if err := cmp.Or(s.Handle.Check(), array.At(&x).Check("x")); err != nil {
		return a, err
	}
	if x.Rank() != 2 {
		return a, array.Errorf(array.ErrShape, "x is %v, and must have rows and columns", x.Extents())
	}
	if err := makeResident(s, &x); err != nil {
		return a, err
	}
	positions, err := nonzeros(res, s, x)
	if err != nil {
		return a, err
	}
	n, numRows, numCols := positions.Len(), x.Extent(0), x.Extent(1)
	rows, cols, values := temporary[int64](s, n), temporary[int64](s, n), temporary[T](s, n)
	flat := x.Reshape(x.Len())
	if flat.Err() != nil {
		flat = temporary[T](s, x.Len())
		err = linalg.Map(res, flat.Reshape(numRows, numCols), expr.Of(x))
	}
	at, width := expr.Of(positions), expr.Const(int64(max(numCols, 1)))
	if err := cmp.Or(err, linalg.Map(res, rows, at.Div(width)), linalg.Map(res, cols, expr.Mod(at, width)), linalg.Map(res, values, expr.Gather(flat, at))); err != nil {
		return a, err
	}
	return fromCOO(res, rows, cols, values, numRows, numCols)
}

// nonzeros returns the row-major positions of the elements that are not 0, in a temporary.
func nonzeros[T mdspan.Number](res *resources.Handle, s *engine.Scratch, x mdspan.View[T]) (positions mdspan.View[int64], err error) {
	kept := expr.Of(x).NotEqual(expr.Const[T](0))
	count, err := linalg.Compact(res, mdspan.View[int64]{}, kept)
	if err != nil {
		return positions, err
	}
	positions = temporary[int64](s, count)
	_, err = linalg.Compact(res, positions, kept)
	return positions, err
}

// ToDense writes every element of a to out, which is [rows, cols].
func ToDense[T mdspan.Number](res *resources.Handle, out mdspan.View[T], a Matrix[T]) error {
	return array.Named("matrix.ToDense", toDense(res, out, a))
}

func toDense[T mdspan.Number](res *resources.Handle, out mdspan.View[T], a Matrix[T]) error {
	s := scratch(res)
	defer s.Release()
	if err := cmp.Or(s.Handle.Check(), a.check(), array.At(&out).Check("out")); err != nil {
		return err
	}
	numRows, numCols := a.Dims()
	if !slices.Equal(out.Extents(), []int{numRows, numCols}) {
		return array.Errorf(array.ErrShape, "out is %v but the matrix is [%d %d]; they must agree", out.Extents(), numRows, numCols)
	}
	cols, rows := a.Pattern.Edges()
	positions := temporary[int64](s, a.Values.Len())
	if err := linalg.Map(res, positions, rows.Scale(int64(numCols)).Add(cols)); err != nil {
		return err
	}
	if flat := out.Reshape(out.Len()); flat.Err() == nil {
		return linalg.ReduceRowsByKey(res, flat, expr.Of(a.Values), positions, expr.Sum)
	}
	flat := temporary[T](s, out.Len())
	if err := linalg.ReduceRowsByKey(res, flat, expr.Of(a.Values), positions, expr.Sum); err != nil {
		return err
	}
	return linalg.Map(res, out, expr.Of(flat.Reshape(numRows, numCols)))
}
