package gemm

import (
	"unsafe"

	"github.com/skiff/skiff/kernels/cpu/internal/memory"
	"github.com/skiff/skiff/kernels/cpu/internal/workers"
)

// BenchmarkGemm chose these.
const (
	// bandRows is the number of rows of A that meet all panels of a block while they are in the cache.
	bandRows = 4 * rowGrain
	// Rows that lie a multiple of this many bytes apart crowd a few sets of the cache.
	crowding = 1024
	// Rows that lie this far apart each have a page of their own.
	pageBytes = 4096
	// A band is worth packing if it meets this many panels. One whose columns are scattered needs only a task of full width.
	manyPanels = 8
)

// worker is what one goroutine needs for a job.
type worker[T float] struct {
	*job[T]
	band, panels []T       // packed parts of A and of B, borrowed when first needed
	inPanels     source[T] // boxes that lie one below another share it
	wanted       wanted
	skipRoom     skipRoom[T]
}

// source is a block of B.
type source[T float] struct {
	first       *T
	depth, cols int
}

// block is out = alpha·a·b + beta·out, for as many terms as a micro-kernel may add.
type block[T float] struct {
	a, b, out         matrix[T]
	rows, cols, depth int
	nextDepth         int // of the block with the next terms, which may begin another part; 0 in the last
	beta              T
	bias              unsafe.Pointer // nil but in the last block of a product that has one
}

// part returns the block that computes some rows and columns of b.
func (b *block[T]) part(top, left, rows, cols int) block[T] {
	return block[T]{b.a.from(top, 0), b.b.from(0, left), b.out.from(top, left), rows, cols, b.depth, b.nextDepth, b.beta, biasFrom[T](b.bias, left)}
}

// biasFrom returns a bias, which may be nil, from some column on.
func biasFrom[T float](bias unsafe.Pointer, left int) unsafe.Pointer {
	if bias == nil {
		return nil
	}
	return unsafe.Add(bias, left*int(unsafe.Sizeof(T(0))))
}

// Work computes boxes.
func (j *job[T]) Work(tasks *workers.Tasks) {
	w := worker[T]{job: j}
	for task := range tasks.All {
		w.box(task/j.colBoxes/j.rowBoxes, task/j.colBoxes%j.rowBoxes, task%j.colBoxes*j.cols)
	}
	w.release()
}

// box computes one part of the sums of a box, given its number down the rows and its first column.
func (w *worker[T]) box(part, rowBox, left int) {
	top, bottom := w.topOf(rowBox, w.m), w.topOf(rowBox+1, w.m)
	allOfB, beta, end := w.rowsOfB(), w.beta, min((part+1)*w.depth, w.k)
	for k := part * w.depth; k < end; k, beta = k+w.terms, 1 {
		var b block[T]
		b.a, b.b, b.out, b.beta = w.a.from(top, k), allOfB.from(k, left), w.out.from(part*w.m+top, left), beta
		b.rows, b.cols, b.depth = bottom-top, min(w.cols, w.n-left), min(w.terms, end-k)
		if b.nextDepth = min(w.terms, w.k-k-b.depth); b.nextDepth == 0 {
			b.bias = biasFrom[T](w.bias, left)
		}
		switch {
		case w.dots:
			w.multiplyByDots(&b)
		case w.skipper != nil:
			w.multiplySkipping(&b)
		default:
			w.wantNextTerms(&b, k+b.depth, top, left)
			w.multiply(&b)
		}
	}
}

// room returns a buffer for some lines of a block. Each buffer is always asked for as many.
func (w *worker[T]) room(buffer *[]T, lines int) []T {
	if *buffer == nil {
		*buffer = memory.BorrowSlice[T](lines * min(w.k, w.terms))
	}
	return *buffer
}

func (w *worker[T]) release() {
	w.skipRoom.release()
	returnAll(w.band, w.panels)
}

func returnAll[T float](buffers ...[]T) {
	for _, buffer := range buffers {
		if buffer != nil {
			memory.ReturnSlice(buffer)
		}
	}
}

