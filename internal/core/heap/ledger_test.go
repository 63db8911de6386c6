package heap

import (
	"runtime"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
)

func TestOnlyNeighbouringCollectedSlicesMakeAGap(t *testing.T) {
	const unit = smallestNoted
	block := make([]byte, 10*unit)
	base := uintptr(unsafe.Pointer(&block[0]))
	collected := func(from, to uintptr) extent { return extent{first: base + from*unit, end: base + to*unit} }
	l := ledger{extents: []extent{collected(0, 2), collected(2, 4), collected(4, 6), collected(6, 8), collected(9, 10)}}
	require.Equal(t, 4*unit, l.longestGap(0), "half of the run")
	require.Equal(t, 7*unit/2, l.longestGap(unit), "others may have taken their bytes from it")

	l.note(unsafe.Pointer(&block[unit]), 2*unit, 2*unit)
	require.Equal(t, []extent{collected(0, 1), l.extents[1], collected(3, 4), collected(4, 6), collected(6, 8), collected(9, 10)}, l.extents)
	require.Equal(t, 5*unit/2, l.longestGap(2*unit))
	runtime.KeepAlive(block)
}
