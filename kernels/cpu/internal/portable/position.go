package portable

import (
	"math"
	"unsafe"

	"github.com/skiff/skiff/internal/core/dtype"
)

// positionLoops are fold and update of foldLoops, for a least or greatest term together with the lowest position at which it stands.
type positionLoops struct {
	fold   func(totals, positions, terms, termPositions unsafe.Pointer, r *runs)
	update func(positions, terms, termPositions unsafe.Pointer, totals places)
}

// selectingLoops is foldLoopsOf for least and greatest.
func selectingLoops[T dtype.Number, C combination]() *foldLoops {
	loops := foldLoopsOf[T, C]()
	loops.withPosition = map[int]positionLoops{
		4: {foldWithPosition[T, uint32, C], updateWithPosition[T, uint32, C]},
		8: {foldWithPosition[T, uint64, C], updateWithPosition[T, uint64, C]},
	}
	return loops
}

func beats[C combination, T dtype.Number](a, b T) bool {
	if unsafe.Sizeof(*new(C)) == unsafe.Sizeof(least{}) {
		return a < b
	}
	return a > b
}

// tie decides between two terms of which neither beats the other. NaN wins against a number.
func tie[C combination, T dtype.Number, P uint32 | uint64](a, b T, atA, atB P) (T, P) {
	switch aIsNaN, bIsNaN := math.IsNaN(float64(a)), math.IsNaN(float64(b)); {
	case aIsNaN == bIsNaN:
		return combine[C](a, b), min(atA, atB)
	case aIsNaN:
		return a, atA
	}
	return b, atB
}

func foldWithPosition[T dtype.Number, P uint32 | uint64, C combination](totals, positions, terms, termPositions unsafe.Pointer, r *runs) {
	lane := int64(0)
	for k, length := range r.lengths() {
		total, position := element[T](totals, int64(r.firstItem+k)), element[P](positions, int64(r.firstItem+k))
		best := *total
		for end := lane + int64(length); lane < end; lane++ {
			switch x := *element[T](terms, lane); {
			case beats[C](best, x):
			case beats[C](x, best):
				best, *position = x, *element[P](termPositions, lane)
			default:
				best, *position = tie[C](best, x, *position, *element[P](termPositions, lane))
			}
		}
		*total = best
	}
}

func updateWithPosition[T dtype.Number, P uint32 | uint64, C combination](positions, terms, termPositions unsafe.Pointer, totals places) {
	lane := int64(0)
	for k, length := range totals.lengths() {
		for point, end := totals.offset[k], lane+int64(length); lane < end; point, lane = point+1, lane+1 {
			switch best, x := element[T](totals.operand, point), *element[T](terms, lane); {
			case beats[C](*best, x):
			case beats[C](x, *best):
				*best, *element[P](positions, point) = x, *element[P](termPositions, lane)
			default:
				position := element[P](positions, point)
				*best, *position = tie[C](*best, x, *position, *element[P](termPositions, lane))
			}
		}
	}
}
