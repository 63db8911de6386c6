package heap

import (
	"cmp"
	"slices"
	"unsafe"
	"weak"
)

const (
	page = 8 << 10 // of Go's heap
	// pageCache is how much of the heap a thread takes at a time, for small objects.
	pageCache = 64 * page
	// smallestNoted is the size below which a slice fits almost any gap.
	smallestNoted = 64 << 10
)

// ledger lists where large slices were put. Go never gives address space back, and tells how much of its heap is free
// but not whether that is in one piece. Neighbouring slices that were collected show that it is, less what the rest
// of the program has allocated since: Go fills a gap from its low end.
//
// Its methods take allocated, the bytes that the process has allocated so far.
type ledger struct {
	extents []extent // by address
	noted   int      // the bytes of every slice so far
}

type extent struct {
	first, end uintptr
	slice      weak.Pointer[byte]
	others     int // what the rest of the program had allocated when the slice was last seen alive
}

func (l *ledger) note(data unsafe.Pointer, bytes, allocated int) {
	bytes = (bytes + page - 1) / page * page
	l.noted += bytes
	fresh := extent{uintptr(data), uintptr(data) + uintptr(bytes), weak.Make((*byte)(data)), allocated - l.noted}
	from, _ := slices.BinarySearchFunc(l.extents, fresh.first+1, func(e extent, at uintptr) int { return cmp.Compare(e.end, at) })
	to, _ := slices.BinarySearchFunc(l.extents, fresh.end, func(e extent, at uintptr) int { return cmp.Compare(e.first, at) })
	pieces := []extent{fresh} // and what is left of the collected slices that lay there
	if from < to {
		if low := l.extents[from]; low.first < fresh.first {
			pieces = slices.Insert(pieces, 0, extent{first: low.first, end: fresh.first, others: low.others})
		}
		if high := l.extents[to-1]; high.end > fresh.end {
			pieces = append(pieces, extent{first: fresh.end, end: high.end, others: high.others})
		}
	}
	l.extents = slices.Replace(l.extents, from, to, pieces...)
}

// longestGap returns the most free bytes that can be expected to lie side by side.
func (l *ledger) longestGap(allocated int) (longest int) {
	others := allocated - l.noted
	room := func(e extent) int { return int(e.end-e.first) - (others - e.others) }
	// Neighbours are not freed at the same instant, so each time that others took pages, they may have cut a run of them.
	uncut := func(run extent) int { return room(run) / (2 + max(others-run.others, 0)/pageCache) }
	var run extent
	for i, e := range l.extents {
		if e.slice.Value() != nil {
			l.extents[i].others = others
			continue
		}
		joined := extent{first: run.first, end: e.end, others: min(run.others, e.others)}
		if run.end == e.first && uncut(joined) >= uncut(e) {
			run = joined
		} else {
			run = e
		}
		longest = max(longest, room(e), uncut(run))
	}
	return longest
}
