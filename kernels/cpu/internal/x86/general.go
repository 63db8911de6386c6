package x86

import (
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/asm"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
)

var generalOps = map[ir.Op]asm.ScalarOp{ir.Add: asm.ADD, ir.Sub: asm.SUB, ir.Mul: asm.IMUL, ir.And: asm.AND, ir.Or: asm.OR}

// The moves between memory and a general register. A float moves as its bits.
var (
	generalReads = [...]asm.ScalarOp{
		dtype.Int8: asm.MOVSXB, dtype.Int16: asm.MOVSXW, dtype.Int32: asm.MOVSXD, dtype.Int64: asm.MOV,
		dtype.Uint8: asm.MOVZXB, dtype.Uint16: asm.MOVZXW, dtype.Uint32: asm.MOVL, dtype.Uint64: asm.MOV,
		dtype.Float32: asm.MOVL, dtype.Float64: asm.MOV,
	}
	generalWrites = [...]asm.ScalarOp{1: asm.STOREB, 2: asm.STOREW, 4: asm.STOREL, 8: asm.STORE}
)

// defineGeneral encodes an instruction whose result is in a general register.
func (e *encoder) defineGeneral(in *lir.Inst) {
	home, dst := e.generalOperand(in.Dst), generalA
	// Two-address arithmetic overwrites the result's register before it has read the second argument.
	if !home.IsMemory() && (in.Args[1] == lir.None || in.From != 0 || e.generalOperand(in.Args[1]) != home) {
		dst = home.Reg()
	}
	switch in.Op {
	case lir.Constant:
		e.MovImm(dst, uint64(in.Imm))
	case lir.Argument:
		if in.Imm == lir.Buffer {
			e.Scalar(asm.LEA, dst, asm.At(frame, bufferAt))
		} else {
			e.Scalar(asm.MOV, dst, asm.At(frame, int32(8*in.Imm)))
		}
	case lir.Move:
		e.copyGeneral(dst, e.generalOperand(in.Args[0]))
	case lir.Advance:
		e.Scalar(asm.LEA, dst, e.address(in))
	case lir.Read:
		e.Scalar(generalReads[in.From], dst, e.address(in))
	case lir.ToGeneral:
		e.Vector(asm.Inst{Op: asm.VMOVQ_STORE, Size: 16, Reg: e.inFirstLane(in, in.Args[0]), RM: asm.R(dst)})
		if in.Type.Size() == 4 {
			e.Scalar(generalReads[in.Type], dst, asm.R(dst))
		}
	case lir.Signs:
		e.signs(in, dst)
	default:
		e.generalArithmetic(in, dst)
	}
	if home.IsMemory() {
		e.Scalar(asm.STORE, dst, home)
	} else {
		e.copyGeneral(home.Reg(), asm.R(dst))
	}
}

func (e *encoder) signs(in *lir.Inst, dst asm.Reg) {
	size := vectorSize(in.Type, in.Lane)
	if e.avx512 {
		e.MaskBits(dst, e.mask(in.Args[0], in.Type, size))
	} else {
		e.SignBits(dst, e.vector(in.Args[0], vectorA), in.Type.Size())
	}
	if int(in.Lane)*in.Type.Size() < max(size, halfBytes) { // the register has more lanes
		e.ScalarImm(asm.AND, asm.R(dst), 1<<in.Lane-1)
	}
}

func (e *encoder) generalArithmetic(in *lir.Inst, dst asm.Reg) {
	x, imm := e.generalOperand(in.Args[0]), int32(in.Imm)
	switch {
	case in.Args[1] != lir.None:
	case in.Op == ir.Mul:
		e.MulImm(dst, x, imm)
		return
	case in.Op == ir.Add && !x.IsMemory() && x.Reg() != dst:
		e.Scalar(asm.LEA, dst, asm.At(x.Reg(), imm))
		return
	default:
		e.copyGeneral(dst, x)
		e.ScalarImm(generalOps[in.Op], asm.R(dst), imm)
		return
	}
	y := e.generalOperand(in.Args[1])
	e.copyGeneral(dst, x)
	replaceIf := func(cond asm.Cond, with asm.Operand) {
		e.Scalar(asm.CMP, dst, y)
		e.CMov(cond, dst, with)
	}
	switch in.Op {
	case ir.Min:
		replaceIf(asm.Greater, y)
	case ir.Max:
		replaceIf(asm.Less, y)
	case ir.Clamp:
		e.MovImm(generalB, 0)
		replaceIf(asm.AboveEqual, asm.R(generalB))
	default:
		e.Scalar(generalOps[in.Op], dst, y)
	}
}
