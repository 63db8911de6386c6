// Package elements moves the elements of an array between a file and host memory, for every format that stores
// them side by side.
//
// It may import only other packages of internal/core.
package elements

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"unsafe"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/heap"
)

const (
	// chunkLen is how many elements are converted or gathered at a time.
	chunkLen = 1 << 13
	// growth is the most by which memory runs ahead of the elements that have been read.
	growth = 4
)

// HostIsBigEndian is the byte order of this machine.
var HostIsBigEndian = binary.NativeEndian.Uint16([]byte{0, 1}) == 1

// Encoding is how a file stores an element. A Bool takes one byte.
type Encoding struct {
	Type      dtype.Type
	BigEndian bool
}

// Size is the size of an element in bytes.
func (e Encoding) Size() int { return e.number().Size() }

func (e Encoding) number() dtype.Type {
	if e.Type == dtype.Bool {
		return dtype.Uint8
	}
	return e.Type
}

// WidensTo reports whether t is the same kind of number as e, and holds all its values.
func (e Encoding) WidensTo(t dtype.Type) bool {
	from := e.number()
	if from.IsFloat() != t.IsFloat() || from.IsSigned() && t.IsUnsigned() {
		return false
	}
	return from == t || from.Size() < t.Size()
}

// ShortError says that a file holds fewer elements than it claims.
type ShortError struct{ Held, Claimed int }

func (e *ShortError) Error() string {
	return fmt.Sprintf("it ends after %d of the %d elements that its header claims", e.Held, e.Claimed)
}

// Read returns a new array with a dense layout of T, to which e must widen. It reads no byte past the elements.
//
// If the caller has seen that r holds them all, the memory is made at once. Otherwise it grows with what is read.
func Read[T dtype.Number](r io.Reader, e Encoding, layout array.Layout, seen bool) (array.Array, error) {
	n := layout.Len()
	fill := filler[T](r, e, n)
	data := []T{}
	for len(data) < n {
		length := n
		for !seen && length > max(chunkLen, growth*len(data)) {
			length = (length + growth - 1) / growth // down from n, so that the last copy is small
		}
		if err := CheckRoom(length, layout.Type); err != nil {
			return array.Array{}, err
		}
		grown, err := heap.Make[T](length)
		if err != nil {
			return array.Array{}, err
		}
		done := copy(grown, data)
		data = grown
		switch got, err := fill(data[done:]); {
		case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
			return array.Array{}, &ShortError{done + got, n}
		case err != nil:
			return array.Array{}, err
		}
	}
	return array.Array{Layout: layout, Data: array.Pointer{Host: unsafe.Pointer(unsafe.SliceData(data))}}, nil
}

// CheckRoom refuses more elements than the machine has memory for, as making them would end the process.
func CheckRoom(n int, t dtype.Type) error {
	if bytes := n * t.Size(); int64(bytes) > heap.Capacity() {
		return array.Errorf(array.ErrMemory, "%d elements of %s need %d bytes, and this process can have %d", n, t, bytes, heap.Capacity())
	}
	return nil
}

// filler returns a function that reads the next elements into a slice, and counts them. In all there are n.
func filler[T dtype.Number](r io.Reader, e Encoding, n int) func([]T) (int, error) {
	if e.number() == dtype.Of[T]() {
		return func(data []T) (int, error) { return e.read(r, bytesOf(data)) }
	}
	words := make([]uint64, (min(n, chunkLen)*e.Size()+7)/8) // aligned for any type
	return func(data []T) (done int, err error) {
		for chunk := range slices.Chunk(data, chunkLen) {
			raw := bytesOf(words)[:len(chunk)*e.Size()]
			got, err := e.read(r, raw)
			if done += got; err != nil {
				return done, err
			}
			widen(chunk, raw, e.number())
		}
		return done, nil
	}
}

// read fills raw with elements as this machine stores them, and counts them.
func (e Encoding) read(r io.Reader, raw []byte) (int, error) {
	got, err := io.ReadFull(r, raw)
	if e.Type == dtype.Bool {
		for i, b := range raw {
			raw[i] = min(b, 1)
		}
	} else if e.BigEndian != HostIsBigEndian {
		swapBytes(raw, e.Size())
	}
	return got / e.Size(), err
}

func widen[T dtype.Number](to []T, raw []byte, from dtype.Type) {
	switch from {
	case dtype.Int8:
		convert[int8](to, raw)
	case dtype.Int16:
		convert[int16](to, raw)
	case dtype.Int32:
		convert[int32](to, raw)
	case dtype.Uint8:
		convert[uint8](to, raw)
	case dtype.Uint16:
		convert[uint16](to, raw)
	case dtype.Uint32:
		convert[uint32](to, raw)
	case dtype.Float32:
		convert[float32](to, raw)
	default: // a 16-bit float, as no type is wider than 64 bits
		for i, bits := range as[uint16](raw) {
			to[i] = T(from.Widen(bits))
		}
	}
}

func convert[From, T dtype.Number](to []T, raw []byte) {
	for i, x := range as[From](raw) {
		to[i] = T(x)
	}
}
