package neon

import (
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/kernels/cpu/internal/a64"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
)

// address returns the memory that an instruction names.
func (e *encoder) address(in *lir.Inst) a64.Address {
	at := a64.Address{Base: e.general(in.Args[0], generalA), Offset: in.Imm}
	if in.Args[1] != lir.None {
		at.Index, at.Scale = e.general(in.Args[1], generalB), in.From.Size()
	}
	return at
}

func (e *encoder) read(in *lir.Inst, dst a64.V) {
	size := in.From.Size()
	if in.Op == lir.ReadSplat && in.Lanes > 1 {
		e.LoadSplat(a64.Whole(size), dst, e.address(in))
		return
	}
	e.LoadVector(dst, int(in.Lanes)*size, e.address(in))
	for ; size < 4; size *= 2 {
		e.Unary(lengthening(in.From), a64.Half(size), dst, dst)
	}
}

// lengthening returns the instruction that doubles the size of each lane.
func lengthening(t dtype.Type) a64.VectorOp {
	switch {
	case t.IsFloat() || t == dtype.Float16:
		return a64.FCVTL
	case t.IsSigned():
		return a64.SXTL
	}
	return a64.UXTL
}

// readLane takes two instructions, since the one that loads a lane has neither an index nor an offset.
func (e *encoder) readLane(in *lir.Inst, dst a64.V) {
	at, size, first := e.address(in), in.From.Size(), in.Args[3] == lir.None
	if !first {
		e.copyVector(dst, in.Args[3])
	}
	switch {
	case size >= 4 && first:
		e.LoadVector(dst, size, at)
	case size >= 4:
		e.LoadVector(vectorB, size, at)
		e.CopyLane(dst, size, int(in.Lane), vectorB)
	case first:
		e.Load(generalA, size, in.From.IsSigned(), at)
		e.ToVector(dst, 4, generalA)
	default:
		e.Load(generalA, size, in.From.IsSigned(), at)
		e.SetLane(dst, 4, int(in.Lane), generalA)
	}
}

func (e *encoder) write(in *lir.Inst) {
	at, size := e.address(in), in.From.Size()
	if in.Lanes == 0 {
		if at.Index == generalB {
			e.Lea(generalA, at)
			at = a64.At(generalA, 0)
		}
		e.Store(e.general(in.Args[3], generalB), size, at)
		return
	}
	switch x := e.vector(in.Args[3], vectorA); {
	case in.Op == lir.Write:
		for half := in.Type.Size() / 2; half >= size; half /= 2 {
			e.Unary(a64.XTN, a64.Half(half), vectorA, x)
			x = vectorA
		}
		e.StoreVector(x, int(in.Lanes)*size, at)
	case in.Lane == 0:
		e.StoreVector(x, size, at)
	default:
		e.StoreLane(x, size, int(in.Lane)*in.Type.Size()/size, at)
	}
}
