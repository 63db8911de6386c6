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
	rows   func(wholeRows)
	// scanDown has the fold of the recent rows at the places, and that of the earlier ones at the same offsets.
	scanDown func(dst, earlier, terms unsafe.Pointer, recent places, exclusive bool)
	// withPosition is for least and greatest, by the size of a position.
	withPosition map[int]positionLoops
}

func foldLoopsOf[T dtype.Number, C combination]() *foldLoops {
	return &foldLoops{fold: foldRuns[T, C], scan: scanRuns[T, C], update: update[T, C], rows: foldRows[T, C], scanDown: scanRows[T, C]}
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

func scanRows[T dtype.Number, C combination](dst, earlier, terms unsafe.Pointer, recent places, exclusive bool) {
	size, lane := int64(unsafe.Sizeof(T(0))), int64(0)
	for k, length := range recent.lengths() {
		point := recent.offset[k]
		t := tiles{unsafe.Add(dst, lane*size), unsafe.Add(earlier, point*size), unsafe.Add(recent.operand, point*size), unsafe.Add(terms, lane*size)}
		if lane += int64(length); exclusive {
			arithmetic[T, C](t, int(length))
			arithmetic[T, C](tiles{dst: t.y, x: t.y, y: t.z}, int(length))
		} else {
			scanRow[T, C](t, int64(length))
		}
	}
}

// scanRow adds z to y, and then writes x + y.
func scanRow[T dtype.Number, C combination](t tiles, n int64) {
	i := int64(0)
	for ; i+4 <= n; i += 4 {
		dst, x, y, z := four[T](t.dst, i), four[T](t.x, i), four[T](t.y, i), four[T](t.z, i)
		y0, y1, y2, y3 := combine[C](y[0], z[0]), combine[C](y[1], z[1]), combine[C](y[2], z[2]), combine[C](y[3], z[3])
		dst[0], dst[1], dst[2], dst[3] = combine[C](x[0], y0), combine[C](x[1], y1), combine[C](x[2], y2), combine[C](x[3], y3)
		y[0], y[1], y[2], y[3] = y0, y1, y2, y3
	}
	for ; i < n; i++ {
		y := combine[C](*element[T](t.y, i), *element[T](t.z, i))
		*element[T](t.dst, i), *element[T](t.y, i) = combine[C](*element[T](t.x, i), y), y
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
