package x86

import (
	"github.com/skiff/skiff/kernels/cpu/internal/asm"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
)

// These move single lanes, for AVX2, which masks no store.

func (e *encoder) readLane(in *lir.Inst, out asm.Inst) {
	at, first := e.address(in), asm.Inst{Size: 16, Reg: vectorB}
	if in.From.Size() < 4 {
		e.Scalar(generalReads[in.From], generalA, at)
		at = asm.R(generalA)
	}
	switch {
	case in.Args[3] == lir.None:
		first.Reg = out.Reg
		e.unary(first, readFirst.of(in.Type), at)
		return
	case !at.IsMemory():
		e.unary(first, asm.VMOVD, at)
		at = asm.R(vectorB)
	}
	out.Src = e.vector(in.Args[3], e.vectorC())
	e.insert(out, in.Type, in.Lane, at)
}

func (e *encoder) writeLane(in *lir.Inst, at asm.Operand) {
	out := asm.Inst{Size: 16, Reg: e.inFirstLane(in, in.Args[3])}
	if in.From.Size() >= 4 {
		e.unary(out, writeFirst.of(in.Type), at)
		return
	}
	e.Scalar(asm.LEA, generalA, at)
	e.unary(out, asm.VMOVD_STORE, asm.R(generalB))
	e.Scalar(generalWrites[in.From.Size()], generalB, asm.At(generalA, 0))
}

// inFirstLane returns a register that starts with the lane of v which an instruction names.
func (e *encoder) inFirstLane(in *lir.Inst, v lir.Value) asm.Reg {
	x, word := e.vector(v, vectorA), in.Lane*uint8(in.Type.Size()/4)
	if word >= 4 {
		e.Vector(asm.Inst{Op: asm.VEXTRACTI128, Size: 32, Reg: x, RM: asm.R(vectorA), Imm: 1})
		x = vectorA
	}
	if word %= 4; word != 0 {
		e.Vector(asm.Inst{Op: asm.VPSHUFD, Size: 16, Reg: vectorA, RM: asm.R(x), Imm: word | (word+1)<<2})
		x = vectorA
	}
	return x
}
