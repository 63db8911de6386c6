package x86

import (
	"errors"
	"unsafe"

	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/kernels/cpu/internal/asm"
	"github.com/skiff/skiff/kernels/cpu/internal/gemm"
)

// The general registers of a gemm.Skipper, beside those of any micro-kernel.
const (
	stretch, marks, marked = asm.R11, asm.R12, asm.R13
	place, sumsAt          = asm.R9, asm.R10
)

var (
	panelWord     = asm.At(stretch, int32(unsafe.Offsetof(gemm.Stretch{}.Panel)))
	fromWord      = asm.At(stretch, int32(unsafe.Offsetof(gemm.Stretch{}.From)))
	toWord        = asm.At(stretch, int32(unsafe.Offsetof(gemm.Stretch{}.To)))
	aheadWord     = asm.At(stretch, int32(unsafe.Offsetof(gemm.Stretch{}.Ahead)))
	notFiniteWord = asm.At(stretch, int32(unsafe.Offsetof(gemm.Stretch{}.NotFinite)))
)

const (
	// highHalves is where those of float32's marks begin.
	highHalves = 4 * gemm.SkipRows
	// unrolledTerms of a row share a branch that is taken. BenchmarkZerosInAFactor chose it.
	unrolledTerms = 4
	// notEqual is the comparison that NaN passes too.
	notEqual = 4
)

// skipper generates the routines that leave out zeros. Each takes any number of elements in the last vector of a row.
func (t target) skipper(element dtype.Type) (*gemm.Skipper, error) {
	var failures error
	routine := func(t target, vectors int, generate func(*microKernel)) gemm.Kernel {
		shape := tileShape{vectors: vectors, vectorBytes: t.VectorBytes(), masked: true}
		g := &microKernel{Assembler: t.assembler(), tileShape: shape, avx512: t.avx512, size: element.Size(), spare: mostSums}
		g.Scalar(asm.MOV, stretch, gemmWord(gemm.WordStretch))
		generate(g)
		g.leave()
		kernel, err := gemm.Load(g.Code(), element, &laneMasks[0])
		failures = errors.Join(failures, err)
		return kernel
	}
	widest, s := mostSums, &gemm.Skipper{VectorBytes: t.VectorBytes(), LeastGain: 1, ScalarShare: 1}
	if t.avx512 { // whose loads do not reach two in a cycle on all processors
		widest, s.LeastGain = 8, 1.1
		s.ScalarShare = 0.5 // some cores take such a vector in halves, and gain much where the others come out about even
	}
	s.MarkRows, s.MarkColumns = routine(target{}, 1, (*microKernel).markRows), routine(target{}, 1, (*microKernel).markColumns)
	for vectors := 1; vectors <= widest; vectors++ {
		s.Pack = append(s.Pack, routine(t, vectors, (*microKernel).packPanel))
		s.Multiply = append(s.Multiply, routine(t, vectors, (*microKernel).addMarkedTerms))
	}
	return s, failures
}

// mostSums leaves three vector registers of AVX2.
const mostSums = 13

// ifZero runs one of two branches.
func (g *microKernel) ifZero(word asm.Operand, then, otherwise func()) {
	other, done := g.NewLabel(), g.NewLabel()
	g.ScalarImm(asm.CMP, word, 0)
	g.Jump(asm.NotEqual, other)
	then()
	g.Jump(asm.Always, done)
	g.Bind(other)
	otherwise()
	g.Bind(done)
}

func (g *microKernel) eachSum(do func(sum asm.Reg, at int32)) {
	for v := range g.vectors {
		do(g.sum(0, v), int32(v*g.vectorBytes))
	}
}

// packPanel adds up zero times each element that it copies, which is NaN unless all are finite.
func (g *microKernel) packPanel() {
	ops, row, zero := gemmOps[g.size], g.ofA(), g.ofB(0)
	g.maskColumns()
	g.enter()
	g.Scalar(asm.MOV, wanted, panelWord)
	g.clear(zero)
	g.clearSums(1)
	g.Scalar(asm.MOV, termsLeft, gemmWord(gemm.WordDepth))
	g.repeat(asm.R(termsLeft), 1, func() {
		for v := range g.vectors {
			g.read(row, startOfB, v)
			g.op(ops.fma, g.sum(0, v), zero, asm.R(row))
			g.op(ops.store, row, 0, asm.At(wanted, int32(v*g.vectorBytes)))
		}
		g.Scalar(asm.ADD, startOfB, gemmWord(gemm.WordBRow))
		g.ScalarImm(asm.ADD, asm.R(wanted), int32(g.vectors*g.vectorBytes))
	})
	g.eachSum(func(sum asm.Reg, _ int32) { g.op(ops.add, zero, zero, asm.R(sum)) })
	g.addLanes(zero)
	g.Scalar(asm.STORE, termsLeft, notFiniteWord)
	g.vector(map[int]asm.VectorOp{4: asm.VMOVD_STORE, 8: asm.VMOVQ_STORE}[g.size], zero, 0, notFiniteWord, 16)
}

