package gemm

import (
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"

	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/kernels/cpu/internal/memory"
)

// The largest tile for which gonum starts no goroutines.
const gonumRows, gonumCols = 64, 192

// narrowStrip is the widest strip on which a plain loop beats gonum, which makes a call for each element of a.
const narrowStrip = 8

// portable is the Generator of the code paths that are none themselves.
type portable struct{}

func (portable) GemmKernels(t dtype.Type) (*Kernels, error) {
	if t == dtype.Float32 {
		return portableKernels[float32](gonum.Implementation{}.Sgemm), nil
	}
	return portableKernels[float64](gonum.Implementation{}.Dgemm), nil
}

func portableKernels[T float](wide gonumKernel[T]) *Kernels {
	byWidth := slices.Concat(slices.Repeat([]Kernel{plainKernel[T]}, narrowStrip), slices.Repeat([]Kernel{wide.run}, gonumCols-narrowStrip))
	return &Kernels{ByWidth: byWidth, Dots: plainKernel[T], Lanes: 16 / dtype.Of[T]().Size()}
}

// plainKernel sums four rows of a column at a time, so that no addition waits for the one before.
func plainKernel[T float](toC, fromA, fromB Operand, size Extents, alpha, beta float64) {
	a, b, c := newMatrix[T](fromA, size.Rows, size.Depth), newMatrix[T](fromB, size.Depth, size.Cols), newMatrix[T](toC, size.Rows, size.Cols)
	for top := 0; top < size.Rows; top += 4 {
		height := min(4, size.Rows-top)
		row := func(i int) []T { return a.data[(top+min(i, height-1))*a.row:][:(size.Depth-1)*a.col+1] } // the last one stands in for those that are missing
		a0, a1, a2, a3 := row(0), row(1), row(2), row(3)
		for j := range size.Cols {
			var sums [4]T
			sums[0], sums[1], sums[2], sums[3] = fourDots(a0, a1, a2, a3, b.data[j*b.col:], a.col, b.row)
			for i, sum := range sums[:height] {
				store(&c.data[(top+i)*c.row+j*c.col], sum, T(alpha), T(beta))
			}
		}
	}
}

func fourDots[T float](a0, a1, a2, a3, b []T, aStep, bStep int) (s0, s1, s2, s3 T) {
	a1, a2, a3 = a1[:len(a0)], a2[:len(a0)], a3[:len(a0)]
	for i, k := uint(0), 0; i < uint(len(a0)); i, k = i+uint(aStep), k+bStep {
		factor := b[k]
		s0, s1, s2, s3 = s0+a0[i]*factor, s1+a1[i]*factor, s2+a2[i]*factor, s3+a3[i]*factor
	}
	return s0, s1, s2, s3
}

// gonumKernel never has gonum transpose B, as the order of its dot products depends on their address.
type gonumKernel[T float] func(tA, tB blas.Transpose, m, n, k int, alpha T, a []T, lda int, b []T, ldb int, beta T, c []T, ldc int)

func (multiply gonumKernel[T]) run(toC, fromA, fromB Operand, size Extents, alpha, beta float64) {
	rows, cols, depth := size.Rows, size.Cols, size.Depth
	fromB.Row = max(fromB.Row, cols)
	a, b, c := newMatrix[T](fromA, rows, depth), newMatrix[T](fromB, depth, cols), newMatrix[T](toC, rows, cols)
	sums := matrix[T]{memory.BorrowSlice[T](min(rows, gonumRows) * cols), cols, 1}
	defer memory.ReturnSlice(sums.data)

	order, lead := blas.NoTrans, a.row
	if a.col != 1 || a.row < depth {
		order, lead = blas.Trans, a.col
	}
	for top := 0; top < rows; top += gonumRows {
		height, left := min(gonumRows, rows-top), a.from(top, 0)
		multiply(order, blas.NoTrans, height, cols, depth, 1, left.data, lead, b.data, b.row, 0, sums.data, cols)
		addSkippedTerms(sums, left, b, height, cols, depth)
		c.from(top, 0).update(sums, height, cols, T(alpha), T(beta))
	}
}

// addSkippedTerms makes up for gonum, which leaves out the zeros of a even where 0·b is NaN.
func addSkippedTerms[T float](sums, a, b matrix[T], rows, cols, depth int) {
	for k := range depth {
		if !a.from(0, k).hasZeroInColumn(rows) {
			continue
		}
		for j, factor := range b.data[k*b.row:][:cols] {
			if factor*0 == 0 { // finite
				continue
			}
			for i := range rows {
				sums.data[i*sums.row+j] += a.data[i*a.row+k*a.col] * factor // not finite, so it may count twice
			}
		}
	}
}

func (m matrix[T]) hasZeroInColumn(rows int) bool {
	for i := range rows {
		if m.data[i*m.row] == 0 {
			return true
		}
	}
	return false
}
