package conformance

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// matrixProduct is the reference: alpha·a·b + beta·c in float64.
func matrixProduct[E float](a, b, c Array[E], alpha, beta float64) []E {
	depth, n := a.Extents[1], b.Extents[1]
	return Tabulate(c.Extents, func(index []int) E {
		var sum float64
		for k := range depth {
			sum += float64(a.Data[index[0]*depth+k]) * float64(b.Data[k*n+index[1]])
		}
		return E(alpha*sum + beta*float64(c.At(index...)))
	}).Data
}

// checkGemm multiplies small whole numbers, so any order of the terms gives the same result.
func checkGemm[E float](t *testing.T, res *resources.Handle, m, n, k int, layouts [3]Layout, alpha, beta E) {
	t.Helper()
	checkProduct(t, res, Whole[E](1, -4, 5, m, k), Whole[E](2, -4, 5, k, n), layouts, alpha, beta)
}

// checkProduct is checkGemm for given factors.
func checkProduct[E float](t *testing.T, res *resources.Handle, a, b Array[E], layouts [3]Layout, alpha, beta E) {
	t.Helper()
	m, n, k := a.Extents[0], b.Extents[1], a.Extents[1]
	c := Whole[E](3, -4, 5, m, n)
	out := Place(t, res, layouts[0], c)
	require.NoError(t, linalg.Gemm(res, out, Place(t, res, layouts[1], a), Place(t, res, layouts[2], b), alpha, beta))
	Equal(t, matrixProduct(a, b, c, float64(alpha), float64(beta)), Read(t, res, out),
		"%d×%d×%d in %q, alpha %v, beta %v", m, n, k, layouts, alpha, beta)
}

func TestGemm(t *testing.T) {
	t.Run("float32", testGemm[float32])
	t.Run("float64", testGemm[float64])
	t.Run("layouts of float32", testGemmLayouts[float32])
	t.Run("layouts of float64", testGemmLayouts[float64])
}

func testGemm[E float](t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		beta, edges := cycle([]E{0, 1, -0.5, 0, 2}), EdgeLayouts(res)
		t.Run("every width and height against an edge", func(t *testing.T) {
			height, depth := cycle([]int{1, 2, 3, 5, 6, 7, 11, 12, 13, 23, 31}), cycle([]int{1, 2, 7, 8, 9, 16, 17, 33})
			for n := 1; n <= 130; n++ {
				for _, layout := range edges {
					checkGemm(t, res, height(), n, depth(), [3]Layout{layout, layout, layout}, 2, beta())
				}
			}
		})
		t.Run("every depth of a thin product against an edge", func(t *testing.T) {
			height, width := cycle([]int{1, 2, 3, 4, 7, 8, 13, 29, 50}), cycle([]int{1, 1, 2, 3})
			for k := 1; k <= 100; k++ {
				for _, layout := range edges {
					checkGemm(t, res, height()+8, width(), k, [3]Layout{layout, layout, layout}, 2, beta())
					checkGemm(t, res, height(), 1, 256+k, [3]Layout{layout, layout, layout}, 2, beta())
				}
			}
		})
	})
}

