package x86

import (
	"github.com/skiff/skiff/kernels/cpu/internal/asm"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
)

// address returns the memory that an instruction names. It leaves generalB free.
func (e *encoder) address(in *lir.Inst) asm.Operand {
	base, size, disp := e.general(in.Args[0], generalA), in.From.Size(), int32(in.Imm)
	switch {
	case in.Args[1] == lir.None:
		return asm.At(base, disp)
	case in.Op == lir.Scatter:
		return asm.Indexed(base, e.vector(in.Args[1], vectorB), size, disp)
	}
	at := asm.Indexed(base, e.general(in.Args[1], generalB), size, disp)
	if in.Op != lir.Write || in.Lanes > 0 || !e.places[in.Args[1]].Spilled {
		return at
	}
	e.Scalar(asm.LEA, generalA, at)
	return asm.At(generalA, 0)
}

func (e *encoder) read(in *lir.Inst, out asm.Inst) {
	at, mask := e.address(in), in.Args[2]
	switch {
	case in.Lanes == 1:
		e.unary(out, readFirst.of(in.Type), at)
	case in.Op == lir.ReadSplat:
		e.unary(out, broadcast.of(in.Type), at)
	case in.From.Size() < 4:
		if mask != lir.None {
			out.Mask, out.Zero = e.mask(mask, in.Type, out.Size), true
		}
		e.unary(out, extensions[in.From], at)
	case in.Lanes == 2 && in.Type.Size() == 4:
		e.unary(out, asm.VMOVQ, at)
	case mask == lir.None:
		e.unary(out, asm.VMOVUPS, at)
	case e.avx512:
		out.Mask, out.Zero = e.mask(mask, in.Type, out.Size), true
		e.unary(out, readLanes.of(in.Type), at)
	default:
		out.Src = e.vector(mask, e.vectorC())
		e.unary(out, readMasked.of(in.Type), at)
	}
}

// readRaised takes one shuffle, where extending the words and shifting them would take two steps.
func (e *encoder) readRaised(in *lir.Inst, out asm.Inst) {
	at, words := e.address(in), asm.Inst{Size: min(out.Size, 32), Reg: vectorB}
	if out.Size == 64 {
		e.unary(words, asm.VMOVUPS, at)
		out.Src = e.vector(in.Args[3], vectorA)
		e.unary(out, asm.VPERMW, asm.R(vectorB))
		return
	}
	e.unary(words, [...]asm.VectorOp{asm.VMOVQ, asm.VBROADCASTI128}[out.Size/32], at)
	out.Src = vectorB
	e.unary(out, asm.VPSHUFB, e.vectorOperand(in.Args[3]))
}

// scatter clears the mask register as it goes.
func (e *encoder) scatter(in *lir.Inst, out asm.Inst, at asm.Operand) {
	if out.Mask = laneMask; in.Args[2] != lir.None {
		e.mask(in.Args[2], in.Type, out.Size)
	} else {
		e.Vector(asm.Inst{Op: asm.VPCMPD_K, Size: 4 * int(in.Lanes), Reg: laneMask, Src: out.Reg, RM: asm.R(out.Reg)})
	}
	out.Size, e.masked = max(out.Size, vectorSize(in.Index, in.Lanes)), lir.None
	e.unary(out, scatters[in.Index.Size()].of(in.Type), at)
}

func (e *encoder) write(in *lir.Inst) {
	at, mask := e.address(in), in.Args[2]
	if in.Lanes == 0 {
		e.Scalar(generalWrites[in.From.Size()], e.general(in.Args[3], generalB), at)
		return
	}
	if in.Op == lir.WriteLane {
		e.writeLane(in, at)
		return
	}
	out := asm.Inst{Size: vectorSize(in.Type, in.Lanes), Reg: e.vector(in.Args[3], vectorA)}
	switch {
	case in.Op == lir.Scatter:
		e.scatter(in, out, at)
	case in.Op == lir.WritePart:
		out.Imm = in.Lane
		e.unary(out, asm.VEXTRACTI128, at)
	case in.Op == lir.Stream && in.Lane > 0:
		out.Imm = in.Lane
		e.unary(out, asm.VEXTRACTI128, asm.R(vectorB))
		e.unary(asm.Inst{Size: lir.UnzipBytes, Reg: vectorB}, asm.VMOVNTPS, at)
	case in.Op == lir.Stream:
		e.unary(out, asm.VMOVNTPS, at)
	case in.Lanes == 1:
		e.unary(out, writeFirst.of(in.Type), at)
	case in.From.Size() < 4:
		e.writePacked(in, out, at)
	case in.Lanes == 2 && in.Type.Size() == 4:
		e.unary(out, asm.VMOVQ_STORE, at)
	case mask == lir.None:
		e.unary(out, asm.VMOVUPS_STORE, at)
	default:
		out.Mask = e.mask(mask, in.Type, out.Size)
		e.unary(out, writeLanes.of(in.Type), at)
	}
}

// writePacked stores lanes of 32 bits as bytes or words, which hold their values as unsigned numbers.
func (e *encoder) writePacked(in *lir.Inst, out asm.Inst, at asm.Operand) {
	if e.avx512 {
		if mask := in.Args[2]; mask != lir.None {
			out.Mask = e.mask(mask, in.Type, out.Size)
		}
		e.unary(out, [...]asm.VectorOp{1: asm.VPMOVDB, 2: asm.VPMOVDW}[in.From.Size()], at)
		return
	}
	e.packWords(out.Reg, out.Size)
	packed := asm.Inst{Size: 16, Reg: vectorB, Src: vectorB}
	if in.From.Size() == 1 {
		e.unary(packed, asm.VPACKUSWB, asm.R(vectorB))
	}
	e.unary(packed, [...]asm.VectorOp{4: asm.VMOVD_STORE, 8: asm.VMOVQ_STORE, 16: asm.VMOVUPS_STORE}[int(in.Lanes)*in.From.Size()], at)
}

// packWords puts the lanes of x, which hold 16 bits each, side by side in vectorB.
func (e *encoder) packWords(x asm.Reg, size int) {
	if e.avx512 {
		e.Vector(asm.Inst{Op: asm.VPMOVDW, Size: size, Reg: x, RM: asm.R(vectorB)})
		return
	}
	e.Vector(asm.Inst{Op: asm.VEXTRACTI128, Size: 32, Reg: x, RM: asm.R(vectorB), Imm: 1})
	e.Vector(asm.Inst{Op: asm.VPACKUSDW, Size: 16, Reg: vectorB, Src: x, RM: asm.R(vectorB)})
}
