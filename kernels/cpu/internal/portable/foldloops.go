package portable

import (
	"unsafe"

	"github.com/skiff/skiff/internal/core/dtype"
)

// foldLoops are the loops of a common combination, which keep its result in a register.
// The totals have an element for each item, and the terms one for each lane.
type foldLoops struct {
	fold   func(totals, terms unsafe.Pointer, r *runs)
	scan   func(dst, totals, terms, identity unsafe.Pointer, r *runs, exclusive bool)
	update transfer
	// foldWithPosition is for least and greatest, by the size of a position.
	foldWithPosition map[int]func(totals, positions, terms, termPositions unsafe.Pointer, r *runs)
}

func foldLoopsOf[T dtype.Number, C combination]() *foldLoops {
	return &foldLoops{foldRuns[T, C], scanRuns[T, C], update[T, C],
		map[int]func(_, _, _, _ unsafe.Pointer, r *runs){4: foldWithPosition[T, uint32, C], 8: foldWithPosition[T, uint64, C]}}
}

func foldRuns[T dtype.Number, C combination](totals, terms unsafe.Pointer, r *runs) {
	results, lane := lanes[T](totals, r.firstItem+r.count)[r.firstItem:], int64(0)
	for k, length := range r.length[:len(results)] {
		total, end := results[k], lane+int64(length)
		if length >= longRun { // four at a time, so that none waits for the one before
			x := four[T](terms, lane)
			t0, t1, t2, t3 := x[0], x[1], x[2], x[3]
			for lane += 4; lane+4 <= end; lane += 4 {
				x = four[T](terms, lane)
				t0, t1, t2, t3 = combine[C](t0, x[0]), combine[C](t1, x[1]), combine[C](t2, x[2]), combine[C](t3, x[3])
			}
			total = combine[C](total, combine[C](combine[C](t0, t1), combine[C](t2, t3)))
		}
		for ; lane < end; lane++ {
			total = combine[C](total, *element[T](terms, lane))
		}
		results[k] = total
	}
}

// foldWithPosition also keeps the lowest position at which the total stands. NaN beats any number.
func foldWithPosition[T dtype.Number, P uint32 | uint64, C combination](totals, positions, terms, termPositions unsafe.Pointer, r *runs) {
	results, lane := lanes[T](totals, r.firstItem+r.count)[r.firstItem:], int64(0)
	for k, length := range r.length[:len(results)] {
		best, position := results[k], element[P](positions, int64(r.firstItem+k))
		for end := lane + int64(length); lane < end; lane++ {
			x := *element[T](terms, lane)
			loses, wins := x < best, x > best
			if unsafe.Sizeof(*new(C)) == unsafe.Sizeof(least{}) {
				loses, wins = wins, loses
			}
			switch isNaN, wasNaN := x != x, best != best; { //nolint:staticcheck // only NaN differs from itself
			case loses:
			case wins || isNaN && !wasNaN:
				best, *position = x, *element[P](termPositions, lane)
			case isNaN == wasNaN:
				best, *position = combine[C](best, x), min(*position, *element[P](termPositions, lane))
			}
		}
		results[k] = best
	}
}

// scanRuns writes the running totals. A run is folded apart from those before it, so that a long sum rounds little.
func scanRuns[T dtype.Number, C combination](dst, totals, terms, identity unsafe.Pointer, r *runs, exclusive bool) {
	results, lane := lanes[T](totals, r.firstItem+r.count)[r.firstItem:], int64(0)
	for k, length := range r.length[:len(results)] {
		earlier, recent, end := results[k], *(*T)(identity), lane+int64(length)
		for ; exclusive && lane < end; lane++ {
			*element[T](dst, lane) = combine[C](earlier, recent)
			recent = combine[C](recent, *element[T](terms, lane))
		}
		for ; lane < end; lane++ {
			recent = combine[C](recent, *element[T](terms, lane))
			*element[T](dst, lane) = combine[C](earlier, recent)
		}
		results[k] = combine[C](earlier, recent)
	}
}

// update combines each lane, in order, with the element at its place.
func update[T dtype.Number, C combination](tile unsafe.Pointer, at places) {
	lane := int64(0)
	for k, length := range at.lengths() {
		first, end := at.offset[k], lane+int64(length)
		if at.index != nil {
			for ; lane < end; lane++ {
				total := element[T](at.operand, first+*element[int64](at.index, lane))
				*total = combine[C](*total, *element[T](tile, lane))
			}
		}
		for ; at.stride == 1 && lane+4 <= end; lane, first = lane+4, first+4 {
			t, x := four[T](at.operand, first), four[T](tile, lane)
			t[0], t[1], t[2], t[3] = combine[C](t[0], x[0]), combine[C](t[1], x[1]), combine[C](t[2], x[2]), combine[C](t[3], x[3])
		}
		for ; lane < end; lane, first = lane+1, first+at.stride {
			total := element[T](at.operand, first)
			*total = combine[C](*total, *element[T](tile, lane))
		}
	}
}
