package conformance

import (
	"testing"

	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/resources"
)

// The elements of such a row are read one by one, so there is no one address to prefetch it by.
func TestGatherOfReversedRowsOfBytes(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		x, ids := Whole[int8](1, 0, 100, 9, 40), Whole[int32](2, 0, 9, 30)
		rows := expr.Gather(Place(t, res, choose(OnHost(res), Reversed, Strided), x), leaf(t, res, ids))
		checkMap(t, res, rows, []int{30, 40}, func(i []int) int8 { return x.At(int(ids.At(i[0])), i[1]) })
	})
}
