package schedule

import (
	"sync"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
	"github.com/skiff/skiff/kernels/cpu/internal/portable"
)

// fixture builds one kernel by hand.
type fixture struct {
	kernel.Builder
	kernel.Kernel
	args  device.Launch
	alive []array.Pointer
}

func operand[T dtype.Number](f *fixture, data []T) int {
	t, start := dtype.Of[T](), array.Pointer{Host: unsafe.Pointer(unsafe.SliceData(data))}
	f.Operands = append(f.Operands, kernel.Operand{Type: t, Small: true})
	f.args.Operands = append(f.args.Operands, device.Operand{Address: start.Address(), Bytes: len(data) * t.Size()})
	f.alive = append(f.alive, start)
	return len(f.Operands) - 1
}

func (f *fixture) param(value int) *kernel.Node {
	f.args.Params, f.Params = append(f.args.Params, uint64(value)), f.Params+1
	return f.Param(dtype.Int64, f.Params-1)
}

func (f *fixture) dim(extent int, width bool) kernel.Dim {
	if extent == 1 {
		return kernel.Dim{Extent: f.Int(dtype.Int64, 1)}
	}
	if width {
		f.Widths = append(f.Widths, f.Params)
	}
	return kernel.Dim{Extent: f.param(extent), Width: width}
}

// plus adds a variable to an offset, with a stride that is a parameter unless it is 1.
func (f *fixture) plus(offset *kernel.Node, v kernel.Var, stride int) *kernel.Node {
	step := f.Var(dtype.Int64, v)
	if stride != 1 {
		step = f.Op(ir.Mul, step, f.param(stride))
	}
	return f.Op(ir.Add, offset, step)
}

func (f *fixture) zero() *kernel.Node { return f.Int(dtype.Int64, 0) }

// sum makes the kernel subtract from its output the sum of x at an offset, so that writing twice shows.
func sum[T dtype.Number](f *fixture, out, x []T, address, offset *kernel.Node, length int) {
	t := dtype.Of[T]()
	f.Stores = []kernel.Store{{Address: address, Value: f.Op(ir.Sub, f.Load(t, operand(f, out), address), f.Var(t, kernel.Acc))}}
	f.Reduction = &kernel.Reduction{Length: f.param(length), Accumulators: []kernel.Accumulator{{
		Term: f.Load(t, operand(f, x), offset), Identity: f.Int(t, 0), Combine: f.Op(ir.Add, f.Var(t, kernel.Left), f.Var(t, kernel.Right)),
	}}}
}

// lineSum reduces the lines of x, whose strides are given.
func lineSum[T dtype.Number](out, x []T, length, lineStride, rowStride int) *fixture {
	f := &fixture{}
	f.Dims = []kernel.Dim{f.dim(len(out), lineStride == 1)}
	sum(f, out, x, f.plus(f.zero(), 0, 1), f.plus(f.plus(f.zero(), 0, lineStride), kernel.Row, rowStride), length)
	return f
}

// segmentSum reduces the segments of a row-major x. The loop over segments is the given one of two.
func segmentSum[T dtype.Number](out, x []T, offsets []int32, width int, segment kernel.Var) *fixture {
	f, column := &fixture{}, 1-segment
	f.Dims = make([]kernel.Dim, 2)
	f.Dims[segment], f.Dims[column] = f.dim(len(offsets)-1, false), f.dim(width, true)
	address := f.plus(f.plus(f.zero(), segment, width), column, 1)
	sum(f, out, x, address, f.plus(f.plus(f.zero(), kernel.Row, width), column, 1), len(x)/width)
	f.Reduction.Segments = &kernel.Segments{Dim: int(segment), Offsets: operand(f, offsets)}
	return f
}

// run returns what the routines were asked to do.
func (f *fixture) run(t *testing.T, threads int) []call {
	t.Helper()
	var r recorder
	require.NoError(t, New(&r, threads).Prepare(&f.Kernel).Run(&f.args))
	for _, c := range r.calls {
		if c.Lane != kernel.Row {
			require.Zero(t, c.values(c.Lane).first%r.Tile(), "the lane is cut between tiles")
		}
		if rows := c.values(kernel.Row); rows.len() > 0 {
			require.LessOrEqual(t, rows.len(), f.args.Workspace.(*launch).chunk+fanOut)
			require.LessOrEqual(t, uint64(rows.end-1), c.words[c.Last(kernel.Row)])
		}
	}
	return r.calls
}

// Traits claims vectors, so that chunks grow.
func (r *recorder) Traits() device.Traits {
	traits := r.Compiler.Traits()
	traits.VectorBytes = 32
	return traits
}

// recorder is the portable path, with a record of each call.
type recorder struct {
	portable.Compiler
	mu    sync.Mutex
	calls []call
}

type call struct {
	*nest.Nest
	words []uint64
}

func (c call) values(v kernel.Var) interval {
	return interval{int(c.words[c.Range(v)]), int(c.words[c.Range(v)+1])}
}

func (r *recorder) Compile(n *nest.Nest) (nest.Routine, error) {
	routine, err := r.Compiler.Compile(n)
	return recorded{routine, n, r}, err
}

type recorded struct {
	nest.Routine
	nest *nest.Nest
	by   *recorder
}

func (r recorded) Run(f *nest.Frame) {
	r.by.mu.Lock()
	r.by.calls = append(r.by.calls, call{r.nest, append([]uint64(nil), f.Words...)})
	r.by.mu.Unlock()
	r.Routine.Run(f)
}

func tabulate[T dtype.Number](n int, f func(i int) T) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = f(i)
	}
	return values
}

func scrambled(i int) int32 { return int32(i*i%1009 + i) }
