package gemm

import "unsafe"

// A micro-kernel leaves memory idle, and the start of the next block or band would then wait for it. So the calls
// prefetch what comes next, where that lies in one piece or will be packed.

// A line of the cache for every two terms leaves the kernel's own loads room. BenchmarkGemm chose that.
const lineBytes = 64

// wanted is the memory that is still to be prefetched.
type wanted struct {
	out, b, a    piece
	band, panels scatter
}

// scatter is rows that lie far apart. They are prefetched in stripes, each as wide as the lines of one run of terms.
type scatter struct {
	piece                // what is left of the first row
	rows, step, rowsDone int
}

// scatterOf returns the rows of a matrix, or its columns if those are contiguous.
func scatterOf[T float](m matrix[T], rows, cols int) scatter {
	if m.col != 1 {
		m, rows, cols = m.transposed(), cols, rows
	}
	return scatter{piece: pieceOf(m, 1, cols), rows: rows, step: m.row * int(unsafe.Sizeof(m.data[0]))}
}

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

// wantNextPanels asks for the block of B that follows b, which is to be packed.
func (w *worker[T]) wantNextPanels(b *block[T]) {
	if w.wanted.b.bytes == 0 && b.nextDepth > 0 {
		w.wanted.panels = scatterOf(b.b.from(b.depth, 0), b.nextDepth, b.cols)
	}
}

// wantNextStrips asks for the band of A that is packed next: that from some row on, or else the first of the next block.
func (w *worker[T]) wantNextStrips(b *block[T], top int) {
	switch {
	case top < b.rows:
		w.wanted.band = scatterOf(b.a.from(top, 0), min(b.rows-top, bandRows), b.depth)
	case b.nextDepth > 0:
		w.wanted.band = scatterOf(b.a.from(0, b.depth), min(b.rows, bandRows), b.nextDepth)
	}
}

// wantNextBand asks for some rows of the output.
func (w *worker[T]) wantNextBand(b *block[T], top, rows int) {
	if w.wanted.out = (piece{}); rows > 0 && w.partial == 1 {
		w.wanted.out = pieceOf(b.out.from(top, 0), rows, b.cols)
	}
}

// deal gives a call as much to prefetch as it has steps for.
func (w *wanted) deal(call *Extents, tileRows, run int) {
	if tileRows == 0 || call.Depth <= 1 {
		return
	}
	tiles := func() int { return ceilDiv(call.Rows, tileRows) * (1 + call.MorePanels) }
	for _, s := range [...]*scatter{&w.band, &w.panels} {
		if s.bytes > 0 {
			s.deal(call, tiles()*(call.Depth/run), run/2*lineBytes)
			return
		}
	}
	for _, p := range [...]*piece{&w.out, &w.b, &w.a} {
		if p.bytes > 0 {
			p.deal(call, tiles()*(call.Depth/2))
			return
		}
	}
}

func (p *piece) deal(call *Extents, steps int) {
	call.Later, call.LaterEnd, call.LaterStep = p.first, p.first+uintptr(p.bytes), min(ceilDiv(p.bytes, steps), lineBytes)
	p.drop(steps * call.LaterStep)
}

func (p *piece) drop(bytes int) { p.first, p.bytes = p.first+uintptr(bytes), p.bytes-bytes }

func (s *scatter) deal(call *Extents, runs, stripeBytes int) {
	call.Later, call.LaterEnd = s.first+uintptr(s.rowsDone*s.step), s.first+uintptr((s.rows-1)*s.step)
	call.LaterStep, call.LaterSkip = lineBytes, s.step-stripeBytes
	if s.rowsDone += runs; s.rowsDone >= s.rows {
		s.rowsDone = 0
		s.drop(stripeBytes)
	}
}
