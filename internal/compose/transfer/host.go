package transfer

import (
	"unsafe"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/heap"
)

// packedAt returns the row-major array at data that has the type and extents of like.
func packedAt(data unsafe.Pointer, like *array.Array) array.Array {
	layout, err := array.RowMajor(like.Type, like.Extents()...)
	return array.Array{Layout: layout, Data: array.Pointer{Host: data}, Err: err}
}

// newPacked is packedAt in new host memory.
func newPacked(like *array.Array) (array.Array, error) {
	data, err := heap.Make[byte](like.Len() * like.Type.Size())
	return packedAt(unsafe.Pointer(unsafe.SliceData(data)), like), err
}

// bytesOf returns the memory of a row-major host array.
func bytesOf(a *array.Array) []byte { return bytesAt(a.Data.Host, a.Len()*a.Type.Size()) }

func bytesAt(data unsafe.Pointer, count int) []byte { return unsafe.Slice((*byte)(data), count) }

// copyOnHost copies between host arrays of equal extents, for a handle whose kernels cannot reach them.
func copyOnHost(dst, src array.Array) {
	if dst.Len() == 0 {
		return
	}
	size := dst.Type.Size()
	outer, run := dst.Rank, 1 // the last axes that are contiguous in both move as one run
	for outer > 0 && dst.Stride[outer-1] == run && src.Stride[outer-1] == run {
		outer--
		run *= dst.Extent[outer]
	}
	var walk func(axis int, to, from unsafe.Pointer)
	walk = func(axis int, to, from unsafe.Pointer) {
		if axis == outer {
			copy(bytesAt(to, run*size), bytesAt(from, run*size))
			return
		}
		for i := range dst.Extent[axis] {
			walk(axis+1, unsafe.Add(to, i*dst.Stride[axis]*size), unsafe.Add(from, i*src.Stride[axis]*size))
		}
	}
	walk(0, dst.Data.Host, src.Data.Host)
}
