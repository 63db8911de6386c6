//go:build race

package array

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

type interval struct{ first, end int }

func TestRunsHoldTheElementsAndNoGaps(t *testing.T) {
	for name, c := range map[string]struct {
		extents, strides [MaxRank]int
		want             []interval
	}{
		"column-major":   {[6]int{3, 4}, [6]int{1, 3}, []interval{{0, 12}}},
		"column block":   {[6]int{3, 4}, [6]int{10, 1}, []interval{{0, 4}, {10, 14}, {20, 24}}},
		"reversed":       {[6]int{2, 4}, [6]int{-10, -1}, []interval{{-13, -9}, {-3, 1}}},
		"a column":       {[6]int{2, 1}, [6]int{10, 1}, []interval{{0, 1}, {10, 11}}},
		"a repeated row": {[6]int{1000, 4}, [6]int{0, 1}, []interval{{0, 4}}},
		"empty":          {[6]int{0, 4}, [6]int{4, 1}, nil},
	} {
		var runs []interval
		eachRun(&Layout{Rank: 2, Extent: c.extents, Stride: c.strides}, func(first, length int) {
			runs = append(runs, interval{first, first + length})
		})
		assert.Equal(t, c.want, runs, name)
	}
}
