package x86

import (
	"slices"

	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/asm"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
)

// Registers that hold no value from one instruction to the next. They stand in for spilled values.
const (
	generalA, generalB = asm.RAX, asm.RCX
	vectorA, vectorB   = asm.Reg(0), asm.Reg(1)
	laneMask           = asm.Reg(1)
)

// firstVector returns the first register that may hold a value. Where there are only 16, a program that has no use for vectorC gets it.
func (t target) firstVector(p *lir.Program) asm.Reg {
	if t.avx512 || slices.ContainsFunc(p.Code, func(in lir.Inst) bool {
		return in.Op == lir.Slide || in.Op == lir.ReadLane || in.Op == ir.OnesCount || in.Op == lir.Read && in.Args[2] != lir.None
	}) {
		return vectorB + 2
	}
	return vectorB + 1
}

// vectorC returns a third register that stands in for others. firstVector must list each instruction that needs it.
func (e *encoder) vectorC() asm.Reg {
	if e.first == vectorB+1 {
		panic("the third stand-in register holds a value")
	}
	return vectorB + 1
}

// RSP and RBP belong to Go.
var generals = [...]asm.Reg{asm.RDX, asm.RBX, asm.RSI, asm.RDI, asm.R8, asm.R9, asm.R10, asm.R11, asm.R12, asm.R13, asm.R14}

// The frame holds the routine's arguments, the buffer and the slots.
const (
	frame     = asm.R15
	bufferAt  = lir.SlotBytes
	firstSlot = bufferAt + lir.BufferBytes
)

type encoder struct {
	asm.Assembler
	target
	places []lir.Place
	first  asm.Reg     // the vector register of place 0
	zero   []bool      // see zeros
	fused  []*lir.Inst // see fuseReads
	sizes  []int       // in bytes, the most that is written to each vector, on any way through the code
	masked lir.Value   // the value whose lanes laneMask holds, if any
	// onlyMask is a comparison that only the next instruction reads, and from laneMask.
	onlyMask lir.Value
}

// encode returns the machine code of p, which takes its operands in RDI, its words in RSI and its scratch memory in RDX.
func (t target) encode(p *lir.Program) (code []byte, frameBytes int) {
	e, reads := &encoder{Assembler: t.assembler(), target: t, sizes: make([]int, p.Values)}, make([]int, p.Values)
	for i := range p.Code {
		in := &p.Code[i]
		for _, arg := range in.Args {
			reads[arg]++
		}
		if in.Dst != lir.None && in.Lanes > 0 {
			e.sizes[in.Dst] = max(e.sizes[in.Dst], vectorSize(in.Type, in.Lanes))
		}
	}
	var slots int
	e.first, e.fused, e.zero = t.firstVector(p), fuseReads(p, reads), zeros(p)
	e.places, slots = lir.Allocate(p, lir.Machine{Generals: len(generals), Vectors: t.Unit().Registers - int(e.first), Fused: e.fused})
	for range p.Labels {
		e.NewLabel()
	}
	e.Scalar(asm.LEA, frame, asm.At(asm.RDX, lir.SlotBytes-1))
	e.ScalarImm(asm.AND, asm.R(frame), -lir.SlotBytes)
	e.Scalar(asm.STORE, asm.RDI, asm.At(frame, 8*lir.Operands))
	e.Scalar(asm.STORE, asm.RSI, asm.At(frame, 8*lir.Words))
	for i := range p.Code {
		in := &p.Code[i]
		if next := i + 1; reads[in.Dst] == 1 && next < len(p.Code) && p.Code[next].Op == ir.Where && p.Code[next].Args[0] == in.Dst {
			e.onlyMask = in.Dst
		}
		if in.Op == lir.Label || in.Dst == e.masked {
			e.masked = lir.None
		}
		switch {
		case e.fused[in.Dst] != nil:
		case in.Dst == lir.None:
			e.statement(in)
		case in.Lanes == 0:
			e.defineGeneral(in)
		default:
			e.defineVector(in)
		}
	}
	e.VZeroUpper()
	e.Ret()
	return e.Code(), firstSlot + slots*lir.SlotBytes
}

var conditions = [...]asm.Cond{
	lir.Always: asm.Always, lir.Less: asm.Less, lir.AtLeast: asm.GreaterEqual, lir.AtMost: asm.LessEqual,
	lir.Equal: asm.Equal, lir.NotEqual: asm.NotEqual,
}

// statement encodes an instruction without a result.
func (e *encoder) statement(in *lir.Inst) {
	switch in.Op {
	case lir.Label:
		e.Bind(asm.Label(in.Target))
	case lir.Branch:
		if in.Args[1] != lir.None {
			e.Scalar(asm.CMP, e.general(in.Args[0], generalA), e.generalOperand(in.Args[1]))
		} else if in.Cond != lir.Always {
			e.ScalarImm(asm.CMP, e.generalOperand(in.Args[0]), int32(in.Imm))
		}
		e.Jump(conditions[in.Cond], asm.Label(in.Target))
	case lir.Fence:
		e.SFence()
	case lir.Prefetch, lir.PrefetchNear:
		if in.Op == lir.PrefetchNear || prefetchesNear {
			e.Prefetch(e.address(in))
		} else {
			e.PrefetchL2(e.address(in))
		}
	default:
		e.write(in)
	}
}

func slot(p lir.Place) asm.Operand { return asm.At(frame, int32(firstSlot+p.Index*lir.SlotBytes)) }

func (e *encoder) generalOperand(v lir.Value) asm.Operand {
	if e.sizes[v] != 0 { // its place would name an unrelated register
		panic("a vector is used as a general register")
	}
	if p := e.places[v]; p.Spilled {
		return slot(p)
	}
	return asm.R(generals[e.places[v].Index])
}

func (e *encoder) vectorOperand(v lir.Value) asm.Operand {
	if p := e.places[v]; p.Spilled {
		return slot(p)
	}
	return asm.R(e.first + asm.Reg(e.places[v].Index))
}

// general returns the register of v, and loads a spilled v into standIn.
func (e *encoder) general(v lir.Value, standIn asm.Reg) asm.Reg {
	if !e.places[v].Spilled {
		return e.generalOperand(v).Reg()
	}
	e.copyGeneral(standIn, e.generalOperand(v))
	return standIn
}

// vector returns the register of v, and loads a spilled v into standIn.
func (e *encoder) vector(v lir.Value, standIn asm.Reg) asm.Reg {
	if !e.places[v].Spilled {
		return e.vectorOperand(v).Reg()
	}
	e.copyVector(standIn, e.vectorOperand(v), e.sizes[v])
	return standIn
}

func (e *encoder) copyGeneral(dst asm.Reg, src asm.Operand) {
	if src != asm.R(dst) {
		e.Scalar(asm.MOV, dst, src)
	}
}

func (e *encoder) copyVector(dst asm.Reg, src asm.Operand, size int) {
	if src != asm.R(dst) {
		e.Vector(asm.Inst{Op: asm.VMOVAPS, Size: size, Reg: dst, RM: src})
	}
}
