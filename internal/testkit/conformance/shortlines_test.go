package conformance

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// Vector code merges short lines in batches. Where a batch starts follows the number of threads, so it must change no bit.
func TestAShortLineGivesTheSameBitsInABatch(t *testing.T) {
	eachFloat(t, testShortLines[float32], testShortLines[float64])
}

func testShortLines[E float](t *testing.T, res *resources.Handle) {
	const rows, zeroRow = 27, 11
	keep := Thin(t, res, 11)
	for _, width := range []int{8, 2, 3, 4, 5, 7, 12, 16, 23, 32} {
		values := Normal[E](1, rows, width)
		clear(values.Data[zeroRow*width:][:width]) // which a norm adds up again
		x := Upload(t, res, values)
		for i, call := range []func(out, x mdspan.View[E]) error{
			func(out, x mdspan.View[E]) error { return linalg.Norm(res, out, x, linalg.L2, linalg.PerRow) },
			func(out, x mdspan.View[E]) error { return linalg.Reduce(res, out, expr.Of(x), linalg.PerRow, expr.Max) },
			func(out, x mdspan.View[E]) error {
				return linalg.Reduce(res, out, expr.Of(x), linalg.PerRow, expr.Mean, linalg.Final(expr.Exp[E]))
			},
		} {
			if !keep() {
				continue
			}
			together, byThrees := Output[E](t, res, RowMajor, rows), Output[E](t, res, RowMajor, rows)
			require.NoError(t, call(together, x))
			for first := 0; first < rows; first += 3 {
				require.NoError(t, call(byThrees.Slice(0, first, first+3), x.Slice(0, first, first+3)))
			}
			Equal(t, Read(t, res, byThrees), Read(t, res, together), "call %d on lines of %d", i, width)
		}
	}
}
