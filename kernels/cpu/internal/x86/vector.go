package x86

import (
	"unsafe"

	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/asm"
	"github.com/skiff/skiff/kernels/cpu/internal/expand"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
)

// vectorSize may give a size that the target lacks, which the assembler then refuses.
func vectorSize(t dtype.Type, lanes uint8) int { return max(16, int(lanes)*t.Size()) }

// defineVector encodes an instruction whose result is in a vector register.
func (e *encoder) defineVector(in *lir.Inst) {
	home, out := e.vectorOperand(in.Dst), asm.Inst{Size: vectorSize(in.Type, in.Lanes), Reg: vectorA}
	if !home.IsMemory() {
		out.Reg = home.Reg()
	}
	switch in.Op {
	case lir.Move:
		switch {
		case e.zero[in.Args[0]]:
			e.Vector(asm.Inst{Op: asm.VXORPS, Size: 16, Reg: out.Reg, Src: out.Reg, RM: asm.R(out.Reg)})
		case home.IsMemory():
			out.Reg = e.vector(in.Args[0], vectorA)
		default:
			e.copyVector(out.Reg, e.vectorOperand(in.Args[0]), out.Size)
		}
	case lir.Read, lir.ReadSplat:
		e.read(in, out)
	case lir.ReadRaised:
		e.readRaised(in, out)
	case lir.Raising:
		e.unary(out, asm.VMOVUPS, e.table(unsafe.Pointer(&raisings[out.Size/64])))
	case lir.Gather, lir.GatherListed, lir.GatherStrided:
		e.gather(in, out)
	case lir.ReadLane:
		e.readLane(in, out)
	case lir.ReadPart:
		at := e.address(in)
		out.Src, out.Imm = e.vector(in.Args[3], vectorB), in.Lane
		e.unary(out, asm.VINSERTI128, at)
	case lir.LaneNumbers:
		e.unary(out, asm.VMOVUPS, e.table([...]unsafe.Pointer{4: unsafe.Pointer(&laneNumbers32), 8: unsafe.Pointer(&laneNumbers64)}[in.Type.Size()]))
	case lir.ToVector:
		e.unary(out, asm.VMOVQ, e.generalOperand(in.Args[0]))
	case lir.Splat:
		e.unary(out, broadcast.of(in.Type), e.vectorOperand(in.Args[0]))
	case lir.Upper:
		e.upper(in, out)
	case lir.Slide:
		e.slide(in, out)
	case lir.SplatLast:
		e.splatLast(in, out)
	case lir.Unzip:
		e.unzip(in, out)
	case lir.Reverse:
		e.reverse(in, out)
	case ir.Less, ir.LessEqual, ir.Equal, ir.NotEqual, expand.Unordered:
		e.compare(in, out)
	case ir.Where:
		e.blend(in, out)
	case ir.FMA:
		e.fusedMultiplyAdd(in, out)
	case expand.Convert:
		e.convert(in, out)
	case ir.Widen:
		e.packWords(e.vector(in.Args[0], vectorA), out.Size)
		e.unary(out, asm.VCVTPH2PS, asm.R(vectorB))
	case ir.Narrow:
		e.unary(asm.Inst{Size: out.Size, Reg: e.vector(in.Args[0], vectorA)}, asm.VCVTPS2PH, asm.R(vectorB)) // Imm 0 rounds to even
		e.unary(out, asm.VPMOVZXWD, asm.R(vectorB))
	case ir.OnesCount:
		e.onesCount(in, out)
	default:
		e.arithmetic(in, out)
	}
	if home.IsMemory() {
		e.unary(out, asm.VMOVUPS_STORE, home)
	}
}

// unary emits op with the register and size of out.
func (e *encoder) unary(out asm.Inst, op asm.VectorOp, rm asm.Operand) {
	out.Op, out.RM = op, rm
	e.Vector(out)
}

