package x86

import (
	"math"
	"slices"
	"sync"

	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/kernels/cpu/internal/asm"
	"github.com/skiff/skiff/kernels/cpu/internal/gemm"
)

// The general registers of a micro-kernel. The first three arrive from the caller.
const (
	gemmOperands, gemmWords, gemmMasks = asm.RDI, asm.RSI, asm.RDX

	tileA, tileC          = asm.RDX, asm.RDI // where the current tile starts
	rowStep, threeRowStep = asm.RAX, asm.RCX // of A
	rowOfB, wanted        = asm.RBX, asm.R8
	termsLeft, stepOfB    = asm.R9, asm.R10
	startOfB, later       = asm.R14, asm.R15

	columnStep = threeRowStep // of an A that is stored by columns
	panelsLeft = asm.R13      // a tile as wide as a panel has no third quad
)

// quads each point to the first of four rows of A.
var quads = [...]asm.Reg{asm.R11, asm.R12, asm.R13}

const (
	lineBytes = 64
	tailMask  = asm.Reg(1) // k1
)

// BenchmarkGemm chose these.
const (
	// An A that is stored by columns is prefetched so many bytes down each, and so many columns ahead.
	downColumn, columnsAhead = 128, 8
	// nearBlock is the size of a block of B that stays in any first-level cache.
	nearBlock = 24 << 10
)

// laneMasks is a line of ones and then a line of zeros, so that it holds every mask of the first lanes.
var laneMasks = append(slices.Repeat([]uint64{math.MaxUint64}, lineBytes/8), make([]uint64, lineBytes/8)...)

// gemmOps are the instructions of a micro-kernel, by the size of an element.
var gemmOps = map[int]struct{ load, store, maskedLoad, maskedStore, broadcast, toMask, mul, fma, fmaOfElement, add asm.VectorOp }{
	4: {asm.VMOVUPS, asm.VMOVUPS_STORE, asm.VMASKMOVPS, asm.VMASKMOVPS_STORE, asm.VBROADCASTSS, asm.VPMOVD2M, asm.VMULPS, asm.VFMADD231PS, asm.VFMADD231PS_BCST, asm.VADDPS},
	8: {asm.VMOVUPD, asm.VMOVUPD_STORE, asm.VMASKMOVPD, asm.VMASKMOVPD_STORE, asm.VBROADCASTSD, asm.VPMOVQ2M, asm.VMULPD, asm.VFMADD231PD, asm.VFMADD231PD_BCST, asm.VADDPD},
}

// tileShape is what tells micro-kernels apart.
type tileShape struct {
	vectors, vectorBytes int
	masked               bool // the last vector of a row is not full
}

