package portable

import (
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// fixture builds one kernel by hand, and runs the whole of it.
type fixture struct {
	kernel.Builder
	kernel.Kernel
	pointers []unsafe.Pointer
	params   []uint64
}

func newFixture[T dtype.Number](out []T, extents ...int) *fixture {
	f := &fixture{}
	for _, extent := range extents {
		f.Dims = append(f.Dims, kernel.Dim{Extent: f.int(int64(extent))})
	}
	f.Stores = []kernel.Store{{Address: f.at(0)}}
	operand(f, out)
	return f
}

// operand adds an operand whose offset 0 is the start of data, and returns what loads from it.
func operand[T dtype.Number](f *fixture, data []T) func(offset *kernel.Node) *kernel.Node {
	number, t := len(f.pointers), dtype.Of[T]()
	f.Operands = append(f.Operands, kernel.Operand{Type: t})
	f.pointers = append(f.pointers, unsafe.Pointer(unsafe.SliceData(data)))
	return func(offset *kernel.Node) *kernel.Node { return f.Load(t.Arithmetic(), number, offset) }
}

func (f *fixture) at(v kernel.Var) *kernel.Node { return f.Var(dtype.Int64, v) }

func (f *fixture) int(v int64) *kernel.Node { return f.Int(dtype.Int64, v) }

func (f *fixture) offset(row *kernel.Node, stride int64, column *kernel.Node) *kernel.Node {
	return f.Op(ir.Add, f.Op(ir.Mul, row, f.int(stride)), column)
}

func (f *fixture) addition(t dtype.Type) *kernel.Node {
	return f.Op(ir.Add, f.Var(t, kernel.Left), f.Var(t, kernel.Right))
}

func (f *fixture) sum(term *kernel.Node, length int) {
	t := term.Type
	f.Reduction = &kernel.Reduction{
		Length: f.int(int64(length)), Accumulators: []kernel.Accumulator{{Term: term, Identity: f.Int(t, 0), Combine: f.addition(t)}},
	}
	f.Stores[0].Value = f.Var(t, kernel.Acc)
}

// run returns the form of the routine.
func (f *fixture) run(t *testing.T, lane kernel.Var) string {
	t.Helper()
	n := &nest.Nest{Kernel: &f.Kernel, Lane: lane}
	routine, err := Compiler{}.Compile(n)
	require.NoError(t, err)
	frame := &nest.Frame{Words: make([]uint64, n.WordCount()), Scratch: make([]uint64, routine.ScratchWords())}
	for _, p := range f.pointers {
		frame.Operands = append(frame.Operands, uintptr(p))
	}
	copy(frame.Words, f.params)
	for d, dim := range f.Dims {
		frame.Words[n.Range(kernel.Var(d))+1] = dim.Extent.Bits
	}
	if f.Reduction != nil {
		frame.Words[n.Range(kernel.Row)+1] = f.Reduction.Length.Bits
	}
	// The count is the whole process's, so it takes several runs to tell the routine from the runtime.
	assert.Zero(t, testing.AllocsPerRun(10, func() { routine.Run(frame) }))
	runtime.KeepAlive(f.pointers) // the frame holds only their addresses
	return routine.Form()
}

func count[T dtype.Number](n int) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = T(i)
	}
	return values
}

// mapped applies op to the elements of its arguments.
func mapped[To, From dtype.Number](t *testing.T, op ir.Op, args ...[]From) []To {
	t.Helper()
	out := make([]To, len(args[0]))
	f := newFixture(out, len(out))
	spec := kernel.Spec{Op: op, Type: dtype.Of[To]().Arithmetic()}
	for i, arg := range args {
		spec.Args[i] = operand(f, arg)(f.at(0))
	}
	f.Stores[0].Value = f.Make(spec)
	f.run(t, 0)
	return out
}

func TestArithmeticAtItsEdges(t *testing.T) {
	x, y := []int32{7, math.MinInt32, -7, -7}, []int32{0, -1, 2, 32}
	assert.Equal(t, []int32{0, math.MinInt32, -3, 0}, mapped[int32](t, ir.Div, x, y))
	assert.Equal(t, []int32{0, 0, -1, -7}, mapped[int32](t, ir.Mod, x, y))
	assert.Equal(t, []int32{7, 0, -28, 0}, mapped[int32](t, ir.ShiftLeft, x, y))
	assert.Equal(t, []int32{7, -1, -2, -1}, mapped[int32](t, ir.ShiftRight, x, y))
	assert.Equal(t, []int32{3, 1, 30, 30}, mapped[int32](t, ir.OnesCount, x))
	assert.Equal(t, []int32{0, 4, 0}, mapped[int32](t, ir.Clamp, []int32{-1, 4, 5}, []int32{5, 5, 5}))
	assert.Equal(t, []int8{-128, -1}, mapped[int8](t, ir.Add, []int8{127, -2}, []int8{1, 1}))
	assert.Equal(t, []float32{-1}, mapped[float32](t, ir.Cast, []int16{-1}))

	floats := []float64{math.NaN(), -1e30, -1.9, 1 << 31, 1 << 64}
	assert.Equal(t, []int32{0, math.MinInt32, -1, math.MaxInt32, math.MaxInt32}, mapped[int32](t, ir.Cast, floats))
	assert.Equal(t, []uint64{0, 0, 0, 1 << 31, math.MaxUint64}, mapped[uint64](t, ir.Cast, floats))
	// Rounding to float64 first would lose the last bit, and then round down.
	assert.Equal(t, []float32{1<<63 + 1<<40}, mapped[float32](t, ir.Cast, []uint64{1<<63 + 1<<39 + 1}))
	for _, op := range []ir.Op{ir.Min, ir.Max} {
		for _, v := range mapped[float64](t, op, []float64{math.NaN(), math.Inf(1)}, []float64{math.Inf(-1), math.NaN()}) {
			assert.True(t, math.IsNaN(v), op)
		}
	}
}

