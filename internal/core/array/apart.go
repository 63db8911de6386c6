package array

import (
	"cmp"
	"slices"
)

// FindOverlap returns the positions i < j of two of the arrays that share a byte. It compares only those whose
// ranges of addresses meet, so thousands of rows of one matrix cost little more than a sort.
func FindOverlap(arrays []*Array) (i, j int, found bool) {
	type span struct {
		position   int
		first, end uint64
	}
	spans := make([]span, len(arrays))
	for position, a := range arrays {
		first, end := a.bytes()
		spans[position] = span{position, first, end}
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	for k, a := range spans {
		for _, b := range spans[k+1:] {
			if b.first >= a.end {
				break
			}
			if Overlaps(arrays[a.position], arrays[b.position]) {
				return min(a.position, b.position), max(a.position, b.position), true
			}
		}
	}
	return 0, 0, false
}
