// Package memory hands out aligned blocks of the Go heap.
//
// It may import the rest of kernels/cpu, internal/backend and internal/core.
package memory

import (
	"math/bits"
	"unsafe"

	"golang.org/x/sys/cpu"

	"github.com/skiff/skiff/internal/core/heap"
)

const (
	// cacheLine is 128 bytes on arm64, for Apple's cores.
	cacheLine = max(64, int(unsafe.Sizeof(cpu.CacheLinePad{})))
	hugePage  = 2 << 20
	// largeBlock is the size from which a block gets huge pages, as it does in NumPy.
	largeBlock = 2 * hugePage
	// classBits gives 2³ size classes to each doubling, so that a block wastes less than an eighth.
	classBits = 3
)

// New returns a zeroed block, which the collector frees.
func New(bytes int) (unsafe.Pointer, error) {
	if int64(bytes) > heap.Capacity()/idleShare { // it may not fit beside the idle blocks
		shelves.empty()
	}
	padded, err := heap.Make[byte](bytes + alignment(bytes))
	if err != nil {
		return nil, err
	}
	return align(padded, bytes), nil
}

func alignment(bytes int) int {
	if bytes < largeBlock {
		return cacheLine
	}
	return hugePage
}

func align(padded []byte, bytes int) unsafe.Pointer {
	skip := -int(uintptr(unsafe.Pointer(&padded[0]))) & (alignment(bytes) - 1)
	if bytes >= largeBlock {
		adviseHugePages(padded[skip:][:bytes])
	}
	return unsafe.Pointer(&padded[skip])
}

// Take returns a block that Return can take back. One that was used may hold anything, and any other is zeroed.
func Take(bytes int) (block unsafe.Pointer, used bool, err error) {
	class, size := sizeClass(bytes)
	if block := idle(class, size); block != nil {
		return block, true, nil
	}
	if int64(size) > heap.Capacity()/idleShare { // it will not be kept, so it need not be rounded up
		size = bytes
	}
	block, err = New(size)
	return block, false, err
}

// Borrow is Take for a block whose size no input decides, and which is too small to be refused.
func Borrow(bytes int) unsafe.Pointer {
	class, size := sizeClass(bytes)
	if block := idle(class, size); block != nil {
		return block
	}
	return align(make([]byte, size+alignment(size)), size)
}

func idle(class, size int) unsafe.Pointer {
	if size >= shelvedFrom {
		return shelves.take(class)
	}
	block, _ := pools[class].Get().(unsafe.Pointer)
	return block
}

// Return gives back a block that was taken or borrowed with the same size.
func Return(block unsafe.Pointer, bytes int) {
	if class, size := sizeClass(bytes); size >= shelvedFrom {
		shelves.put(block, class, size, heap.Capacity()/idleShare)
	} else {
		pools[class].Put(block)
	}
}

// TakeSlice is Take for n elements, which must hold no pointer and may hold anything.
func TakeSlice[T any](n int) ([]T, error) {
	block, _, err := Take(n * int(unsafe.Sizeof(*new(T))))
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*T)(block), n), nil
}

// BorrowSlice is Borrow for n elements, which must hold no pointer.
func BorrowSlice[T any](n int) []T {
	return unsafe.Slice((*T)(Borrow(n*int(unsafe.Sizeof(*new(T))))), n)
}

// ReturnSlice gives back what TakeSlice or BorrowSlice returned.
func ReturnSlice[T any](s []T) {
	Return(unsafe.Pointer(unsafe.SliceData(s)), len(s)*int(unsafe.Sizeof(s[0])))
}

func sizeClass(bytes int) (class, size int) {
	last := max(bytes, cacheLine) - 1
	shift := bits.Len(uint(last)) - 1 - classBits
	return shift<<classBits + last>>shift, (last>>shift + 1) << shift
}