// multiply takes each band of rows past each panel of columns.
func (w *worker[T]) multiply(b *block[T]) {
	width, elementBytes := len(w.kernels.ByWidth), int(unsafe.Sizeof(b.beta))
	scattered := func(stride int) bool { return stride*elementBytes%crowding == 0 || stride*elementBytes >= pageBytes }
	inStrips := b.cols >= min(manyPanels*width, taskCols) && scattered(b.a.col)
	copiesRows := b.cols >= manyPanels*width && b.a.col == 1 && b.a.row*elementBytes%(2*crowding) == 0 // a tile has too few rows to mind less
	goesAcross := w.kernels.panelsAtOnce(b.depth, b.cols) > 1
	streamsB := goesAcross && w.refetchesB(b) && b.rows > 2*bandRows
	packsB := b.b.col != 1 && b.cols > 1 || streamsB || scattered(b.b.row) && b.rows > w.mostUnpacked(b)
	if from := (source[T]{&b.b.data[0], b.depth, b.cols}); packsB && w.inPanels != from {
		b.b.packStrips(w.kernels, w.kernels.CopyPanels, w.room(&w.panels, w.cols), b.depth, b.cols, width)
		w.inPanels = from
	}
	height, panelStep := bandRows, width
	if packsB {
		panelStep *= b.depth
	}
	if inStrips || copiesRows && goesAcross {
		height = rowGrain
	}
	for top, late := 0, max(b.rows-2*bandRows, 0); top < b.rows; top += height {
		if packsB && top <= late && late < top+height { // any sooner, the bands would evict them
			w.wantNextPanels(b)
		}
		band, rows := b.a.from(top, 0), min(height, b.rows-top)
		switch {
		case inStrips:
			if top%bandRows == 0 {
				band.transposed().packStrips(w.kernels, w.kernels.CopyBands, w.room(&w.band, bandRows), b.depth, min(bandRows, b.rows-top), rowGrain)
				w.wantNextStrips(b, top+bandRows)
			}
			band = strip(w.band, top%bandRows, b.depth, rowGrain).transposed()
		case copiesRows:
			packed := matrix[T]{w.room(&w.band, bandRows), b.depth, 1}
			packed.pack(w.kernels, band, rows, b.depth)
			band = packed
		}
		w.wantNextBand(b, top+height, min(height, b.rows-top-height))
		for left := 0; left < b.cols; {
			panel, cols := b.b.from(0, left), min(width, b.cols-left)
			if packsB {
				panel = strip(w.panels, left, b.depth, width)
			}
			size := Extents{Rows: rows, Cols: cols, Depth: b.depth, MorePanels: w.kernels.panelsAtOnce(b.depth, b.cols-left) - 1, PanelStep: panelStep}
			size.Bias = biasFrom[T](b.bias, left)
			w.wanted.deal(&size, w.kernels.TileRows, RunOfTerms(b.a.col != 1, elementBytes))
			w.kernels.ByWidth[cols-1](b.out.from(top, left).operand(), band.operand(), panel.operand(), size, float64(w.alpha), float64(b.beta))
			left += (1 + size.MorePanels) * width
		}
	}
}

// refetchesB reports whether a block of B is too large to stay near, so that each row of tiles fetches it anew.
func (w *worker[T]) refetchesB(b *block[T]) bool {
	return b.depth*w.kernels.vectors(b.cols) > nearVectors
}

// mostUnpacked returns the most rows of A that do not repay the packing of a B whose rows are scattered.
func (w *worker[T]) mostUnpacked(b *block[T]) int {
	switch {
	case w.kernels.TileRows == 0 || pieceOf(b.b, b.depth, b.cols).bytes == 0: // it is neither near nor prefetched
		return rowGrain
	case b.a.col == 1 && w.refetchesB(b):
		return 2 * rowGrain
	}
	return 2 * bandRows
}

// multiplyByDots takes a few rows at a time past each column.
func (w *worker[T]) multiplyByDots(b *block[T]) {
	columns := b.b
	if columns.row != 1 {
		packed := matrix[T]{w.room(&w.panels, min(w.cols, w.n)), b.depth, 1}
		packed.pack(w.kernels, columns.transposed(), b.cols, b.depth)
		columns = packed.transposed()
	}
	for top := 0; top < b.rows; top += rowGrain {
		band, size := b.a.from(top, 0).operand(), Extents{Rows: min(rowGrain, b.rows-top), Cols: 1, Depth: b.depth}
		for j := range b.cols {
			w.kernels.Dots(b.out.from(top, j).operand(), band, columns.from(0, j).operand(), size, float64(w.alpha), float64(b.beta))
		}
	}
}
