package radix

import (
	"unsafe"

	"github.com/skiff/skiff/internal/core/dtype"
)

// filterMasks is how many masks are filled for a run before the threshold is brought up to date.
const filterMasks = 64

// group is 64 values, some of which a filter has marked.
type group struct {
	mask  uint64
	first int
}

// listMarked returns the groups of the masks that are not 0, without a branch that could not be foreseen. There must be room for all.
func listMarked(room []group, masks []uint64, first int) []group {
	count := 0
	for i, mask := range masks {
		room[count] = group{mask, first + 64*i}
		count += int((mask | -mask) >> 63)
	}
	return room[:count]
}

// mark is a Filter for any threshold and any number of values. It may mark too many.
func (j *job[K, _]) mark(masks []uint64, values []K, threshold *K) {
	whole := 0
	if j.coding.isNaN(*threshold) {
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
