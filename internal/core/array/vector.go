package array

import (
	"unsafe"

	"github.com/skiff/skiff/internal/core/dtype"
)

// Vector is a contiguous Array of one axis, in under a third of the room. The zero Vector is absent.
type Vector struct {
	Data   Pointer
	Memory Memory
	Len    int
	Type   dtype.Type
}

// Vector returns a, which must be contiguous or absent, in that form. An error that a carries is lost.
func (a *Array) Vector() Vector { return Vector{a.Data, a.Memory, a.Extent[0], a.Type} }

// Flat returns the elements of a row-major array of any rank.
func (a *Array) Flat() Vector { return Vector{a.Data, a.Memory, a.Len(), a.Type} }

// Elements returns a vector, whose Data is a host pointer, as a slice that shares its memory.
func Elements[T dtype.Number](v Vector) []T { return unsafe.Slice((*T)(v.Data.Host), v.Len) }

// Absent reports whether v stands for an optional operand that was not given.
func (v Vector) Absent() bool { return v.Type == 0 }

// Array undoes [Array.Vector].
func (v Vector) Array() (a Array) {
	if !v.Absent() {
		a.Type, a.Rank, a.Extent[0], a.Stride[0], a.Data, a.Memory = v.Type, 1, v.Len, 1, v.Data, v.Memory
	}
	return a
}
