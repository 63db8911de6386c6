package x86

import (
	"cmp"

	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/kernels/cpu/internal/asm"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
)

// The halves of a vector of 64 bytes, and what VSHUFF32X4 calls them.
const (
	halfBytes                 = 32
	firstHalves, secondHalves = 0b01_00_01_00, 0b11_10_11_10
)

// vexRegisters is how many the instructions that insert a lane can name.
const vexRegisters = 16

// gather loads one lane at a time. The gather instructions are no faster
// than that on any processor by much. They are slower on AMD's, and far slower on those of Intel's whose microcode
// guards against Gather Data Sampling.
func (e *encoder) gather(in *lir.Inst, out asm.Inst) {
	size, counted, indexOf := in.Type.Size(), in.Args[2] != lir.None, e.indicesOf(in)
	base, done := e.general(in.Args[0], generalA), e.NewLabel()

	halves, perHalf := []asm.Reg{vectorA}, halfBytes/size
	if out.Size > halfBytes {
		halves = append(halves, e.vectorC())
	}
	lanes, filled := int(cmp.Or(in.Lane, in.Lanes)), vectorA
	for i, half := range halves {
		if counted || i*perHalf >= lanes {
			e.Vector(asm.Inst{Op: asm.VXORPS, Size: 16, Reg: half, Src: half, RM: asm.R(half)})
		}
	}
	for lane := range lanes {
		if counted {
			e.ScalarImm(asm.CMP, e.generalOperand(in.Args[2]), int32(lane))
			e.Jump(asm.LessEqual, done)
		}
		at := asm.At(base, int32(in.Imm)+int32(lane)*in.Stride)
		if in.Op != lir.GatherStrided || lane > 0 && in.Args[1] != lir.None {
			at = asm.Indexed(base, indexOf(lane), size, int32(in.Imm))
		}
		half, place := halves[lane/perHalf], lane%perHalf
		if filled = half; lane == lanes-1 && len(halves) == 1 && !counted && out.Reg < vexRegisters { // the last step saves a copy
			filled = out.Reg
		}
		switch {
		case place == 0:
			e.unary(asm.Inst{Size: 16, Reg: filled}, readFirst.of(in.Type), at)
		case size == 8 && !counted && lanes == int(in.Lanes):
			e.pairUp(filled, half, place, at)
		default:
			e.insert(asm.Inst{Size: min(out.Size, halfBytes), Reg: filled, Src: half}, in.Type, uint8(place), at)
		}
	}
	if e.Bind(done); len(halves) == 1 {
		e.copyVector(out.Reg, asm.R(filled), out.Size)
		return
	}
	out.Src, out.Imm = vectorA, firstHalves
	e.unary(out, asm.VSHUFF32X4, asm.R(halves[1]))
}

// pairUp fills the second, third and fourth lane of 8 bytes, in that order, with fewer instructions than insert.
func (e *encoder) pairUp(out, x asm.Reg, lane int, from asm.Operand) {
	switch lane {
	case 1:
		e.unary(asm.Inst{Size: 16, Reg: out, Src: x}, asm.VMOVHPS, from)
	case 2:
		e.unary(asm.Inst{Size: 16, Reg: vectorB}, asm.VMOVQ, from)
	default:
		e.unary(asm.Inst{Size: 16, Reg: vectorB, Src: vectorB}, asm.VMOVHPS, from)
		e.unary(asm.Inst{Size: halfBytes, Reg: out, Src: x, Imm: 1}, asm.VINSERTI128, asm.R(vectorB))
	}
}

// indicesOf returns a function that puts the index of each lane of a gather in a register, one after another.
// The first of a strided gather needs none.
func (e *encoder) indicesOf(in *lir.Inst) func(lane int) asm.Reg {
	size := in.Index.Size()
	read := func(at asm.Operand) asm.Reg {
		e.Scalar(generalReads[dtype.Signed(size)], generalB, at)
		return generalB
	}
	switch in.Op {
	case lir.GatherListed:
		return func(lane int) asm.Reg { return read(asm.At(e.general(in.Args[1], generalB), int32(lane*size))) }
	case lir.GatherStrided:
		var stride asm.Reg
		return func(lane int) asm.Reg {
			switch lane {
			case 1:
				stride = e.general(in.Args[1], generalB)
				return stride
			case 2:
				e.Scalar(asm.LEA, generalB, asm.Indexed(stride, stride, 1, 0))
			default:
				e.Scalar(asm.ADD, generalB, e.generalOperand(in.Args[1]))
			}
			return generalB
		}
	}
	e.toBuffer(e.vector(in.Args[1], vectorB), vectorSize(in.Index, in.Lanes))
	return func(lane int) asm.Reg { return read(asm.At(frame, int32(bufferAt+lane*size))) }
}

// toBuffer stores a half at a time, since a small load waits long for a wider store.
func (e *encoder) toBuffer(x asm.Reg, size int) {
	e.unary(asm.Inst{Size: min(size, halfBytes), Reg: x}, asm.VMOVUPS_STORE, asm.At(frame, bufferAt))
	if size > halfBytes {
		e.Vector(asm.Inst{Op: asm.VSHUFF32X4, Size: size, Reg: vectorB, Src: x, RM: asm.R(x), Imm: secondHalves})
		e.unary(asm.Inst{Size: halfBytes, Reg: vectorB}, asm.VMOVUPS_STORE, asm.At(frame, bufferAt+halfBytes))
	}
}

// insert gives out the lanes of out.Src, but for one, which is the element of from. It overwrites vectorB.
func (e *encoder) insert(out asm.Inst, t dtype.Type, lane uint8, from asm.Operand) {
	words := uint8(t.Size() / 4)
	e.unary(asm.Inst{Size: out.Size, Reg: vectorB}, broadcast.of(t), from)
	out.Imm = (1<<words - 1) << (words * lane)
	e.unary(out, asm.VPBLENDD, asm.R(vectorB))
}
