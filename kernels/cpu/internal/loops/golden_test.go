package loops_test

import (
	"fmt"
	"testing"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/testkit/golden"
	"github.com/skiff/skiff/kernels/cpu/internal/loops"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// target has all the optional arithmetic.
type target loops.Unit

func (target) Has(ir.Op, dtype.Type, dtype.Type) bool { return true }
func (t target) Unit() loops.Unit                     { return loops.Unit(t) }

var (
	rich = target{
		VectorBytes: 32, Registers: 16, LineBytes: 64,
		Gathers: true, Scatters: true, Masks: true, MasksFreely: true, Streams: true, Indexes: true,
	}
	bare = target{VectorBytes: 32, Registers: 16, LineBytes: 64}
)

// Each nest reads rows of 9 to 15 elements: one whole vector, and one that is masked, or else overlaps the first.
func TestCodeOfNarrowRows(t *testing.T) {
	var b kernel.Builder
	const float = dtype.Float32
	rows, width := b.Param(dtype.Int64, 0), b.Param(dtype.Int64, 1)
	index := func(v kernel.Var) *kernel.Node { return b.Var(dtype.Int64, v) }
	offset := func(row, column kernel.Var) *kernel.Node {
		return b.Op(ir.Add, b.Op(ir.Mul, index(row), width), index(column))
	}
	x := func(row, column kernel.Var) *kernel.Node { return b.Load(float, 1, offset(row, column)) }
	zero, plus := b.Float(float, 0), b.Op(ir.Add, b.Var(float, kernel.Left), b.Var(float, kernel.Right))
	sum := func(term, length *kernel.Node) *kernel.Reduction {
		return &kernel.Reduction{Length: length, Width: length == width, Accumulators: []kernel.Accumulator{{Term: term, Identity: zero, Combine: plus}}}
	}
	class, overRows, overWidth := kernel.ClassOf(12), kernel.Dim{Extent: rows}, kernel.Dim{Extent: width, Width: true}
	results := []kernel.Store{{Address: index(0), Value: b.Var(float, kernel.Acc)}}
	elements := func(value *kernel.Node) *kernel.Kernel {
		return &kernel.Kernel{Dims: []kernel.Dim{overRows, overWidth}, Stores: []kernel.Store{{Address: offset(0, 1), Value: value}}}
	}
	rowSum := b.Make(kernel.Spec{
		Op: ir.Loop, Type: float, Bits: uint64(kernel.FirstLoop), Args: [4]*kernel.Node{x(0, kernel.FirstLoop), nest.InClass(&b, width, class), zero, plus},
	})

	for name, n := range map[string]*nest.Nest{
		"map":         {Lane: 1, Kernel: elements(b.Op(ir.Sqrt, x(0, 1)))},
		"inner_fold":  {Lane: 1, Kernel: elements(b.Op(ir.Div, x(0, 1), rowSum))},
		"fold_down":   {Lane: 0, Kernel: &kernel.Kernel{Dims: []kernel.Dim{overWidth}, Reduction: sum(x(kernel.Row, 0), rows), Stores: results}},
		"fold_across": {Lane: kernel.Row, Kernel: &kernel.Kernel{Dims: []kernel.Dim{overRows}, Reduction: sum(x(0, kernel.Row), width), Stores: results}},
	} {
		t.Run(name, func(t *testing.T) {
			n.Class, n.Params, n.Widths, n.Operands = class, 2, []int{1}, []kernel.Operand{{Type: float}, {Type: float}}
			check := func(file string, on target) {
				program, form := loops.Generate(n, on)
				golden.Check(t, file, fmt.Sprintf("%v\n\n%s\n\n%v", n.Kernel, form, program))
			}
			if check(name, rich); name == "map" || name == "fold_across" {
				check(name+"_without_masks", bare)
			}
		})
	}
}
