// Package gonum converts between views and gonum's dense matrices and vectors, sharing memory where it can.
//
// Of Skiff's packages, it may import only mdspan and those of internal/core.
package gonum

import (
	"unsafe"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/mdspan"
)

// FromDense views the memory of m as a matrix. A nil m gives the zero View.
func FromDense(m *mat.Dense) mdspan.View[float64] {
	if m == nil {
		return mdspan.View[float64]{}
	}
	raw := m.RawMatrix()
	return mdspan.Strided(raw.Data, []int{raw.Rows, raw.Cols}, []int{raw.Stride, 1})
}

// FromVecDense views the memory of v as a vector. A nil v gives the zero View.
func FromVecDense(v *mat.VecDense) mdspan.View[float64] {
	if v == nil {
		return mdspan.View[float64]{}
	}
	raw := v.RawVector()
	return mdspan.Strided(raw.Data, []int{raw.N}, []int{raw.Inc})
}

// ToDense returns a host view of rank 2 as a matrix.
//
// The two share memory if v views a slice of float64 whose rows are contiguous, ascending and apart.
// Otherwise the matrix is a copy; so it is for memory that a handle owns, which could be freed under it.
// A view with no elements gives gonum's empty matrix, which is 0×0.
func ToDense[T mdspan.Number](v mdspan.View[T]) (*mat.Dense, error) {
	if err := check(v, 2); err != nil {
		return nil, array.Named("gonum.ToDense", err)
	}
	var m mat.Dense
	if v.Len() > 0 {
		m.SetRawMatrix(general(v))
	}
	return &m, nil
}

// ToVecDense returns a host view of rank 1 as a vector.
//
// The two share memory if v views a slice of float64 with a positive stride. Otherwise, as with [ToDense],
// the vector is a copy.
func ToVecDense[T mdspan.Number](v mdspan.View[T]) (*mat.VecDense, error) {
	if err := check(v, 1); err != nil {
		return nil, array.Named("gonum.ToVecDense", err)
	}
	var vec mat.VecDense
	if v.Len() > 0 {
		column := general(v.Unsqueeze(1))
		vec.SetRawVector(blas64.Vector{N: column.Rows, Inc: column.Stride, Data: column.Data})
	}
	return &vec, nil
}

func check[T mdspan.Number](v mdspan.View[T], rank int) error {
	a := array.From(v)
	if err := a.CheckHost("the view"); err != nil || a.Rank == rank {
		return err
	}
	return array.Errorf(mdspan.ErrShape, "the view is %s, and must have rank %d", a.Shape(), rank)
}

// general returns a matrix that has elements in BLAS's row-major form, in place if possible.
func general[T mdspan.Number](v mdspan.View[T]) blas64.General {
	a := array.From(v)
	rows, cols := a.Extent[0], a.Extent[1]
	m := blas64.General{Rows: rows, Cols: cols, Stride: cols}

	rowsFit := (cols == 1 || a.Stride[1] == 1) && (rows == 1 || a.Stride[0] >= cols)
	if rowsFit && a.Type == dtype.Float64 && a.Memory == nil {
		if rows > 1 {
			m.Stride = a.Stride[0]
		}
		m.Data = unsafe.Slice((*float64)(a.Data.Host), (rows-1)*m.Stride+cols)
		return m
	}

	m.Data = make([]float64, 0, rows*cols)
	for i := range rows {
		for j := range cols {
			m.Data = append(m.Data, a.Type.Float(dtype.Bits(v.At(i, j))))
		}
	}
	return m
}
