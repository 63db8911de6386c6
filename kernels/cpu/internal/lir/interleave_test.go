package lir

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
)

func TestInterleavingKeepsEveryDependence(t *testing.T) {
	ordered := func(a, b Inst) bool {
		return a.Op == Label || a.Op == Write && b.Op != ir.Mul || a.Dst != None && (a.Dst == b.Dst || slices.Contains(b.Args[:], a.Dst))
	}
	rapid.Check(t, func(t *rapid.T) {
		p, value := &Program{Values: 9}, rapid.Map(rapid.IntRange(1, 8), func(v int) Value { return Value(v) })
		for i := range 40 {
			in := Inst{Op: rapid.SampledFrom([]ir.Op{ir.Mul, ir.Mul, ir.Mul, Read, Write, Label}).Draw(t, "op"), Type: dtype.Float32, Imm: int64(i)}
			if in.Args[0] = value.Draw(t, "argument"); in.Op == ir.Mul || in.Op == Read {
				in.Dst = value.Draw(t, "result")
			}
			p.Code = append(p.Code, in)
		}
		Interleave(p, (*Inst).IsFloatArithmetic, 4)
		for i, a := range p.Code {
			for _, b := range p.Code[i+1:] {
				require.False(t, a.Imm > b.Imm && (ordered(a, b) || ordered(b, a)), "%d has passed %d", a.Imm, b.Imm)
			}
		}
	})
}

func TestInterleavingAlternatesTwoChains(t *testing.T) {
	p := &Program{Values: 3}
	for _, v := range []Value{1, 1, 1, 2, 2, 2} {
		p.Code = append(p.Code, Inst{Op: ir.Mul, Type: dtype.Float32, Dst: v, Args: [4]Value{v}})
	}
	Interleave(p, (*Inst).IsFloatArithmetic, 4)
	for i, in := range p.Code {
		require.Equal(t, Value(1+i%2), in.Dst)
	}
}
