package memory

import (
	"runtime"
	"runtime/debug"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/core/heap"
)

func TestBlocksAreAlignedAndZeroed(t *testing.T) {
	for bytes, alignment := range map[int]int{1: cacheLine, 100: cacheLine, 5000: cacheLine, largeBlock: hugePage} {
		block, err := New(bytes)
		require.NoError(t, err)
		assert.Zero(t, uintptr(block)%uintptr(alignment), "%d bytes", bytes)
		assert.Zero(t, slices.Max(unsafe.Slice((*byte)(block), bytes)), "%d bytes", bytes)
	}
}

func TestAClassHasOneSizeThatWastesLittle(t *testing.T) {
	sizes := map[int]int{}
	for bytes := cacheLine; bytes < int(heap.Capacity()); bytes += 1 + bytes/100 {
		class, size := sizeClass(bytes)
		require.Less(t, class, classes)
		require.True(t, bytes <= size && size <= bytes+bytes/8, "%d bytes get %d", bytes, size)
		require.Contains(t, []int{0, size}, sizes[class])
		sizes[class] = size
	}
}

func TestReturnedBlocksAreUsedAgain(t *testing.T) {
	assert.Zero(t, testing.AllocsPerRun(100, func() { ReturnSlice(BorrowSlice[int32](1000)) }))
}

func TestIdleBlocksAreBoundedAndGoToTheCollector(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	class, size := sizeClass(shelvedFrom)
	s := new(shelving)
	fill := func() {
		for range 5 {
			s.put(unsafe.Pointer(new(int64)), class, size, 3*int64(size))
		}
	}
	drain := func() (count int) {
		for s.take(class) != nil {
			count++
		}
		return count
	}
	fill()
	require.Equal(t, 3, drain())

	fill()
	runtime.GC()
	runtime.GC()
	require.Zero(t, drain())
	fill()
	require.Equal(t, 3, drain(), "what the collector took no longer counts")
}
