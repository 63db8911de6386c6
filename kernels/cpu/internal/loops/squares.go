package loops

import (
	"cmp"
	"slices"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/expand"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// Where lanes run down the columns of a matrix, each element would be moved alone. But a tile that covers a few
// neighbouring columns can move a short run of each row at once, and transpose those in registers.

// mostOpenLines is how many lines of the cache a core can put together at once from stores that bypass it,
// also while it runs a second thread. With more, each part of a line goes to memory alone, several times as slowly.
const mostOpenLines = 4

// square is the accesses to as many neighbouring columns as one part of a vector has lanes, from left to right.
type square []*kernel.Node

// movesSquares reports whether the heads of a tile may make a square.
func (g *generator) movesSquares() bool {
	return g.Heads >= lir.UnzipBytes/4 && (g.Reduction == nil && len(g.ColumnLoads()) > 0 || g.DownColumns(g.Stores[0].Address))
}

// strideOf returns the distance between the lanes of a prepared access, if it is a gather and they are evenly spaced.
func strideOf(access *kernel.Node) *kernel.Node {
	index := access.Args[1]
	if access.Op != lir.Gather || index.Op != ir.Mul || !index.Args[0].IsVar(laneNumber) {
		return nil
	}
	stride := index.Args[1]
	if stride.Op == expand.Convert && stride.Args[0].Type == dtype.Int64 { // it was narrowed only to fit the lanes
		return stride.Args[0]
	}
	return stride
}

// knownStrideOf returns that distance in bytes, if it is a small constant. The lanes then need no register for their indices.
func knownStrideOf(access *kernel.Node) (bytes int32, known bool) {
	if stride := strideOf(access); stride != nil && stride.Op == ir.Literal && stride.Bits <= Tile {
		return int32(stride.Bits) * int32(storedType(access).Size()), true
	}
	return 0, false
}

// squaresOf returns the square of each access that is in one.
func (g *generator) squaresOf(accesses []*kernel.Node) map[*kernel.Node]square {
	found := map[*kernel.Node]square{}
	for _, first := range accesses {
		stride, t := strideOf(first), first.Type
		if stride == nil || g.varies(stride) || first.Args[3] != nil || storedType(first).Size() != t.Size() || g.lanes*t.Size() < lir.UnzipBytes {
			continue
		}
		var s square
		for offset := 0; offset < lir.UnzipBytes; offset += t.Size() {
			s = append(s, g.access(lir.Gather, t, storedType(first), first.Args[0], first.Args[1], displacement(first)+int64(offset), first.Args[2]))
		}
		if !slices.ContainsFunc(s, func(a *kernel.Node) bool { return found[a] != nil || !slices.Contains(accesses, a) }) {
			for _, a := range s {
				found[a] = s
			}
		}
	}
	return found
}

// stridedLoads lists the accesses of some formulas in a tile that may be read as squares.
func (g *generator) stridedLoads(tile []slot, formulas []*kernel.Node) (loads []*kernel.Node) {
	for _, s := range tile {
		for _, formula := range formulas {
			kernel.Walk(func(n *kernel.Node) {
				if strideOf(n) != nil && !g.readsOutput(n) {
					loads = append(loads, n)
				}
			}, g.prepare(g.at(s, formula), s.count))
		}
	}
	return loads
}

// noteSquares finds the squares that a tile of a map reads, and prefetches for them. Call end once the tile is emitted.
func (g *generator) noteSquares(tile []slot) (end func()) {
	if g.Reduction != nil || !g.movesSquares() {
		return func() {}
	}
	var values []*kernel.Node
	for _, store := range g.Stores {
		values = append(values, store.Value)
	}
	loads := g.stridedLoads(tile, values)
	g.squares = g.squaresOf(loads)
	for _, load := range loads {
		if s := g.squares[load]; s != nil && s[0] == load {
			g.prefetchSquare(s)
		}
	}
	return func() { g.squares = nil }
}

// prefetchSquare asks for as many bytes as a square has, among later rows. It takes those in the order of memory,
// which the processor's own prefetcher can follow. Long rows are streams of their own, and need no help.
func (g *generator) prefetchSquare(s square) {
	const mostBytes = 16 << 10
	k, first, size := &g.b, s[0], s[0].Type.Size()
	rows := k.Op(ir.Mul, k.Cast(dtype.Int64, strideOf(first)), g.int(g.lanes))
	short := k.Op(ir.Min, k.Op(ir.Max, k.Op(ir.Sub, g.int(mostBytes/size), rows), g.int(0)), g.int(1)) // 1 or 0
	g.skipping(lir.Inst{Cond: lir.Equal, Args: args{g.general(g.legalise(k.Op(ir.Mul, short, k.Op(ir.And, g.word(g.Prefetching()), g.int(nest.PrefetchColumns)))))}}, g.detached(func() {
		later := g.access(lir.Advance, dtype.Int64, first.Type, first.Args[0], g.legalise(k.Op(ir.Add, rows, g.int(g.streamAhead()/size))), 0)
		passed := k.Op(ir.Mul, g.variable(g.along-1), g.int(g.lanes-1))
		for skip := 0; skip < g.lanes*lir.UnzipBytes; skip += g.unit.LineBytes {
			g.emit(g.addressing(lir.Prefetch, g.access(lir.ReadSplat, first.Type, first.Type, later, passed, int64(skip))))
		}
	}))
}

// runOf addresses the run of elements that lies in one part of the i-th vector of a square, before that is transposed.
func (g *generator) runOf(op ir.Op, s square, base *kernel.Node, part, i int) lir.Inst {
	first := s[0]
	if stride, known := knownStrideOf(first); known {
		row := int64(part*len(s) + i)
		return g.onPart(g.addressing(op, g.access(lir.ReadSplat, first.Type, storedType(first), base, g.int(0), displacement(first)+row*int64(stride))), part)
	}
	if part > 0 { // so that the parts share the registers of their indices
		base = g.access(lir.Advance, dtype.Int64, storedType(first), base, g.rowsOf(first, part*len(s)), 0)
	}
	return g.onPart(g.addressing(op, g.runOfRow(first, base, i)), part)
}

// onPart makes an instruction move one part of a vector. The first is a short vector of its own.
func (g *generator) onPart(in lir.Inst, part int) lir.Inst {
	if in.Lanes, in.Lane = uint8(g.lanes), uint8(part); part == 0 {
		in.Lanes = uint8(lir.UnzipBytes / in.Type.Size())
	}
	return in
}

// runOfRow is the start of a run, some rows past base.
func (g *generator) runOfRow(first, base *kernel.Node, row int) *kernel.Node {
	return g.access(lir.ReadSplat, first.Type, storedType(first), base, g.rowsOf(first, row), displacement(first))
}

// rowsOf is the number of elements in some rows of a square.
func (g *generator) rowsOf(first *kernel.Node, count int) *kernel.Node {
	return g.legalise(g.b.Op(ir.Mul, g.b.Cast(dtype.Int64, strideOf(first)), g.int(count)))
}

// readSquare reads all columns of the square of an access, and returns its own.
func (g *generator) readSquare(access *kernel.Node) lir.Value {
	s := g.squares[access]
	runs := make([]lir.Value, len(s))
	for i := range runs {
		runs[i] = g.define(g.runOf(lir.Read, s, access.Args[0], 0, i))
		for part := 1; part < g.lanes/len(s); part++ {
			in := g.runOf(lir.ReadPart, s, access.Args[0], part, i)
			in.Args[3] = runs[i]
			runs[i] = g.define(in)
		}
	}
	columns := g.transposed(runs, access.Type)
	for i, column := range columns {
		g.scope.remember(g.useOf(s[i], inNatural), column)
	}
	return columns[slices.Index(s, access)]
}

// squaresCoverRows reports whether the accesses of a tile are all in squares, which have a run of each row.
func (g *generator) squaresCoverRows(accesses []*kernel.Node, squares map[*kernel.Node]square) bool {
	return len(squares) == len(accesses) && g.fillsOneVector()
}

func (g *generator) fillsOneVector() bool { return g.Class.Exact() && g.Class.Most == g.lanes }

// headsOfALine returns how many heads fill a line of the cache, if a map stores them in single squares, or else 0.
func (g *generator) headsOfALine() int {
	heads, _ := g.headsAtOnce()
	size := g.Operands[0].Type.Size()
	plainMap := g.Reduction == nil && !g.InOrder() && len(g.Stores) == 1
	if !plainMap || !g.mayStream(0) || !g.DownColumns(g.Stores[0].Address) || !g.fillsOneVector() || heads*size != lir.UnzipBytes {
		return 0
	}
	return g.unit.LineBytes / size
}

// storeSquares lets squares that cover all rows bypass the cache, if that leaves few lines half written: each row must
// get a whole line, or the rows be so short that they share theirs.
func (g *generator) storeSquares(accesses []*kernel.Node, values []lir.Value, squares map[*kernel.Node]square, cached func()) {
	// The heads may run backwards, so the first in memory need not be the first of the tile.
	first := slices.MinFunc(accesses, func(a, b *kernel.Node) int { return cmp.Compare(displacement(a), displacement(b)) })
	step, alignment := g.rowsOf(first, first.Type.Size()), len(accesses)*first.Type.Size()
	switch alignment {
	case g.unit.LineBytes:
	case lir.UnzipBytes:
		tooLong := g.b.Op(ir.Sub, g.b.Op(ir.Max, step, g.b.Op(ir.Sub, g.int(0), step)), g.int(mostOpenLines*g.unit.LineBytes/g.lanes))
		step = g.b.Op(ir.Or, step, g.b.Op(ir.Min, g.b.Op(ir.Max, tooLong, g.int(0)), g.int(1)))
	default:
		cached()
		return
	}
	g.ifStreaming(g.addressing(lir.Advance, g.runOfRow(first, first.Args[0], 0)), step, int64(alignment), cached, func() {
		var rows [][]lir.Inst
		forEachSquare(accesses, squares, func(s square) { rows = append(rows, g.runsToWrite(s, accesses, values, true)) })
		for row := range g.lanes {
			for _, runs := range rows {
				g.emit(runs[row])
			}
		}
	})
}

// writeSquares writes those of some values whose accesses are in squares.
func (g *generator) writeSquares(accesses []*kernel.Node, values []lir.Value, squares map[*kernel.Node]square) {
	forEachSquare(accesses, squares, func(s square) {
		g.prefetchSquare(s)
		g.emit(g.runsToWrite(s, accesses, values, false)...)
	})
}

func forEachSquare(accesses []*kernel.Node, squares map[*kernel.Node]square, do func(square)) {
	for _, first := range accesses {
		if s := squares[first]; s != nil && s[0] == first {
			do(s)
		}
	}
}

// runsToWrite transposes the values of a square, and returns the store for each of its rows.
func (g *generator) runsToWrite(s square, accesses []*kernel.Node, values []lir.Value, streamed bool) (stores []lir.Inst) {
	var columns []lir.Value
	for _, access := range s {
		columns = append(columns, values[slices.Index(accesses, access)])
	}
	runs := g.transposed(columns, s[0].Type)
	for lane := range g.lanes {
		op := lir.WritePart
		if streamed {
			op = lir.Stream
		} else if lane < len(s) {
			op = lir.Write
		}
		in := g.runOf(op, s, s[0].Args[0], lane/len(s), lane%len(s))
		in.Args[3] = runs[lane%len(s)]
		stores = append(stores, in)
	}
	return stores
}

// transposed swaps the place of a lane within its part for the place of its vector.
func (g *generator) transposed(vectors []lir.Value, t dtype.Type) []lir.Value {
	for left := len(vectors); left > 1; left /= 2 {
		var next []lir.Value
		for side := range uint8(2) {
			for pair := range slices.Chunk(vectors, 2) {
				next = append(next, g.define(lir.Inst{Op: lir.Unzip, Type: t, Lanes: uint8(g.lanes), Args: args{pair[0], pair[1]}, Imm: 1, Lane: side}))
			}
		}
		vectors = next
	}
	return vectors
}