func (e *encoder) binary(out asm.Inst, op asm.VectorOp, x, y lir.Value) {
	if out.Src = e.vector(x, vectorB); e.fused[y] != nil {
		e.unary(out, op, e.address(e.fused[y]))
	} else {
		e.unary(out, op, e.vectorOperand(y))
	}
}

func (e *encoder) arithmetic(in *lir.Inst, out asm.Inst) {
	x, y := in.Args[0], in.Args[1]
	op := instructionFor(in.Op, in.From)
	switch in.Op {
	case expand.ShiftLeftBy, expand.ShiftRightBy:
		e.unary(asm.Inst{Size: out.Size, Src: out.Reg, Imm: uint8(in.Imm)}, op, asm.R(e.vector(x, vectorB)))
	case ir.Sqrt, ir.Abs, ir.Floor, expand.Nearest, expand.Trunc:
		out.Imm = roundings[in.Op]
		e.unary(out, op, e.vectorOperand(x))
	case expand.AndNot:
		e.binary(out, op, y, x)
	default:
		e.binary(out, op, x, y)
	}
}

func (e *encoder) fusedMultiplyAdd(in *lir.Inst, out asm.Inst) {
	x, y, z := in.Args[0], in.Args[1], in.Args[2]
	switch overwrites := func(v lir.Value) bool { return e.vectorOperand(v) == asm.R(out.Reg) }; {
	case overwrites(x) && e.fused[y] != nil:
		e.binary(out, multiplyByMemory.of(in.Type), z, y)
	case overwrites(x):
		e.binary(out, multiplyIntoFactor.of(in.Type), y, z)
	case overwrites(y):
		e.binary(out, multiplyIntoFactor.of(in.Type), x, z)
	default:
		e.copyVector(out.Reg, e.vectorOperand(z), out.Size)
		e.binary(out, multiplyIntoSum.of(in.Type), x, y)
	}
}

func (e *encoder) compare(in *lir.Inst, out asm.Inst) {
	x, y, t := in.Args[0], in.Args[1], in.From
	out.Imm = predicates[in.Op]
	switch {
	case e.avx512:
		e.binary(asm.Inst{Size: out.Size, Reg: laneMask, Imm: out.Imm}, compareToMask.of(t), x, y)
		if e.masked = in.Dst; in.Dst != e.onlyMask {
			e.unary(out, maskToVector.of(t), asm.R(laneMask))
		}
	case t.IsFloat():
		e.binary(out, compareFloats.of(t), x, y)
	case in.Op == ir.Equal:
		e.binary(out, equalIntegers.of(t), x, y)
	default:
		e.binary(out, greaterIntegers.of(t), y, x)
	}
}

// mask returns the mask register, with the lanes of v. Those are as wide as a t.
func (e *encoder) mask(v lir.Value, t dtype.Type, size int) asm.Reg {
	if e.masked != v {
		e.unary(asm.Inst{Size: size, Reg: laneMask}, vectorToMask.of(t), asm.R(e.vector(v, e.vectorC())))
		e.masked = v
	}
	return laneMask
}

func (e *encoder) blend(in *lir.Inst, out asm.Inst) {
	op := asm.VBLENDVPS
	if e.avx512 {
		op, out.Mask = maskedBlend.of(in.Type), e.mask(in.Args[0], in.Type, out.Size)
	} else {
		out.Is4 = e.vector(in.Args[0], vectorA)
	}
	e.binary(out, op, in.Args[2], in.Args[1])
}

