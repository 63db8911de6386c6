package conformance

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/resources"
)

// splitMix64 returns output n, counted from 1, of the generator that starts in the given state.
func splitMix64(state, n uint64) uint64 {
	z := state + n*0x9e3779b97f4a7c15
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

// Uniform has the quality of SplitMix64, as it gives that generator's top bits.
func TestUniformIsSplitMix64(t *testing.T) {
	require.Equal(t, uint64(0xe220a8397b1dcdaf), splitMix64(0, 1), "the published first output")
	const seed, n = 42, 1000
	top := func(bits int) Array[float64] {
		return Tabulate([]int{n}, func(i []int) float64 {
			return float64(splitMix64(splitMix64(seed, 1), uint64(i[0]))>>(64-bits)) / float64(uint64(1)<<bits)
		})
	}
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		Equal(t, top(53).Data, evaluate(t, res, expr.Uniform[float64](seed, expr.Offset()), n))
		Equal(t, Convert[float32](top(24)).Data, evaluate(t, res, expr.Uniform[float32](seed, expr.Offset()), n))
	})
}

func TestEachByteOfUniformIsEven(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const n, bins = 1 << 15, 256
		draws := evaluate(t, res, expr.Uniform[float32](7, expr.Offset()), n)
		for _, shift := range []int{0, 8, 16} {
			var counts [bins]float64
			for _, draw := range draws {
				counts[int(draw*0x1p24)>>shift%bins]++
			}
			var chiSquared float64
			for _, count := range counts {
				chiSquared += (count - n/bins) * (count - n/bins) / (n / bins)
			}
			assert.InDelta(t, bins-1, chiSquared, 113, "bits from %d", shift) // five standard deviations
		}
	})
}
