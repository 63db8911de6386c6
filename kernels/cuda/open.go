// Package cuda is the back end for NVIDIA GPUs. It loads the driver and NVRTC at run time, and needs no cgo.
// It is for package resources alone: programs reach it through resources.Device("cuda"), and its exports may change.
//
// It may import the rest of kernels/cuda, internal/backend and internal/core.
package cuda

import (
	"errors"
	"fmt"

	"github.com/skiff/skiff/internal/backend/cache"
	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/backend/driver"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/kernels/cuda/internal/cublas"
	"github.com/skiff/skiff/kernels/cuda/internal/diskcache"
	"github.com/skiff/skiff/kernels/cuda/internal/libcuda"
	"github.com/skiff/skiff/kernels/cuda/internal/nvrtc"
	"github.com/skiff/skiff/kernels/cuda/internal/program"
)

const (
	// oldestArch is the first whose kernels take more than 4 KiB of arguments.
	oldestArch = 70
	// perThreadStream is CU_STREAM_PER_THREAD.
	perThreadStream driver.Stream = 2
)

// Open returns a GPU and its first stream, which is the caller's if one is given. A nil binding stands for
// the default driver. If something is missing, the error is ErrDevice and says what to do.
func Open(ordinal int, callers driver.Stream, binding driver.Binding) (device.Device, device.Stream, error) {
	if callers == perThreadStream {
		return nil, nil, array.Errorf(array.ErrDevice, "the per-thread stream cannot be used, as goroutines move between threads; create a stream")
	}
	library, err := libcuda.Open()
	if err != nil {
		return nil, nil, err
	}
	g, err := newGPU(library, ordinal)
	if err != nil {
		return nil, nil, err
	}
	calls := library.Driver()
	if binding != nil {
		calls = binding(calls)
	}
	g.name = fmt.Sprintf("%s (%s, sm_%d, %s, %s)", g.space, g.about.Name, g.about.Arch, g.compiler, calls)
	if err := g.enter(calls, callers); err != nil {
		return nil, nil, err
	}
	if callers != 0 {
		return g, &stream{queue: queue{gpu: g, handle: callers}, borrowed: true}, nil
	}
	first, err := g.NewStream()
	if err != nil {
		return nil, nil, errors.Join(err, g.Close())
	}
	return g, first, nil
}

func newGPU(library *libcuda.Library, ordinal int) (*gpu, error) {
	about, err := library.Describe(ordinal)
	switch {
	case err != nil:
		return nil, err
	case about.Arch < oldestArch:
		return nil, array.Errorf(array.ErrDevice, "%s is sm_%d; use a GPU of sm_%d or later", about.Name, about.Arch, oldestArch)
	case !about.HasPools:
		return nil, array.Errorf(array.ErrDevice, "the driver has no stream-ordered memory pools for %s; use another GPU", about.Name)
	}
	compiler, err := nvrtc.Open(about.Arch, library.Version, program.Options)
	if err != nil {
		return nil, err
	}
	return &gpu{
		about:    about,
		space:    fmt.Sprintf("cuda:%d", ordinal),
		compiler: compiler,
		disk:     diskcache.Open(),
		kernels:  cache.NewKernels[*function](),
		blas:     cublas.Handle{DriverMajor: library.Version.Major(), Arch: about.Arch},
	}, nil
}

// enter joins the primary context, which the CUDA runtime and PyTorch use too, or that of the caller's stream.
func (g *gpu) enter(calls driver.Driver, callers driver.Stream) error {
	primary, err := calls.RetainPrimary(g.about.Device)
	if err != nil {
		return err
	}
	g.leave = func() error { return calls.ReleasePrimary(g.about.Device) }
	g.calls, g.scope = calls, driver.NewScope(calls, primary)
	if callers != 0 {
		err = g.scope.Do(func(d driver.Driver) error {
			context, err := d.ContextOf(callers)
			g.scope = driver.NewScope(calls, context)
			return err
		})
	}
	if err == nil {
		err = g.scope.Do(g.createPool)
	}
	if err != nil {
		return errors.Join(err, g.leave())
	}
	g.modules = &modules{scope: g.scope, loaded: map[driver.Module]struct{}{}}
	return nil
}

func (g *gpu) createPool(d driver.Driver) error {
	current, err := d.CurrentDevice()
	if err != nil {
		return err
	}
	if current != g.about.Device {
		return array.Errorf(array.ErrDevice, "the stream belongs to cuda:%d, and the device is %s; make them agree", current, g.space)
	}
	g.pool, err = d.NewPool(current)
	return err
}
