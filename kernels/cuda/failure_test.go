//go:build linux && amd64 && !nocuda

package cuda_test

import (
	"cmp"
	"errors"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/backend/driver"
	"github.com/skiff/skiff/internal/runtime/engine"
	"github.com/skiff/skiff/internal/testkit/emulator"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// flaky is a driver that fails one of the calls that acquire or queue something.
type flaky struct {
	driver.Driver
	countdown int
	failed    string
}

func (f *flaky) bind(c *engine.Config) {
	c.Binding = func(base driver.Driver) driver.Driver {
		f.Driver = base
		return f
	}
}

func (f *flaky) try(name string, call func() error) error {
	if f.countdown--; f.countdown != 0 {
		return call()
	}
	f.failed = name
	return &driver.Error{Call: name, Code: 999, Name: "CUDA_ERROR_UNKNOWN"}
}

func acquire[T any](f *flaky, name string, call func() (T, error)) (result T, err error) {
	err = f.try(name, func() error {
		result, err = call()
		return err
	})
	return result, err
}

func (f *flaky) NewStream() (driver.Stream, error) {
	return acquire(f, "NewStream", f.Driver.NewStream)
}

func (f *flaky) NewEvent() (driver.Event, error) { return acquire(f, "NewEvent", f.Driver.NewEvent) }

func (f *flaky) NewPool(d driver.Device) (driver.Pool, error) {
	return acquire(f, "NewPool", func() (driver.Pool, error) { return f.Driver.NewPool(d) })
}

func (f *flaky) Alloc(p driver.Pool, bytes int, s driver.Stream) (uint64, error) {
	return acquire(f, "Alloc", func() (uint64, error) { return f.Driver.Alloc(p, bytes, s) })
}

func (f *flaky) AllocPinned(bytes int) ([]byte, error) {
	return acquire(f, "AllocPinned", func() ([]byte, error) { return f.Driver.AllocPinned(bytes) })
}

func (f *flaky) Load(cubin []byte) (driver.Module, error) {
	return acquire(f, "Load", func() (driver.Module, error) { return f.Driver.Load(cubin) })
}

func (f *flaky) Lookup(m driver.Module, name string) (driver.Function, error) {
	return acquire(f, "Lookup", func() (driver.Function, error) { return f.Driver.Lookup(m, name) })
}

func (f *flaky) Record(e driver.Event, s driver.Stream) error {
	return f.try("Record", func() error { return f.Driver.Record(e, s) })
}

func (f *flaky) Zero(address uint64, bytes int, s driver.Stream) error {
	return f.try("Zero", func() error { return f.Driver.Zero(address, bytes, s) })
}

func (f *flaky) ToDevice(address uint64, pinned []byte, s driver.Stream) error {
	return f.try("ToDevice", func() error { return f.Driver.ToDevice(address, pinned, s) })
}

func (f *flaky) ToHost(pinned []byte, address uint64, s driver.Stream) error {
	return f.try("ToHost", func() error { return f.Driver.ToHost(pinned, address, s) })
}

func (f *flaky) Launch(fn driver.Function, blocks, threads int, args []unsafe.Pointer, s driver.Stream) error {
	return f.try("Launch", func() error { return f.Driver.Launch(fn, blocks, threads, args, s) })
}

// request does a little of everything on a fork of res.
func request(res *resources.Handle) (err error) {
	forked, err := res.Fork()
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, forked.Close()) }()
	x := upload(forked, 1, 0)
	if err := errors.Join(add(forked, x, x, 0), pick(forked, x, x)); err != nil {
		return err
	}
	_, err = resources.Download(forked, x)
	return err
}

func TestAFailureOfAnyCallIsReportedAndLeaksNothing(t *testing.T) {
	emulate(t)
	before, failed := holdings(t), map[string]bool{}
	for nth := 1; ; nth++ {
		f := &flaky{countdown: nth}
		res, err := resources.New(resources.Device("cuda"), f.bind)
		if err == nil {
			if err = request(res); err != nil {
				require.NoError(t, request(res), "after a failure of %s", f.failed)
			}
			require.NoError(t, res.Close())
		}
		require.Equal(t, before, holdings(t), "after a failure of %s", f.failed)
		if f.failed == "" {
			require.NoError(t, err)
			break
		}
		failed[f.failed] = true
		require.ErrorIs(t, err, mdspan.ErrDevice, f.failed)
		require.ErrorContains(t, err, f.failed+" failed with CUDA_ERROR_UNKNOWN (999)")
	}
	require.Len(t, failed, 12, "each of flaky's calls has failed")
}

func TestAFaultLastsUntilTheLastHandleCloses(t *testing.T) {
	emulator.Use(t)
	res := open(t)
	x := upload(res, 1, 2)
	address, err := resources.Pointer(res, x)
	require.NoError(t, err)
	overlong := resources.Wrap[int32](res, address, x, []int{3}, nil)
	require.NoError(t, add(res, overlong, overlong, 1))
	for _, err := range []error{res.Sync(), res.Sync(), res.Close()} {
		require.ErrorIs(t, err, mdspan.ErrDevice)
		require.ErrorContains(t, err, "CUDA_ERROR_ILLEGAL_ADDRESS")
	}
	requireUsable(t, open(t))
}
