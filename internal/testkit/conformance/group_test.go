package conformance

import (
	"cmp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// checkGrouping checks GroupByKey, and that SegmentIDs turns its offsets into the sorted keys.
func checkGrouping[I, K constraints.Integer](t T, res *resources.Handle, layout Layout, keys Array[K], numKeys int) {
	t.Helper()
	n := len(keys.Data)
	offsets, order := Output[I](t, res, layout, numKeys+1), Output[I](t, res, layout, n)
	require.NoError(t, linalg.GroupByKey(res, offsets, order, Place(t, res, layout, keys)))

	wantOrder := Tabulate(keys.Extents, func(i []int) I { return I(i[0]) }).Data
	slices.SortStableFunc(wantOrder, func(a, b I) int { return cmp.Compare(keys.Data[a], keys.Data[b]) })
	Equal(t, wantOrder, Read(t, res, order), "order of %d keys below %d (%s)", n, numKeys, layout)
	Equal(t, Convert[I](Vector(offsetsOf(Convert[int](keys).Data, numKeys)...)).Data, Read(t, res, offsets), "offsets (%s)", layout)

	ids := Output[K](t, res, layout, n)
	require.NoError(t, linalg.SegmentIDs(res, ids, offsets))
	Equal(t, slices.Sorted(slices.Values(keys.Data)), Read(t, res, ids), "SegmentIDs (%s)", layout)
}

func checkMonotonic[K constraints.Integer](t T, res *resources.Handle, layout Layout, keys Array[K]) {
	t.Helper()
	out := Output[K](t, res, layout, len(keys.Data))
	distinct, err := linalg.MakeMonotonic(res, out, Place(t, res, layout, keys))
	require.NoError(t, err)

	sorted := slices.Compact(slices.Sorted(slices.Values(keys.Data)))
	require.Equal(t, len(sorted), distinct)
	want := Tabulate(keys.Extents, func(i []int) K {
		rank, _ := slices.BinarySearch(sorted, keys.At(i...))
		return K(rank)
	})
	Equal(t, want.Data, Read(t, res, out), "MakeMonotonic (%s)", layout)
}

func TestGroupingOfEachType(t *testing.T) { eachInteger(t, fewTypes, integerTests.grouping) }

func (integer[K]) grouping(t *testing.T, res *resources.Handle) {
	keep, edges := Thin(t, res, 20), edgeValues[K]()
	for _, layout := range Layouts(res) {
		if keep() {
			checkGrouping[int32](t, res, layout, Whole[K](1, 2, 100, 333), 120)
			checkGrouping[K](t, res, layout, Whole[int64](2, 0, 9, 127), 9)
			picks := Whole[int](3, 0, len(edges), 200)
			checkMonotonic(t, res, layout, Tabulate(picks.Extents, func(i []int) K { return edges[picks.At(i...)] }))
		}
	}
}

func TestGroupingOfEachSize(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		many := Size(res, 100_003, 5_003)
		for _, size := range [][2]int{{0, 0}, {0, 4}, {1, 1}, {17, 1}, {5, many}, {many, 3}, {many, many}} {
			n, numKeys := size[0], size[1]
			keys := Whole[int32](1, 0, numKeys, n)
			checkGrouping[int64](t, res, EdgeLayouts(res)[1], keys, numKeys)
			checkMonotonic(t, res, EdgeLayouts(res)[1], keys)
		}
		checkMonotonic(t, res, RowMajor, maximum[int64]().data(1, many)) // Keys spread over all 64 bits.
	})
}

func TestMakeMonotonicRefusesRanksThatDoNotFit(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		keys := Tabulate([]int{129}, func(i []int) int8 { return int8(100 - i[0]) })
		checkMonotonic(t, res, RowMajor, Vector(keys.Data[:128]...))
		_, err := linalg.MakeMonotonic(res, untouched[int8](bench{t, res}, 9, 129), Upload(t, res, keys))
		require.ErrorIs(t, err, mdspan.ErrShape)
	})
}
