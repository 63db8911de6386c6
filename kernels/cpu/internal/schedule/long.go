package schedule

import (
	"math/bits"
	"sort"
	"sync/atomic"
	"unsafe"

	"github.com/skiff/skiff/kernels/cpu/internal/memory"
)

// A long reduction is a tree. Its rows are cut into at most fanOut pieces, and a
// piece of more than one chunk is cut again. The pieces at the top are tasks.
const (
	// fanOut bounds both the threads that share one reduction and its scratch memory.
	// Changing it changes how sums round.
	fanOut = 256
	// Up to fewChunks are cut evenly, at multiples of pieceGrain rows. These too change how sums round.
	fewChunks  = 16
	pieceGrain = 16
	// waveBytes bounds the partial results that are held at once. No benchmark chose it.
	waveBytes = 1 << 20
)

// wave is the long reductions whose pieces are shared out together.
type wave struct {
	longs    []long
	pieces   int // of them all
	rows     int
	partials unsafe.Pointer // a row for each piece
}

// long is one cell of a long reduction.
type long struct {
	cell, segment int
	rows          interval
	firstPiece    int // in the wave
	done          atomic.Int64
}

// piecesOf says how the tree cuts some rows. A few chunks become a power of two of equal pieces, which threads
// can share evenly, and mostly as they shared the map that wrote the rows.
func (l *launch) piecesOf(rows interval) (count, length int) {
	chunks := ceilDiv(rows.len(), l.chunk)
	if length = l.chunk * ceilDiv(chunks, fanOut); chunks <= fewChunks {
		length = min(ceilDiv(ceilDiv(rows.len(), 1<<bits.Len(uint(chunks-1))), pieceGrain)*pieceGrain, l.chunk)
	}
	return ceilDiv(rows.len(), length), length
}

// pieceBytes is the size of the partial results of one piece.
func (l *launch) pieceBytes() int { return l.partialsBefore(len(l.Reduction.Accumulators)) }

// partialsBefore is the distance in bytes from the start of a piece's results to those of one accumulator.
func (l *launch) partialsBefore(accumulator int) (bytes int) {
	for _, a := range l.Reduction.Accumulators[:accumulator] {
		bytes += l.cells.points * a.Identity.Type.Size()
		if len(l.Reduction.Accumulators) > 1 { // so that the widest stays aligned
			bytes += bytes % 8
		}
	}
	return bytes
}

// addLong adds the reduction of some rows to the wave, which it runs whenever that is full.
func (l *launch) addLong(segment int, rows interval) {
	pieces, _ := l.piecesOf(rows)
	for cell := range l.cells.count {
		l.longs = append(l.longs, long{cell: cell, segment: segment, rows: rows, firstPiece: l.pieces})
		l.pieces, l.rows = l.pieces+pieces, l.rows+rows.len()
		if l.pieces*max(l.pieceBytes(), int(unsafe.Sizeof(long{}))) >= waveBytes {
			l.runWave()
		}
	}
}

func (l *launch) runWave() {
	if l.pieces == 0 {
		return
	}
	bytes := l.pieces * l.pieceBytes()
	l.partials = memory.Borrow(bytes)
	l.share(l.pieces, l.of(l.rows)*float64(l.cells.points), (*runner).reducePiece)
	memory.Return(l.partials, bytes)
	l.wave = wave{longs: l.longs[:0]}
}

// reducePiece reduces one piece of the wave. Whoever ends the last piece of a reduction finishes it.
func (r *runner) reducePiece(piece int) {
	long := &r.longs[sort.Search(len(r.longs), func(i int) bool { return r.longs[i].firstPiece > piece })-1]
	r.cells.locate(&r.box, long.cell)
	if s := r.segments; s != nil {
		r.box[s.Dim] = interval{long.segment, long.segment + 1}
	}
	count, length := r.piecesOf(long.rows)
	r.reduceInto(r.row(r.partials, piece), long.rows.part(piece-long.firstPiece, length))
	if int(long.done.Add(1)) == count {
		r.call(&r.finish, interval{0, count}, nil, r.row(r.partials, long.firstPiece))
	}
}

// reduceInto writes the partial result of some rows to out.
func (r *runner) reduceInto(out unsafe.Pointer, rows interval) {
	if r.keys != nil {
		r.addByKey(out, rows)
		return
	}
	if rows.len() <= r.chunk {
		r.call(&r.partial, rows, out, nil)
		return
	}
	count, length := r.piecesOf(rows)
	partials := memory.Borrow(count * r.pieceBytes())
	for piece := range count {
		r.reduceInto(r.row(partials, piece), rows.part(piece, length))
	}
	r.call(&r.combine, interval{0, count}, out, partials)
	memory.Return(partials, count*r.pieceBytes())
}

func (l *launch) row(partials unsafe.Pointer, piece int) unsafe.Pointer {
	return unsafe.Add(partials, piece*l.pieceBytes())
}
