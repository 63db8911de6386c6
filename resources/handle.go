// Package resources holds the handle that every operation takes first, and the memory that belongs to it.
//
// A CPU handle computes on host views as they are, and its calls finish before they return. A program
// that moves its data with [Alloc], [Upload] and [Download] runs on any device.
//
// The environment variable SKIFF_CPU=portable|avx2|avx512|neon selects the CPU's code path.
// Without it, the fastest one that the processor has is used.
//
// A CUDA handle queues its work, and returns a bad index from the next call that waits. SKIFF_CUDA_LIBS lists
// directories in which to look for NVIDIA's libraries first, and SKIFF_CUDA_CACHE=DIR|off places the kernel cache.
//
// It may import the back ends, mdspan and the internal layers, but not linalg.
package resources

import (
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/runtime/engine"
)

// Handle is a stream of work on a device, with the device's memory and kernel cache.
// Goroutines may share it. Once it is closed, using it is ErrDevice.
type Handle engine.Handle

func (h *Handle) engine() *engine.Handle { return (*engine.Handle)(h) }

// Fork returns a handle with another stream on the same device. It shares memory, the memory limit and
// kernels with h, and is cheap enough to make one for each request. Its work follows what h has queued so far.
func (h *Handle) Fork() (*Handle, error) {
	const operator = "resources.Handle.Fork"
	if err := h.engine().Check(); err != nil {
		return nil, array.Named(operator, err)
	}
	fork, err := h.engine().Fork()
	return (*Handle)(fork), array.Named(operator, err)
}

// Wait makes later work on h follow what other has queued so far. Both must be on one device.
func (h *Handle) Wait(other *Handle) error {
	return array.Named("resources.Handle.Wait", h.engine().Wait(other.engine()))
}

// Sync waits for the work queued on h. It returns the first error that the device has deferred, and clears it.
func (h *Handle) Sync() error {
	err := h.engine().Check()
	if err == nil {
		err = h.engine().Stream().Sync()
	}
	return array.Named("resources.Handle.Sync", err)
}

// Close waits for h, and frees what was allocated through it, graphs included. Its forks stay open.
// Closing again does nothing. A call in progress on another goroutine either finishes or returns ErrDevice.
func (h *Handle) Close() error {
	if h.engine().Check() != nil {
		return nil //nolint:nilerr // there is nothing left to close
	}
	return array.Named("resources.Handle.Close", h.engine().Close())
}

// Stream returns the CUDA stream of h. It is 0 on the CPU, and once h is closed.
func (h *Handle) Stream() uintptr {
	if h.engine().Check() != nil {
		return 0
	}
	return h.engine().Stream().Native()
}

// String names the device and its code path, as in "cpu (avx512, 2 threads)".
func (h *Handle) String() string {
	if h.engine().Check() != nil {
		return "closed handle"
	}
	return h.engine().Device().String()
}

// Fallback returns the reason why Device("auto") took the CPU. It is nil for any other handle, and once h is closed.
func (h *Handle) Fallback() error {
	if h.engine().Check() != nil {
		return nil //nolint:nilerr // a closed handle has no device to explain
	}
	return h.engine().Fallback()
}

// Stats counts what a handle and its forks have used, together.
type Stats struct {
	KernelsCompiled int   // so far, counting those read from the cache on disk
	KernelsCached   int   // now
	BytesInUse      int64 // by views, graphs and temporaries
	PeakBytes       int64 // the most that BytesInUse has been
}

// Stats returns the present counts. Those of a closed handle are 0.
func (h *Handle) Stats() (s Stats) {
	if h.engine().Check() == nil {
		s.KernelsCompiled, s.KernelsCached = h.engine().Device().Kernels()
		s.BytesInUse, s.PeakBytes = h.engine().Usage()
	}
	return s
}
