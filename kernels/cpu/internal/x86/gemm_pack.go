package x86

import (
	"github.com/skiff/skiff/kernels/cpu/internal/asm"
	"github.com/skiff/skiff/kernels/cpu/internal/gemm"
)

// generateCopy returns the code of gemm.Kernels.CopyPanels or CopyBands, for strips of some bytes.
func (g *microKernel) generateCopy(bytes int) []byte {
	const from, to, rowsLeft = rowOfB, wanted, termsLeft
	g.enter()
	g.ScalarImm(asm.ADD, gemmWord(gemm.WordMorePanels), 1)
	g.repeat(gemmWord(gemm.WordMorePanels), 1, func() {
		g.Scalar(asm.MOV, from, asm.R(tileA))
		g.Scalar(asm.MOV, to, asm.R(tileC))
		g.Scalar(asm.MOV, rowsLeft, gemmWord(gemm.WordRows))
		g.repeat(asm.R(rowsLeft), 1, func() {
			for at := 0; at < bytes; at += g.vectorBytes {
				g.op(asm.VMOVUPS, 0, 0, asm.At(from, int32(at)))
				g.op(asm.VMOVUPS_STORE, 0, 0, asm.At(to, int32(at)))
			}
			g.Scalar(asm.ADD, from, asm.R(rowStep))
			g.ScalarImm(asm.ADD, asm.R(to), int32(bytes))
		})
		g.ScalarImm(asm.ADD, asm.R(tileA), int32(bytes))
		g.Scalar(asm.ADD, tileC, gemmWord(gemm.WordPanelStep))
	})
	g.leave()
	return g.Code()
}

// generateTranspose returns the code of gemm.Kernels.Transpose. A step takes a run from each of some columns
// into the halves of its vectors, and transposes the square in each half.
func (g *microKernel) generateTranspose() []byte {
	const to, rowsLeft = wanted, termsLeft
	side := gemm.SquareBytes / g.size
	g.enter()
	g.repeat(gemmWord(gemm.WordCols), 2*side, func() {
		g.Scalar(asm.MOV, quads[0], asm.R(tileA))
		g.Scalar(asm.LEA, quads[1], asm.Indexed(tileA, rowStep, 4, 0))
		g.Scalar(asm.MOV, to, asm.R(tileC))
		g.Scalar(asm.MOV, rowsLeft, gemmWord(gemm.WordRows))
		g.repeat(asm.R(rowsLeft), side, func() {
			for i := range side {
				g.vector(asm.VMOVUPS, asm.Reg(i), 0, inRowOfA(i, 0), gemm.SquareBytes)
				g.Vector(asm.Inst{Op: asm.VINSERTI128, Size: g.vectorBytes, Reg: asm.Reg(i), Src: asm.Reg(i), RM: inRowOfA(side+i, 0), Imm: 1})
			}
			for _, row := range g.transposeSquares(side) {
				g.op(asm.VMOVUPS_STORE, row, 0, asm.At(to, 0))
				g.Scalar(asm.ADD, to, gemmWord(gemm.WordCRow))
			}
			g.ScalarImm(asm.ADD, asm.R(quads[0]), gemm.SquareBytes)
			g.ScalarImm(asm.ADD, asm.R(quads[1]), gemm.SquareBytes)
		})
		g.Scalar(asm.LEA, tileA, asm.Indexed(tileA, rowStep, 2*side, 0))
		g.ScalarImm(asm.ADD, asm.R(tileC), int32(g.vectorBytes))
	})
	g.leave()
	return g.Code()
}

// transposeSquares returns the registers with the rows of the squares whose columns are in the first registers.
func (g *microKernel) transposeSquares(side int) []asm.Reg {
	const lowPairs, highPairs, evens, odds = 0b01_00_01_00, 0b11_10_11_10, 0b10_00_10_00, 0b11_01_11_01
	free := asm.Reg(side)
	shuffle := func(x, y asm.Reg, lanes uint8) asm.Reg {
		g.Vector(asm.Inst{Op: asm.VSHUFPS, Size: g.vectorBytes, Reg: free, Src: x, RM: asm.R(y), Imm: lanes})
		free++
		return free - 1
	}
	low, high := shuffle(0, 1, lowPairs), shuffle(0, 1, highPairs)
	if side == 2 {
		return []asm.Reg{low, high}
	}
	nextLow, nextHigh := shuffle(2, 3, lowPairs), shuffle(2, 3, highPairs)
	return []asm.Reg{shuffle(low, nextLow, evens), shuffle(low, nextLow, odds), shuffle(high, nextHigh, evens), shuffle(high, nextHigh, odds)}
}
