// Package gemm multiplies matrices on the host: in blocks, on several threads, around a micro-kernel.
//
// A micro-kernel holds a tile of the output in registers. It broadcasts the elements of A from where they lie,
// so a tall A is read once. A block of either factor is packed only where its layout and its reuse call for that.
package gemm

import (
	"sync"

	"github.com/skiff/skiff/internal/device"
	"github.com/skiff/skiff/internal/dtype"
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
func (m *Multiplier) Run(p device.Product) error {
	if p.Type == dtype.Float32 {
		return m.single.run(p)
	}
	return m.double.run(p)
}

type multiplier[T float] struct {
	threads int
	kernels func() (*Kernels, error)
	jobs    sync.Pool
}

func (m *multiplier[T]) init(g Generator, threads int) {
	m.threads = threads
	m.kernels = sync.OnceValues(func() (_ *Kernels, err error) {
		defer device.Contain(&err)
		return g.GemmKernels(dtype.Of[T]())
	})
	m.jobs.New = func() any { return new(job[T]) }
}

func (m *multiplier[T]) run(p device.Product) error {
	kernels, err := m.kernels()
	if err != nil {
		return err
	}
	p = kernels.orient(p)
	j := m.jobs.Get().(*job[T])
	*j = job[T]{
		kernels: kernels, split: kernels.split(&p, m.threads), m: p.M, n: p.N, k: p.K, alpha: T(p.Alpha), beta: T(p.Beta),
		a: hostMatrix[T](p.A, p.M, p.K), b: hostMatrix[T](p.B, p.K, p.N), out: hostMatrix[T](p.Out, p.M, p.N),
	}
	if j.partial == 1 && hasContiguousRows(p.Out, p.N) {
		workers.Run(m.threads, j.tasks(), j)
	} else {
		err = j.runInParts(m.threads)
	}
	*j = job[T]{}
	m.jobs.Put(j)
	return err
}

// job is one product.
type job[T float] struct {
	split
	kernels     *Kernels
	m, n, k     int
	a, b, out   matrix[T]
	alpha, beta T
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
	for count := j.partial; count > 1; {
		kept := ceilDiv(count, 2)
		for i, v := range parts[kept*size : count*size] {
			parts[i] += v
		}
		count = kept
	}
	out.update(j.out, j.m, j.n, alpha, beta)
	return nil
}
