package conformance

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/resources"
)

// mostlyZeros has small whole numbers in a twelfth of its places, and in all of its last row.
func mostlyZeros[E float](seed uint64, rows, cols int) Array[E] {
	a := Random(seed, []int{rows, cols}, func(rng *rand.Rand) E { return E(max(rng.IntN(48)-43, 0)) })
	copy(a.Data[(rows-1)*cols:], Whole[E](seed, 1, 5, cols).Data)
	return a
}

// A CPU leaves out the zeros of a factor that has many, if the product is not tiny.
func TestGemmOfMostlyZeros(t *testing.T) {
	t.Run("float32", testGemmOfMostlyZeros[float32])
	t.Run("float64", testGemmOfMostlyZeros[float64])
}

func testGemmOfMostlyZeros[E float](t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		keep, beta := Thin(t, res, 16), cycle([]E{0, 1, -0.5, 0, 2})
		check := func(a, b Array[E], layouts ...Layout) { checkProduct(t, res, a, b, [3]Layout(layouts), 2, beta()) }
		edges := EdgeLayouts(res)
		for _, s := range [][3]int{{301, 100, 70}, {263, 47, 131}, {97, 131, 293}, {1003, 64, 31}, {530, 301, 57}, {1024, 70, 65}} {
			for _, layout := range edges {
				if keep() {
					check(mostlyZeros[E](1, s[0], s[2]), Whole[E](2, -4, 5, s[2], s[1]), edges[1], layout, layout)
				}
			}
		}
		for _, s := range [][3]int{{67, 100, 1500}, {64, 64, 4500}, {271, 61, 601}} { // as in the gradient of a weight
			for _, out := range []Layout{Sliced, ColMajor} {
				if keep() {
					check(mostlyZeros[E](1, s[0], s[2]), Whole[E](2, -4, 5, s[2], s[1]), out, edges[2], edges[1])
					check(Whole[E](1, -4, 5, s[0], s[2]), mostlyZeros[E](2, s[2], s[1]), out, edges[2], edges[1])
				}
			}
		}
	})
}

func TestAmongManyZerosEachStillMeetsAnInfinity(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		keep := Thin(t, res, 4)
		for _, s := range [][3]int{{300, 140, 150}, {70, 67, 1500}} {
			for _, odd := range []float32{float32(math.Inf(-1)), float32(math.NaN())} {
				for _, layout := range []Layout{RowMajor, ColMajor} {
					if !keep() {
						continue
					}
					a, b := mostlyZeros[float32](1, s[0], s[2]), Whole[float32](2, -4, 5, s[2], s[1])
					a.Data[5*s[2]+9], b.Data[100*s[1]+3], b.Data[len(b.Data)-1] = odd, odd, odd
					checkProduct(t, res, a, b, [3]Layout{RowMajor, layout, RowMajor}, 1, 1)
				}
			}
		}
	})
}

// Which terms are left out decides the sign of such a zero, and an infinity makes its neighbours take all of theirs.
func TestAProductThatUnderflowsHasOneSignOnAnyThreads(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const m, n, k = 24, 200, 192
		a, b := Filled[float32](0, m, k), Filled[float32](1, k, n)
		for i := range m {
			a.Data[i*k] = 1e-30
		}
		copy(b.Data, Filled[float32](-1e-30, n).Data)
		b.Data[k*n-1] = float32(math.Inf(1))
		signs := func(threads int) (negative []bool) {
			res := BackendOf(res).Open(t, resources.Threads(threads))
			out := Output[float32](t, res, RowMajor, m, n)
			require.NoError(t, linalg.Gemm(res, out, Upload(t, res, a), Upload(t, res, b), 1, 0))
			for _, v := range Read(t, res, out) {
				negative = append(negative, v == 0 && math.Signbit(float64(v)))
			}
			return negative
		}
		require.True(t, slices.Equal(signs(1), signs(8)))
	})
}

func TestGemmBitsOfMostlyZerosDependOnNeitherThreadsNorAddresses(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		keep := Thin(t, res, 8)
		for _, s := range [][3]int{{70, 130, 2100}, {410, 70, 300}} {
			for _, density := range []float64{0.2, 0.55, 0.6, 0.65} { // some lie where the choice is close
				if !keep() {
					continue
				}
				draw := func(rng *rand.Rand) float32 { return float32(max(density-rng.Float64(), 0)) }
				a, b := Random(1, []int{s[2], s[0]}, draw), Random(2, []int{s[2], s[1]}, draw)
				product := func(threads int, layout Layout) []float32 {
					res := BackendOf(res).Open(t, resources.Threads(threads))
					out := Output[float32](t, res, layout, s[0], s[1])
					require.NoError(t, linalg.Gemm(res, out, Place(t, res, layout, a).Transpose(), Place(t, res, layout, b), 0.3, 0))
					return slices.Clone(Read(t, res, out))
				}
				want, elsewhere := product(1, RowMajor), choose(OnHost(res), OffsetByOne, RowMajor)
				for _, threads := range []int{2, 23} {
					t.Run(fmt.Sprint(s, density, threads), func(t *testing.T) { Equal(t, want, product(threads, elsewhere)) })
				}
			}
		}
	})
}
