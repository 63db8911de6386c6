package conformance

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

// checkOneLine reduces values to one number with every primitive, into an output that holds NaN.
func checkOneLine[E float](t *testing.T, res *resources.Handle, r expr.Reducer, want E, values ...E) {
	t.Helper()
	n := len(values)
	x, keys := Upload(t, res, Vector(values...)), resources.Alloc[int32](res, n)
	star := mustGraph(t, res, make([]int, n), make([]int, n), 1, 1)
	for name, call := range map[string]func(out mdspan.View[E]) error{
		"MapReduce":       func(out mdspan.View[E]) error { return linalg.MapReduce(res, out, expr.Of(x), r) },
		"PerRow":          func(out mdspan.View[E]) error { return linalg.Reduce(res, out, expr.Row(x), linalg.PerRow, r) },
		"PerColumn":       func(out mdspan.View[E]) error { return linalg.Reduce(res, out, expr.Col(x), linalg.PerColumn, r) },
		"inner Reduce":    func(out mdspan.View[E]) error { return linalg.Map(res, out, expr.Reduce(expr.Row(x), 1, r)) },
		"ReduceRowsByKey": func(out mdspan.View[E]) error { return linalg.ReduceRowsByKey(res, out, expr.Col(x), keys, r) },
		"ReduceColsByKey": func(out mdspan.View[E]) error { return linalg.ReduceColsByKey(res, out, expr.Row(x), keys, r) },
		"ReduceSegments": func(out mdspan.View[E]) error {
			return linalg.ReduceSegments(res, out, expr.Col(x), Upload(t, res, Vector(0, n)), r)
		},
		"SpMM": func(out mdspan.View[E]) error { return sparse.SpMM(res, out, sparse.Edge(x.Unsqueeze(1)), star, r) },
	} {
		out := Upload(t, res, Filled(E(math.NaN()), 1, 1))
		require.NoError(t, call(out), name)
		Equal(t, []E{want}, Read(t, res, out), "%s: %v of %v", name, r, values)
	}
}

func TestReductionsStartFromTheirIdentity(t *testing.T) {
	eachFloat(t, testStartingValues[float32], testStartingValues[float64])
}

func testStartingValues[E float](t *testing.T, res *resources.Handle) {
	inf := E(math.Inf(1))
	checkOneLine[E](t, res, expr.Max, -1, -3, -1, -2)
	checkOneLine(t, res, expr.Max, -inf, -inf, -inf)
	checkOneLine[E](t, res, expr.Min, 1, 3, 1, 2)
	checkOneLine(t, res, expr.Min, inf, inf, inf)
	checkOneLine(t, res, expr.Sum, inf, inf, 1, inf)
}

func TestNormsOfInfinities(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		inf := float32(math.Inf(1))
		x := Upload(t, res, Vector(inf, inf, -inf, 1).Shaped(2, 2))
		for _, kind := range []linalg.NormType{linalg.L1, linalg.L2, linalg.L2Squared, linalg.LInf} {
			for _, axis := range []int{linalg.PerRow, linalg.PerColumn} {
				out := Output[float32](t, res, RowMajor, 2)
				require.NoError(t, linalg.Norm(res, out, x, kind, axis))
				Equal(t, []float32{inf, inf}, Read(t, res, out), "norm %d along %d", kind, axis)
			}
		}
	})
}

func TestSoftmaxOfLargeScores(t *testing.T) {
	eachFloat(t, testLargeScores[float32], testLargeScores[float64])
}

func testLargeScores[E float](t *testing.T, res *resources.Handle) {
	g := mustGraph(t, res, []int{0, 0, 1, 1}, []int{0, 1, 0, 1}, 2, 2)
	out := Output[E](t, res, RowMajor, 4)
	require.NoError(t, sparse.EdgeSoftmax(res, out, sparse.Edge(Upload(t, res, Vector[E](1000, -1000, 1001, -1000))), g))
	Within(t, []E{1 / (1 + math.E), 0.5, math.E / (1 + math.E), 0.5}, Read(t, res, out), func(int) float64 { return 8 * Epsilon[E]() })
}

// Node 2 has no incoming edge and node 3 no outgoing one, so their rows are written without any term.
func TestNaNInAnOutputIsOverwritten(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		type view = mdspan.View[float32]
		g := mustGraph(t, res, []int{0, 1, 2, 2}, []int{1, 0, 0, 3}, 4, 4)
		x, y := Upload(t, res, Normal[float32](1, 4, 4)), Upload(t, res, Normal[float32](2, 4, 4))
		keys, msg := Upload(t, res, Vector(3, 0, 0, 3)), sparse.Src(x).Square()
		for name, call := range map[string]func(out view) error{
			"Map":             func(out view) error { return linalg.Map(res, out, expr.Of(x)) },
			"RowNormalize":    func(out view) error { return linalg.RowNormalize(res, out, x, linalg.L2) },
			"ReduceRowsByKey": func(out view) error { return linalg.ReduceRowsByKey(res, out, expr.Of(x), keys, expr.Mean) },
			"ReduceColsByKey": func(out view) error { return linalg.ReduceColsByKey(res, out, expr.Of(x), keys, expr.Sum) },
			"Gemm":            func(out view) error { return linalg.Gemm(res, out, x, y, 1, 0) },
			"MapBwd":          func(out view) error { return linalg.MapBwd(res, out, x, y, expr.Gather(x, expr.Of(keys))) },
			"SpMM":            func(out view) error { return sparse.SpMM(res, out, msg, g, expr.Max) },
			"SpMMBwd":         func(out view) error { return sparse.SpMMBwd(res, out, x, y, msg, g, expr.Max) },
			"SDDMM":           func(out view) error { return sparse.SDDMM(res, out, msg, g) },
			"SDDMMBwd":        func(out view) error { return sparse.SDDMMBwd(res, out, x, y, msg, g) },
			"EdgeSoftmax":     func(out view) error { return sparse.EdgeSoftmax(res, out, msg, g) },
			"EdgeSoftmaxBwd":  func(out view) error { return sparse.EdgeSoftmaxBwd(res, out, x, y, g) },
		} {
			zeroed, stale := resources.Alloc[float32](res, 4, 4), Upload(t, res, Filled(float32(math.NaN()), 4, 4))
			require.NoError(t, call(zeroed), name)
			require.NoError(t, call(stale), name)
			assert.Equal(t, Read(t, res, zeroed), Read(t, res, stale), name)
		}
	})
}