func TestWideningOfEveryFloat16BesideAnother(t *testing.T) {
	halves := append(count[uint32](1<<16), 0x3c00) // the last has no neighbour
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(halves), func(i, j int) { halves[i], halves[j] = halves[j], halves[i] })
	for i, got := range mapped[float32](t, ir.Widen, halves) {
		if want := dtype.Float16.Widen(uint16(halves[i])); math.Float32bits(got) != math.Float32bits(want) {
			t.Fatalf("%#x gives %v, and should give %v", halves[i], got, want)
		}
	}
}

func TestReversedLoadsAndScatteredStores(t *testing.T) {
	const n = 2*tileLength + 3
	x, out := count[int64](n), make([]int64, n)
	f := newFixture(out, n)
	f.Params, f.params = 1, []uint64{100}
	reversed := operand(f, x[n-1:])(f.Op(ir.Mul, f.at(0), f.int(-1)))
	small := f.Op(ir.Not, f.Op(ir.LessEqual, f.Param(dtype.Int64, 0), reversed))
	f.Stores[0].Value = f.Op(ir.Where, f.Op(ir.Xor, small, f.Int(dtype.Bool, 1)), reversed, f.int(-1))
	f.Stores[0].Address = f.Op(ir.Mod, f.Op(ir.Add, f.at(0), f.int(7)), f.int(n))
	f.run(t, 0)
	for i := range n {
		want := x[n-1-i]
		if want < 100 {
			want = -1
		}
		require.Equal(t, want, out[(i+7)%n], i)
	}
}

func TestGatheredSegmentsAlongEitherLane(t *testing.T) {
	const width, nodes = tileLength + 1, 5
	offsets := []int32{0, 3, 3, 4, 900}
	x, sources := count[float64](nodes*width), make([]uint8, 900)
	for e := range sources {
		sources[e] = uint8(e * e % nodes)
	}
	want := make([]float64, 4*width)
	for i := range want {
		for e := offsets[i/width]; e < offsets[i/width+1]; e++ {
			want[i] += x[int(sources[e])*width+i%width] * float64(e)
		}
	}
	for _, lane := range []kernel.Var{1, kernel.Row} {
		out := count[float64](len(want))
		f := newFixture(out, 4, width)
		operand(f, offsets)
		source := f.Cast(dtype.Int64, operand(f, sources)(f.at(kernel.Row)))
		feature := operand(f, x)(f.offset(source, width, f.at(1)))
		f.sum(f.Op(ir.Mul, feature, f.Cast(dtype.Float64, f.at(kernel.Row))), len(sources))
		f.Reduction.Segments = &kernel.Segments{Dim: 0, Offsets: 1}
		f.Stores[0].Address = f.offset(f.at(0), width, f.at(1))
		f.run(t, lane)
		assert.Equal(t, want, out, "lane %d", lane)
	}
}

func TestLongSumsAreBlocked(t *testing.T) {
	const n, width = nest.BlockLength * nest.BlockLength * nest.FullLanes, 2 // the most rows that the scheduler gives to a call
	for way, lane := range map[string]kernel.Var{"folds across": kernel.Row, "folds in turn": 1, "folds down": 1} {
		out := make([]float32, width)
		f := newFixture(out, 1, width)
		f.sum(operand(f, slices.Repeat([]float32{0.1}, n*width))(f.offset(f.at(kernel.Row), width, f.at(1))), n)
		if f.Stores[0].Address = f.at(1); way == "folds down" {
			operand(f, []int32{0, n})
			f.Reduction.Segments = &kernel.Segments{Dim: 0, Offsets: 2}
		}
		assert.Contains(t, f.run(t, lane), way)
		// One running sum is off by 17 times as much.
		assert.InEpsilon(t, 0.1*n, out[1], 4*nest.BlockLength*0x1p-24, way)
	}
}

