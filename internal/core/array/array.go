// Package array is the untyped form of a view: memory, element type, extents and strides.
//
// It may import only other packages of internal/core.
package array

import (
	"fmt"
	"unsafe"

	"github.com/skiff/skiff/internal/core/dtype"
)

// Pointer is an address in host memory or on a device. An array of [Reusable] memory has its host address in Device.
type Pointer struct {
	Host   unsafe.Pointer
	Device uint64
}

// Add returns the address that many bytes further on.
func (p Pointer) Add(bytes int) Pointer {
	if p.Host != nil {
		return Pointer{Host: unsafe.Add(p.Host, bytes)}
	}
	return Pointer{Device: p.Device + uint64(bytes)}
}

// Address is the pointer as a number, for comparisons.
func (p Pointer) Address() uint64 { return uint64(uintptr(p.Host)) + p.Device }

// HostPointer returns the pointer that an address came from. Something else must have kept its memory alive since.
func HostPointer(address uintptr) unsafe.Pointer { return *(*unsafe.Pointer)(unsafe.Pointer(&address)) }

// Memory is an allocation that a handle made or adopted.
type Memory interface {
	// Space names the device that holds the memory. It is empty for the host.
	Space() string
	// Freed reports whether the memory has been given back.
	Freed() bool
}

// Array is a layout over memory. The zero Array is an absent operand.
type Array struct {
	Layout
	Data   Pointer // the element whose indices are all 0
	Memory Memory  // nil for a Go slice
	Err    error   // why the array could not be made
}

// Typed is the representation of mdspan.View.
type Typed[T any] struct {
	_     [0]T
	array Array
}

type typed[T any] interface {
	~struct {
		_     [0]T
		array Array
	}
}

// From returns the Array behind a view.
func From[V typed[T], T any](view V) Array { return Typed[T](view).array }

// At is From without a copy.
func At[V typed[T], T any](view *V) *Array { return (*Array)(unsafe.Pointer(view)) }

// As returns a as a view of type V.
func As[V typed[T], T any](a Array) V { return V(Typed[T]{array: a}) }

// Failed returns an Array that carries err to whatever uses it.
func Failed(t dtype.Type, err error) Array { return Array{Layout: Layout{Type: t}, Err: err} }

// Absent reports whether a stands for an optional operand that was not given.
func (a *Array) Absent() bool { return a.Type == 0 && a.Err == nil }

// Space names the device that holds a. It is empty for the host.
func (a *Array) Space() string {
	if a.Memory == nil {
		return ""
	}
	return a.Memory.Space()
}

// Check returns the reason why the operand with this role cannot be used, if there is one.
func (a *Array) Check(role string) error {
	switch {
	case a.Err != nil:
		return fmt.Errorf("%s: %w", role, a.Err)
	case a.Absent():
		return Errorf(ErrShape, "%s is the zero View, and is not optional", role)
	case a.Memory != nil && a.Memory.Freed():
		if m, tells := a.Memory.(interface{ Reissued() bool }); tells && m.Reissued() {
			return Errorf(ErrDevice, "%s %s has been freed, and written over by a call that works in place, such as Activate", role, a.Shape())
		}
		return Errorf(ErrDevice, "%s %s has been freed, or its handle closed", role, a.Shape())
	}
	return nil
}

// CheckVector is Check for an operand that must have one axis.
func (a *Array) CheckVector(role string) error {
	if err := a.Check(role); err != nil || a.Rank == 1 {
		return err
	}
	return Errorf(ErrShape, "%s is %s, and must be a vector", role, a.Shape())
}

// CheckIndices is CheckVector for indices, keys or offsets.
func (a *Array) CheckIndices(role string) error {
	if err := a.CheckVector(role); err != nil {
		return err
	}
	return CheckIndexType(role, a.Type)
}

// CheckIndexType refuses the 16-bit floats, which Go takes for integers.
func CheckIndexType(role string, t dtype.Type) error {
	if !t.IsHalf() {
		return nil
	}
	return Errorf(ErrShape, "%s is of %s, which is only for storage; Cast it to an integer type first", role, t)
}

// CheckHost is Check for an operand that Go code will read or write.
func (a *Array) CheckHost(role string) error {
	if err := a.Check(role); err != nil || a.Space() == "" {
		return err
	}
	return Errorf(ErrDevice, "%s %s is on %s; bring it to the host with resources.Download or Copy", role, a.Shape(), a.Space())
}

// Same reports whether a and b are the very same elements in the same order.
func (a *Array) Same(b *Array) bool {
	if a.Data.Address() != b.Data.Address() || a.Type != b.Type || a.Rank != b.Rank || a.Extent != b.Extent {
		return false
	}
	for axis, extent := range a.Extents() {
		if extent > 1 && a.Stride[axis] != b.Stride[axis] {
			return false
		}
	}
	return true
}
