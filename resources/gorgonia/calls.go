//go:build cuda

package gorgonia

import (
	"reflect"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/skiff/skiff/internal/backend/driver"
)

// calls is a driver.Driver. The embedded one makes the calls that cu lacks.
type calls struct{ driver.Driver }

// as converts between the driver's handles and cu's, each of which is a struct of one such handle.
func as[To, From any](handle From) To { return *(*To)(unsafe.Pointer(&handle)) }

// check translates cu's errors, whose type is an unexported CUresult.
func check(call string, err error) error {
	if err == nil {
		return nil
	}
	failure := &driver.Error{Call: call, Code: int(cu.Unknown), Name: err.Error()}
	if code := reflect.ValueOf(err); code.CanInt() {
		failure.Code = int(code.Int())
	}
	return failure
}

func (calls) String() string { return "gorgonia" }

func (calls) RetainPrimary(d driver.Device) (driver.Context, error) {
	c, err := cu.Device(d).RetainPrimaryCtx()
	return as[driver.Context](c), check("cu.Device.RetainPrimaryCtx", err)
}

func (calls) ReleasePrimary(d driver.Device) error {
	return check("cu.Device.ReleasePrimaryCtx", cu.Device(d).ReleasePrimaryCtx())
}

func (calls) Current() (driver.Context, error) {
	c, err := cu.CurrentContext()
	return as[driver.Context](c), check("cu.CurrentContext", err)
}

func (calls) SetCurrent(c driver.Context) error {
	return check("cu.SetCurrentContext", cu.SetCurrentContext(as[cu.CUContext](c)))
}

func (calls) CurrentDevice() (driver.Device, error) {
	d, err := cu.CurrentDevice()
	return driver.Device(d), check("cu.CurrentDevice", err)
}

func (calls) SyncContext() error { return check("cu.Synchronize", cu.Synchronize()) }

func (calls) NewStream() (driver.Stream, error) {
	s, err := cu.MakeStream(cu.NonBlocking)
	return as[driver.Stream](s), check("cu.MakeStream", err)
}

func (calls) DestroyStream(s driver.Stream) error {
	return check("cu.Stream.Destroy", new(as[cu.Stream](s)).Destroy())
}

func (calls) SyncStream(s driver.Stream) error {
	return check("cu.Stream.Synchronize", as[cu.Stream](s).Synchronize())
}

func (calls) NewEvent() (driver.Event, error) {
	e, err := cu.MakeEvent(cu.DisableTiming)
	return as[driver.Event](e), check("cu.MakeEvent", err)
}

func (calls) DestroyEvent(e driver.Event) error {
	return check("cu.DestroyEvent", cu.DestroyEvent(new(as[cu.Event](e))))
}

func (calls) Record(e driver.Event, s driver.Stream) error {
	return check("cu.Event.Record", as[cu.Event](e).Record(as[cu.Stream](s)))
}

func (calls) WaitEvent(s driver.Stream, e driver.Event) error {
	return check("cu.Stream.Wait", as[cu.Stream](s).Wait(as[cu.Event](e), 0))
}

func (calls) SyncEvent(e driver.Event) error {
	return check("cu.Event.Synchronize", as[cu.Event](e).Synchronize())
}

func (calls) Zero(address uint64, bytes int, s driver.Stream) error {
	return check("cu.MemsetD8Async", cu.MemsetD8Async(cu.DevicePtr(address), 0, int64(bytes), as[cu.Stream](s)))
}

func (calls) ToDevice(address uint64, pinned []byte, s driver.Stream) error {
	err := cu.MemcpyHtoDAsync(cu.DevicePtr(address), unsafe.Pointer(&pinned[0]), int64(len(pinned)), as[cu.Stream](s))
	return check("cu.MemcpyHtoDAsync", err)
}

func (calls) ToHost(pinned []byte, address uint64, s driver.Stream) error {
	err := cu.MemcpyDtoHAsync(unsafe.Pointer(&pinned[0]), cu.DevicePtr(address), int64(len(pinned)), as[cu.Stream](s))
	return check("cu.MemcpyDtoHAsync", err)
}

func (calls) Load(cubin []byte) (driver.Module, error) {
	m, err := cu.LoadData(string(cubin)) // it copies the whole string, NULs included
	return as[driver.Module](m), check("cu.LoadData", err)
}

func (calls) Unload(m driver.Module) error {
	return check("cu.Module.Unload", as[cu.Module](m).Unload())
}

func (calls) Lookup(m driver.Module, name string) (driver.Function, error) {
	f, err := as[cu.Module](m).Function(name)
	return as[driver.Function](f), check("cu.Module.Function", err)
}

func (calls) Launch(f driver.Function, blocks, threads int, args []unsafe.Pointer, s driver.Stream) error {
	return check("cu.Function.Launch", as[cu.Function](f).Launch(blocks, 1, 1, threads, 1, 1, 0, as[cu.Stream](s), args))
}
