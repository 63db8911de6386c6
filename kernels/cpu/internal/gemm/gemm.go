// Package gemm multiplies matrices on the host: in blocks, on several threads, around a micro-kernel.
//
// A micro-kernel holds a tile of the output in registers. It broadcasts the elements of A from where they lie,
// so a tall A is read once. A block of either factor is packed only where its layout and its reuse call for that.
// Where the output has too few columns to fill a vector, another micro-kernel takes dot products along the rows of A.
// Where a sample shows that a factor has many zeros, a Skipper leaves them out.
//
// It may import the rest of kernels/cpu, internal/backend and internal/core.
package gemm

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/kernels/cpu/internal/memory"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
	"github.com/skiff/skiff/kernels/cpu/internal/workers"
)

// Multiplier computes products on one code path. It is safe for concurrent use.
type Multiplier struct {
	single multiplier[float32]
	double multiplier[float64]
}

// New returns a Multiplier that generates its micro-kernels when they are first needed.
func New(path nest.Compiler, threads int) *Multiplier {
	generator, generates := path.(Generator)
	if !generates {
		generator = portable{}
	}
	m := new(Multiplier)
	m.single.init(generator, threads)
	m.double.init(generator, threads)
	return m
}

// Run computes p.
func (m *Multiplier) Run(p *device.Product) error {
	if p.Type == dtype.Float32 {
		return m.single.run(p)
	}
	return m.double.run(p)
}

// MultiplySmall implements device.SmallMultiplier, for the products that are one call of a micro-kernel.
func (m *Multiplier) MultiplySmall(t dtype.Type, out, a, b unsafe.Pointer, rows, cols, depth int, alpha, beta float64) bool {
	kernels := m.single.kernels.Load()
	if t != dtype.Float32 {
		kernels = m.double.kernels.Load()
	}
	if kernels == nil || !kernels.takeAtOnce(rows, cols, depth) {
		return false
	}
	kernels.ByWidth[cols-1](Operand{out, cols, 1}, Operand{a, depth, 1}, Operand{b, cols, 1}, Extents{Rows: rows, Cols: cols, Depth: depth}, alpha, beta)
	return true
}

// MultiplyWithBias implements device.BiasMultiplier, for the products whose rows ByWidth writes straight to the output.
func (m *Multiplier) MultiplyWithBias(p device.Product, bias array.Pointer) bool {
	if array.Racing { // whose detector would not see the accesses
		return false
	}
	if p.Type == dtype.Float32 {
		return m.single.runWithBias(&p, bias.Host)
	}
	return m.double.runWithBias(&p, bias.Host)
}

func (k *Kernels) takeAtOnce(rows, cols, depth int) bool {
	return rows*depth <= fewElements && cols <= len(k.ByWidth)
}

type multiplier[T float] struct {
	threads  int
	generate func() (*Kernels, error)
	kernels  atomic.Pointer[Kernels] // what generate gave, which is quicker to load than to ask for
	jobs     sync.Pool
	batches  sync.Pool
}

func (m *multiplier[T]) init(g Generator, threads int) {
	m.threads = threads
	m.generate = sync.OnceValues(func() (_ *Kernels, err error) {
		defer device.Contain(&err)
		return g.GemmKernels(dtype.Of[T]())
	})
	m.jobs.New = func() any { return new(job[T]) }
	m.batches.New = func() any { return new(batch[T]) }
}

func (m *multiplier[T]) run(p *device.Product) (err error) {
	kernels := m.kernels.Load()
	if kernels == nil {
		if kernels, err = m.generate(); err != nil {
			return err
		}
		m.kernels.Store(kernels)
	}
	out, a, b, size := hostOperand(&p.Out), hostOperand(&p.A), hostOperand(&p.B), Extents{Rows: p.M, Cols: p.N, Depth: p.K}
	if kernels.takeAtOnce(p.M, p.N, p.K) && out.hasContiguousRows(p.N) && b.hasContiguousRows(p.N) {
		kernels.ByWidth[p.N-1](out, a, b, size, p.Alpha, p.Beta)
		return nil
	}
	return m.runInBoxes(kernels, &product{out, a, b, p.M, p.N, p.K}, T(p.Alpha), T(p.Beta), nil, m.threads)
}

