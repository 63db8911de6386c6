package neon

import (
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/a64"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
)

// The arguments of all generated code. The frame holds the spilled values.
const operands, words, frame a64.X = 0, 1, 2

// Registers that hold no value from one instruction to the next. They stand in for spilled values:
// vectorA for a result, and the other two vectors for arguments.
const (
	generalA, generalB        a64.X = 15, 16
	vectorA, vectorB, vectorC a64.V = 0, 1, 2
	firstVector                     = vectorC + 1
)

// R17 is the assembler's and R18 the system's. Those from R28 on belong to Go.
var generals = [...]a64.X{3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 19, 20, 21, 22, 23, 24, 25, 26, 27}

// latency is how far apart dependent operations are put. In TestEstimatedCyclesOfNEON, any more makes tanh spill.
const latency = 3

type encoder struct {
	a64.Assembler
	places []lir.Place
}

func encode(p *lir.Program) (code []byte, frameBytes int) {
	lir.Interleave(p, (*lir.Inst).IsFloatArithmetic, latency)
	places, slots := lir.Allocate(p, lir.Machine{Generals: len(generals), Vectors: vectorRegisters - int(firstVector), InPlace: true})
	e := &encoder{places: places}
	if e.program(p); e.Len() >= a64.Reach {
		e.Assembler = a64.Assembler{Far: true}
		e.program(p)
	}
	return e.Code(), slots * vectorBytes
}

func (e *encoder) program(p *lir.Program) {
	for range p.Labels {
		e.NewLabel()
	}
	e.ScalarImm(a64.ADD, frame, frame, vectorBytes-1)
	e.ScalarImm(a64.AND, frame, frame, -vectorBytes)
	for i := range p.Code {
		switch in := &p.Code[i]; {
		case in.Dst == lir.None:
			e.statement(in)
		case in.Lanes == 0:
			e.defineGeneral(in)
		default:
			e.defineVector(in)
		}
	}
	e.Ret()
}

// statement encodes an instruction without a result.
func (e *encoder) statement(in *lir.Inst) {
	switch in.Op {
	case lir.Label:
		e.Bind(a64.Label(in.Target))
	case lir.Branch:
		e.branch(in)
	case lir.Prefetch:
		e.Prefetch(2, e.address(in))
	case lir.PrefetchNear:
		e.Prefetch(1, e.address(in))
	case lir.Write, lir.WriteLane:
		e.write(in)
	default:
		panic(noInstruction(in))
	}
}

var conditions = [...]a64.Cond{
	lir.Always: a64.Always, lir.Less: a64.Less, lir.AtLeast: a64.AtLeast, lir.AtMost: a64.AtMost,
	lir.Equal: a64.Equal, lir.NotEqual: a64.NotEqual,
}

func (e *encoder) branch(in *lir.Inst) {
	switch {
	case in.Cond == lir.Equal && in.Args[1] == lir.None && in.Imm == 0:
		e.JumpIfZero(e.general(in.Args[0], generalA), a64.Label(in.Target))
		return
	case in.Cond != lir.Always:
		e.scalar(a64.SUBS, a64.Zero, in)
	}
	e.Jump(conditions[in.Cond], a64.Label(in.Target))
}

// scalar applies op to the first argument of an instruction, and to its second or its constant.
func (e *encoder) scalar(op a64.ScalarOp, dst a64.X, in *lir.Inst) {
	if x := e.general(in.Args[0], generalA); in.Args[1] == lir.None {
		e.ScalarImm(op, dst, x, in.Imm)
	} else {
		e.Scalar(op, dst, x, e.general(in.Args[1], generalB))
	}
}

// defineGeneral encodes an instruction whose result is in a general register.
func (e *encoder) defineGeneral(in *lir.Inst) {
	place, dst := e.places[in.Dst], generalA
	if !place.Spilled {
		dst = generals[place.Index]
	}
	switch in.Op {
	case lir.Constant:
		e.MovImm(dst, uint64(in.Imm))
	case lir.Argument:
		e.Mov(dst, [...]a64.X{lir.Operands: operands, lir.Words: words}[in.Imm])
	case lir.Move:
		e.Mov(dst, e.general(in.Args[0], dst))
	case lir.Advance:
		e.Lea(dst, e.address(in))
	case lir.Read:
		e.Load(dst, in.From.Size(), in.From.IsSigned(), e.address(in))
	case lir.ToGeneral:
		e.FromLane(dst, in.Type.IsSigned(), e.vector(in.Args[0], vectorB), in.Type.Size(), int(in.Lane))
	case ir.Min, ir.Max, ir.Clamp:
		x, y := e.general(in.Args[0], generalA), e.general(in.Args[1], generalB)
		if e.Scalar(a64.SUBS, a64.Zero, x, y); in.Op == ir.Clamp {
			y = a64.Zero
		}
		e.Select(keepsFirst[in.Op], dst, x, y)
	default:
		e.scalar(generalOps[in.Op], dst, in)
	}
	if place.Spilled {
		e.Store(dst, 8, slot(place))
	}
}

func slot(p lir.Place) a64.Address { return a64.At(frame, p.Index*vectorBytes) }

// general returns the register of v, and loads a spilled v into standIn.
func (e *encoder) general(v lir.Value, standIn a64.X) a64.X {
	if p := e.places[v]; !p.Spilled {
		return generals[p.Index]
	}
	e.Load(standIn, 8, false, slot(e.places[v]))
	return standIn
}

// vector returns the register of v, and loads a spilled v into standIn.
func (e *encoder) vector(v lir.Value, standIn a64.V) a64.V {
	if p := e.places[v]; !p.Spilled {
		return firstVector + a64.V(p.Index)
	}
	e.LoadVector(standIn, vectorBytes, slot(e.places[v]))
	return standIn
}

// copyVector puts v into a register.
func (e *encoder) copyVector(dst a64.V, v lir.Value) { e.MovVector(dst, e.vector(v, dst)) }