func (e *encoder) convert(in *lir.Inst, out asm.Inst) {
	const evenHalves = 0b1000 // elements 0 and 2
	x := in.Args[0]
	out.Size = max(out.Size, vectorSize(in.From, in.Lanes))
	switch {
	case in.Type.IsFloat() || in.From.IsFloat():
		e.unary(out, conversions[[2]dtype.Type{in.From, in.Type}], e.vectorOperand(x))
	case in.From == dtype.Int32:
		e.unary(out, asm.VPMOVSXDQ, e.vectorOperand(x))
	case in.From == dtype.Uint32:
		e.unary(out, asm.VPMOVZXDQ, e.vectorOperand(x))
	case e.avx512:
		e.unary(asm.Inst{Size: out.Size, Reg: e.vector(x, vectorB)}, asm.VPMOVQD, asm.R(out.Reg))
	default:
		out.Imm = evenHalves
		if e.unary(out, asm.VPSHUFD, e.vectorOperand(x)); out.Size > 16 {
			e.unary(out, asm.VPERMQ_IMM, asm.R(out.Reg))
		}
	}
}

func (e *encoder) upper(in *lir.Inst, out asm.Inst) {
	const secondPair, secondElement = 0xEE, 0x55
	x := e.vector(in.Args[0], vectorB)
	switch int(in.Imm) * in.Type.Size() {
	case 32:
		e.Vector(asm.Inst{Op: asm.VSHUFF32X4, Size: 64, Reg: out.Reg, Src: x, RM: asm.R(x), Imm: secondPair})
	case 16:
		e.Vector(asm.Inst{Op: asm.VEXTRACTI128, Size: 32, Reg: x, RM: asm.R(out.Reg), Imm: 1})
	case 8:
		e.Vector(asm.Inst{Op: asm.VPSHUFD, Size: 16, Reg: out.Reg, RM: asm.R(x), Imm: secondPair})
	default:
		e.Vector(asm.Inst{Op: asm.VPSHUFD, Size: 16, Reg: out.Reg, RM: asm.R(x), Imm: secondElement})
	}
}

// reverse permutes 32-bit parts by the end of a table that counts down.
func (e *encoder) reverse(in *lir.Inst, out asm.Inst) {
	const descending = 0b00_01_10_11
	if out.Size == 16 {
		out.Imm = descending
		e.unary(out, asm.VPSHUFD, e.vectorOperand(in.Args[0]))
		return
	}
	e.unary(asm.Inst{Size: out.Size, Reg: vectorB}, asm.VMOVUPS, e.table(unsafe.Pointer(&reversals[in.Type.Size()/8][(lir.SlotBytes-out.Size)/4])))
	out.Src = vectorB
	e.unary(out, asm.VPERMPS, e.vectorOperand(in.Args[0]))
}

// onesCount looks up each half of each byte in a table, where no instruction counts bits.
func (e *encoder) onesCount(in *lir.Inst, out asm.Inst) {
	if e.popcount {
		e.unary(out, populationCount.of(in.Type), e.vectorOperand(in.Args[0]))
		return
	}
	low, high, counts := vectorA, vectorB, e.vectorC()
	emit := func(op asm.VectorOp, dst, src asm.Reg, rm asm.Operand) {
		e.Vector(asm.Inst{Op: op, Size: out.Size, Reg: dst, Src: src, RM: rm, Imm: 4})
	}
	x := e.vector(in.Args[0], low)
	lowNibbles := e.table(unsafe.Pointer(&nibbleTables))
	emit(asm.VPSRLD_IMM, 0, high, asm.R(x))
	emit(asm.VANDPS, low, x, lowNibbles)
	emit(asm.VANDPS, high, high, lowNibbles)
	emit(asm.VMOVUPS, counts, 0, asm.At(lowNibbles.Reg(), lir.SlotBytes))
	emit(asm.VPSHUFB, low, counts, asm.R(low))
	emit(asm.VPSHUFB, high, counts, asm.R(high))
	emit(asm.VPADDB, low, low, asm.R(high))
	emit(asm.VXORPS, high, high, asm.R(high))
	emit(asm.VPSADBW, out.Reg, low, asm.R(high))
}

// table returns one of the package's own variables, which never move.
func (e *encoder) table(p unsafe.Pointer) asm.Operand {
	e.MovImm(generalA, uint64(uintptr(p)))
	return asm.At(generalA, 0)
}
