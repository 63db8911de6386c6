package radix

import (
	"math/bits"
	"unsafe"

	"github.com/skiff/skiff/internal/core/dtype"
)

// filterMasks is how many masks are filled before the threshold is brought up to date.
const filterMasks = 32

// roomFor returns how many candidates for the first k are collected before they are sorted and cut back to k.
func roomFor(k int) int {
	return max(min(max(1<<bits.Len(uint(3*k)), 32), NetworkLength), 2*k)
}

// firstOf returns the first k items, in sorted order, of the values of a line from start on.
//
// Once it has k candidates, only a value that sorts before the last of them can take a place. Few do, so most of
// the line meets nothing but the filter.
func (j *job[K, P]) firstOf(w *worker[K, P], room []item[K, P], line []K, start int) []item[K, P] {
	items, spare := room[:j.room], room[j.room:]
	next := min(start+NetworkLength, len(line))
	best := items[:min(j.K, next-start)]
	vectors := w.network != nil && unsafe.Sizeof(line[0]) == 4 && (next == len(line) || j.room <= NetworkLength) && next-start > tinyLength
	if !vectors || !w.sortShort(j.coding, best, line[start:next], start) {
		next = min(start+j.room, len(line))
		low, high := encode(j.coding, items, line[start:next], start)
		best = w.sorted(items[:next-start], spare, j.K, low, high)
	}
	if next == len(line) {
		return best
	}
	count, low, last := copy(items, best), best[0].key, best[j.K-1]
	for next < len(line) {
		length := min(len(line)-next, (next-start+63)&^63, 64*filterMasks)
		masks := w.masks[:(length+63)/64]
		j.mark(masks, line[next:next+length], &line[last.position])
		for m, mask := range masks {
			for ; mask != 0; mask &= mask - 1 {
				position := next + 64*m + bits.TrailingZeros64(mask)
				key := j.coding.key(line[position])
				if items[count] = (item[K, P]{key, P(position)}); key < last.key {
					count++
				}
				if low = min(low, key); count == j.room {
					count = copy(items, w.sorted(items, spare, j.K, low, last.key))
					last = items[j.K-1]
				}
			}
		}
		next += length
	}
	if count == j.K {
		return items[:count]
	}
	return w.sorted(items[:count], spare, j.K, low, last.key)
}

// mark is a Filter for any threshold and any number of values. It may mark too many.
func (j *job[K, _]) mark(masks []uint64, values []K, threshold *K) {
	whole := 0
	if j.coding.infinity != 0 && *threshold&^signBit[K]() > j.coding.infinity {
		for m := range masks {
			masks[m] = ^uint64(0) >> max(64*(m+1)-len(values), 0)
		}
		return
	}
	if j.filter != nil && len(values) >= 64 {
		whole = len(values) / 64
		j.filter(masks[:whole], unsafe.Pointer(&values[0]), unsafe.Pointer(threshold))
	}
	if rest := values[64*whole:]; len(rest) > 0 {
		j.plainFilter(masks[whole:], unsafe.Pointer(&rest[0]), unsafe.Pointer(threshold), len(rest), j.Descending)
	}
}

type plainFilter func(masks []uint64, values, threshold unsafe.Pointer, count int, descending bool)

var plainFilters = map[dtype.Type]plainFilter{
	dtype.Int32: filter[int32], dtype.Uint32: filter[uint32], dtype.Float32: filter[float32],
	dtype.Int64: filter[int64], dtype.Uint64: filter[uint64], dtype.Float64: filter[float64],
}

func filter[T dtype.Number](masks []uint64, first, threshold unsafe.Pointer, count int, descending bool) {
	clear(masks)
	values, limit := unsafe.Slice((*T)(first), count), *(*T)(threshold)
	if descending {
		for i, v := range values {
			if v > limit {
				masks[i>>6] |= 1 << (i & 63)
			}
		}
		return
	}
	for i, v := range values {
		if v < limit {
			masks[i>>6] |= 1 << (i & 63)
		}
	}
}
