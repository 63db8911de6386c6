package sparse_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/conformance"
	"github.com/skiff/skiff/internal/testkit/graphs"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

func plainKNN[T float32 | float64](points conformance.Array[T], k int, bounds []int64) graphs.List {
	n, width := points.Extents[0], int64(points.Extents[1])
	l, distance := graphs.List{NumSrc: n, NumDst: n, Edges: []graphs.Edge{}}, make([]float64, n)
	for set, end := range bounds[1:] {
		for v := bounds[set]; v < end; v++ {
			var best []int64
			for u := bounds[set]; u < end; u++ {
				distance[u] = 0
				for j := range width {
					d := float64(points.Data[u*width+j]) - float64(points.Data[v*width+j])
					distance[u] += d * d
				}
				if u != v && k > 0 && (len(best) < k || distance[u] < distance[best[k-1]]) {
					at, _ := slices.BinarySearchFunc(best, u, func(a, b int64) int { return cmp.Or(cmp.Compare(distance[a], distance[b]), cmp.Compare(a, b)) })
					best = slices.Insert(best, at, u)[:min(len(best)+1, k)]
				}
			}
			for _, u := range best {
				l.Edges = append(l.Edges, graphs.Edge{Src: u, Dst: v})
			}
		}
	}
	return l
}

func TestKNNIsExact(t *testing.T) {
	normal := func(r *rand.Rand) float32 { return float32(r.NormFloat64()) }
	far := func(r *rand.Rand) float32 { return 1e5 + normal(r) }
	clusters := func(r *rand.Rand) float32 { return 3e4*float32(r.IntN(2)) + normal(r) }
	lattice := func(r *rand.Rand) float32 { return float32(r.IntN(6)) }
	scaled := func(by float32) func(*rand.Rand) float32 { return func(r *rand.Rand) float32 { return by * normal(r) } }
	for _, c := range []struct {
		name     string
		draw     func(*rand.Rand) float32
		width, k int
		bounds   []int64
		always   bool // also on a slow back end
	}{
		{"sets of all sizes, far from the origin", far, 3, 5, []int64{0, 0, 1, 3, 9, 9, 14, 60, 100, 103}, true},
		{"tiles, far from the origin", far, 3, 5, []int64{0, 7, 1100}, true},
		{"products, far from the origin", far, 6, 5, []int64{0, 7, 1100}, true},
		{"tiles, with queries that try again", normal, 2, 20, []int64{0, 3000}, false},
		{"tiles of one coordinate", normal, 1, 40, []int64{0, 1500}, false},
		{"tiles with ties", lattice, 3, 8, []int64{0, 2500}, false},
		{"products with ties", lattice, 6, 8, []int64{0, 1100}, false},
		{"products of distant clusters", clusters, 5, 4, []int64{0, 1100}, false},
		{"tiles whose squares overflow", scaled(1e30), 3, 4, []int64{0, 1100}, false},
		{"tiles whose squares vanish", scaled(1e-30), 3, 4, []int64{0, 1100}, false},
		{"products whose squares overflow", scaled(1e30), 6, 4, []int64{0, 1100}, false},
		{"more than there are", normal, 3, math.MaxInt, []int64{0, 9}, false},
		{"none", normal, 3, 0, []int64{0, 9}, false},
		{"no coordinates", normal, 0, 2, []int64{0, 9}, false},
		{"no points", normal, 3, 2, []int64{0, 0}, false},
	} {
		if testing.Short() && !c.always {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			points := conformance.Random(1, []int{int(c.bounds[len(c.bounds)-1]), c.width}, c.draw)
			want := plainKNN(points, c.k, c.bounds)
			var offsets mdspan.View[int64]
			if len(c.bounds) > 2 {
				offsets = mdspan.Of(c.bounds)
			}
			conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
				if c.always || !conformance.Slow(res) {
					g, err := sparse.KNN(res, conformance.Upload(t, res, points), c.k, offsets)
					require.NoError(t, err)
					require.True(t, assert.ObjectsAreEqual(want, graphs.Read(t, res, g)))
				}
			})
		})
	}
}

func TestKNNTakesFloat64OfAnyMagnitude(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		n := conformance.Size(res, 1100, 40)
		for _, width := range []int{3, 6} {
			points := conformance.Random(2, []int{n, width}, func(r *rand.Rand) float64 { return 1e12 + r.NormFloat64() })
			want := plainKNN(points, 5, []int64{0, int64(n)})
			for _, exponent := range []int{-900, 900} {
				scaled := make([]float64, len(points.Data))
				for i, x := range points.Data {
					scaled[i] = math.Ldexp(x, exponent)
				}
				g, err := sparse.KNN(res, mdspan.Of(scaled, n, width), 5, mdspan.View[int64]{})
				require.NoError(t, err)
				require.True(t, assert.ObjectsAreEqual(want, graphs.Read(t, res, g)), "width %d, times 2^%d", width, exponent)
			}
		}
	})
}

func TestKNNIsExactBesideFarOutliers(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		// The second set has no outlier of its own, and fewer points than k.
		points := mdspan.Of([]float64{0, 10, 11, math.MaxFloat64, 1, 1e308, 7, 0, 1}, 9, 1)
		g, err := sparse.KNN(res, points, 5, mdspan.Of([]int64{0, 6, 9}))
		require.NoError(t, err)
		src, _ := g.Edges()
		assert.Equal(t, slices.Concat([][]int64{
			{4, 1, 2, 5, 3}, {2, 4, 0, 5, 3}, {1, 4, 0, 5, 3}, {5, 0, 1, 2, 4}, {0, 1, 2, 5, 3}, {3, 0, 1, 2, 4}, {8, 7}, {8, 6}, {7, 6},
		}...), graphs.Values(t, res, src))
	})
}

func TestKNNRefusesBadInput(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		points, whole := mdspan.Of([]float32{0, 1, 2, 3, 4, 5}, 3, 2), mdspan.View[int64]{}
		second := func(_ *sparse.Graph, err error) error { return err }
		for _, c := range []struct {
			err, kind error
			text      string
		}{
			{second(sparse.KNN(res, points, -1, whole)), mdspan.ErrShape, "sparse.KNN: shape mismatch: k is -1"},
			{second(sparse.KNN(res, points.Reshape(6), 1, whole)), mdspan.ErrShape, "must be a matrix"},
			{second(sparse.KNN(res, mdspan.View[float32]{}, 1, whole)), mdspan.ErrShape, "points"},
			{second(sparse.KNN(res, points, 1, mdspan.Of([]int64{0, 2}))), mdspan.ErrIndex, "end at 3"},
			{second(sparse.KNN(res, points, 1, mdspan.Of([]int64{}))), mdspan.ErrShape, "nodeOffsets is empty"},
			{second(sparse.KNN(res, mdspan.Of([]float32{0, 1, 2, float32(math.NaN()), 4, 5}, 3, 2), 1, whole)), mdspan.ErrIndex, "point 1 has"},
			{second(sparse.KNN(res, mdspan.Of([]float32{0, 1, 2, 3, float32(math.Inf(-1)), 5}, 3, 2), 1, whole)), mdspan.ErrIndex, "point 2 has"},
		} {
			assert.ErrorIs(t, c.err, c.kind, c.text)
			assert.ErrorContains(t, c.err, c.text)
		}
	})
}
