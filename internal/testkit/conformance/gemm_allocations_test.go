//go:build !race

package conformance

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/resources"
)

func TestAWarmGemmAllocatesNothing(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		for _, s := range [][3]int{{200, 40, 70}, {5, 7, 9000}, {300, 128, 200}} {
			out, a, b := resources.Alloc[float32](res, s[0], s[1]), resources.Alloc[float32](res, s[0], s[2]), Place(t, res, ColMajor, Normal[float32](1, s[2], s[1]))
			var err error
			allocations := testing.AllocsPerRun(20, func() { err = linalg.Gemm(res, out, a, b, 1, 0) })
			require.NoError(t, err)
			require.Zero(t, allocations, "extents %v", s)
		}
	})
}
