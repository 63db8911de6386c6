package group

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"sort"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
)

func vector[T index](data []T) array.Vector {
	return array.Vector{Data: array.Pointer{Host: unsafe.Pointer(unsafe.SliceData(data))}, Len: len(data), Type: dtype.Of[T]()}
}

func tabulate[T index](n int, f func(i int) int) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = T(f(i))
	}
	return values
}

func checkGrouping[Position, Key index](t *testing.T, n, keyCount int, key func(i int) int) {
	keys := tabulate[Key](n, key)
	valid := func(position Position) int {
		if k := int(keys[position]); 0 <= k && k < keyCount {
			return k
		}
		return 0
	}
	wantOrder := tabulate[Position](n, func(i int) int { return i })
	slices.SortFunc(wantOrder, func(a, b Position) int { return cmp.Or(cmp.Compare(valid(a), valid(b)), cmp.Compare(a, b)) })
	wantOffsets := tabulate[Position](keyCount+1, func(k int) int {
		return sort.Search(n, func(i int) bool { return valid(wantOrder[i]) >= k })
	})
	for _, threads := range []int{1, 3} {
		offsets, order := slices.Repeat([]Position{-1}, keyCount+1), slices.Repeat([]Position{-1}, n)
		require.NoError(t, ByKey(threads, vector(offsets), vector(order), vector(keys)))
		require.True(t, slices.Equal(wantOffsets, offsets), "offsets on %d threads", threads)
		require.True(t, slices.Equal(wantOrder, order), "order on %d threads", threads)
	}
}

func TestSmallGroupsPairsThatAreInRange(t *testing.T) {
	for _, c := range []struct {
		keys, values []int64
		want         []int32 // the offsets, the order and the values in that order
	}{
		{[]int64{2, 0, 2, 2, 0}, []int64{5, 6, 7, 8, 0}, []int32{0, 2, 2, 5, 1, 4, 0, 2, 3, 6, 0, 5, 7, 8}},
		{[]int64{2, 0, 2, 2, 3}, []int64{5, 6, 7, 8, 0}, nil},
		{[]int64{2, 0, -1, 2, 0}, []int64{5, 6, 7, 8, 0}, nil},
		{[]int64{2, 0, 2, 2, 0}, []int64{9, 6, 7, 8, 0}, nil},
		{[]int64{2, 0, 2, 2, 0}, []int64{5, 1 << 32, 7, 8, 0}, nil},
	} {
		got := slices.Repeat([]int32{-1}, 14)
		done := Small(&device.Pairs{
			Offsets: vector(got[:4]), Order: vector(got[4:9]), Sorted: vector(got[9:]), Keys: vector(c.keys), Values: vector(c.values), ValueLimit: 9,
		})
		require.Equal(t, c.want != nil, done)
		if done {
			require.Equal(t, c.want, got)
		}
	}
}

func TestByKeyIsAStableSort(t *testing.T) {
	checks := []func(*testing.T, int, int, func(int) int){
		checkGrouping[int32, int32], checkGrouping[int32, int64], checkGrouping[int64, int32], checkGrouping[int64, int64],
	}
	rng := rand.New(rand.NewPCG(1, 2))
	for _, n := range []int{0, 1, 77, 2*blockLength + 77} {
		for i, keyCount := range []int{1, 10, 1 << bucketBits, 1<<bucketBits + 1, 70_001} {
			for name, key := range map[string]func(int) int{
				"random":       func(int) int { return rng.IntN(keyCount) },
				"out of range": func(int) int { return rng.IntN(3*keyCount) - keyCount },
				"sorted":       func(i int) int { return keyCount/4 + i*keyCount/(2*n) },
				"sorted parts": func(i int) int { return i % blockLength * (keyCount - 1) / blockLength },
				"one hub":      func(i int) int { return (keyCount - 1) * min(i%100, 1) },
			} {
				t.Run(fmt.Sprint(n, " of ", keyCount, " ", name), func(t *testing.T) { checks[(n+i)%len(checks)](t, n, keyCount, key) })
			}
		}
	}
}

func TestMoreKeysThanTheUsualBucketsHold(t *testing.T) {
	const keyCount = 1<<(bucketBits+maxLowBits) + 5
	offsets, order := make([]int32, keyCount+1), make([]int32, 4)
	require.NoError(t, ByKey(2, vector(offsets), vector(order), vector([]int32{keyCount - 1, 1 << maxLowBits, 0, 1 << maxLowBits})))
	require.Equal(t, []int32{2, 1, 3, 0}, order)
	require.Equal(t, []int32{1, 3}, offsets[1<<maxLowBits:][:2])
	require.Equal(t, []int32{3, 4}, offsets[keyCount-1:])
}

func TestSegmentIDs(t *testing.T) {
	few := make([]int64, 8)
	SegmentIDs(1, vector(few), vector([]int32{1, 3, 3, 4, 6}))
	require.Equal(t, []int64{0, 0, 0, 2, 3, 3, 3, 3}, few)

	offsets, want := []int64{0}, []int32(nil)
	for segment := range 3000 {
		want = append(want, slices.Repeat([]int32{int32(segment)}, segment%7*(segment%11))...)
		offsets = append(offsets, int64(len(want)))
	}
	ids := make([]int32, len(want))
	SegmentIDs(3, vector(ids), vector(offsets))
	require.Equal(t, want, ids)
}

func BenchmarkByKey(b *testing.B) {
	for _, size := range [][2]int{{1 << 19, 1024}, {1 << 22, 7}, {2_300_000, 170_000}, {10_000_000, 50_000}, {10_000_000, 4_000_000}} {
		n, keyCount := size[0], size[1]
		b.Run(fmt.Sprint(n, " of ", keyCount), func(b *testing.B) {
			keys, offsets, order := tabulate[int32](n, func(int) int { return rand.IntN(keyCount) }), make([]int32, keyCount+1), make([]int32, n)
			for b.Loop() {
				require.NoError(b, byKey(2, offsets, order, keys))
			}
		})
	}
}
