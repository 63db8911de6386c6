package conformance

import (
	"cmp"
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse/matrix"
)

// matrixEntries is a sparse matrix whose entries are unsorted and repeat, and whose last row and column are empty.
type matrixEntries[E mdspan.Number] struct {
	rows, cols       []int32
	values           []E
	numRows, numCols int
}

func someEntries[E mdspan.Number](numRows, numCols, n int) matrixEntries[E] {
	return matrixEntries[E]{
		Whole[int32](1, 0, numRows-1, n).Data, Whole[int32](2, 0, numCols-1, n).Data, Whole[E](3, -4, 5, n).Data, numRows, numCols,
	}
}

func (m matrixEntries[E]) transposed() matrixEntries[E] {
	return matrixEntries[E]{m.cols, m.rows, m.values, m.numCols, m.numRows}
}

func (m matrixEntries[E]) dense() Array[E] {
	dense := Filled[E](0, m.numRows, m.numCols)
	for e, value := range m.values {
		dense.Data[int(m.rows[e])*m.numCols+int(m.cols[e])] += value
	}
	return dense
}

// compressed returns the arguments of FromCSR.
func (m matrixEntries[E]) compressed() (offsets, cols mdspan.View[int32], values mdspan.View[E]) {
	starts, sortedCols, sortedValues := []int32{0}, []int32{}, []E{}
	for row := range int32(m.numRows) {
		for e := range m.values {
			if m.rows[e] == row {
				sortedCols, sortedValues = append(sortedCols, m.cols[e]), append(sortedValues, m.values[e])
			}
		}
		starts = append(starts, int32(len(sortedCols)))
	}
	return mdspan.Of(starts), mdspan.Of(sortedCols), mdspan.Of(sortedValues)
}

// eachForm returns the matrix as each constructor makes it.
func (m matrixEntries[E]) eachForm(t *testing.T, res *resources.Handle) map[string]matrix.Matrix[E] {
	made := func(a matrix.Matrix[E], err error) matrix.Matrix[E] {
		require.NoError(t, err)
		return a
	}
	rowOffsets, cols, byRow := m.compressed()
	colOffsets, rows, byCol := m.transposed().compressed()
	return map[string]matrix.Matrix[E]{
		"COO":              made(matrix.FromCOO(res, Upload(t, res, Vector(m.rows...)), mdspan.Of(m.cols), mdspan.Of(m.values), m.numRows, m.numCols)),
		"CSR":              made(matrix.FromCSR(res, rowOffsets, cols, byRow, m.numCols)),
		"CSC":              made(matrix.FromCSC(res, colOffsets, rows, byCol, m.numRows)),
		"dense":            made(matrix.FromDense(res, mdspan.Of(m.dense().Data, m.numRows, m.numCols))),
		"dense by columns": made(matrix.FromDense(res, Upload(t, res, m.transposed().dense()).Transpose())),
	}
}

func (m matrixEntries[E]) check(t *testing.T, res *resources.Handle, a matrix.Matrix[E], form string) {
	numRows, numCols := a.Dims()
	require.Equal(t, []int{m.numRows, m.numCols}, []int{numRows, numCols}, form)
	dense := m.dense()
	for _, out := range []mdspan.View[E]{Output[E](t, res, RowMajor, numRows, numCols), Output[E](t, res, RowMajor, numCols, numRows).Transpose()} {
		require.NoError(t, matrix.ToDense(res, out, a), form)
		Equal(t, dense.Data, Read(t, res, out), form)
	}
	widths := [][]int{{}, {19}, {1}, {0}}
	for _, width := range widths[:Size(res, len(widths), 2)] {
		x := Whole[E](4, -3, 4, slices.Concat([]int{numCols}, width)...)
		want := Tabulate(slices.Concat([]int{numRows}, width), func(index []int) (sum E) {
			for j := range numCols {
				sum += dense.At(index[0], j) * x.At(slices.Concat([]int{j}, index[1:])...)
			}
			return sum
		})
		out := Output[E](t, res, RowMajor, want.Extents...)
		require.NoError(t, matrix.Mul(res, out, a, Upload(t, res, x)), form)
		Equal(t, want.Data, Read(t, res, out), "%s times %v", form, x.Extents)
	}
}

func matrixForms[E mdspan.Number](t *testing.T, res *resources.Handle) {
	shapes := [][3]int{{23, 17, 300}, {3, 4, 0}, {0, 4, 0}, {3, 0, 0}, {2, 2, 1}, {150, 90, 1200}}
	for _, shape := range shapes[:Size(res, len(shapes), 3)] {
		m := someEntries[E](shape[0], shape[1], shape[2])
		for form, a := range m.eachForm(t, res) {
			m.check(t, res, a, form)
			m.transposed().check(t, res, a.Transpose(), form+", transposed")
		}
	}
}

func TestMatrixForms(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		matrixForms[float64](t, res)
		if !Slow(res) {
			matrixForms[float32](t, res)
			matrixForms[int32](t, res)
		}
	})
}

