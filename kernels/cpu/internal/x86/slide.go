package x86

import (
	"github.com/skiff/skiff/kernels/cpu/internal/asm"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
)

// slide moves lanes up. Under AVX2 a shuffle stays within each half, so the halves are moved first.
func (e *encoder) slide(in *lir.Inst, out asm.Inst) {
	const lowHalves, lastPairThenFirst, middlePairs = 0x02, 0b01_00_11_10, 0b10_01_10_01
	x, bytes := e.vector(in.Args[0], vectorB), int(in.Imm)*in.Type.Size()
	if e.avx512 {
		out.Src, out.Imm = x, uint8((out.Size-bytes)/4)
		e.unary(out, asm.VALIGND, e.vectorOperand(in.Args[1]))
		return
	}
	emit := func(last bool, op asm.VectorOp, src asm.Reg, rm asm.Operand, imm uint8) asm.Reg {
		dst := e.vectorC()
		if last {
			dst = out.Reg
		}
		e.Vector(asm.Inst{Op: op, Size: out.Size, Reg: dst, Src: src, RM: rm, Imm: imm})
		return dst
	}
	var below asm.Reg // in each half, the 16 bytes that come before that half of x
	if out.Size == 16 {
		below = e.vector(in.Args[1], e.vectorC())
	} else {
		below = emit(bytes == 16, asm.VPERM2F128, x, e.vectorOperand(in.Args[1]), lowHalves)
	}
	if bytes < 16 {
		below = emit(bytes == 8, asm.VSHUFPS, below, asm.R(x), lastPairThenFirst)
	}
	if bytes < 8 {
		emit(true, asm.VSHUFPS, below, asm.R(x), middlePairs)
	}
}

func (e *encoder) splatLast(in *lir.Inst, out asm.Inst) {
	const lastOfFour, lastPair = 0xFF, 0xEE
	x := e.vector(in.Args[0], vectorB)
	switch out.Size { // the last 16 bytes, in every 16
	case 64:
		e.Vector(asm.Inst{Op: asm.VSHUFF32X4, Size: 64, Reg: out.Reg, Src: x, RM: asm.R(x), Imm: lastOfFour})
		x = out.Reg
	case 32:
		e.Vector(asm.Inst{Op: asm.VPERMQ_IMM, Size: 32, Reg: out.Reg, RM: asm.R(x), Imm: lastPair})
		x = out.Reg
	}
	if out.Imm = lastOfFour; in.Type.Size() == 8 {
		out.Imm = lastPair
	}
	e.unary(out, asm.VPSHUFD, asm.R(x))
}

func (e *encoder) unzip(in *lir.Inst, out asm.Inst) {
	op, evenAndOdd := asm.VSHUFPS, [2]uint8{0b10_00_10_00, 0b11_01_11_01}
	switch bytes := int(in.Imm) * in.Type.Size(); {
	case bytes == 8:
		evenAndOdd = [2]uint8{0b01_00_01_00, 0b11_10_11_10}
	case bytes == 16 && e.avx512:
		op, evenAndOdd = asm.VSHUFF32X4, [2]uint8{0b00, 0b11}
	case bytes == 16:
		op, evenAndOdd = asm.VPERM2F128, [2]uint8{0x20, 0x31}
	}
	out.Imm = evenAndOdd[in.Lane]
	e.binary(out, op, in.Args[0], in.Args[1])
}
