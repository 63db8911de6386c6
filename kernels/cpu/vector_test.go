//go:build amd64 || (arm64 && (linux || darwin))

package cpu_test

import (
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/runtime/engine"
	"github.com/skiff/skiff/kernels/cpu"
	"github.com/skiff/skiff/kernels/cpu/internal/gemm"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
	"github.com/skiff/skiff/kernels/cpu/internal/loops"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
	"github.com/skiff/skiff/kernels/cpu/internal/radix"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// inspector fails a test when a nest gets anything but machine code that works on whole vectors.
type inspector struct {
	nest.Compiler
	t *testing.T
}

func (c inspector) Compile(n *nest.Nest) (nest.Routine, error) {
	routine, err := c.Compiler.Compile(n)
	require.NoError(c.t, err)
	assert.Equal(c.t, "*executable.routine", fmt.Sprintf("%T", routine))

	target := c.Compiler.(loops.Target)
	program, _ := loops.Generate(n, target)
	code := program.Code
	fewest := uint8(min(4, target.Unit().VectorBytes/8))
	assert.True(c.t, slices.ContainsFunc(code, func(in lir.Inst) bool { return in.Lanes >= fewest }), "no instruction fills a vector")
	if target.Unit().Scatters || n.Stores[0].Address.AccessAlong(n.Lane) != kernel.Scattered {
		assert.False(c.t, slices.ContainsFunc(code, func(in lir.Inst) bool { return in.Op == lir.Argument && in.Imm == lir.Buffer }),
			"some lanes are moved one at a time")
	}
	return routine, nil
}

// openWatched returns a handle whose code path is passed through wrap.
func openWatched(t *testing.T, wrap func(nest.Compiler) nest.Compiler) (*resources.Handle, error) {
	d, err := cpu.OpenWatched(wrap)
	if err != nil {
		return nil, err
	}
	stream, err := d.NewStream()
	require.NoError(t, err)
	return (*resources.Handle)(engine.Open(d, stream, 0)), nil
}

func TestEveryLoopShapeGetsVectorCode(t *testing.T) {
	for _, path := range map[string][]string{"amd64": {"avx2", "avx512"}, "arm64": {"neon"}}[runtime.GOARCH] {
		t.Run(path, func(t *testing.T) {
			t.Setenv("SKIFF_CPU", path)
			res, err := openWatched(t, func(c nest.Compiler) nest.Compiler {
				assert.Implements(t, (*gemm.Generator)(nil), c, "products would take the portable micro-kernel")
				assert.Implements(t, (*radix.Generator)(nil), c, "sorts would do without a network")
				return inspector{c, t}
			})
			if path == "avx512" && err != nil {
				t.Log(err)
				return
			}
			require.NoError(t, err)
			everyShapeAndType(t, res)
		})
	}
}

func everyShapeAndType(t *testing.T, res *resources.Handle) {
	everyShape(t, res, func(x expr.Expr[float32]) expr.Expr[float32] { return expr.Log(expr.Exp(x).Add(expr.Tanh(x))) })
	everyShape(t, res, func(x expr.Expr[float64]) expr.Expr[float64] { return expr.Pow(x, expr.Sigmoid(x)) })
	everyShape(t, res, func(x expr.Expr[int32]) expr.Expr[int32] { return expr.Mod(x, x.AddConst(3)) })
	everyShape(t, res, func(x expr.Expr[uint64]) expr.Expr[uint64] { return expr.OnesCount(x.Div(x.Square())) })
	assert.Greater(t, res.Stats().KernelsCompiled, 100)
}

func everyShape[T mdspan.Number](t *testing.T, res *resources.Handle, f func(expr.Expr[T]) expr.Expr[T]) {
	const rows = 40
	index, offsets := expr.Of(mdspan.Of(make([]int32, rows))), mdspan.Of([]int32{0, 3, rows})
	for _, width := range []int{1, 3, 37} {
		data := make([]T, rows*width)
		rowMajor, colMajor := mdspan.Of(data, rows, width), mdspan.ColMajor(data, rows, width)
		for _, x := range []expr.Expr[T]{expr.Of(rowMajor), expr.Of(colMajor), expr.Gather(rowMajor, index)} {
			require.NoError(t, linalg.Map(res, resources.Alloc[T](res, rows, width), f(x)))
			require.NoError(t, linalg.Reduce(res, resources.Alloc[T](res, rows), f(x), linalg.PerRow, expr.Sum))
			require.NoError(t, linalg.Reduce(res, resources.Alloc[T](res, width), f(x), linalg.PerColumn, expr.Max))
			require.NoError(t, linalg.MapReduce(res, resources.Alloc[T](res), f(x), expr.Prod))
			require.NoError(t, linalg.ReduceSegments(res, resources.Alloc[T](res, 2, width), f(x), offsets, expr.Mean))
		}
	}
}
