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

// packStrips cuts m into strips of some columns, and lays them one after another. It reads m almost in order.
func (m matrix[T]) packStrips(packed []T, rows, cols, width int) {
	together, whole, size := 8, cols/width, int(unsafe.Sizeof(packed[0]))
	if m.col != 1 {
		together, whole = rows, 0
	}
	for top := 0; top < rows; top += together {
		height := min(together, rows-top)
		for s := range whole {
			copyRows(unsafe.Pointer(&packed[(s*rows+top)*width]), unsafe.Pointer(&m.data[top*m.row+s*width]), height, width*size, m.row*size)
		}
		for left := whole * width; left < cols; left += width {
			strip(packed, left, rows, width).from(top, 0).pack(m.from(top, left), height, min(width, cols-left))
		}
	}
}

// strip returns the one that packStrips began at some column.
func strip[T float](packed []T, left, rows, width int) matrix[T] {
	return matrix[T]{packed[left*rows:], width, 1}
}

// copyRows lays rows of a multiple of 32 bytes one after another. A call of copy for each takes several times as long.
func copyRows(to, from unsafe.Pointer, rows, bytes, fromRow int) {
	type pair [2][16]byte // the compiler moves each half in a register
	for i := range rows {
		to, from := unsafe.Add(to, i*bytes), unsafe.Add(from, i*fromRow)
		for at := 0; at < bytes; at += int(unsafe.Sizeof(pair{})) {
			to, from := (*pair)(unsafe.Add(to, at)), (*pair)(unsafe.Add(from, at))
			to[0] = from[0]
			to[1] = from[1]
		}
	}
}

// pack copies src, whose rows or columns are contiguous, into the contiguous rows of m.
func (m matrix[T]) pack(src matrix[T], rows, cols int) {
	if src.col == 1 {
		for i := range rows {
			copy(m.data[i*m.row:][:cols], src.data[i*src.row:])
		}
		return
	}
	column := func(j int) []T { return src.data[j*src.col:][:rows] }
	j := 0
	for ; j+4 <= cols; j += 4 {
		c0, c1, c2, c3 := column(j), column(j+1), column(j+2), column(j+3)
		for i := range c0 {
			to := (*[4]T)(m.data[i*m.row+j:])
			to[0], to[1], to[2], to[3] = c0[i], c1[i], c2[i], c3[i]
		}
	}
	for ; j < cols; j++ {
		for i, v := range column(j) {
			m.data[i*m.row+j] = v
		}
	}
}
