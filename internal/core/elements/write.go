package elements

import (
	"io"
	"runtime"
	"unsafe"

	"github.com/skiff/skiff/internal/core/array"
)

// Write writes a host array of any layout in row-major order, with the least significant byte first.
func Write(w io.Writer, a array.Array) error {
	defer runtime.KeepAlive(a.Memory) // a handle frees the memory of an unreachable view

	first, err := a.Expose("the view")
	if err != nil || a.Len() == 0 {
		return err
	}
	size := a.Type.Size()
	if a.IsRowMajor() && !HostIsBigEndian {
		_, err = w.Write(unsafe.Slice((*byte)(first), a.Len()*size))
		return err
	}
	switch size {
	case 1:
		return gather[uint8](w, first, &a.Layout)
	case 2:
		return gather[uint16](w, first, &a.Layout)
	case 4:
		return gather[uint32](w, first, &a.Layout)
	default:
		return gather[uint64](w, first, &a.Layout)
	}
}

// gather writes elements that are as large as Word, a chunk at a time.
func gather[Word uint8 | uint16 | uint32 | uint64](w io.Writer, first unsafe.Pointer, l *array.Layout) error {
	size := int(unsafe.Sizeof(Word(0)))
	chunk := make([]Word, min(l.Len(), chunkLen))
	var index [array.MaxRank]int
	offset := 0
	for left := l.Len(); left > 0; left -= len(chunk) {
		chunk = chunk[:min(left, len(chunk))]
		for i := range chunk {
			chunk[i] = *(*Word)(unsafe.Add(first, offset*size))
			for axis := l.Rank - 1; axis >= 0; axis-- {
				offset += l.Stride[axis]
				if index[axis]++; index[axis] < l.Extent[axis] {
					break
				}
				offset, index[axis] = offset-l.Extent[axis]*l.Stride[axis], 0
			}
		}
		if HostIsBigEndian {
			swapBytes(bytesOf(chunk), size)
		}
		if _, err := w.Write(bytesOf(chunk)); err != nil {
			return err
		}
	}
	return nil
}
