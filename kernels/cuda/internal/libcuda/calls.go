package libcuda

import (
	"errors"
	"math"
	"runtime"
	"unsafe"

	"github.com/skiff/skiff/internal/backend/driver"
	"github.com/skiff/skiff/kernels/cuda/internal/shared"
)

// calls is the driver.Driver of a library.
type calls struct{ *Library }

// Driver returns the calls that work on a GPU needs.
func (l *Library) Driver() driver.Driver { return calls{l} }

func (calls) String() string { return "purego" }

func (c calls) RetainPrimary(d driver.Device) (driver.Context, error) {
	return get[driver.Context](c.Library, c.devicePrimaryCtxRetain, uintptr(d))
}

func (c calls) ReleasePrimary(d driver.Device) error {
	return c.call(c.devicePrimaryCtxRelease, uintptr(d))
}

func (c calls) Current() (driver.Context, error) {
	return get[driver.Context](c.Library, c.ctxGetCurrent)
}

func (c calls) SetCurrent(ctx driver.Context) error { return c.call(c.ctxSetCurrent, uintptr(ctx)) }

func (c calls) CurrentDevice() (driver.Device, error) {
	return get[driver.Device](c.Library, c.ctxGetDevice)
}

func (c calls) SyncContext() error { return c.call(c.ctxSynchronize) }

func (c calls) NewStream() (driver.Stream, error) {
	return get[driver.Stream](c.Library, c.streamCreate, streamNonBlocking)
}

func (c calls) DestroyStream(s driver.Stream) error { return c.call(c.streamDestroy, uintptr(s)) }

func (c calls) SyncStream(s driver.Stream) error { return c.call(c.streamSynchronize, uintptr(s)) }

func (c calls) ContextOf(s driver.Stream) (ctx driver.Context, err error) {
	status := c.streamGetCtx.CallWithPointers(uintptr(s), uintptr(unsafe.Pointer(&ctx)))
	return ctx, c.check(c.streamGetCtx, status)
}

func (c calls) NewEvent() (driver.Event, error) {
	return get[driver.Event](c.Library, c.eventCreate, eventDisableTiming)
}

func (c calls) DestroyEvent(e driver.Event) error { return c.call(c.eventDestroy, uintptr(e)) }

func (c calls) Record(e driver.Event, s driver.Stream) error {
	return c.call(c.eventRecord, uintptr(e), uintptr(s))
}

func (c calls) WaitEvent(s driver.Stream, e driver.Event) error {
	return c.call(c.streamWaitEvent, uintptr(s), uintptr(e), 0)
}

func (c calls) SyncEvent(e driver.Event) error { return c.call(c.eventSynchronize, uintptr(e)) }

// poolProperties is CUmemPoolProps.
type poolProperties struct {
	allocationType, handleTypes int32
	locationType                int32
	locationID                  driver.Device
	_                           [9]uint64
}

func (c calls) NewPool(d driver.Device) (pool driver.Pool, err error) {
	properties := poolProperties{allocationType: allocationPinned, handleTypes: 0, locationType: locationDevice, locationID: d}
	status := c.memPoolCreate.CallWithPointers(uintptr(unsafe.Pointer(&pool)), uintptr(unsafe.Pointer(&properties)))
	if status != 0 {
		return 0, c.check(c.memPoolCreate, status)
	}
	// By default every wait hands the free memory to the system, and the next allocation has to map it again.
	threshold := uint64(math.MaxUint64)
	status = c.memPoolSetAttribute.CallWithPointers(uintptr(pool), poolReleaseThreshold, uintptr(unsafe.Pointer(&threshold)))
	if status != 0 {
		return 0, errors.Join(c.check(c.memPoolSetAttribute, status), c.DestroyPool(pool))
	}
	return pool, nil
}

func (c calls) DestroyPool(p driver.Pool) error { return c.call(c.memPoolDestroy, uintptr(p)) }

func (c calls) Alloc(p driver.Pool, bytes int, s driver.Stream) (uint64, error) {
	return get[uint64](c.Library, c.memAllocFromPoolAsync, uintptr(bytes), uintptr(p), uintptr(s))
}

func (c calls) Free(address uint64, s driver.Stream) error {
	return c.call(c.memFreeAsync, uintptr(address), uintptr(s))
}

func (c calls) AllocPinned(bytes int) ([]byte, error) {
	var data *byte
	if status := c.memAllocHost.CallWithPointers(uintptr(unsafe.Pointer(&data)), uintptr(bytes)); status != 0 {
		return nil, c.check(c.memAllocHost, status)
	}
	return unsafe.Slice(data, bytes), nil
}

func (c calls) FreePinned(pinned []byte) error { return c.call(c.memFreeHost, addressOf(pinned)) }

func (c calls) Zero(address uint64, bytes int, s driver.Stream) error {
	return c.call(c.memsetD8Async, uintptr(address), 0, uintptr(bytes), uintptr(s))
}

func (c calls) ToDevice(address uint64, pinned []byte, s driver.Stream) error {
	return c.call(c.memcpyHtoDAsync, uintptr(address), addressOf(pinned), uintptr(len(pinned)), uintptr(s))
}

func (c calls) ToHost(pinned []byte, address uint64, s driver.Stream) error {
	return c.call(c.memcpyDtoHAsync, addressOf(pinned), uintptr(address), uintptr(len(pinned)), uintptr(s))
}

func (c calls) Load(cubin []byte) (m driver.Module, err error) {
	status := c.moduleLoadData.CallWithPointers(uintptr(unsafe.Pointer(&m)), uintptr(unsafe.Pointer(unsafe.SliceData(cubin))))
	return m, c.check(c.moduleLoadData, status)
}

func (c calls) Unload(m driver.Module) error { return c.call(c.moduleUnload, uintptr(m)) }

func (c calls) Lookup(m driver.Module, name string) (f driver.Function, err error) {
	status := c.moduleGetFunction.CallWithPointers(uintptr(unsafe.Pointer(&f)), uintptr(m), uintptr(unsafe.Pointer(shared.CString(name))))
	return f, c.check(c.moduleGetFunction, status)
}

func (c calls) Launch(f driver.Function, blocks, threads int, args []unsafe.Pointer, s driver.Stream) error {
	const sharedBytes, extra = 0, 0
	defer runtime.KeepAlive(args)
	return c.call(c.launchKernel, uintptr(f), uintptr(blocks), 1, 1, uintptr(threads), 1, 1, sharedBytes, uintptr(s), addressOf(args), extra)
}

// addressOf is for memory that cannot move: pinned, or on Go's heap.
func addressOf[T any](s []T) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(s))) }
