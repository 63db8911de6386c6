// Package driver is the part of the CUDA driver API that the CUDA back end uses.
//
// It may import internal/backend and internal/core.
package driver

import "unsafe"

// The driver's own handles mean the same to every implementation.
type (
	// Device is a CUdevice.
	Device int32
	// Context is a CUcontext.
	Context uintptr
	// Stream is a CUstream.
	Stream uintptr
	// Event is a CUevent.
	Event uintptr
	// Pool is a CUmemoryPool.
	Pool uintptr
	// Module is a CUmodule.
	Module uintptr
	// Function is a CUfunction.
	Function uintptr
)

// Driver makes one driver call for each method. A failure is an [*Error].
// Every method but String and the four that manage contexts needs a [Scope].
type Driver interface {
	// String names the binding.
	String() string

	RetainPrimary(d Device) (Context, error)
	ReleasePrimary(d Device) error
	Current() (Context, error)
	SetCurrent(c Context) error

	CurrentDevice() (Device, error)
	// SyncContext waits for every stream.
	SyncContext() error

	// NewStream returns a stream that does not wait for the default stream.
	NewStream() (Stream, error)
	DestroyStream(s Stream) error
	SyncStream(s Stream) error
	ContextOf(s Stream) (Context, error)

	NewEvent() (Event, error)
	DestroyEvent(e Event) error
	Record(e Event, s Stream) error
	WaitEvent(s Stream, e Event) error
	SyncEvent(e Event) error

	// NewPool returns a stream-ordered pool that keeps freed memory for later allocations.
	NewPool(d Device) (Pool, error)
	DestroyPool(p Pool) error
	Alloc(p Pool, bytes int, s Stream) (address uint64, err error)
	Free(address uint64, s Stream) error
	AllocPinned(bytes int) ([]byte, error)
	FreePinned(pinned []byte) error

	Zero(address uint64, bytes int, s Stream) error
	ToDevice(address uint64, pinned []byte, s Stream) error
	ToHost(pinned []byte, address uint64, s Stream) error

	Load(cubin []byte) (Module, error)
	Unload(m Module) error
	Lookup(m Module, name string) (Function, error)
	// Launch queues f on a one-dimensional grid. Each of args points to a 64-bit word.
	Launch(f Function, blocks, threads int, args []unsafe.Pointer, s Stream) error
}

// Binding returns a Driver that makes what calls it can, and leaves the others to base.
type Binding func(base Driver) Driver
