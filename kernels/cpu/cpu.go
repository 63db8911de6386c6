// Package cpu is the back end that computes on the host. Its calls finish before they return.
// It is for package resources alone: programs reach it through resources.New, and its exports may change.
//
// It may import the rest of kernels/cpu, internal/backend and internal/core.
package cpu

import (
	"fmt"
	"runtime"

	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/heap"
	"github.com/skiff/skiff/kernels/cpu/internal/gemm"
	"github.com/skiff/skiff/kernels/cpu/internal/group"
	"github.com/skiff/skiff/kernels/cpu/internal/radix"
	"github.com/skiff/skiff/kernels/cpu/internal/schedule"
)

// Open returns the CPU as a device that gives a kernel at most the given number of threads, or
// GOMAXPROCS for 0. It uses the best code path, unless the environment variable SKIFF_CPU names
// one: portable, avx2, avx512 or neon. A path that is unknown or not available gives ErrDevice.
func Open(threads int) (device.Device, error) {
	if threads < 0 || threads > maxThreads {
		return nil, array.Errorf(array.ErrDevice, "%d threads are asked for; the number must be from 1 to %d, or 0 for GOMAXPROCS", threads, maxThreads)
	}
	if threads == 0 {
		threads = runtime.GOMAXPROCS(0)
	}
	compiler, err := choosePath()
	if err != nil {
		return nil, err
	}
	return &host{
		path: compiler.Name(), threads: threads, scheduler: schedule.New(compiler, threads),
		Multiplier: gemm.New(compiler, threads), sorter: radix.New(compiler, threads), compactor: group.NewCompactor(compiler, threads),
	}, nil
}

// maxThreads bounds the workers, which last as long as the process.
const maxThreads = 4096

type host struct {
	path      string
	threads   int
	scheduler *schedule.Scheduler
	*gemm.Multiplier
	sorter    *radix.Sorter
	compactor *group.Compactor
}

func (h *host) String() string {
	if h.threads == 1 {
		return fmt.Sprintf("cpu (%s, 1 thread)", h.path)
	}
	return fmt.Sprintf("cpu (%s, %d threads)", h.path, h.threads)
}

func (*host) Space() string { return "" }

func (*host) Capacity() int64 { return heap.Capacity() }

func (h *host) Prepare(k *kernel.Kernel) device.Program { return h.scheduler.Prepare(k) }

// cachedBlock is the elements of a block that stay in the second-level caches of a few threads. It must not depend
// on their number, since the shape of a block can decide the order of a sum in its formula.
const cachedBlock = 1 << 19

func (h *host) Traits() device.Traits {
	traits := h.scheduler.Traits()
	traits.Block = cachedBlock
	return traits
}

func (h *host) Kernels() (compiled, cached int) { return h.scheduler.Routines.Counts() }

func (*host) GroupSmall(p device.Pairs) bool { return group.Small(&p) }

func (h *host) NewStream() (device.Stream, error) {
	return &stream{h.threads, h.Multiplier, h.sorter, h.compactor}, nil
}

func (h *host) Close() error {
	h.scheduler.Routines.Clear()
	return nil
}