// A run must round alike wherever it lies in a tile, or the number of threads would change a sum.
func TestASegmentsSumDoesNotDependOnItsNeighbours(t *testing.T) {
	rng, offsets := rand.New(rand.NewPCG(1, 2)), []int32{0}
	for range 300 {
		lengths := []int32{0, 1, 3, longRun, 63, 64, 65, 200, tileLength, tileLength + 1, 2 * tileLength, 700}
		offsets = append(offsets, offsets[len(offsets)-1]+lengths[rng.IntN(len(lengths))])
	}
	const width = 3
	x := make([]float32, width*offsets[len(offsets)-1])
	for i := range x {
		x[i] = rng.Float32()
	}
	for way, lane := range map[string]kernel.Var{"folds across": kernel.Row, "folds down": 1, "halves across": 1} {
		sums := func(offsets []int32) []float32 {
			out := make([]float32, (len(offsets)-1)*width)
			f := newFixture(out, len(offsets)-1, width)
			operand(f, offsets)
			f.sum(operand(f, x)(f.offset(f.at(kernel.Row), width, f.at(1))), len(x)/width)
			f.Reduction.Segments, f.Stores[0].Address = &kernel.Segments{Dim: 0, Offsets: 1}, f.offset(f.at(0), width, f.at(1))
			if a := &f.Reduction.Accumulators[0]; way == "halves across" {
				a.Combine = f.Op(ir.Abs, a.Combine)
			}
			require.Contains(t, f.run(t, lane), way)
			return out
		}
		together := sums(offsets)
		for i := range len(offsets) - 1 {
			require.Equal(t, sums(offsets[i:i+2]), together[i*width:][:width], "%s, segment %d", way, i)
			var want float64
			for row := offsets[i]; row < offsets[i+1]; row++ {
				want += float64(x[row*width])
			}
			require.InDelta(t, want, together[i*width], 1e-5*want, "%s, segment %d", way, i)
		}
	}
}

func TestALimitIsReachedOnlyByATerm(t *testing.T) {
	for _, c := range []struct {
		terms       []uint32
		limit, want uint32
	}{{[]uint32{1, 4, 2}, 5, 0}, {[]uint32{1, 5, 2}, 5, 1}, {[]uint32{0}, 0, 1}, {nil, 0, 0}} {
		out := []uint32{9}
		f := newFixture(out, 1)
		number := func(v uint32) *kernel.Node { return f.Int(dtype.Uint32, int64(v)) }
		f.sum(f.Op(ir.Where, f.Op(ir.LessEqual, number(c.limit), operand(f, c.terms)(f.at(kernel.Row))), number(1), number(0)), len(c.terms))
		a := &f.Reduction.Accumulators[0]
		a.Combine = f.Op(ir.Max, a.Combine.Operands()...)
		f.run(t, kernel.Row)
		assert.Equal(t, c.want, out[0], "%v against %d", c.terms, c.limit)
	}
}

func TestAnEmptyFoldLoadsNothing(t *testing.T) {
	for _, lane := range []kernel.Var{0, kernel.Row} {
		out := []int32{9, 9}
		f := newFixture(out, 2)
		f.sum(operand[int32](f, nil)(f.int(0)), 0)
		f.Stores[0].Value = f.Op(ir.Add, f.Stores[0].Value, f.Int(dtype.Int32, 1))
		f.run(t, lane)
		assert.Equal(t, []int32{1, 1}, out, "lane %d", lane)
	}
}

func TestLoopsShareVariables(t *testing.T) {
	const rows = 300
	for _, lane := range []kernel.Var{0, kernel.Row} {
		out := make([]int64, 3)
		f := newFixture(out, len(out))
		plusOne := f.Op(ir.Add, f.addition(dtype.Int64), f.int(1)) // its identity is −1
		loop := func(v kernel.Var, count int64, term *kernel.Node) *kernel.Node {
			args := [4]*kernel.Node{term, f.int(count), f.int(-1), plusOne}
			return f.Make(kernel.Spec{Op: ir.Loop, Type: dtype.Int64, Bits: uint64(v), Args: args})
		}
		j, k := kernel.FirstLoop, kernel.FirstLoop+1
		uniform := loop(j, 4, f.at(j))                                               // 6 + 4 − 1
		inner := loop(k, 2, f.Op(ir.Mul, f.at(j), f.at(kernel.Row)))                 // 2·j·row + 1
		f.sum(f.Op(ir.Add, uniform, loop(j, 3, f.Op(ir.Add, inner, f.at(0)))), rows) // 9 + 6·row + 3·i + 5
		a := &f.Reduction.Accumulators[0]
		a.Identity, a.Combine = f.int(-1), plusOne
		f.run(t, lane)
		for i, got := range out {
			assert.EqualValues(t, rows*(15+3*i)+3*rows*(rows-1)-1, got, "lane %d", lane)
		}
	}
}

func TestAnUnknownOperationIsAnError(t *testing.T) {
	f := newFixture([]int64{0}, 1)
	f.Stores[0].Value = f.Op(ir.Sqrt, f.at(0))
	_, err := Compiler{}.Compile(&nest.Nest{Kernel: &f.Kernel})
	assert.ErrorContains(t, err, "no sqrt that gives int64")
}
