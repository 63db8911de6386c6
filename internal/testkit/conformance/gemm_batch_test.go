package conformance

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// checkBatch multiplies a batch of whole numbers. counts are the leading extents of out, a and b, or 0 for no such axis.
// With an n of −1, b and out are vectors.
func checkBatch[E float](t T, res *resources.Handle, counts [3]int, m, n, k int, layout func() Layout, transposeB bool, alpha, beta E) {
	t.Helper()
	cols := choose(n < 0, 1, n)
	arrays := [3]Array[E]{}
	var views [3]mdspan.View[E]
	for i, extents := range [3][]int{{m, cols}, {m, k}, {k, cols}} {
		arrays[i] = Whole[E](uint64(i), -4, 5, max(counts[i], 1), extents[0], extents[1])
		views[i] = Place(t, res, layout(), arrays[i])
	}
	if b := arrays[2]; transposeB {
		flipped := Tabulate([]int{b.Extents[0], cols, k}, func(i []int) E { return b.At(i[0], i[2], i[1]) })
		views[2] = Place(t, res, layout(), flipped).Transpose(0, 2, 1)
	}
	want := Tabulate(arrays[0].Extents, func(i []int) (sum E) {
		for p := range k {
			sum += arrays[1].At(i[0], i[1], p) * arrays[2].At(i[0], p, i[2])
		}
		return alpha*sum + beta*arrays[0].At(i...)
	})
	for i := range views {
		if n < 0 && i != 1 {
			views[i] = views[i].Select(2, 0)
		}
		if counts[i] == 0 {
			views[i] = views[i].Select(0, 0)
		}
	}
	require.NoError(t, linalg.Gemm(res, views[0], views[1], views[2], alpha, beta))
	Equal(t, want.Data, Read(t, res, views[0]), "batches %v of %d×%d×%d, alpha %v, beta %v", counts, m, n, k, alpha, beta)
}

func TestRandomBatchesOfProducts(t *testing.T) { forAll(t, randomBatch[float32], randomBatch[float64]) }

func randomBatch[E float](s scope, seen *coverage) {
	count := pick(s, "count", 3, 2, 7, 1)
	counts := pick(s, "stretching", [3]int{count, count, count}, [3]int{count, count, 1}, [3]int{count, 1, count}, [3]int{count, 1, 1}, [3]int{})
	m, n, k := pick(s, "m", 3, 1, 8, 29, 0), pick(s, "n", -1, 3, 1, 17, 70, 0), pick(s, "k", 4, 1, 19, 0)
	layout := choose(s.intn(2, "dense") == 0, func() Layout { return EdgeLayouts(s.res)[1] }, s.layout)
	checkBatch(s.t, s.res, counts, m, n, k, layout, s.intn(2, "transposed") == 1, pick[E](s, "alpha", 1, -2, 0), pick[E](s, "beta", 0, 1, 0.5))
	seen.compared += m
}

func TestBatchesOfProductsOnThreads(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		for _, s := range [][4]int{{Size(res, 5003, 303), 3, 3, 3}, {40, 20, 30, 17}, {2, 250, 130, 300}}[:Size(res, 3, 2)] {
			count, m, n, k := s[0], s[1], s[2], s[3]
			a, b := Normal[float32](1, count, m, k), Normal[float32](2, count, n, k)
			on := func(threads int) []float32 {
				res := BackendOf(res).Open(t, resources.Threads(threads))
				out := Output[float32](t, res, RowMajor, count, m, n)
				require.NoError(t, linalg.Gemm(res, out, Upload(t, res, a), Upload(t, res, b).Transpose(0, 2, 1), 1, 0))
				return Read(t, res, out)
			}
			Equal(t, on(1), on(3), "%v", s)
			checkBatch[float32](t, res, [3]int{count, count, count}, m, n, min(k, 17), func() Layout { return RowMajor }, false, 1, 1)
		}
	})
}

func TestBadBatchesOfProducts(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		b := bench{t, res}
		gemm := func(out, x, y []int) error { return linalg.Gemm(res, b.out(out...), b.out(x...), b.out(y...), 1, 0) }
		refusals{"linalg.Gemm": {
			"unequal batches":       gemm([]int{2, 3, 5}, []int{2, 3, 4}, []int{3, 4, 5}),
			"out does not stretch":  gemm([]int{1, 3, 5}, []int{2, 3, 4}, []int{1, 4, 5}),
			"no batch axis in b":    gemm([]int{2, 3, 5}, []int{2, 3, 4}, []int{4, 5}),
			"two batch axes":        gemm([]int{1, 2, 3, 5}, []int{1, 2, 3, 4}, []int{1, 2, 4, 5}),
			"a is a vector":         gemm([]int{5}, []int{4}, []int{4, 5}),
			"a short vector":        gemm([]int{3}, []int{3, 4}, []int{3}),
			"a long vector for out": gemm([]int{4}, []int{3, 4}, []int{4}),
			"a vector for a column": gemm([]int{3}, []int{3, 4}, []int{4, 1}),
		}}.check(t, mdspan.ErrShape)
		x, batch := b.out(3), b.out(3, 2, 2)
		refusals{"linalg.Gemm": {
			"a vector in place": linalg.Gemm(res, x, b.out(3, 3), x, 1, 0),
			"shifted batches":   linalg.Gemm(res, batch.Slice(0, 0, 2), batch.Slice(0, 1, 3), b.out(2, 2, 2), 1, 0),
		}}.check(t, mdspan.ErrOverlap)
		require.NoError(t, linalg.Gemm(res, b.out(0, 3, 5), b.out(0, 3, 4), b.out(1, 4, 5), 1, 0))
	})
}

func TestGemmOfSlicesAsVectors(t *testing.T) {
	res, err := resources.New()
	require.NoError(t, err)
	defer res.Close()
	a, both := mdspan.Of([]float32{1, 2, 3, 4}, 2, 2), []float32{1, 7, 10, 7}
	columns := mdspan.Of(both, 2, 2)
	require.NoError(t, linalg.Gemm(res, columns.Select(1, 1), a, columns.Select(1, 0), 1, 1))
	require.Equal(t, []float32{1, 28, 10, 50}, both)
	require.ErrorIs(t, linalg.Gemm(res, mdspan.Of(both[1:3]), a, mdspan.Of(both[:2]), 1, 0), mdspan.ErrOverlap)
	require.ErrorContains(t, linalg.Gemm(res, mdspan.Of(both[:3]), a, a.Select(0, 0), 1, 0), "out is [3], but the product of a [2 2] and b [2] is [2]")
	repeated := mdspan.Strided(make([]float32, 4), []int{2, 2, 2}, []int{0, 2, 1})
	require.ErrorIs(t, linalg.Gemm(res, repeated, a.Unsqueeze(0), a.Unsqueeze(0), 1, 0), mdspan.ErrOverlap)
}
