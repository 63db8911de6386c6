package neon

import (
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/a64"
	"github.com/skiff/skiff/kernels/cpu/internal/expand"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
)

// shapeOf takes half a vector where that is enough, since it divides in half the time.
func shapeOf(in *lir.Inst) a64.Shape {
	switch size := in.Type.Size(); {
	case int(in.Lanes)*max(size, in.From.Size()) > vectorBytes:
		panic(noInstruction(in))
	case size == 4 && in.Lanes <= 2:
		return a64.S2
	default:
		return a64.Whole(size)
	}
}

// defineVector encodes an instruction whose result is in a vector register.
func (e *encoder) defineVector(in *lir.Inst) {
	place, dst := e.places[in.Dst], vectorA
	if !place.Spilled {
		dst = firstVector + a64.V(place.Index)
	}
	switch s := shapeOf(in); in.Op {
	case lir.Move:
		e.copyVector(dst, in.Args[0])
	case lir.Read, lir.ReadSplat:
		e.read(in, dst)
	case lir.ReadLane:
		e.readLane(in, dst)
	case lir.LaneNumbers:
		if s == a64.D2 {
			e.Constant(dst, 0, 1)
		} else {
			e.Constant(dst, 1<<32, 3<<32|2)
		}
	case lir.ToVector:
		e.ToVector(dst, in.Type.Size(), e.general(in.Args[0], generalA))
	case ir.Where:
		e.choose(dst, e.vector(in.Args[0], vectorA), e.vector(in.Args[1], vectorB), e.vector(in.Args[2], vectorC))
	case ir.FMA:
		e.fusedMultiplyAdd(in, s, dst)
	default:
		if x := e.vector(in.Args[0], vectorB); in.Args[1] == lir.None {
			e.unary(in, s, dst, x)
		} else {
			e.binary(in, s, dst, x, e.vector(in.Args[1], vectorC))
		}
	}
	if place.Spilled {
		e.StoreVector(dst, vectorBytes, slot(place))
	}
}

func instructionFor(in *lir.Inst) a64.VectorOp {
	op := arithmetic[in.Op].of(in.From)
	if op == 0 {
		panic(noInstruction(in))
	}
	return op
}

func (e *encoder) unary(in *lir.Inst, s a64.Shape, dst, x a64.V) {
	switch size := in.Type.Size(); in.Op {
	case lir.Splat:
		e.Splat(a64.Whole(size), dst, x, 0)
	case lir.SplatLast:
		e.Splat(a64.Whole(size), dst, x, int(in.Lanes)-1)
	case lir.Upper:
		e.Extract(dst, x, x, int(in.Imm)*size)
	case lir.Reverse:
		if size == 4 {
			e.Unary(a64.REV64, s, dst, x)
			x = dst
		}
		if s != a64.S2 {
			e.Extract(dst, x, x, vectorBytes/2)
		}
	case expand.ShiftLeftBy, expand.ShiftRightBy:
		e.Shift(instructionFor(in), s, dst, x, int(in.Imm))
	case expand.Convert:
		e.convert(in, s, dst, x)
	case ir.Widen:
		e.Unary(a64.XTN, a64.H4, dst, x)
		e.Unary(a64.FCVTL, a64.H4, dst, dst)
	case ir.Narrow:
		e.Unary(a64.FCVTN, a64.H4, dst, x)
		e.Unary(a64.UXTL, a64.H4, dst, dst)
	case ir.OnesCount:
		e.Unary(a64.CNT, a64.B16, dst, x)
		for part := 1; part < size; part *= 2 {
			e.Unary(a64.UADDLP, a64.Whole(part), dst, dst)
		}
	default:
		e.Unary(instructionFor(in), s, dst, x)
	}
}

