package gemm

import "unsafe"

// BenchmarkGemm chose these. Packing takes a few rows at a time through all columns, so that it reads almost in order,
// or, if it transposes, so that the rows that it writes stay in the first-level cache.
const copiedTogether, transposedTogether = 8, 64

// packStrips cuts m into strips of some columns, and lays them one after another. whole copies those of that width, or is nil.
func (m matrix[T]) packStrips(k *Kernels, whole Kernel, packed []T, rows, cols, width int) {
	together, wholeStrips, size := copiedTogether, cols/width, int(unsafe.Sizeof(packed[0]))
	if m.col != 1 {
		together, wholeStrips = rows, 0
	}
	for top := 0; top < rows; top += together {
		height := min(together, rows-top)
		if whole != nil && wholeStrips > 0 {
			whole(Operand{First: unsafe.Pointer(&packed[top*width])}, m.from(top, 0).operand(), Operand{}, Extents{Rows: height, MorePanels: wholeStrips - 1, PanelStep: rows * width}, 1, 0)
		}
		for s := 0; whole == nil && s < wholeStrips; s++ {
			copyRows(unsafe.Pointer(&packed[(s*rows+top)*width]), unsafe.Pointer(&m.data[top*m.row+s*width]), height, width*size, m.row*size)
		}
		for left := wholeStrips * width; left < cols; left += width {
			strip(packed, left, rows, width).from(top, 0).pack(k, m.from(top, left), height, min(width, cols-left))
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
func (m matrix[T]) pack(k *Kernels, src matrix[T], rows, cols int) {
	if src.col == 1 {
		for i := range rows {
			copy(m.data[i*m.row:][:cols], src.data[i*src.row:])
		}
		return
	}
	side := SquareBytes / int(unsafe.Sizeof(m.data[0]))
	wholeRows, wholeCols := rows&-side, cols&-(2*side)
	if k.Transpose == nil || src.row != 1 || wholeRows == 0 {
		wholeCols = 0
	}
	for top := 0; top < wholeRows && wholeCols > 0; top += transposedTogether {
		k.Transpose(m.from(top, 0).operand(), src.from(top, 0).transposed().operand(), Operand{}, Extents{Rows: min(transposedTogether, wholeRows-top), Cols: wholeCols}, 1, 0)
	}
	if wholeRows < rows {
		m.from(wholeRows, 0).packColumns(src.from(wholeRows, 0), rows-wholeRows, wholeCols)
	}
	if wholeCols < cols {
		m.from(0, wholeCols).packColumns(src.from(0, wholeCols), rows, cols-wholeCols)
	}
}

// packColumns is pack for contiguous columns, an element at a time.
func (m matrix[T]) packColumns(src matrix[T], rows, cols int) {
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
