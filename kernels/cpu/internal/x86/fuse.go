package x86

import (
	"slices"

	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/expand"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
)

// fuseReads finds each Read that can become the memory operand of its one user, as in vaddps ymm3, ymm4, [rdi]. That
// saves an instruction and a register. It makes the Read the user's second argument, and returns lir.Machine.Fused.
//
// The user must follow at once, since the registers of the address may be reused after the Read.
func fuseReads(p *lir.Program, uses []int) []*lir.Inst {
	fused := make([]*lir.Inst, p.Values)
	for i := range p.Code {
		read := &p.Code[i]
		if read.Op != lir.Read || uses[read.Dst] != 1 || read.Args[2] != lir.None || read.From.Size() < 4 || int(read.Lanes)*read.Type.Size() < 16 {
			continue
		}
		next := i + 1
		if next < len(p.Code) && p.Code[next].Op == lir.ReadSplat { // it may lie between, as it writes only a vector register
			next++
		}
		if next == len(p.Code) {
			continue
		}
		in := &p.Code[next]
		if in.Lanes != read.Lanes || in.Type != read.Type || in.From != read.Type || slices.ContainsFunc(in.Args[:], func(v lir.Value) bool { return fused[v] != nil }) {
			continue
		}
		switch in.Op {
		case ir.Add, ir.Mul, ir.FMA, ir.And, ir.Or, ir.Xor:
			if in.Args[0] == read.Dst {
				in.Args[0], in.Args[1] = in.Args[1], in.Args[0]
			}
		case ir.Sub, ir.Div, ir.Min, ir.Max, expand.Least, expand.Greatest:
		default:
			continue
		}
		if in.Args[1] == read.Dst {
			fused[read.Dst] = read
		}
	}
	return fused
}

// zeros finds the values that are 0 wherever they are read. Clearing a register is cheaper than copying one of them.
func zeros(p *lir.Program) []bool {
	zero, assigned := make([]bool, p.Values), make([]int, p.Values)
	for i := range p.Code {
		assigned[p.Code[i].Dst]++
	}
	for i := range p.Code {
		in := &p.Code[i]
		zero[in.Dst] = assigned[in.Dst] == 1 && (in.Op == lir.Constant && in.Imm == 0 || (in.Op == lir.ToVector || in.Op == lir.Splat) && zero[in.Args[0]])
	}
	return zero
}
