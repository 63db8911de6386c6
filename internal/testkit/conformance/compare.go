package conformance

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/mdspan"
)

// Epsilon returns the distance from 1 to the next float of type E, and 0 for an integer type.
// One rounding changes a value by at most half of that, relatively.
func Epsilon[E mdspan.Number]() float64 {
	switch {
	case !IsFloat[E]():
		return 0
	case unsafe.Sizeof(E(0)) == 4:
		return 0x1p-23
	default:
		return 0x1p-52
	}
}

// SumBound bounds the error of a sum of n terms whose magnitudes add up to magnitude. A term goes through
// at most one rounding for each other term of its block, and then one for each level of a pairwise tree.
func SumBound[E mdspan.Number](n int, magnitude float64) float64 {
	const longestBlock = 1024
	roundings := float64(min(n, longestBlock)) + math.Log2(float64(n+1))
	return roundings * Epsilon[E]() / 2 * magnitude
}

// ULPs returns how many floats of type E lie from a to b. Two NaNs are 0 apart, and a NaN is far from a number.
func ULPs[E float32 | float64](a, b E) uint64 {
	switch {
	case IsNaN(a) && IsNaN(b):
		return 0
	case IsNaN(a) || IsNaN(b):
		return math.MaxUint64
	}
	i, j := ordinal(a), ordinal(b)
	return uint64(max(i, j) - min(i, j))
}

// ordinal numbers the floats in order, with both zeros at 0.
func ordinal[E float32 | float64](v E) int64 {
	if v < 0 {
		return -ordinal(-v)
	}
	if magnitude := math.Abs(float64(v)); unsafe.Sizeof(v) == 8 {
		return int64(math.Float64bits(magnitude))
	}
	return int64(math.Float32bits(float32(v)) &^ (1 << 31))
}

// Same reports whether a and b are equal or both NaN.
func Same[E mdspan.Number](a, b E) bool { return a == b || IsNaN(a) && IsNaN(b) }

// Identical is Same, but tells the two zeros apart.
func Identical[E mdspan.Number](a, b E) bool {
	return Same(a, b) && (a != 0 || math.Signbit(float64(a)) == math.Signbit(float64(b)))
}

// Equal stops the test at the first element of got that is not the Same as that of want.
func Equal[E mdspan.Number](t T, want, got []E, msgAndArgs ...any) {
	t.Helper()
	Within(t, want, got, func(int) float64 { return 0 }, msgAndArgs...)
}

// Within stops the test at the first element i of got that is further than bound(i) from that of want.
// An infinite bound accepts anything.
func Within[E mdspan.Number](t T, want, got []E, bound func(i int) float64, msgAndArgs ...any) {
	t.Helper()
	require.Len(t, got, len(want), msgAndArgs...)
	for i := range want {
		if Same(want[i], got[i]) {
			continue
		}
		limit := bound(i)
		if math.IsInf(limit, 1) || limit > 0 && math.Abs(float64(want[i])-float64(got[i])) <= limit {
			continue
		}
		require.Fail(t, fmt.Sprintf("element %d of %d is %v, want %v ± %g", i, len(want), got[i], want[i], limit), msgAndArgs...)
	}
}
