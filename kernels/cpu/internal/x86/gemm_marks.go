package x86

import (
	"math/bits"

	"github.com/skiff/skiff/kernels/cpu/internal/asm"
	"github.com/skiff/skiff/kernels/cpu/internal/gemm"
)

// Marks are made from the last term to the first, each shifting the others up. Their vectors are AVX2's on both targets.

// markOps are the instructions that make them, by the size of an element.
var markOps = map[int]struct{ compare, add, subtract asm.VectorOp }{
	4: {asm.VCMPPS, asm.VPADDD, asm.VPSUBD},
	8: {asm.VCMPPD, asm.VPADDQ, asm.VPSUBQ},
}

// enterMarking masks the last vector of some elements, and leaves the number of the vectors before it in a word.
func (g *microKernel) enterMarking(word int) {
	lanes := g.vectorBytes / g.size
	g.ScalarImm(asm.SUB, gemmWord(word), 1)
	g.Scalar(asm.MOV, wanted, gemmWord(word))
	g.ScalarImm(asm.SHR, gemmWord(word), int32(bits.TrailingZeros(uint(lanes))))
	g.ScalarImm(asm.AND, asm.R(wanted), int32(lanes-1))
	g.ScalarImm(asm.ADD, asm.R(wanted), 1)
	g.MulImm(asm.RAX, asm.R(wanted), int32(-g.size))
	g.maskTail()
	g.enter()
	g.Scalar(asm.MOV, marks, asm.R(stretch))
	g.clear(g.ofB(0))
}

// compare fills the lanes of ofA whose elements are not zero.
func (g *microKernel) compare(at asm.Operand, masked bool) {
	if masked {
		g.move(gemmOps[g.size].load, gemmOps[g.size].maskedLoad, g.ofA(), at, true)
		at = asm.R(g.ofA())
	}
	g.Vector(asm.Inst{Op: markOps[g.size].compare, Size: g.vectorBytes, Reg: g.ofA(), Src: g.ofB(0), RM: at, Imm: notEqual})
}

// markRows is gemm.Skipper.MarkRows. A whole stretch has code of its own, without a loop along the row.
func (g *microKernel) markRows() {
	lanes := g.vectorBytes / g.size
	start := func(at asm.Operand, masked bool) {
		g.compare(at, masked)
		g.SignBits(marked, g.ofA(), g.size)
	}
	add := func(at asm.Operand) {
		g.compare(at, false)
		g.SignBits(wanted, g.ofA(), g.size)
		g.ScalarImm(asm.SHL, asm.R(marked), int32(lanes))
		g.Scalar(asm.OR, marked, asm.R(wanted))
	}
	whole := func() {
		last := gemm.StretchDepth*g.size - g.vectorBytes
		start(asm.At(tileA, int32(last)), false)
		for at := last - g.vectorBytes; at >= 0; at -= g.vectorBytes {
			add(asm.At(tileA, int32(at)))
		}
	}
	shorter := func() {
		next, done := g.NewLabel(), g.NewLabel()
		g.MulImm(place, gemmWord(gemm.WordDepth), int32(g.vectorBytes))
		start(asm.Indexed(tileA, place, 1, 0), true)
		g.Bind(next)
		g.ScalarImm(asm.SUB, asm.R(place), int32(g.vectorBytes))
		g.Jump(asm.Less, done)
		add(asm.Indexed(tileA, place, 1, 0))
		g.Jump(asm.Always, next)
		g.Bind(done)
	}
	g.Scalar(asm.MOV, sumsAt, gemmWord(gemm.WordDepth))
	g.ScalarImm(asm.SUB, asm.R(sumsAt), gemm.StretchDepth)
	g.enterMarking(gemm.WordDepth)
	g.repeat(gemmWord(gemm.WordRows), 1, func() {
		g.ifZero(asm.R(sumsAt), whole, shorter)
		if g.size == 8 {
			g.Scalar(asm.STORE, marked, asm.At(marks, 0))
		} else {
			g.Scalar(asm.STOREL, marked, asm.At(marks, 0))
			g.ScalarImm(asm.SHR, asm.R(marked), 32)
			g.Scalar(asm.STOREL, marked, asm.At(marks, highHalves))
		}
		g.ScalarImm(asm.ADD, asm.R(marks), int32(g.size))
		g.Scalar(asm.ADD, tileA, asm.R(rowStep))
	})
}

// markColumns is gemm.Skipper.MarkColumns. Each lane collects the marks of one row.
func (g *microKernel) markColumns() {
	g.enterMarking(gemm.WordRows)
	g.Scalar(asm.MOV, columnStep, gemmWord(gemm.WordACol))
	g.Scalar(asm.MOV, wanted, gemmWord(gemm.WordDepth))
	g.Scalar(asm.IMUL, wanted, asm.R(columnStep))
	g.Scalar(asm.ADD, tileA, asm.R(wanted))
	for _, vectors := range [...]int{8, 4, 2, 1} {
		next, done := g.NewLabel(), g.NewLabel()
		g.Bind(next)
		g.ScalarImm(asm.CMP, gemmWord(gemm.WordRows), int32(vectors-1))
		g.Jump(asm.Less, done)
		g.vectors = vectors
		g.markVectorsOfRows()
		g.ScalarImm(asm.SUB, gemmWord(gemm.WordRows), int32(vectors))
		g.Jump(asm.Always, next)
		g.Bind(done)
	}
}

// markVectorsOfRows goes back from the column after the last. Its last vector is masked if no rows follow.
func (g *microKernel) markVectorsOfRows() {
	ops := markOps[g.size]
	g.Scalar(asm.MOV, rowOfB, asm.R(tileA))
	g.Scalar(asm.MOV, termsLeft, gemmWord(gemm.WordDepth))
	g.clearSums(1)
	downTo := func(first int32, half int32) {
		loop := func(masked bool) func() {
			return func() {
				next, done := g.NewLabel(), g.NewLabel()
				g.Bind(next)
				g.ScalarImm(asm.CMP, asm.R(termsLeft), first)
				g.Jump(asm.LessEqual, done)
				g.Scalar(asm.SUB, rowOfB, asm.R(columnStep))
				g.eachSum(func(sum asm.Reg, at int32) {
					g.compare(asm.At(rowOfB, at), masked && int(sum) == g.vectors-1)
					g.op(ops.add, sum, sum, asm.R(sum))
					g.op(ops.subtract, sum, sum, asm.R(g.ofA()))
				})
				g.ScalarImm(asm.SUB, asm.R(termsLeft), 1)
				g.Jump(asm.Always, next)
				g.Bind(done)
			}
		}
		g.Scalar(asm.MOV, wanted, gemmWord(gemm.WordRows))
		g.ScalarImm(asm.SUB, asm.R(wanted), int32(g.vectors-1))
		g.ifZero(asm.R(wanted), loop(true), loop(false))
		g.eachSum(func(sum asm.Reg, at int32) { g.op(asm.VMOVUPS_STORE, sum, 0, asm.At(marks, half+at)) })
	}
	if g.size == 4 { // the low half then shifts the high one out
		downTo(32, highHalves)
	}
	downTo(0, 0)
	g.ScalarImm(asm.ADD, asm.R(tileA), int32(g.vectors*g.vectorBytes))
	g.ScalarImm(asm.ADD, asm.R(marks), int32(g.vectors*g.vectorBytes))
}
