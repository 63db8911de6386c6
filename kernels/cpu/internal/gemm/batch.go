package gemm

import (
	"sync/atomic"
	"unsafe"

	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/kernels/cpu/internal/memory"
	"github.com/skiff/skiff/kernels/cpu/internal/workers"
)

// RunBatch computes the products of b.
func (m *Multiplier) RunBatch(b *device.Batch) error {
	if b.Type == dtype.Float32 {
		return m.single.runBatch(b)
	}
	return m.double.runBatch(b)
}

// callSteps is the vector operations that take as long as a call of a micro-kernel.
const callSteps = 40

// batch is the job of many products. A task is a run of them.
type batch[T float] struct {
	device.Batch
	multiplier *multiplier[T]
	kernels    *Kernels
	perTask    int
	threads    int // of each product
	failure    atomic.Pointer[error]
}

// runBatch gives each thread whole products if there are enough, and otherwise shares each among them.
func (m *multiplier[T]) runBatch(b *device.Batch) error {
	kernels, err := m.generate()
	if err != nil {
		return err
	}
	j := m.batches.Get().(*batch[T])
	steps := b.M*kernels.vectors(b.N)*b.K + callSteps
	j.Batch, j.multiplier, j.kernels, j.perTask, j.threads = *b, m, kernels, ceilDiv(leastSteps, steps), 1
	threads := m.threads
	if b.Count < tasksPerThread*threads && steps >= 2*leastSteps*threads {
		j.threads, threads = threads, 1
	}
	workers.Run(threads, ceilDiv(b.Count, j.perTask), j)
	if failure := j.failure.Load(); failure != nil {
		err = *failure
	}
	*j = batch[T]{}
	m.batches.Put(j)
	return err
}

// Work computes runs of products.
func (j *batch[T]) Work(tasks *workers.Tasks) {
	tiny := j.kernels.takeAtOnce(j.M, j.N, j.K) && hostOperand(&j.Out).hasContiguousRows(j.N)
	for task := range tasks.All {
		first, end := task*j.perTask, min((task+1)*j.perTask, j.Count)
		if tiny && (hostOperand(&j.B).hasContiguousRows(j.N) || j.K*j.N <= fewElements) {
			j.multiplyTiny(first, end)
			continue
		}
		for i := first; i < end; i++ {
			one := j.At(i)
			p := product{hostOperand(&one.Out), hostOperand(&one.A), hostOperand(&one.B), j.M, j.N, j.K}
			if err := j.multiplier.runInBoxes(j.kernels, &p, T(j.Alpha), T(j.Beta), nil, j.threads); err != nil {
				j.fail(err)
			}
		}
	}
}

func (j *batch[T]) fail(err error) { j.failure.Store(&err) }

// multiplyTiny calls the micro-kernel once for each product, with a copy of B if that is stored by columns.
func (j *batch[T]) multiplyTiny(first, end int) {
	out, a, b, size := hostOperand(&j.Out), hostOperand(&j.A), hostOperand(&j.B), Extents{Rows: j.M, Cols: j.N, Depth: j.K}
	at := func(o Operand, elements int) Operand {
		return Operand{unsafe.Add(o.First, elements*int(unsafe.Sizeof(T(0)))), o.Row, o.Col}
	}
	kernel := j.kernels.ByWidth[j.N-1]
	if b.hasContiguousRows(j.N) {
		for i := first; i < end; i++ {
			kernel(at(out, i*j.OutStep), at(a, i*j.AStep), at(b, i*j.BStep), size, j.Alpha, j.Beta)
		}
		return
	}
	room := memory.BorrowSlice[T](j.K * j.N)
	defer memory.ReturnSlice(room)
	for i := first; i < end; i++ {
		columns := unsafe.Slice((*T)(at(b, i*j.BStep).First), (size.Cols-1)*b.Col+size.Depth)
		for col := range size.Cols {
			for row, v := range columns[col*b.Col:][:size.Depth] {
				room[row*size.Cols+col] = v
			}
		}
		kernel(at(out, i*j.OutStep), at(a, i*j.AStep), Operand{unsafe.Pointer(&room[0]), size.Cols, 1}, size, j.Alpha, j.Beta)
	}
}
