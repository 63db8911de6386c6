package lir

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/skiff/skiff/internal/core/ir"
)

// drawProgram nests loops of instructions that read any value defined before them.
func drawProgram(t *rapid.T) *Program {
	p := &Program{Values: 2, Code: []Inst{{Op: Constant, Dst: 1}}}
	earlier := func() Value { return Value(rapid.IntRange(1, p.Values-1).Draw(t, "value")) }
	vectors := map[Value]bool{}
	var block func(depth int)
	block = func(depth int) {
		for range rapid.IntRange(1, 8).Draw(t, "length") {
			if depth < 3 && rapid.IntRange(0, 3).Draw(t, "loop") == 0 {
				label := int32(p.Labels)
				p.Labels++
				p.Code = append(p.Code, Inst{Op: Label, Target: label})
				block(depth + 1)
				p.Code = append(p.Code, Inst{Op: Branch, Cond: Less, Target: label})
				continue
			}
			lanes := uint8(4 * rapid.IntRange(0, 1).Draw(t, "vector"))
			in := Inst{Op: ir.Add, Lanes: lanes, Args: [4]Value{earlier(), earlier()}, Dst: Value(p.Values)}
			if addend := earlier(); lanes > 0 && vectors[addend] {
				in.Op, in.Args[2] = ir.FMA, addend
			}
			p.Code, vectors[in.Dst] = append(p.Code, in), lanes > 0
			p.Values++
		}
	}
	block(0)
	return p
}

func TestNoValueIsOverwrittenBeforeItIsRead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := drawProgram(t)
		places, _ := Allocate(p, Machine{Generals: 3, Vectors: 2, InPlace: rapid.Bool().Draw(t, "in place")})
		type cell struct {
			Place
			vector bool
		}
		cells, holds := make([]cell, p.Values), map[cell]Value{}
		labels, repeated := make([]int, p.Labels), make([]bool, p.Labels)
		for i := 0; i < len(p.Code); i++ {
			switch in := p.Code[i]; in.Op {
			case Label:
				labels[in.Target] = i
			case Branch: // each loop runs twice
				if repeated[in.Target] = !repeated[in.Target]; repeated[in.Target] {
					i = labels[in.Target]
				}
			default:
				for _, arg := range in.Args {
					require.True(t, arg == None || holds[cells[arg]] == arg, "instruction %d finds value %d gone", i, arg)
				}
				cells[in.Dst] = cell{places[in.Dst], in.Lanes > 0 && !places[in.Dst].Spilled}
				holds[cells[in.Dst]] = in.Dst
			}
		}
	})
}

func TestASumStaysInItsRegister(t *testing.T) {
	const x, y, addend, sum, other = 1, 2, 3, 4, 5
	p := &Program{Values: 6, Code: []Inst{
		{Op: Read, Lanes: 4, Dst: x},
		{Op: Read, Lanes: 4, Dst: y},
		{Op: Read, Lanes: 4, Dst: addend},
		{Op: ir.FMA, Lanes: 4, Dst: sum, Args: [4]Value{x, y, addend}},
		{Op: ir.FMA, Lanes: 4, Dst: other, Args: [4]Value{x, x, sum}},
		{Op: Write, Lanes: 4, Args: [4]Value{sum, 3: other}},
	}}
	places, _ := Allocate(p, Machine{Vectors: 8, InPlace: true})
	require.Equal(t, places[addend], places[sum])
	require.NotEqual(t, places[x], places[other], "the sum is needed later, and its copy would overwrite a factor")
}

func TestInnerLoopsGetTheRegisters(t *testing.T) {
	const outer, inner = 1, 2
	places, slots := Allocate(&Program{Values: 3, Labels: 1, Code: []Inst{
		{Op: Constant, Dst: outer},
		{Op: Constant, Dst: inner},
		{Op: Label},
		{Op: Branch, Cond: Less, Args: [4]Value{inner}},
		{Op: Prefetch, Args: [4]Value{outer, outer}},
	}}, Machine{Generals: 1})
	require.Equal(t, []Place{outer: {Spilled: true}, inner: {}}, places)
	require.Equal(t, 1, slots)
}