func TestMatrixValues(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		dense, err := matrix.FromDense(res, mdspan.Of([]float64{0, math.NaN(), math.Copysign(0, -1), 5e-324, math.Inf(-1), 0}, 2, 3))
		require.NoError(t, err)
		Equal(t, []float64{math.NaN(), 5e-324, math.Inf(-1)}, Read(t, res, dense.Values))

		given := []float64{1, 2, 3}
		a, err := matrix.FromCOO(res, mdspan.Of([]int32{1, 0, 1}), mdspan.Of([]int32{0, 1, 1}), mdspan.Of(given), 3, 2)
		require.NoError(t, err)
		clear(given)
		Equal(t, []float64{1, 2, 3}, Read(t, res, a.Values), "a copy, in the order given")

		x, out := Upload(t, res, Vector(1.0, 10)), Upload(t, res, Vector(100.0, 200, 300))
		require.NoError(t, matrix.Mul(res, out, a, x, linalg.Accumulate()))
		Equal(t, []float64{120, 231, 300}, Read(t, res, out))

		defer runtime.KeepAlive([]any{dense, a, x, out}) // or the collector may lower the count
		inUse := res.Stats().BytesInUse
		b, err := matrix.FromDense(res, mdspan.Of([]float64{1, 0, 2, 3, 0, 4}, 2, 3))
		require.NoError(t, err)
		require.NoError(t, cmp.Or(matrix.Mul(res, out, b.Transpose(), x), b.Transpose().Close(), b.Close(), res.Sync()))
		assert.Equal(t, inUse, res.Stats().BytesInUse)
		assert.ErrorIs(t, matrix.Mul(res, x, b, out), mdspan.ErrDevice)
	})
}

func TestMatrixRefusals(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		ids, offsets, values := mdspan.Of([]int32{0, 2}), mdspan.Of([]int32{0, 1, 2}), mdspan.Of([]float64{1, 2})
		a, err := matrix.FromCSR(res, offsets, ids, values, 3)
		require.NoError(t, err)
		out, x := Output[float64](t, res, RowMajor, 2), Upload(t, res, Filled(1.0, 3, 1))
		refused := func(_ matrix.Matrix[float64], err error) error { return err }
		defer runtime.KeepAlive([]any{a, x, out}) // or the collector may lower the count
		inUse := res.Stats().BytesInUse

		for sentinel, errs := range map[error]map[string]error{
			mdspan.ErrIndex: {
				"matrix.FromCOO: bad index: row 2 at position 1 is outside [0, 2)": refused(matrix.FromCOO(res, ids, ids, values, 2, 3)),
				"matrix.FromCOO: bad index: column 2 at position 1":                refused(matrix.FromCOO(res, ids, ids, values, 3, 2)),
				"matrix.FromCSR: bad index: column 2 at position 1":                refused(matrix.FromCSR(res, offsets, ids, values, 2)),
				"matrix.FromCSC: bad index: row 2 at position 1":                   refused(matrix.FromCSC(res, offsets, ids, values, 2)),
				"offsets must start at 0, never fall, and end at 2":                refused(matrix.FromCSR(res, offsets.Slice(0, 0, 2), ids, values, 3)),
			},
			mdspan.ErrShape: {
				"the vector of columns is [3] but there are 2 entries": refused(matrix.FromCOO(res, ids, offsets, values, 3, 3)),
				"cannot have -1 rows":                                         refused(matrix.FromCOO(res, ids, ids, values, -1, 3)),
				"values is the zero View":                                     refused(matrix.FromCSR(res, offsets, ids, mdspan.View[float64]{}, 3)),
				"offsets is empty":                                            refused(matrix.FromCSR(res, offsets.Slice(0, 0, 0), ids, values, 3)),
				"x is [2], and must have rows and columns":                    refused(matrix.FromDense(res, values)),
				"the matrix is [3 2] but x is [3 1]; it must be [2] or [2 k]": matrix.Mul(res, out, a.Transpose(), x),
				"out is [2], and must be [2 1]":                               matrix.Mul(res, out, a, x),
				"matrix.Mul: shape mismatch: there is no matrix":              matrix.Mul(res, out, matrix.Matrix[float64]{}, x),
				"Values is [3] but there are 2 entries":                       matrix.Mul(res, out, matrix.Matrix[float64]{Pattern: a.Pattern, Values: x.Select(1, 0)}, x),
				"out is [3 1] but the matrix is [2 3]":                        matrix.ToDense(res, x, a),
			},
			mdspan.ErrOverlap: {"matrix.Mul: operands overlap": matrix.Mul(res, x.Slice(0, 0, 2), a, x)},
			mdspan.ErrDevice: {
				"matrix.FromCOO":   refused(matrix.FromCOO(nil, ids, ids, values, 3, 3)),
				"matrix.FromDense": refused(matrix.FromDense(nil, x)),
				"matrix.ToDense":   matrix.ToDense(nil, mdspan.Of(make([]float64, 6), 2, 3), a),
			},
		} {
			for says, err := range errs {
				assert.ErrorIs(t, err, sentinel, says)
				assert.ErrorContains(t, err, says)
			}
		}
		require.NoError(t, res.Sync())
		assert.Equal(t, inUse, res.Stats().BytesInUse)
		Equal(t, []float64{Sentinel, Sentinel}, Read(t, res, out))
	})
}
