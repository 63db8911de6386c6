package contest

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/skiff/skiff/bench/internal/heap"
	"github.com/skiff/skiff/bench/internal/inputs"
	"github.com/skiff/skiff/linalg"
)

// Sorts returns the cases of sorting rows, and of selecting their least elements. Both give values and positions.
func Sorts(sizes inputs.Sizes) (all []Case) {
	for _, shape := range sizes.Sorted {
		all = append(all, selection("sort", shape.String(), shape, shape.Cols))
	}
	for _, k := range []int{10, 100} {
		all = append(all, selection("top-k", fmt.Sprintf("%s/%d", sizes.Selected, k), sizes.Selected, k))
	}
	return all
}

func selection(row, input string, shape inputs.Shape, k int) Case {
	return Case{Row: row, Input: input, setUp: func(s *site) Contest {
		x := s.floats("x", []int{shape.Rows, shape.Cols}, inputs.Distinct)
		values, positions := s.output(shape.Rows, k), output[int32](s, shape.Rows, k)
		return Contest{
			Skiff: func() error {
				return linalg.SelectK(s.res, values.view, positions.view, x.leaf(), linalg.PerRow, linalg.Ascending)
			},
			plain: func() {
				parallel(shape.Rows, func(lo, hi int) {
					if lo == hi {
						return
					}
					best := make(heap.Heap, k)
					for i := lo; i < hi; i++ {
						for j, e := range plainLeast(best, x.row(i)) {
							values.row(i)[j], positions.row(i)[j] = e.Value, e.Position
						}
					}
				})
			},
		}
	}}
}

func plainLeast(best heap.Heap, row []float32) []heap.Entry {
	if len(best) < len(row) {
		return best.Least(row)
	}
	for j, v := range row {
		best[j] = heap.Entry{Value: v, Position: int32(j)}
	}
	slices.SortFunc(best, func(a, b heap.Entry) int { return cmp.Compare(a.Value, b.Value) })
	return best
}