func (m *multiplier[T]) runWithBias(p *device.Product, bias unsafe.Pointer) bool {
	kernels, err := m.generate()
	out, a, b, size := hostOperand(&p.Out), hostOperand(&p.A), hostOperand(&p.B), Extents{Rows: p.M, Cols: p.N, Depth: p.K, Bias: bias}
	inOnePart := a.Col == 1 && p.K <= partDepth
	if err != nil || !kernels.AddsBias || !inOnePart || !out.hasContiguousRows(p.N) {
		return false
	}
	if kernels.takeAtOnce(p.M, p.N, p.K) && b.hasContiguousRows(p.N) {
		kernels.ByWidth[p.N-1](out, a, b, size, p.Alpha, p.Beta)
		return true
	}
	given := product{out, a, b, p.M, p.N, p.K}
	if chosen := given; kernels.choose(&chosen) || chosen != given {
		return false
	}
	return m.runInBoxes(kernels, &given, T(p.Alpha), T(p.Beta), bias, m.threads) == nil
}

func (m *multiplier[T]) runInBoxes(kernels *Kernels, p *product, alpha, beta T, bias unsafe.Pointer, threads int) (err error) {
	dots := kernels.choose(p)
	var skipper *Skipper
	if !dots {
		if skipper, err = skipZeros[T](kernels, p); err != nil {
			return err
		}
	}
	j := m.jobs.Get().(*job[T])
	j.kernels, j.alpha, j.beta, j.dots, j.skipper = kernels, alpha, beta, dots, skipper
	j.m, j.n, j.k, j.bias = p.Rows, p.Cols, p.Depth, bias
	j.a, j.b, j.out = newMatrix[T](p.a, j.m, j.k), newMatrix[T](p.b, j.k, j.n), newMatrix[T](p.out, j.m, j.n)
	j.cut(kernels, p, dots, skipper, threads)
	var copied []T
	if skipper != nil && !p.b.hasContiguousRows(j.n) && j.k*j.n > mostCopiedByEach {
		copied, err = j.copyByRows(threads)
	}
	switch {
	case err != nil:
	case j.partial > 1 || !j.dots && !p.out.hasContiguousRows(j.n):
		err = j.runInParts(threads)
	case j.tasks() > 1:
		workers.Run(threads, j.tasks(), j)
	default:
		w := worker[T]{job: j}
		w.box(0, 0, 0)
		w.release()
	}
	returnAll(copied)
	*j = job[T]{}
	m.jobs.Put(j)
	return err
}

// job is one product.
type job[T float] struct {
	split
	kernels     *Kernels
	dots        bool     // the micro-kernel is Dots
	skipper     *Skipper // or nil
	m, n, k     int
	a, b, out   matrix[T]
	byColumns   matrix[T] // see copyByRows
	alpha, beta T
	bias        unsafe.Pointer // or nil
	ones        [fanIn]T       // see addRows
}

// runInParts writes each part of the sum to a row-major copy of the output, and then adds the copies.
func (j *job[T]) runInParts(threads int) error {
	out, alpha, beta, size := j.out, j.alpha, j.beta, j.m*j.n
	parts, err := memory.TakeSlice[T](j.partial * size)
	if err != nil {
		return err
	}
	defer memory.ReturnSlice(parts)
	j.out, j.alpha, j.beta = matrix[T]{parts, j.n, 1}, 1, 0
	workers.Run(threads, j.tasks(), j)
	count := j.partial
	for count > fanIn {
		kept := ceilDiv(count, fanIn)
		for i := range kept {
			j.addRows(parts[i*size:][:size], matrix[T]{parts[(i+kept)*size:], kept * size, 1}, (count-i-1)/kept, 1, 1)
		}
		count = kept
	}
	if out.col == 1 && out.row == j.n {
		j.addRows(out.data, matrix[T]{parts, size, 1}, count, alpha, beta)
		return nil
	}
	if count > 1 {
		j.addRows(parts[:size], matrix[T]{parts[size:], size, 1}, count-1, 1, 1)
	}
	out.update(j.out, j.m, j.n, alpha, beta)
	return nil
}

// fanIn is the number of copies of the output that are added at a time.
const fanIn = 8

// addRows sets sum = alpha·(the sum of some rows) + beta·sum. It multiplies them by a row of ones.
func (j *job[T]) addRows(sum []T, rows matrix[T], count int, alpha, beta T) {
	for i := range j.ones {
		j.ones[i] = 1
	}
	c, a, width := matrix[T]{sum, len(sum), 1}, matrix[T]{j.ones[:], fanIn, 1}, len(j.kernels.ByWidth)
	for left := 0; left < len(sum); {
		cols := min(len(sum)-left, taskCols)
		size := Extents{Rows: 1, Cols: min(width, cols), Depth: count, MorePanels: j.kernels.panelsAtOnce(count, cols) - 1, PanelStep: width}
		j.kernels.ByWidth[size.Cols-1](c.from(0, left).operand(), a.operand(), rows.from(0, left).operand(), size, float64(alpha), float64(beta))
		left += (1 + size.MorePanels) * width
	}
}
