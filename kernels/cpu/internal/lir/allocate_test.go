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
			p.Code = append(p.Code, Inst{Op: ir.Add, Lanes: lanes, Args: [4]Value{earlier(), earlier()}, Dst: Value(p.Values)})
			p.Values++
		}
	}
	block(0)
	return p
}

func TestNoValueIsOverwrittenBeforeItIsRead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := drawProgram(t)
		places, _ := Allocate(p, 3, 2)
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

func TestInnerLoopsGetTheRegisters(t *testing.T) {
	const outer, inner = 1, 2
	places, slots := Allocate(&Program{Values: 3, Labels: 1, Code: []Inst{
		{Op: Constant, Dst: outer},
		{Op: Constant, Dst: inner},
		{Op: Label},
		{Op: Branch, Cond: Less, Args: [4]Value{inner}},
		{Op: Prefetch, Args: [4]Value{outer, outer}},
	}}, 1, 0)
	require.Equal(t, []Place{outer: {Spilled: true}, inner: {}}, places)
	require.Equal(t, 1, slots)
}
