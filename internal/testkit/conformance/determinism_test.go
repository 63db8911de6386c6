package conformance

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

// sums returns every kind of sum of x. Other orders of addition would round differently.
func sums(t *testing.T, res *resources.Handle, layout Layout, x Array[float32]) map[string][]float32 {
	input, results := newOperand(t, res, layout, x), map[string][]float32{}
	for i, p := range allPrimitives[float32]() {
		c := p(input)
		out := Output[float32](t, res, layout, c.extents...)
		require.NoError(t, c.run(out, expr.Sum))
		results[fmt.Sprint("primitive ", i)] = Read(t, res, out)
	}
	out := Output[float32](t, res, layout, x.Extents...)
	require.NoError(t, linalg.RowNormalize(res, out, Place(t, res, layout, x), linalg.L2))
	results["RowNormalize"] = Read(t, res, out)
	require.NoError(t, linalg.Map(res, out, expr.Tanh(input.formula).Sub(expr.Reduce(input.formula, 0, expr.Mean))))
	results["Map"] = Read(t, res, out)
	return results
}

func TestBitsDependOnNeitherThreadsNorAddresses(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		long := Size(res, 50_001, 6_001)
		for _, c := range []struct {
			extents []int
			layouts []Layout // with the same strides
		}{
			{[]int{long, 5}, []Layout{RowMajor, OffsetByOne}},
			{[]int{3, 2 * long}, []Layout{RowMajor, OffsetByOne}},
			{[]int{long / 30, 130}, []Layout{RowMajor, OffsetByOne}},
			{[]int{long / 10, 37}, []Layout{ColMajor}},
		}[:Size(res, 4, 2)] {
			t.Run(fmt.Sprint(c.extents), func(t *testing.T) {
				x, layout := Normal[float32](1, c.extents...), cycle(c.layouts)
				want := sums(t, BackendOf(res).Open(t, resources.Threads(1)), layout(), x)
				for _, threads := range []int{2, 7} {
					for name, got := range sums(t, BackendOf(res).Open(t, resources.Threads(threads)), layout(), x) {
						Equal(t, want[name], got, "%s on %d threads", name, threads)
					}
				}
			})
		}
	})
}

// A CPU takes several narrow heads together, and which are left over depends on where its threads' shares end.
func TestBitsOfGatheredHeadsDependOnNoThreads(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const tableRows = 50
		rows := Size(res, 900, 90)
		for _, s := range [][2]int{{203, 8}, {67, 16}, {37, 32}} {
			heads, width := s[0], s[1]
			x, weights, index := Normal[float32](1, tableRows, heads, width), Normal[float32](2, rows, heads, 1), Whole[int32](3, 0, tableRows, rows)
			sum := func(threads int) []float32 {
				res := BackendOf(res).Open(t, resources.Threads(threads))
				out, f := Output[float32](t, res, RowMajor, heads, width), expr.Gather(Upload(t, res, x), leaf(t, res, index)).Mul(leaf(t, res, weights))
				require.NoError(t, linalg.Reduce(res, out, f, linalg.PerColumn, expr.Sum))
				return Read(t, res, out)
			}
			Equal(t, sum(1), sum(7), "%d heads of %d", heads, width)
		}
	})
}

// A graph learns that its sources ascend only when its reverse is first used.
func TestBitsDependOnNoEarlierUseOfAGraph(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const nodes, edges = 50, 3000
		e := edgeList{numSrc: nodes, numDst: nodes, dst: Whole[int](1, 0, nodes, edges).Data}
		for id := range edges {
			e.src = append(e.src, id*nodes/edges)
		}
		for _, width := range []int{8, 100} {
			g, x, gradOut := e.build(t, res), Upload(t, res, Normal[float32](1, nodes, width)), Upload(t, res, Normal[float32](2, edges, width))
			scale, grad := Upload(t, res, Normal[float32](3, width)), Output[float32](t, res, RowMajor, width)
			gradient := func() []float32 {
				require.NoError(t, sparse.SDDMMBwd(res, grad, scale, gradOut, sparse.Src(x).Mul(expr.Row(scale)), g))
				return Read(t, res, grad)
			}
			before := gradient()
			require.NoError(t, sparse.SpMM(res, Output[float32](t, res, RowMajor, nodes, width), sparse.Src(x), g.Reverse(), expr.Sum))
			Equal(t, before, gradient(), "width %d", width)
		}
	})
}

func TestALongSegmentSplitsFromItsOwnStart(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		for _, width := range []int{1, 12} {
			n := Size(res, 30_011, 5_011)
			rows := Normal[float32](1, n, width).Data
			x := Vector(slices.Concat(rows, make([]float32, 37*width), rows)...).Shaped(2*n+37, width)
			out := Output[float32](t, res, RowMajor, 3, width)
			require.NoError(t, linalg.ReduceSegments(res, out, leaf(t, res, x), Upload(t, res, Vector(0, n, n+37, 2*n+37)), expr.Sum))
			Equal(t, Read(t, res, out.Select(0, 0)), Read(t, res, out.Select(0, 2)), "width %d", width)
		}
	})
}
