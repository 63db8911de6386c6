package conformance

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/resources"
)

// A table too large for the cache makes the CPU read indices ahead of their turn, and a guard page follows the last.
func TestReadingAheadStaysWithinTheIndices(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const elements = 1 << 20
		for _, width := range []int{1, 16} {
			x := Whole[float32](1, -9, 9, elements/width, width)
			table := Upload(t, res, x)
			for count := 1; count < 330; count += Size(res, 1, 97) {
				for _, layout := range EdgeLayouts(res) {
					ids := Whole[int32](2, 0, elements/width, count)
					rows := expr.Gather(table, expr.Of(Place(t, res, layout, ids)))
					checkMap(t, res, rows, []int{count, width}, func(i []int) float32 { return x.At(int(ids.At(i[0])), i[1]) })

					lines := Output[float32](t, res, RowMajor, count)
					require.NoError(t, linalg.Reduce(res, lines, rows, 1, expr.Sum))
					Equal(t, sumsOfRows(x, ids.Data), Read(t, res, lines), "the sums of %d rows", count)

					want, middle := make([]float32, 2*width), count/2
					for i, id := range ids.Data {
						sums := want[:width]
						if i >= middle {
							sums = want[width:]
						}
						for j := range sums {
							sums[j] += x.At(int(id), j)
						}
					}
					halves := Output[float32](t, res, RowMajor, 2, width)
					require.NoError(t, linalg.ReduceSegments(res, halves, rows, Upload(t, res, Vector(0, middle, count)), expr.Sum))
					Equal(t, want, Read(t, res, halves), "%d rows of %d", count, width)
				}
			}
		}
	})
}

func sumsOfRows(x Array[float32], ids []int32) []float32 {
	sums := make([]float32, len(ids))
	for i, id := range ids {
		for j := range x.Extents[1] {
			sums[i] += x.At(int(id), j)
		}
	}
	return sums
}
