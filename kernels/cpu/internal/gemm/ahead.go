package gemm

import "unsafe"

// A micro-kernel leaves memory idle, and the start of the next block or band would then wait for it. So the calls
// prefetch what comes next, where that lies in one piece.

// longestStep is a line of the cache for every two terms, which leaves the kernel's own loads room. BenchmarkGemm chose it.
const longestStep = 64

// wanted is the memory that is still to be prefetched.
type wanted struct{ out, b, a piece }

type piece struct {
	first uintptr
	bytes int
}

// pieceOf returns the memory of a matrix if most of it is the matrix's own, and otherwise nothing.
func pieceOf[T float](m matrix[T], rows, cols int) piece {
	length := (rows-1)*m.row + (cols-1)*m.col + 1
	if 2*length > 3*rows*cols {
		return piece{}
	}
	return piece{uintptr(unsafe.Pointer(&m.data[0])), length * int(unsafe.Sizeof(m.data[0]))}
}

// wantNextTerms asks for both factors of the block that follows b, from term k on. That may begin the next part.
func (w *worker[T]) wantNextTerms(b *block[T], k, top, left int) {
	w.wanted = wanted{}
	if depth := min(w.terms, w.k-k); depth > 0 {
		w.wanted.b, w.wanted.a = pieceOf(w.b.from(k, left), depth, b.cols), pieceOf(w.a.from(top, k), b.rows, depth)
	}
}

// wantNextBand asks for some rows of the output.
func (w *worker[T]) wantNextBand(b *block[T], top, rows int) {
	if w.wanted.out = (piece{}); rows > 0 && w.partial == 1 {
		w.wanted.out = pieceOf(b.out.from(top, 0), rows, b.cols)
	}
}

// deal gives a call as much to prefetch as it has steps for.
func (w *wanted) deal(call *Extents, tileRows int) {
	for _, p := range [...]*piece{&w.out, &w.b, &w.a} {
		if p.bytes > 0 && tileRows > 0 && call.Depth > 1 {
			steps := ceilDiv(call.Rows, tileRows) * (1 + call.MorePanels) * (call.Depth / 2)
			call.Later, call.LaterStep = p.first, min(ceilDiv(p.bytes, steps), longestStep)
			p.first, p.bytes = p.first+uintptr(steps*call.LaterStep), p.bytes-steps*call.LaterStep
			return
		}
	}
}