// GemmKernels generates a micro-kernel for each number of vectors in a row of a tile.
func (t target) GemmKernels(element dtype.Type) (_ *gemm.Kernels, err error) {
	size, widest, accumulators := element.Size(), 2, 12
	if t.avx512 {
		widest, accumulators = 4, 24
	}
	generator := func(shape tileShape) *microKernel {
		return &microKernel{Assembler: t.assembler(), tileShape: shape, avx512: t.avx512, size: size, spare: asm.Reg(accumulators)}
	}
	all := &gemm.Kernels{Lanes: t.VectorBytes() / size, TileRows: accumulators / widest, Across: math.MaxInt, AddsBias: true}
	if t.avx512 { // whose tile takes in B twice as fast
		all.Across = nearBlock / size
	}
	all.Skipper = sync.OnceValues(func() (*gemm.Skipper, error) { return t.skipper(element) })
	made := map[tileShape]gemm.Kernel{}
	for bytes := size; bytes <= widest*t.VectorBytes(); bytes += size {
		vectorBytes := t.VectorBytes()
		if bytes <= 32 { // some processors take twice as long over a vector of 64 bytes, or over a masked store
			vectorBytes = max(16, (bytes+15)&^15)
		}
		shape := tileShape{(bytes + vectorBytes - 1) / vectorBytes, vectorBytes, bytes%vectorBytes != 0}
		if made[shape] == nil {
			g, rows := generator(shape), min(4*len(quads), accumulators/shape.vectors)
			if g.wide = bytes == widest*t.VectorBytes(); shape.masked {
				g.maskColumns()
			}
			if made[shape], err = gemm.Load(g.generateOuterProducts(rows), element, &laneMasks[0]); err != nil {
				return nil, err
			}
		}
		all.ByWidth = append(all.ByWidth, made[shape])
	}
	whole, half := tileShape{vectors: 1, vectorBytes: t.VectorBytes()}, tileShape{vectorBytes: 2 * gemm.SquareBytes}
	for kernel, code := range map[*gemm.Kernel][]byte{
		&all.Dots:       generator(whole).generateDots(),
		&all.CopyPanels: generator(whole).generateCopy(widest * t.VectorBytes()),
		&all.CopyBands:  generator(half).generateCopy(gemm.BandGrain * size),
		&all.Transpose:  generator(half).generateTranspose(),
	} {
		if *kernel, err = gemm.Load(code, element, &laneMasks[0]); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// microKernel generates the code of a gemm.Kernel.
type microKernel struct {
	asm.Assembler
	tileShape
	avx512 bool
	size   int
	spare  asm.Reg // the first vector register after the accumulators

	wide      bool // a tile is as wide as a panel
	byColumns bool // the code being generated is for an A whose columns are contiguous
}

func gemmWord(i int) asm.Operand { return asm.At(gemmWords, int32(8*i)) }

// The vector registers. The first of B holds alpha, and then beta, once a tile is summed.
func (g *microKernel) sum(row, v int) asm.Reg { return asm.Reg(row*g.vectors + v) }
func (g *microKernel) ofA() asm.Reg           { return g.spare }
func (g *microKernel) laneMask() asm.Reg      { return g.spare + 1 }
func (g *microKernel) ofB(v int) asm.Reg      { return g.spare + 2 + asm.Reg(v) }

// generateOuterProducts returns the code of one of gemm.Kernels.ByWidth. It has a body for each layout of A, so that
// the stride of one element is a constant in both.
func (g *microKernel) generateOuterProducts(tallest int) []byte {
	tile := func(rows int) { g.eachPanel(func() { g.outerProducts(rows, rows == tallest) }) }
	byColumns := g.NewLabel()
	g.enter()
	g.Scalar(asm.MOV, later, gemmWord(gemm.WordLater))
	g.Scalar(asm.MOV, stepOfB, gemmWord(gemm.WordBRow))
	g.ScalarImm(asm.CMP, gemmWord(gemm.WordACol), int32(g.size))
	g.Jump(asm.NotEqual, byColumns)
	g.cover(tallest, tile)
	g.Bind(byColumns)
	g.byColumns = true
	g.Scalar(asm.MOV, columnStep, gemmWord(gemm.WordACol))
	g.cover(tallest, tile)
	return g.Code()
}

func (g *microKernel) enter() {
	g.Scalar(asm.MOV, tileA, asm.At(gemmOperands, 8*gemm.OperandA))
	g.Scalar(asm.MOV, startOfB, asm.At(gemmOperands, 8*gemm.OperandB))
	g.Scalar(asm.MOV, tileC, asm.At(gemmOperands, 8*gemm.OperandC))
	g.Scalar(asm.MOV, rowStep, gemmWord(gemm.WordARow))
	g.Scalar(asm.LEA, threeRowStep, asm.Indexed(rowStep, rowStep, 2, 0))
}

// cover computes the strip with the tallest tiles, and what they leave with ever lower ones, and returns.
func (g *microKernel) cover(tallest int, tile func(rows int)) {
	g.tiles(tallest, tile)
	for _, rows := range [...]int{8, 4, 3, 2, 1} {
		if rows < tallest {
			g.tiles(rows, tile)
		}
	}
	g.leave()
}

func (g *microKernel) leave() {
	g.VZeroUpper()
	g.Ret()
}

// maskColumns is maskTail for a row of the strip.
func (g *microKernel) maskColumns() {
	g.MulImm(asm.RAX, gemmWord(gemm.WordCols), int32(-g.size))
	g.maskTail()
}

// maskTail makes the mask of the last vector of a run, whose length in bytes is −RAX.
func (g *microKernel) maskTail() {
	g.op(asm.VMOVUPS, g.laneMask(), 0, asm.Indexed(gemmMasks, asm.RAX, 1, int32(lineBytes+(g.vectors-1)*g.vectorBytes)))
	if g.avx512 {
		g.op(gemmOps[g.size].toMask, tailMask, 0, asm.R(g.laneMask()))
	}
}

// tiles computes tiles of some rows for as long as that many are left.
func (g *microKernel) tiles(rows int, tile func(rows int)) {
	next, done := g.NewLabel(), g.NewLabel()
	g.Bind(next)
	g.ScalarImm(asm.CMP, gemmWord(gemm.WordRows), int32(rows))
	g.Jump(asm.Less, done)
	tile(rows)
	g.MulImm(wanted, gemmWord(gemm.WordCRow), int32(rows))
	g.Scalar(asm.ADD, tileC, asm.R(wanted))
	g.MulImm(wanted, asm.R(rowStep), int32(rows))
	g.Scalar(asm.ADD, tileA, asm.R(wanted))
	g.ScalarImm(asm.SUB, gemmWord(gemm.WordRows), int32(rows))
	g.Jump(asm.Always, next)
	g.Bind(done)
}

// eachPanel computes a tile, and those to its right if the call has more panels.
func (g *microKernel) eachPanel(tile func()) {
	if !g.wide {
		tile()
		return
	}
	next, done, bytes := g.NewLabel(), g.NewLabel(), int32(g.vectors*g.vectorBytes)
	g.Scalar(asm.MOV, panelsLeft, gemmWord(gemm.WordMorePanels))
	g.Bind(next)
	tile()
	g.ScalarImm(asm.SUB, asm.R(panelsLeft), 1)
	g.Jump(asm.Less, done)
	g.Scalar(asm.ADD, startOfB, gemmWord(gemm.WordPanelStep))
	g.ScalarImm(asm.ADD, asm.R(tileC), bytes)
	g.Jump(asm.Always, next)
	g.Bind(done)
	g.MulImm(wanted, gemmWord(gemm.WordMorePanels), bytes)
	g.Scalar(asm.SUB, tileC, asm.R(wanted))
	g.Scalar(asm.MOV, wanted, gemmWord(gemm.WordMorePanels))
	g.Scalar(asm.IMUL, wanted, gemmWord(gemm.WordPanelStep))
	g.Scalar(asm.SUB, startOfB, asm.R(wanted))
}

func (g *microKernel) startTile(rows int) {
	g.Scalar(asm.MOV, rowOfB, asm.R(startOfB))
	g.Scalar(asm.MOV, quads[0], asm.R(tileA))
	for q := 1; 4*q < rows && !g.byColumns; q++ {
		g.Scalar(asm.LEA, quads[q], asm.Indexed(quads[q-1], rowStep, 4, 0))
	}
	g.clearSums(rows)
}

func (g *microKernel) clearSums(rows int) {
	for sum := range g.sum(rows, 0) {
		g.clear(sum)
	}
}

func (g *microKernel) clear(reg asm.Reg) { g.op(asm.VXORPS, reg, reg, asm.R(reg)) }

// inRowOfA is some bytes past the address that the quads have reached in a row of the tile.
func inRowOfA(row int, bytes int32) asm.Operand {
	quad := quads[row/4]
	return [...]asm.Operand{
		asm.At(quad, bytes), asm.Indexed(quad, rowStep, 1, bytes), asm.Indexed(quad, rowStep, 2, bytes), asm.Indexed(quad, threeRowStep, 1, bytes),
	}[row%4]
}

// outerProducts computes a tile as a sum of columns of A times rows of B. Only the tallest has another below it to prefetch for.
func (g *microKernel) outerProducts(rows int, tallest bool) {
	g.startTile(rows)
	g.Scalar(asm.MOV, wanted, asm.R(tileC))
	for range rows {
		for at := 0; at < 2*g.vectors*g.vectorBytes; at += lineBytes { // this tile of C, and the next to its right
			g.PrefetchL2(asm.At(wanted, int32(at+g.vectorBytes-1)))
		}
		g.Scalar(asm.ADD, wanted, gemmWord(gemm.WordCRow))
	}
	g.Scalar(asm.MOV, termsLeft, gemmWord(gemm.WordDepth))
	if tallest {
		g.forTerms(g.run(), func() { g.addTerms(rows, g.run()) })
	}
	g.forTerms(1, func() { g.addTerms(rows, 1) })
	g.finishTile(rows, g.read, g.write)
}

func (g *microKernel) run() int { return gemm.RunOfTerms(g.byColumns, g.size) }

// forTerms runs body for as long as some terms are left, and counts them off.
func (g *microKernel) forTerms(count int, body func()) {
	next, done := g.NewLabel(), g.NewLabel()
	g.ScalarImm(asm.CMP, asm.R(termsLeft), int32(count))
	g.Jump(asm.Less, done)
	g.Bind(next)
	body()
	g.ScalarImm(asm.SUB, asm.R(termsLeft), int32(count))
	g.ScalarImm(asm.CMP, asm.R(termsLeft), int32(count))
	g.Jump(asm.GreaterEqual, next)
	g.Bind(done)
}

// repeat runs body at least once, and takes a step off a counter each time, until nothing is left of it.
func (g *microKernel) repeat(counter asm.Operand, step int, body func()) {
	next := g.NewLabel()
	g.Bind(next)
	body()
	g.ScalarImm(asm.SUB, counter, int32(step))
	g.Jump(asm.Greater, next)
}

// addTerms adds the outer products of some columns of A and rows of B to the tile.
func (g *microKernel) addTerms(rows, count int) {
	for term := range count {
		if count > 1 {
			g.prefetchAt(term, rows)
		}
		for v := range g.vectors {
			g.read(g.ofB(v), rowOfB, v)
		}
		for row := range rows {
			if g.byColumns {
				g.addToRow(row, asm.At(quads[0], int32(row*g.size)))
			} else {
				g.addToRow(row, inRowOfA(row, int32(term*g.size)))
			}
		}
		g.Scalar(asm.ADD, rowOfB, asm.R(stepOfB))
		if g.byColumns {
			g.Scalar(asm.ADD, quads[0], asm.R(columnStep))
		}
	}
	for q := 0; 4*q < rows && !g.byColumns; q++ {
		g.ScalarImm(asm.ADD, asm.R(quads[q]), int32(count*g.size))
	}
}

// addToRow adds an element of A times the row of B that is in registers.
func (g *microKernel) addToRow(row int, element asm.Operand) {
	if g.avx512 && g.vectors == 1 { // an element that is used once needs no register
		g.op(gemmOps[g.size].fmaOfElement, g.sum(row, 0), g.ofB(0), element)
		return
	}
	g.broadcast(g.ofA(), element)
	for v := range g.vectors {
		g.op(gemmOps[g.size].fma, g.sum(row, v), g.ofA(), asm.R(g.ofB(v)))
	}
}

// prefetchAt emits the prefetches that fall to one term of a run.
func (g *microKernel) prefetchAt(term, rows int) {
	spareLoads := g.vectors > 1 // a narrower tile is bound by its loads already
	if spareLoads && term%2 == 1 {
		g.PrefetchL2(asm.At(later, 0))
		g.Scalar(asm.ADD, later, gemmWord(gemm.WordLaterStep))
	}
	if spareLoads && term == g.run()-1 {
		g.Scalar(asm.ADD, later, gemmWord(gemm.WordLaterSkip))
		g.Scalar(asm.CMP, later, gemmWord(gemm.WordLaterEnd))
		g.CMov(asm.AboveEqual, later, gemmWord(gemm.WordLaterEnd))
	}
	if g.byColumns {
		if g.PrefetchL2(asm.At(quads[0], downColumn)); spareLoads {
			g.Prefetch(asm.Indexed(quads[0], columnStep, columnsAhead, int32((rows-1)*g.size)))
		}
		return
	}
	if term == 0 {
		g.MulImm(wanted, asm.R(rowStep), int32(rows))
		g.Scalar(asm.ADD, wanted, asm.R(quads[0]))
	}
	for range (term+1)*rows/g.run() - term*rows/g.run() { // a run covers a line of each row of the tile below
		g.PrefetchL2(asm.At(wanted, 0))
		g.Scalar(asm.ADD, wanted, asm.R(rowStep))
	}
}

// finishTile writes alpha·sum + beta·C + bias.
func (g *microKernel) finishTile(rows int, read, write func(reg, row asm.Reg, v int)) {
	ops, alpha, beta, old := gemmOps[g.size], g.ofB(0), g.ofB(0), g.ofA()
	eachVector := func(do func(sum asm.Reg, v int)) {
		g.Scalar(asm.MOV, wanted, asm.R(tileC))
		for row := range rows {
			for v := range g.vectors {
				do(g.sum(row, v), v)
			}
			if row < rows-1 {
				g.Scalar(asm.ADD, wanted, gemmWord(gemm.WordCRow))
			}
		}
	}
	unlessZero := func(word int, body func()) {
		skip := g.NewLabel()
		g.ScalarImm(asm.CMP, gemmWord(word), 0)
		g.Jump(asm.Equal, skip)
		body()
		g.Bind(skip)
	}
	unlessZero(gemm.WordScales, func() {
		g.broadcast(alpha, gemmWord(gemm.WordAlpha))
		for sum := range g.sum(rows, 0) {
			g.op(ops.mul, sum, sum, asm.R(alpha))
		}
	})
	unlessZero(gemm.WordBeta, func() {
		g.broadcast(beta, gemmWord(gemm.WordBeta))
		eachVector(func(sum asm.Reg, v int) {
			read(old, wanted, v)
			g.op(ops.fma, sum, beta, asm.R(old))
		})
	})
	unlessZero(gemm.WordBias, func() {
		g.Scalar(asm.MOV, wanted, gemmWord(gemm.WordBias))
		if g.wide { // move on by the panels that are done
			g.Scalar(asm.MOV, termsLeft, gemmWord(gemm.WordMorePanels))
			g.Scalar(asm.SUB, termsLeft, asm.R(panelsLeft))
			g.MulImm(termsLeft, asm.R(termsLeft), int32(g.vectors*g.vectorBytes))
			g.Scalar(asm.ADD, wanted, asm.R(termsLeft))
		}
		for v := range g.vectors {
			read(old, wanted, v)
			for row := range rows {
				g.op(ops.add, g.sum(row, v), g.sum(row, v), asm.R(old))
			}
		}
	})
	// The stores come last, since a masked one would stall the load of the next row.
	eachVector(func(sum asm.Reg, v int) { write(sum, wanted, v) })
}

// broadcast fills at least 32 bytes, since there is no narrower form for float64.
func (g *microKernel) broadcast(to asm.Reg, from asm.Operand) {
	g.vector(gemmOps[g.size].broadcast, to, 0, from, max(g.vectorBytes, 32))
}

func (g *microKernel) read(to, row asm.Reg, v int) {
	g.move(gemmOps[g.size].load, gemmOps[g.size].maskedLoad, to, asm.At(row, int32(v*g.vectorBytes)), g.masked && v == g.vectors-1)
}

func (g *microKernel) write(from, row asm.Reg, v int) {
	g.move(gemmOps[g.size].store, gemmOps[g.size].maskedStore, from, asm.At(row, int32(v*g.vectorBytes)), g.masked && v == g.vectors-1)
}

// move transfers a vector. If masked, it leaves alone what lies past the mask, and loads zeros for it.
func (g *microKernel) move(plain, maskedInAVX2 asm.VectorOp, reg asm.Reg, at asm.Operand, masked bool) {
	in := asm.Inst{Op: plain, Size: g.vectorBytes, Reg: reg, RM: at}
	switch {
	case !masked:
	case g.avx512:
		in.Mask, in.Zero = tailMask, plain == gemmOps[g.size].load
	default:
		in.Op, in.Src = maskedInAVX2, g.laneMask()
	}
	g.Vector(in)
}

func (g *microKernel) op(op asm.VectorOp, reg, src asm.Reg, rm asm.Operand) {
	g.vector(op, reg, src, rm, g.vectorBytes)
}

func (g *microKernel) vector(op asm.VectorOp, reg, src asm.Reg, rm asm.Operand, bytes int) {
	g.Vector(asm.Inst{Op: op, Size: bytes, Reg: reg, Src: src, RM: rm})
}