func (e *encoder) binary(in *lir.Inst, s a64.Shape, dst, x, y a64.V) {
	switch in.Op {
	case ir.And, ir.Or, ir.Xor, expand.AndNot:
		e.Vector(bitwise[in.Op], a64.B16, dst, x, y)
	case lir.Slide:
		e.Extract(dst, y, x, vectorBytes-int(in.Imm)*in.Type.Size())
	case lir.Unzip:
		e.Vector([...]a64.VectorOp{a64.UZP1, a64.UZP2}[in.Lane], a64.Whole(int(in.Imm)*in.Type.Size()), dst, x, y)
	case ir.Less, ir.LessEqual:
		e.Vector(instructionFor(in), s, dst, y, x)
	case ir.NotEqual:
		e.Vector(instructionFor(in), s, dst, x, y)
		e.Unary(a64.NOT, a64.B16, dst, dst)
	case expand.Least, expand.Greatest:
		mask, high, low := unlessAmong(dst, x, y), x, y
		if in.Op == expand.Least {
			high, low = y, x
		}
		e.Vector(instructionFor(in), s, mask, high, low)
		e.choose(dst, mask, x, y)
	case ir.ShiftLeft, ir.ShiftRight:
		e.shift(in, s, dst, x, y)
	case ir.Mul:
		if s == a64.D2 && !in.Type.IsFloat() {
			e.longProduct(dst, x, y)
			return
		}
		fallthrough
	default:
		e.Vector(instructionFor(in), s, dst, x, y)
	}
}

// unlessAmong returns a register that may be written before x and y are read: dst if it can.
func unlessAmong(dst, x, y a64.V) a64.V {
	if dst == x || dst == y {
		return vectorA
	}
	return dst
}

// choose needs no copy if the result replaces any of the three.
func (e *encoder) choose(dst, mask, yes, no a64.V) {
	switch dst {
	case no:
		e.Vector(a64.BIT, a64.B16, dst, yes, mask)
	case yes:
		e.Vector(a64.BIF, a64.B16, dst, no, mask)
	default:
		e.MovVector(dst, mask)
		e.Vector(a64.BSL, a64.B16, dst, yes, no)
	}
}

func (e *encoder) fusedMultiplyAdd(in *lir.Inst, s a64.Shape, dst a64.V) {
	x, y := e.vector(in.Args[0], vectorB), e.vector(in.Args[1], vectorC)
	sum := unlessAmong(dst, x, y)
	e.copyVector(sum, in.Args[2])
	e.Vector(a64.FMLA, s, sum, x, y)
	e.MovVector(dst, sum)
}

// shift first bounds the count to 127, by saturation, since the instruction reads only a signed byte of it.
func (e *encoder) shift(in *lir.Inst, s a64.Shape, dst, x, count a64.V) {
	excess := 8*in.Type.Size() - 7
	e.Shift(a64.UQSHL, s, vectorC, count, excess)
	if e.Shift(a64.USHR, s, vectorC, vectorC, excess); in.Op == ir.ShiftRight {
		e.Unary(a64.NEG, s, vectorC, vectorC)
	}
	e.Vector(instructionFor(in), s, dst, x, vectorC)
}

// longProduct multiplies lanes of 64 bits: the product of the low halves, plus the two mixed products moved up.
func (e *encoder) longProduct(dst, x, y a64.V) {
	sum := unlessAmong(dst, x, y)
	e.Unary(a64.REV64, a64.S4, sum, y)
	e.Vector(a64.VMUL, a64.S4, sum, sum, x)
	e.Unary(a64.UADDLP, a64.S4, sum, sum)
	e.Shift(a64.SHL, a64.D2, sum, sum, 32)
	e.Unary(a64.XTN, a64.S2, vectorB, x)
	e.Unary(a64.XTN, a64.S2, vectorC, y)
	e.Vector(a64.UMLAL, a64.S2, sum, vectorB, vectorC)
	e.MovVector(dst, sum)
}

// convert changes between a float and an integer in the wider of the two sizes.
func (e *encoder) convert(in *lir.Inst, s a64.Shape, dst, x a64.V) {
	from, to := in.From, in.Type
	step := func(op a64.VectorOp, s a64.Shape) {
		e.Unary(op, s, dst, x)
		x = dst
	}
	if from.Size() < to.Size() {
		step(lengthening(from), a64.S2)
	} else if from.Size() > to.Size() {
		s = a64.D2
	}
	if to.IsFloat() && !from.IsFloat() {
		step(toFloat.of(from), s)
	} else if from.IsFloat() && !to.IsFloat() {
		step(fromFloat.of(to), s)
	}
	if from.Size() > to.Size() && from.IsFloat() {
		step(halving.of(to), a64.S2)
	} else if from.Size() > to.Size() {
		step(a64.XTN, a64.S2)
	}
}
