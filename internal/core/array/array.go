// Package array is the untyped form of a view: memory, element type, extents and strides.
package array

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/skiff/skiff/internal/core/dtype"
)

// MaxRank is the greatest number of axes.
const MaxRank = 6

// MaxLen bounds the number of elements, so that a size in bytes cannot overflow.
const MaxLen = math.MaxInt / 16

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

// Memory is an allocation that a handle made or adopted.
type Memory interface {
	// Space names the device that holds the memory. It is empty for the host.
	Space() string
	// Freed reports whether the memory has been given back.
	Freed() bool
}

// Layout places elements in memory. Strides count elements.
type Layout struct {
	Type   dtype.Type
	Rank   int
	Extent [MaxRank]int
	Stride [MaxRank]int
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

// RowMajor returns the dense layout whose last axis is contiguous.
func RowMajor(t dtype.Type, extents ...int) (Layout, error) {
	if len(extents) > MaxRank {
		return Layout{}, Errorf(ErrShape, "rank %d is more than the limit of %d", len(extents), MaxRank)
	}
	l := Layout{Type: t, Rank: len(extents)}
	stride := 1
	for axis, extent := range slices.Backward(extents) {
		if extent < 0 {
			return Layout{}, Errorf(ErrShape, "extents %v hold a negative number", slices.Clone(extents))
		}
		l.Extent[axis], l.Stride[axis] = extent, stride
		var fits bool
		if stride, fits = Product(stride, max(extent, 1)); !fits {
			return Layout{}, Errorf(ErrShape, "extents %v hold more elements than can be addressed", slices.Clone(extents))
		}
	}
	return l, nil
}

// Product multiplies two counts, and reports whether the result is within MaxLen.
func Product(a, b int) (product int, fits bool) {
	high, low := bits.Mul64(uint64(a), uint64(b))
	if high != 0 || low > MaxLen {
		return MaxLen, false
	}
	return int(low), true
}

// Strided returns a layout with the given strides.
func Strided(t dtype.Type, extents, strides []int) (Layout, error) {
	l, err := RowMajor(t, extents...)
	if err != nil {
		return l, err
	}
	if len(strides) != len(extents) {
		return l, Errorf(ErrShape, "extents %v and strides %v differ in length", extents, strides)
	}
	copy(l.Stride[:], strides)
	reach := 0
	for axis, stride := range strides {
		step, fits := Product(max(stride, -stride), max(extents[axis]-1, 0))
		if reach += step; !fits || reach > MaxLen {
			return l, Errorf(ErrShape, "extents %v with strides %v reach further than can be addressed", extents, strides)
		}
	}
	return l, nil
}

// Extents returns the extents of the axes in use. The slice aliases l.
func (l *Layout) Extents() []int { return l.Extent[:l.Rank] }

// Len is the number of elements.
func (l *Layout) Len() int {
	n := 1
	for _, extent := range l.Extents() {
		n *= extent
	}
	return n
}

// Span returns the lowest and highest offsets of an element, or 0 and −1 if there is none.
func (l *Layout) Span() (low, high int) {
	for axis, extent := range l.Extents() {
		if extent == 0 {
			return 0, -1
		}
		reach := (extent - 1) * l.Stride[axis]
		low, high = low+min(reach, 0), high+max(reach, 0)
	}
	return low, high
}

// IsRowMajor reports whether the elements lie side by side in row-major order.
func (l *Layout) IsRowMajor() bool {
	stride := 1
	for axis, extent := range slices.Backward(l.Extents()) {
		if extent > 1 && l.Stride[axis] != stride {
			return l.Len() == 0
		}
		stride *= extent
	}
	return true
}

// Shape prints the extents, as in "[2708 8]".
func (l Layout) Shape() string { return fmt.Sprint(l.Extents()) }

// Axis resolves an axis that may count from the end.
func Axis(axis, rank int) (int, error) {
	if axis < -rank || axis >= rank {
		return 0, Errorf(ErrShape, "axis %d does not exist at rank %d", axis, rank)
	}
	return (axis + rank) % rank, nil
}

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

// Elements returns a row-major array, whose Data is a host pointer, as a slice that shares its memory.
func Elements[T dtype.Number](a Array) []T { return unsafe.Slice((*T)(a.Data.Host), a.Len()) }
