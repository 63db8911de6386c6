//go:build !race

package conformance

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/resources"
)

// A race build allocates on its own account, and makes a sync.Pool drop items.
func TestAWarmMapAllocatesNothing(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		out, f := resources.Alloc[float32](res, 64), leaf(t, res, Normal[float32](1, 64)).AddConst(1)
		var err error
		allocations := testing.AllocsPerRun(100, func() { err = linalg.Map(res, out, f) })
		require.NoError(t, err)
		require.Zero(t, allocations)
	})
}
