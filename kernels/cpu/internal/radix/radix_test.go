package radix

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
)

// Only a line of over 2³² elements takes these through the public API.
func TestPositionsOf64Bits(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	values, want := make([]int32, cachedLine+9), make([]int64, cachedLine+9)
	for i := range values {
		values[i], want[i] = int32(rng.Uint32())>>rng.IntN(32), int64(i)
	}
	slices.SortStableFunc(want, func(a, b int64) int { return cmp.Compare(values[a], values[b]) })
	for _, k := range []int{7, len(values)} {
		got := make([]int64, k)
		require.NoError(t, run[uint32, uint64](New(nil, 2), &device.Selection{
			Type: dtype.Int32, PositionType: dtype.Int64, Lines: 1, Length: len(values), K: k,
			In: array.Pointer{Host: unsafe.Pointer(&values[0])}, Positions: array.Pointer{Host: unsafe.Pointer(&got[0])},
		}, new(sync.Pool)))
		require.True(t, slices.Equal(want[:k], got), "the first %d", k)
	}
}
