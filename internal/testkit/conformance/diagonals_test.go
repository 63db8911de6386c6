package conformance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

// bandedGraph is just large enough for a CPU to look for its diagonals. Unless period is 0, one destination in so
// many breaks the pattern: in turn it has no edges, one edge more, or one source moved.
func bandedGraph(degree, period int) edgeList {
	g := edgeList{numDst: ((1<<18+1<<12)/degree/16 + 1) * 16}
	if period > 0 {
		g.numDst += 7
	}
	g.numSrc = g.numDst + 3*degree
	for v := range g.numDst {
		edges, moved := degree, 0
		if period > 0 && v%period == 0 {
			edges, moved = [...]int{0, degree + 1, degree}[v/period%3], 1
		}
		for k := range edges {
			g.src, g.dst = append(g.src, v+3*k+choose(k == 2, moved, 0)), append(g.dst, v)
		}
	}
	return g
}

func TestSpMMOnDiagonals(t *testing.T) {
	reversed := func(g edgeList) edgeList { // whose edge ids are no positions
		slices.Reverse(g.src)
		slices.Reverse(g.dst)
		return g
	}
	stacked := func(degrees ...int) (all edgeList) {
		for _, degree := range degrees {
			g := bandedGraph(degree, 301)
			for e := range g.src {
				all.src, all.dst = append(all.src, all.numSrc+g.src[e]), append(all.dst, all.numDst+g.dst[e])
			}
			all.numSrc, all.numDst = all.numSrc+g.numSrc, all.numDst+g.numDst
		}
		return all
	}
	cases := []struct {
		graph   edgeList
		kernels int // over segments, on a CPU
	}{
		{bandedGraph(5, 301), 2}, {bandedGraph(3, 0), 1}, {bandedGraph(5000, 0), 1}, {reversed(bandedGraph(7, 100)), 2},
		{stacked(9, 5), 3}, {stacked(6, 7, 8), 2}, // most blocks have one degree, and then none has most
		{bandedGraph(4, 17), 2}, {bandedGraph(6, 16), 1},
	}
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		for i, c := range cases[:Size(res, len(cases), 1)] {
			t.Run(fmt.Sprint(i), func(t *testing.T) {
				var trace strings.Builder
				res, edges := BackendOf(res).Open(t, resources.Trace(&trace)), c.graph
				g, x, w := edges.build(t, res), Whole[float64](1, -9, 9, edges.numSrc), Whole[float64](2, -9, 9, len(edges.src))
				want := Whole[float64](3, -9, 9, edges.numDst)
				out, msg := Place(t, res, RowMajor, want), sparse.Src(Place(t, res, RowMajor, x)).Mul(sparse.Edge(Place(t, res, RowMajor, w)))
				sums := slices.Clone(want.Data)
				for e, v := range edges.dst {
					sums[v] += x.Data[edges.src[e]] * w.Data[e]
				}
				require.NoError(t, sparse.SpMM(res, out, msg, g, expr.Sum, linalg.Accumulate()))
				Equal(t, sums, Read(t, res, out))
				if _, plan, _ := strings.Cut(trace.String(), "plan for sparse.SpMM"); OnHost(res) {
					require.Equal(t, c.kernels, strings.Count(plan, "kernel with"), plan)
					require.Equal(t, i < len(cases)-1, strings.Contains(plan, "j < 16"), "whether it takes blocks:\n%s", plan)
				}
			})
		}
	})
}

// The sums of so large a mesh bypass the cache where they are aligned. A few of its blocks are too long for a streak.
func TestSpMMOnALargeMeshWithLongRows(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		edges := edgeList{numDst: Size(res, 620_000, 3000)}
		edges.numSrc = edges.numDst + 200
		for v := range edges.numDst {
			for k := range choose(v%50_000 < 70, 64+v/50_000%3, 7) {
				edges.src, edges.dst = append(edges.src, v+3*k), append(edges.dst, v)
			}
		}
		g, x, w := edges.build(t, res), Whole[float64](1, -9, 9, edges.numSrc), Whole[float64](2, -9, 9, len(edges.src))
		msg, sums := sparse.Src(Upload(t, res, x)).Mul(sparse.Edge(Upload(t, res, w))), make([]float64, edges.numDst)
		for e, v := range edges.dst {
			sums[v] += x.Data[edges.src[e]] * w.Data[e]
		}
		for _, layout := range []Layout{RowMajor, OffsetByOne} {
			out := Output[float64](t, res, layout, edges.numDst)
			require.NoError(t, sparse.SpMM(res, out, msg, g, expr.Sum))
			Equal(t, sums, Read(t, res, out), "%s", layout)
		}
	})
}