func TestEveryWidthTo65FromElementOne(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		keep, r := Thin(t, res, 40), sum[float32]()
		for width := 1; width <= 65; width++ {
			if keep() {
				checkAxpy[float32](t, res, [3]Layout{OffsetByOne, OffsetByOne, OffsetByOne}, []int{3, width}, []int{3, 1}, []int{1, width})
			}
			checkPrimitives(t, res, keep, OffsetByOne, OffsetByOne, r.data(1, 9, width), r, plain)
		}
	})
}

func TestOneKeyMoreThanABlock(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const n = 1025
		keys, r := Whole[int](1, 0, n, 2*n).Data, sum[float32]()
		keys[0] = n - 1
		newOperand(t, res, RowMajor, r.data(2, len(keys), 3)).byKey(0, keys, n).check(t, res, RowMajor, r, plain)
		newOperand(t, res, RowMajor, r.data(3, 3, len(keys))).byKey(1, keys, n).check(t, res, RowMajor, r, plain)
	})
}

// Of every two strided runs of one array, a copy is refused whole if they share an element, and otherwise right.
func TestCopiesBetweenStridedViewsOfOneArray(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const n, most = 4, 3
		before, keep := Tabulate([]int{most + n*most}, func(i []int) int32 { return int32(i[0]) }), Thin(t, res, 4)
		for _, c := range Indices([]int{most, most, most, most}) {
			if !keep() {
				continue
			}
			whole := Upload(t, res, before)
			run := func(start, step int) mdspan.View[int32] {
				return whole.Slice(0, start, start+n*step).Reshape(n, step).Select(1, 0)
			}
			dst, src := run(c[0], c[1]+1), run(c[2], c[3]+1)
			to, from, want := Read(t, res, dst), Read(t, res, src), slices.Clone(before.Data)
			err := resources.Copy(res, dst, src)
			if !slices.Equal(to, from) && slices.ContainsFunc(to, func(i int32) bool { return slices.Contains(from, i) }) {
				require.ErrorIs(t, err, mdspan.ErrOverlap, "%v to %v", from, to)
			} else {
				require.NoError(t, err, "%v to %v", from, to)
				for i := range to {
					want[to[i]] = from[i]
				}
			}
			Equal(t, want, Read(t, res, whole), "%v to %v", from, to)
		}
	})
}

func TestGraphOperatorsIntoTheirOwnInput(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		b := bench{t, res}
		g, x, y := mustGraph(t, res, []int{0, 1, 2}, []int{1, 2, 0}, 3, 3), b.out(3, 2), b.out(3, 2)
		refusals{
			"sparse.SpMM": {
				"the sources": sparse.SpMM(res, x, sparse.Src(x), g, expr.Sum),
				"the edges":   sparse.SpMM(res, x, sparse.Edge(x), g, expr.Sum),
			},
			"sparse.SDDMM":       {"the sources": sparse.SDDMM(res, x, sparse.Src(x), g)},
			"sparse.EdgeSoftmax": {"the destinations": sparse.EdgeSoftmax(res, x, sparse.Dst(x), g)},
			"sparse.SpMMBwd":     {"gradOut": sparse.SpMMBwd(res, y, x, y, sparse.Src(x), g, expr.Sum)},
		}.check(t, mdspan.ErrOverlap)
	})
}

func TestExtentsWhoseProductOverflows(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		b, big := bench{t, res}, math.MaxInt/2+1 // times 4, it wraps to 0
		vast := expr.Cast[float32](expr.Iota(0, big).Add(expr.Iota(1, 4)))
		assert.ErrorIs(t, resources.Alloc[uint8](res, big, 4).Err(), mdspan.ErrShape)
		assert.ErrorIs(t, resources.Alloc[float32](res, big).Err(), mdspan.ErrShape)
		assert.ErrorIs(t, mdspan.Strided([]uint8{1}, []int{big, 4}, []int{0, 0}).Err(), mdspan.ErrShape)
		assert.ErrorIs(t, b.out(0).Reshape(big, 4).Err(), mdspan.ErrShape)
		assert.ErrorIs(t, linalg.MapReduce(res, b.out(1), vast, expr.Sum), mdspan.ErrShape)
		assert.ErrorIs(t, linalg.Reduce(res, b.out(4), vast, linalg.PerColumn, expr.Sum), mdspan.ErrShape)

		repeated := mdspan.Strided([]float32{1}, []int{1 << 24, 1 << 24}, []int{0, 0})
		assert.ErrorIs(t, resources.Upload(res, repeated).Err(), mdspan.ErrMemory)
		_, err := resources.Download(res, repeated)
		assert.ErrorIs(t, err, mdspan.ErrMemory)
		_, err = sparse.FromEdges(res, mdspan.Of([]int{0}), mdspan.Of([]int{1 << 47}), 1, 1<<48)
		assert.ErrorIs(t, err, mdspan.ErrMemory)
	})
}
