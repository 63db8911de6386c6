package chain_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/conformance"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse/internal/chain"
)

func TestFirstWithAndWithoutHashing(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const n = 4095 // which nearly fills its table
		for _, c := range []struct{ values, apart int32 }{{50, 1}, {2 * n, 1}, {50, 1 << 20}, {1 << 14, 1 << 16}, {1 << 30, 1}} {
			keys := conformance.Random(1, []int{n}, func(r *rand.Rand) int32 { return r.Int32N(c.values) * c.apart })
			want, seen := make([]int32, n), map[int32]int32{}
			for i, key := range keys.Data {
				if _, found := seen[key]; !found {
					seen[key] = int32(i)
				}
				want[i] = seen[key]
			}
			steps := chain.Begin(res)
			got, err := resources.Download(res, chain.First(steps, conformance.Upload(t, res, keys), int(c.values*c.apart)))
			require.NoError(t, steps.End("First"))
			require.NoError(t, err)
			conformance.Equal(t, want, got, "%v", c)
		}
	})
}