func testGemmLayouts[E float](t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		beta := cycle([]E{0, 1, -0.5, 0, 2})
		t.Run("every layout", func(t *testing.T) {
			keep, all := Thin(t, res, 8), Layouts(res)
			shape := cycle([][3]int{{13, 19, 5}, {1, 9, 7}, {9, 1, 7}, {7, 9, 1}, {1, 1, 3}, {3, 40, 37}, {40, 3, 37}})
			for _, index := range Indices([]int{len(all), len(all), len(all)}) {
				if s := shape(); keep() {
					checkGemm(t, res, s[0], s[1], s[2], [3]Layout{all[index[0]], all[index[1]], all[index[2]]}, -1, beta())
				}
			}
		})
		t.Run("several blocks", func(t *testing.T) {
			keep, orders := Thin(t, res, 4), []Layout{Sliced, ColMajor}
			for _, s := range [][3]int{{1601, 7, 19}, {7, 803, 19}, {50, 270, 259}, {530, 260, 9}, {5, 9, 21_000}, {26, 70, 4100}, {27, 1, 9001}, {2, 300, 1100}, {2, 4201, 251}} {
				for _, index := range Indices([]int{2, 2, 2}) {
					if keep() {
						checkGemm(t, res, s[0], s[1], s[2], [3]Layout{orders[index[0]], orders[index[1]], orders[index[2]]}, 0.5, beta())
					}
				}
			}
		})
		t.Run("packed factors and many parts", func(t *testing.T) {
			alpha := cycle([]E{1, 1, 0.5})
			for _, s := range [][3]int{{200, 81, 130}, {29, 520, 512}, {256, 530, 35}, {256, 1030, 261}, {613, 601, 32}, {17, 128, 2100}, {3, 35, 41_000}} {
				for _, a := range []Layout{RowMajor, ColMajor} {
					checkGemm(t, res, s[0], s[1], s[2], [3]Layout{RowMajor, a, RowMajor}, alpha(), beta())
				}
			}
		})
		t.Run("empty", func(t *testing.T) {
			for _, s := range [][3]int{{0, 3, 2}, {3, 0, 2}, {3, 2, 0}} {
				checkGemm[E](t, res, s[0], s[1], s[2], [3]Layout{ColMajor, RowMajor, RowMajor}, 1, 0)
				checkGemm[E](t, res, s[0], s[1], s[2], [3]Layout{ColMajor, RowMajor, RowMajor}, 1, 3)
			}
		})
	})
}

func TestGemmAndNaN(t *testing.T) {
	nan, inf := float32(math.NaN()), float32(math.Inf(1))
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		for _, c := range []struct {
			name              string
			out, a, b         float32
			alpha, beta, want float32
		}{
			{"beta 0 does not read out", nan, 1, 1, 1, 0, 1},
			{"nor does beta −0", nan, 1, 1, 1, float32(math.Copysign(0, -1)), 1},
			{"another beta does", nan, 1, 1, 1, 1, nan},
			{"alpha 0 reads no factor", 0, nan, inf, 0, 2, 0},
			{"alpha and beta 0 read nothing", nan, nan, nan, 0, 0, 0},
			{"0·Inf", 0, 0, inf, 1, 0, nan},
			{"Inf·0", 0, inf, 0, 1, 0, nan},
			{"Inf·1", 0, 1, inf, 1, 0, inf},
		} {
			for _, k := range []int{3, 5000} {
				for _, layout := range []Layout{RowMajor, ColMajor, Strided} {
					out := Place(t, res, layout, Filled(c.out, 3, 5))
					require.NoError(t, linalg.Gemm(res, out, Upload(t, res, Filled(c.a, 3, k)), Upload(t, res, Filled(c.b, k, 5)), c.alpha, c.beta))
					Equal(t, Filled(c.want*float32(k), 15).Data, Read(t, res, out), "%s, %s, depth %d", c.name, layout, k)
				}
			}
		}
	})
}

