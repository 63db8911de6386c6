//go:build !race

package conformance

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/resources"
)

func TestAWarmSortOnTheHostAllocatesNothing(t *testing.T) {
	res := backends[0].Open(t)
	f := leaf(t, res, Normal[float32](1, 3, 640)).AddConst(1)
	for _, k := range []int{5, 640} {
		values, positions := resources.Alloc[float32](res, 3, k), resources.Alloc[int32](res, 3, k)
		var err error
		require.Zero(t, testing.AllocsPerRun(100, func() { err = linalg.SelectK(res, values, positions, f, 1, linalg.Ascending) }))
		require.NoError(t, err)
	}
}
