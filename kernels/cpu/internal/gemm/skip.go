package gemm

import (
	"unsafe"

	"github.com/skiff/skiff/kernels/cpu/internal/memory"
	"github.com/skiff/skiff/kernels/cpu/internal/workers"
)

// prefetchedFrom is the size of an A that repays prefetches, which take the place of the loads that bound a Skipper.
const prefetchedFrom = 4 << 20

// skipRoom is what a worker needs to leave out zeros.
type skipRoom[T float] struct {
	stretches    []Stretch // those of a block
	panel, sums  []T
	band, byRows []T // copies of A and of B, borrowed when first needed
	inPanel      source[T]
	finite       bool // whether the panel is
}

func (r *skipRoom[T]) borrow(widest int) {
	r.stretches = memory.BorrowSlice[Stretch](ceilDiv(blockDepth, shortestStretch))
	r.panel, r.sums = memory.BorrowSlice[T](StretchDepth*widest), memory.BorrowSlice[T](SkipRows*widest)
}

func (r *skipRoom[T]) release() {
	if r.panel != nil {
		memory.ReturnSlice(r.stretches)
		returnAll(r.panel, r.sums, r.band, r.byRows)
	}
}

// paddedRow is a stride for rows of some length at which they do not crowd a few sets of the cache.
func paddedRow(length int) int { return roundUp(length, 32) + 16 }

// mostCopiedByEach is the size of a B of which each worker makes its own copy, sooner than it would get another core's.
const mostCopiedByEach = 128 * 128

// rowsOfB returns B, or a copy with contiguous rows if a Skipper needs one.
func (w *worker[T]) rowsOfB() matrix[T] {
	r := &w.skipRoom
	if w.skipper == nil || w.b.operand().hasContiguousRows(w.n) {
		return w.b
	}
	if r.byRows == nil {
		r.byRows = memory.BorrowSlice[T](w.k * w.n)
		matrix[T]{r.byRows, w.n, 1}.pack(w.kernels, w.b, w.k, w.n)
	}
	return matrix[T]{r.byRows, w.n, 1}
}

// copyByRows gives all workers a copy of a larger B that is stored by columns. The caller returns the copy.
func (j *job[T]) copyByRows(threads int) ([]T, error) {
	stride := paddedRow(j.n)
	copied, err := memory.TakeSlice[T](j.k * stride)
	if err != nil {
		return nil, err
	}
	j.byColumns, j.b = j.b, matrix[T]{copied, stride, 1}
	workers.Run(min(threads, ceilDiv(moveCost*j.k*j.n, leastSteps)), ceilDiv(j.k, StretchDepth)*ceilDiv(j.n, taskCols), (*transposition[T])(j))
	return copied, nil
}

// transposition is the job of copyByRows. A task is a stretch of rows, in up to taskCols columns.
type transposition[T float] job[T]

func (j *transposition[T]) Work(tasks *workers.Tasks) {
	stretches := ceilDiv(j.k, StretchDepth)
	for task := range tasks.All {
		top, left := task%stretches*StretchDepth, task/stretches*taskCols
		j.b.from(top, left).pack(j.kernels, j.byColumns.from(top, left), min(StretchDepth, j.k-top), min(taskCols, j.n-left))
	}
}

// multiplySkipping takes each band of rows past each panel of columns, and leaves out the zeros of A.
func (w *worker[T]) multiplySkipping(b *block[T]) {
	r := &w.skipRoom
	if r.panel == nil {
		r.borrow(len(w.skipper.Multiply) * w.kernels.Lanes)
	}
	vectors, depth := w.skipper.panel(w.kernels.vectors(w.n))
	height, width := ceilDiv(b.rows, ceilDiv(b.rows, SkipRows)), vectors*w.kernels.Lanes
	for top := 0; top < b.rows; top += height {
		band := b.part(top, 0, min(height, b.rows-top), b.cols)
		next := height * b.a.row
		if top+height >= b.rows {
			next = b.depth*b.a.col - top*b.a.row
		}
		if w.spreadColumns(&band) || w.m*w.k*int(unsafe.Sizeof(b.beta)) <= prefetchedFrom {
			next = 0
		}
		for left := 0; left < b.cols; left += width {
			part := band.part(0, left, band.rows, min(width, b.cols-left))
			if !w.addStretches(&part, depth, left == 0, next) {
				w.multiply(&part)
			}
		}
	}
}

// spreadColumns copies an A whose columns lie whole pages apart, since all of a row would fall in one set of the cache.
func (w *worker[T]) spreadColumns(band *block[T]) (copied bool) {
	stride := paddedRow(SkipRows)
	if band.a.col*int(unsafe.Sizeof(band.beta))%pageBytes != 0 {
		return false
	}
	packed := matrix[T]{w.room(&w.skipRoom.band, stride), stride, 1}
	packed.pack(w.kernels, band.a.transposed(), band.depth, band.rows)
	band.a = packed.transposed()
	return true
}

// addStretches computes a part of one band and one panel. The first panel marks the band,
// and prefetches up to the band that is next elements further on in A, unless that is 0.
// It reports whether B is finite. If not, no term may be left out, and it has written nothing.
func (w *worker[T]) addStretches(part *block[T], depth int, first bool, next int) (finite bool) {
	r, mark, shape := &w.skipRoom, w.skipper.MarkRows, w.kernels.vectors(part.cols)-1
	if part.a.col != 1 {
		mark = w.skipper.MarkColumns
	}
	finite = true
	for i, k := 0, 0; k < part.depth; i, k = i+1, k+depth {
		s, a := &r.stretches[i], part.a.from(0, k).operand()
		size := Extents{Rows: part.rows, Cols: part.cols, Depth: min(depth, part.depth-k), Bias: part.bias, Stretch: s}
		s.Panel, s.From, s.To, s.Ahead = addressOf(r.panel), addressOf(r.sums), addressOf(r.sums), 0
		ahead := depth * part.a.col
		if k == 0 {
			s.From = 0
		}
		if k+depth >= part.depth {
			s.To, ahead = 0, next-k*part.a.col
		}
		if first {
			mark(Operand{}, a, Operand{}, size, 1, 0)
		}
		if first && next != 0 {
			s.Ahead = int64(ahead) * int64(unsafe.Sizeof(part.beta))
		}
		if from := (source[T]{&part.b.from(k, 0).data[0], size.Depth, size.Cols}); r.inPanel != from {
			w.skipper.Pack[shape](Operand{}, Operand{}, part.b.from(k, 0).operand(), size, 1, 0)
			r.inPanel, r.finite = from, s.NotFinite == 0
		}
		if finite = finite && r.finite; finite {
			w.skipper.Multiply[shape](part.out.operand(), a, Operand{}, size, float64(w.alpha), float64(part.beta))
		}
	}
	return finite
}

func addressOf[T float](s []T) uintptr { return uintptr(unsafe.Pointer(&s[0])) }