func TestGemmRefusesAndWritesNothing(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		type view = mdspan.View[float32]
		matrix := func(extents ...int) view { return Output[float32](t, res, RowMajor, extents...) }
		wide, square, freed := matrix(3, 6), matrix(3, 3), matrix(3, 3)
		out := wide.Slice(1, 0, 3)
		require.NoError(t, resources.Free(res, freed))
		for _, c := range []struct {
			a, b     view
			sentinel error
			cause    string
		}{
			{matrix(3, 4), matrix(3, 3), mdspan.ErrShape, "a is [3 4] and b is [3 3]"},
			{matrix(2, 4), matrix(4, 3), mdspan.ErrShape, "out is [3 3], but the product of a [2 4] and b [4 3] is [2 3]"},
			{square, matrix(3, 1), mdspan.ErrShape, "is [3 1]"},
			{square, matrix(3), mdspan.ErrShape, "b is [3] and out is [3 3]; b and out must both have the rank of a"},
			{view{}, square, mdspan.ErrShape, "a is the zero View"},
			{out, square, mdspan.ErrOverlap, "out"},
			{square, wide.Slice(1, 2, 5), mdspan.ErrOverlap, "out"},
			{square, freed, mdspan.ErrDevice, "b [3 3] has been freed"},
		} {
			err := linalg.Gemm(res, out, c.a, c.b, 1, 0)
			assert.ErrorIs(t, err, c.sentinel)
			assert.ErrorContains(t, err, "linalg.Gemm: ")
			assert.ErrorContains(t, err, c.cause)
		}
		Equal(t, Filled[float32](Sentinel, 18).Data, Read(t, res, wide))

		beside := wide.Slice(1, 3, 6)
		require.NoError(t, linalg.Gemm(res, out, beside, beside.Transpose(), 1, 0))
		Equal(t, Filled[float32](3*Sentinel*Sentinel, 9).Data, Read(t, res, out))
	})
}

func TestGemmOnPartsOfOneSlice(t *testing.T) {
	res, err := resources.New()
	require.NoError(t, err)
	defer res.Close()
	other := mdspan.Of([]float64{1, 0, 0, 1}, 2, 2)
	for start := range 9 {
		for _, factorIsA := range []bool{true, false} {
			data := []float64{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}
			want := slices.Clone(data)
			a, b := mdspan.Of(data[start:], 2, 2), other
			if !factorIsA {
				a, b = b, a
			}
			err := linalg.Gemm(res, mdspan.Of(data[4:], 2, 2), a, b, 1, 0)
			if start == 0 || start == 8 {
				require.NoError(t, err)
				copy(want[4:8], want[start:])
			} else {
				require.ErrorIs(t, err, mdspan.ErrOverlap, "from %d", start)
			}
			require.Equal(t, want, data)
		}
	}
}

func TestGemmBitsDependOnNeitherThreadsNorAddresses(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		for _, s := range [][3]int{{900, 7, 300}, {100, 150, 300}, {30, 16, 13_000}, {410, 70, 900}, {1, 3001, 500}, {2, 1001, 5000}} {
			a, b, c := Normal[float32](1, s[2], s[0]), Normal[float32](2, s[1], s[2]), Normal[float32](3, s[0], s[1])
			product := func(threads int, layout Layout) []float32 {
				res := BackendOf(res).Open(t, resources.Threads(threads))
				out := Place(t, res, layout, c)
				require.NoError(t, linalg.Gemm(res, out, Place(t, res, layout, a).Transpose(), Place(t, res, layout, b).Transpose(), 0.3, 0.7))
				return slices.Clone(Read(t, res, out))
			}
			// cuBLAS chooses its kernel by the operands' alignment too.
			want, elsewhere := product(1, RowMajor), choose(OnHost(res), OffsetByOne, RowMajor)
			for _, threads := range []int{2, 7} {
				t.Run(fmt.Sprint(s, threads), func(t *testing.T) { Equal(t, want, product(threads, elsewhere)) })
			}
		}
	})
}

func TestALongGemmStaysAccurate(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		if !OnHost(res) { // cuBLAS keeps its own promises
			return
		}
		const k, term = 1 << 20, float32(0.1)
		out := Output[float32](t, res, RowMajor, 1, 2)
		require.NoError(t, linalg.Gemm(res, out, Upload(t, res, Filled(term, 1, k)), Upload(t, res, Filled[float32](1, k, 2)), 1, 0))
		Within(t, []float32{k * term, k * term}, Read(t, res, out), func(int) float64 { return SumBound[float32](k, float64(k*term)) })
	})
}
