package x86

import (
	"github.com/skiff/skiff/kernels/cpu/internal/asm"
	"github.com/skiff/skiff/kernels/cpu/internal/gemm"
)

// dotRows is the number of sums that keep two multipliers of four cycles busy.
const dotRows = 8

// generateDots returns the code of gemm.Kernels.Dots.
func (g *microKernel) generateDots() []byte {
	g.MulImm(wanted, gemmWord(gemm.WordDepth), int32(g.size))
	g.ScalarImm(asm.AND, asm.R(wanted), int32(g.vectorBytes-1))
	g.MulImm(asm.RAX, asm.R(wanted), -1)
	g.maskTail()
	g.enter()
	g.cover(dotRows, g.dots)
	return g.Code()
}

// dots computes a tile of one column: whole vectors of terms first, and then the rest under the mask.
func (g *microKernel) dots(rows int) {
	g.startTile(rows)
	lanes := int32(g.vectorBytes / g.size)
	whole, rest, summed := g.NewLabel(), g.NewLabel(), g.NewLabel()
	g.Scalar(asm.MOV, termsLeft, gemmWord(gemm.WordDepth))
	g.ScalarImm(asm.SUB, asm.R(termsLeft), lanes)
	g.Jump(asm.Less, rest)
	g.Align(32)
	g.Bind(whole)
	g.addVectorOfTerms(rows, false)
	g.ScalarImm(asm.SUB, asm.R(termsLeft), lanes)
	g.Jump(asm.GreaterEqual, whole)
	g.Bind(rest)
	g.ScalarImm(asm.ADD, asm.R(termsLeft), lanes)
	g.Jump(asm.Equal, summed)
	g.addVectorOfTerms(rows, true)
	g.Bind(summed)
	for row := range rows {
		g.addLanes(g.sum(row, 0))
	}

	first := func(op asm.VectorOp) func(reg, row asm.Reg, _ int) {
		return func(reg, row asm.Reg, _ int) { g.vector(op, reg, 0, asm.At(row, 0), 16) }
	}
	if g.size == 4 {
		g.finishTile(rows, first(asm.VMOVD), first(asm.VMOVD_STORE))
	} else {
		g.finishTile(rows, first(asm.VMOVQ), first(asm.VMOVQ_STORE))
	}
}

func (g *microKernel) addVectorOfTerms(rows int, masked bool) {
	ops := gemmOps[g.size]
	g.move(ops.load, ops.maskedLoad, g.ofB(0), asm.At(rowOfB, 0), masked)
	for row := range rows {
		g.move(ops.load, ops.maskedLoad, g.ofA(), inRowOfA(row, 0), masked)
		g.op(ops.fma, g.sum(row, 0), g.ofA(), asm.R(g.ofB(0)))
	}
	for q := 0; 4*q < rows; q++ {
		g.ScalarImm(asm.ADD, asm.R(quads[q]), int32(g.vectorBytes))
	}
	g.ScalarImm(asm.ADD, asm.R(rowOfB), int32(g.vectorBytes))
}

// addLanes leaves the sum of all lanes in the first, by adding the upper half to the lower until one is left.
func (g *microKernel) addLanes(sum asm.Reg) {
	const secondOfFour, upperTwoOfFour = 0b01, 0b11_10
	upper := g.ofA()
	for half := g.vectorBytes / 2; half >= g.size; half /= 2 {
		g.Vector(map[int]asm.Inst{
			32: {Op: asm.VSHUFF32X4, Size: 64, Reg: upper, Src: sum, RM: asm.R(sum), Imm: upperTwoOfFour},
			16: {Op: asm.VEXTRACTI128, Size: 32, Reg: sum, RM: asm.R(upper), Imm: 1},
			8:  {Op: asm.VSHUFPS, Size: 16, Reg: upper, Src: sum, RM: asm.R(sum), Imm: upperTwoOfFour},
			4:  {Op: asm.VSHUFPS, Size: 16, Reg: upper, Src: sum, RM: asm.R(sum), Imm: secondOfFour},
		}[half])
		g.vector(gemmOps[g.size].add, sum, sum, asm.R(upper), max(half, 16))
	}
}
