package sample_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/conformance"
	"github.com/skiff/skiff/internal/testkit/graphs"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
	"github.com/skiff/skiff/sparse/sample"
)

func nonEdges(t *testing.T, res *resources.Handle, g *sparse.Graph, count int, seed uint64) (pairs []graphs.Edge) {
	t.Helper()
	both := resources.Alloc[int64](res, count, 2)
	require.NoError(t, sample.NonEdges(res, both.Select(1, 0), both.Select(1, 1), g, seed))
	for pair := range slices.Chunk(graphs.Download(t, res, both), 2) {
		pairs = append(pairs, graphs.Edge{Src: pair[0], Dst: pair[1]})
	}
	require.Len(t, pairs, count)
	return pairs
}

func permutation(t *testing.T, res *resources.Handle, n int, seed uint64) []int64 {
	t.Helper()
	out := resources.Alloc[int64](res, n)
	require.NoError(t, sample.Permutation(res, out, seed))
	return graphs.Download(t, res, out)
}

// completeBut has every edge between n nodes, twice, but for loops and some others.
func completeBut(n int, missing ...graphs.Edge) graphs.List {
	l := graphs.List{NumSrc: n, NumDst: n}
	for i := range int64(n * n) {
		if e := (graphs.Edge{Src: i % int64(n), Dst: i / int64(n)}); e.Src != e.Dst && !slices.Contains(missing, e) {
			l.Edges = append(l.Edges, e, e)
		}
	}
	return l
}

func TestNonEdgesAreUniform(t *testing.T) {
	for name, l := range map[string]graphs.List{
		"sparse": graphs.Random(1, 9, 9, 25, 0), "bipartite": graphs.Random(2, 5, 9, 15, 0), "without edges": {NumSrc: 4, NumDst: 4},
		"nearly complete": completeBut(150, graphs.Edge{Src: 149, Dst: 148}, graphs.Edge{Src: 1}, graphs.Edge{Src: 70, Dst: 3}),
	} {
		chances := map[graphs.Edge]float64{}
		for i := range int64(l.NumSrc * l.NumDst) {
			if e := (graphs.Edge{Src: i % int64(l.NumSrc), Dst: i / int64(l.NumSrc)}); e.Src != e.Dst || l.NumSrc != l.NumDst {
				chances[e] = 1
			}
		}
		for _, e := range l.Edges {
			delete(chances, e)
		}
		for e := range chances {
			chances[e] /= float64(len(chances))
		}
		t.Run(name, func(t *testing.T) {
			conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
				g, inSmallCalls := l.Build(t, res), []graphs.Edge{}
				for seed := range uint64(conformance.Size(res, 20, 3)) {
					inSmallCalls = append(inSmallCalls, nonEdges(t, res, g, 60, seed)...)
				}
				checkFrequencies(t, chances, inSmallCalls)
				checkFrequencies(t, chances, nonEdges(t, res, g, 3000, 1))
				nonEdges(t, res, g, 0, 1)
			})
		})
	}
}

func TestNonEdgesRefusesBadInput(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		g, src, dst := graphs.Random(1, 9, 9, 25, 0).Build(t, res), resources.Alloc[int64](res, 3), resources.Alloc[int64](res, 3)
		for _, full := range []graphs.List{completeBut(5), completeBut(1), completeBut(0)} {
			err := sample.NonEdges(res, src, dst, full.Build(t, res), 1)
			assert.ErrorIs(t, err, mdspan.ErrShape)
			assert.ErrorContains(t, err, "sample.NonEdges: shape mismatch: there is no pair to draw")
		}
		assert.ErrorIs(t, sample.NonEdges(res, src, src, g, 1), mdspan.ErrOverlap)
		assert.ErrorContains(t, sample.NonEdges(res, src, dst.Slice(0, 0, 2), g, 1), "src is [3] but dst is [2]")
		assert.ErrorIs(t, sample.NonEdges(res, src, mdspan.View[int64]{}, g, 1), mdspan.ErrShape)
		assert.ErrorContains(t, sample.NonEdges(res, src, dst, nil, 1), "there is no graph")
		assert.Equal(t, []int64{0, 0, 0}, graphs.Download(t, res, src))
	})
}

func TestEveryPermutationIsEquallyLikely(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		chances, drawn := map[string]float64{}, []string{}
		for _, order := range []string{"[0 1 2]", "[0 2 1]", "[1 0 2]", "[1 2 0]", "[2 0 1]", "[2 1 0]"} {
			chances[order] = 1.0 / 6
		}
		for seed := range uint64(conformance.Size(res, 3000, 120)) {
			drawn = append(drawn, fmt.Sprint(permutation(t, res, 3, seed)))
		}
		checkFrequencies(t, chances, drawn)
		for _, n := range []int{0, 1, 1000} {
			_, want := stars(n, 0)
			assert.Equal(t, want, slices.Sorted(slices.Values(permutation(t, res, n, 1))))
		}
		assert.ErrorIs(t, sample.Permutation(res, resources.Alloc[int64](res, 2, 2), 1), mdspan.ErrShape)
	})
}
