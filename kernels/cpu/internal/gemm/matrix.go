package gemm

import (
	"unsafe"

	"github.com/skiff/skiff/internal/backend/device"
)

type float interface{ float32 | float64 }

// matrix has positive strides, which count elements.
type matrix[T float] struct {
	data     []T
	row, col int
}

func hostOperand(m *device.Matrix) Operand {
	row, col := m.Strides()
	return Operand{m.Data.Host, row, col}
}

func newMatrix[T float](o Operand, rows, cols int) matrix[T] {
	return matrix[T]{unsafe.Slice((*T)(o.First), (rows-1)*o.Row+(cols-1)*o.Col+1), o.Row, o.Col}
}

// from returns the part of m that starts at element (i, j).
func (m matrix[T]) from(i, j int) matrix[T] { return matrix[T]{m.data[i*m.row+j*m.col:], m.row, m.col} }

func (m matrix[T]) transposed() matrix[T] { return matrix[T]{m.data, m.col, m.row} }

func (m matrix[T]) operand() Operand { return Operand{unsafe.Pointer(&m.data[0]), m.row, m.col} }

// update sets m = alpha·x + beta·m, where the rows of x are contiguous. It does not read m if beta is 0.
func (m matrix[T]) update(x matrix[T], rows, cols int, alpha, beta T) {
	for i := range rows {
		for j, v := range x.data[i*x.row:][:cols] {
			store(&m.data[i*m.row+j*m.col], v, alpha, beta)
		}
	}
}

func store[T float](to *T, sum, alpha, beta T) {
	if sum *= alpha; beta != 0 {
		sum += beta * *to
	}
	*to = sum
}
