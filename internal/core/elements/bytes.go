package elements

import (
	"math/bits"
	"unsafe"

	"github.com/skiff/skiff/internal/core/dtype"
)

func bytesOf[T dtype.Number](data []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(data))), len(data)*int(unsafe.Sizeof(T(0))))
}

// as is the inverse of bytesOf. raw must be aligned for T.
func as[T dtype.Number](raw []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(raw))), len(raw)/int(unsafe.Sizeof(T(0))))
}

// swapBytes gives elements of that size the other byte order.
func swapBytes(raw []byte, size int) {
	switch size {
	case 2:
		replace(as[uint16](raw), bits.ReverseBytes16)
	case 4:
		replace(as[uint32](raw), bits.ReverseBytes32)
	case 8:
		replace(as[uint64](raw), bits.ReverseBytes64)
	}
}

func replace[T any](data []T, f func(T) T) {
	for i, x := range data {
		data[i] = f(x)
	}
}