// addMarkedTerms computes one row after another.
func (g *microKernel) addMarkedTerms() {
	ops, rowBytes := gemmOps[g.size], int32(g.vectors*g.vectorBytes)
	g.maskColumns()
	g.enter()
	g.Scalar(asm.MOV, columnStep, gemmWord(gemm.WordACol))
	g.Scalar(asm.MOV, startOfB, panelWord)
	g.Scalar(asm.MOV, marks, asm.R(stretch))
	g.MovImm(sumsAt, 0)
	moveSums := func(op asm.VectorOp, word asm.Operand) func() {
		return func() {
			g.Scalar(asm.MOV, wanted, word)
			g.Scalar(asm.ADD, wanted, asm.R(sumsAt))
			g.eachSum(func(sum asm.Reg, at int32) { g.op(op, sum, 0, asm.At(wanted, at)) })
		}
	}
	row := func() {
		g.ifZero(fromWord, func() { g.clearSums(1) }, moveSums(ops.load, fromWord))
		g.addTermsOfRow()
		g.prefetchShare()
		g.takeMarks()
		g.ifZero(toWord, func() { g.finishTile(1, g.read, g.writeWholeIfFull) }, moveSums(ops.store, toWord))
		g.Scalar(asm.ADD, tileA, asm.R(rowStep))
		g.Scalar(asm.ADD, tileC, gemmWord(gemm.WordCRow))
		g.ScalarImm(asm.ADD, asm.R(sumsAt), rowBytes)
	}
	rows := func(byColumns bool) func() {
		return func() {
			g.byColumns = byColumns
			g.repeat(gemmWord(gemm.WordRows), 1, row)
		}
	}
	g.takeMarks()
	g.Scalar(asm.LEA, wanted, asm.At(columnStep, int32(-g.size)))
	g.ifZero(asm.R(wanted), rows(false), rows(true))
}

// addTermsOfRow takes the lowest mark until none is left. It clears that first, so the end is known before the arithmetic is done.
func (g *microKernel) addTermsOfRow() {
	next, done := g.NewLabel(), g.NewLabel()
	term := func() {
		element := asm.Indexed(tileA, place, g.size, 0)
		g.Scalar(asm.TZCNT, place, asm.R(marked))
		g.MulImm(rowOfB, asm.R(place), int32(g.vectors*g.vectorBytes))
		if g.byColumns {
			g.Scalar(asm.IMUL, place, asm.R(columnStep))
			element = asm.Indexed(tileA, place, 1, 0)
		}
		g.Scalar(asm.ADD, rowOfB, asm.R(startOfB))
		g.Scalar(asm.LEA, wanted, asm.At(marked, -1))
		g.Scalar(asm.AND, marked, asm.R(wanted))
		g.broadcast(g.ofA(), element)
		g.eachSum(func(sum asm.Reg, at int32) { g.op(gemmOps[g.size].fma, sum, g.ofA(), asm.At(rowOfB, at)) })
	}
	g.Scalar(asm.TEST, marked, asm.R(marked))
	g.Jump(asm.Equal, done)
	g.Align(32)
	g.Bind(next)
	for range unrolledTerms - 1 {
		term()
		g.Jump(asm.Equal, done)
	}
	term()
	g.Jump(asm.NotEqual, next)
	g.Bind(done)
}

// prefetchShare asks for a row's share of the stretch at Ahead.
func (g *microKernel) prefetchShare() {
	done, lines, perLine := g.NewLabel(), gemm.StretchDepth*g.size/lineBytes, lineBytes/g.size
	g.Scalar(asm.MOV, wanted, aheadWord)
	g.Scalar(asm.TEST, wanted, asm.R(wanted))
	g.Jump(asm.Equal, done)
	g.Scalar(asm.ADD, wanted, asm.R(tileA))
	if g.byColumns { // the rows that share a line take some terms each
		g.Scalar(asm.MOV, place, gemmWord(gemm.WordRows))
		g.ScalarImm(asm.AND, asm.R(place), int32(perLine-1))
		g.MulImm(place, asm.R(place), int32(lines))
		g.Scalar(asm.IMUL, place, asm.R(columnStep))
		g.Scalar(asm.ADD, wanted, asm.R(place))
	}
	for line := range lines {
		if g.byColumns {
			g.PrefetchL2(asm.At(wanted, 0))
			g.Scalar(asm.ADD, wanted, asm.R(columnStep))
		} else {
			g.PrefetchL2(asm.At(wanted, int32((line+1)*lineBytes-1)))
		}
	}
	g.Bind(done)
}

// takeMarks loads those of the next row. After the last, it reads a word too many, which is the stretch's own.
func (g *microKernel) takeMarks() {
	if g.size == 8 {
		g.Scalar(asm.MOV, marked, asm.At(marks, 0))
	} else {
		g.Scalar(asm.MOVL, marked, asm.At(marks, highHalves))
		g.Scalar(asm.MOVL, wanted, asm.At(marks, 0))
		g.ScalarImm(asm.SHL, asm.R(marked), 32)
		g.Scalar(asm.OR, marked, asm.R(wanted))
	}
	g.ScalarImm(asm.ADD, asm.R(marks), int32(g.size))
}

// writeWholeIfFull avoids a masked store where it can, as that is slow on some processors.
func (g *microKernel) writeWholeIfFull(from, row asm.Reg, v int) {
	if v < g.vectors-1 {
		g.write(from, row, v)
		return
	}
	g.Scalar(asm.MOV, place, gemmWord(gemm.WordCols))
	g.ScalarImm(asm.AND, asm.R(place), int32(g.vectorBytes/g.size-1))
	g.ifZero(asm.R(place), func() { g.op(gemmOps[g.size].store, from, 0, asm.At(row, int32(v*g.vectorBytes))) }, func() { g.write(from, row, v) })
}
