package conformance

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

func TestReducingAllOfAnEmptyFormulaWhoseAxesStayApart(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const long = 20000
		v, out := resources.Alloc[float32](res, long), Output[float32](t, res, RowMajor, 1)
		require.NoError(t, linalg.MapReduce(res, out, expr.Of(resources.Alloc[float32](res, 0, long)).Add(expr.Row(v)), expr.Max))
		Equal(t, []float32{minusInf}, Read(t, res, out))
		require.NoError(t, linalg.MapReduce(res, out, expr.Of(resources.Alloc[float32](res, long, 0)).Add(expr.Col(v)), expr.Sum))
		Equal(t, []float32{0}, Read(t, res, out))
	})
}

func TestSquaresAroundABoundedMeanMayBeInfinite(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		inf := float32(math.Inf(1))
		x, out := expr.Of(Upload(t, res, Vector(inf, 1, 2, 3, 4, 5).Shaped(3, 2))), Output[float32](t, res, RowMajor, 3, 2)
		centre := expr.Reduce(x, 0, expr.Mean).Min(expr.Const[float32](10))
		require.NoError(t, linalg.Map(res, out, expr.Reduce(x.Sub(centre).Square(), 0, expr.Sum)))
		Equal(t, []float32{inf, 8, inf, 8, inf, 8}, Read(t, res, out))
	})
}

// The distances round, so a winner that was found by comparing two evaluations of them could be lost.
func TestTheGradientOfTheNearestCentreNeedsNoArg(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const points = 37
		random := rand.New(rand.NewPCG(1, 2))
		draw := func(extents ...int) Array[float32] {
			return Tabulate(extents, func([]int) float32 { return random.Float32() })
		}
		for _, size := range [][2]int{{3, 24}, {40, 200}, {2, 3}, {12, 24}}[:Size(res, 4, 1)] {
			count, width := size[0], size[1]
			p, c := draw(points, 1, width), draw(1, count, width)
			var want []float32
			for i := range points {
				nearest, least := 0, math.Inf(1)
				for q := range count {
					var distance float64
					for d := range width {
						distance += math.Pow(float64(p.Data[i*width+d]-c.Data[q*width+d]), 2)
					}
					if distance < least {
						nearest, least = q, distance
					}
				}
				for d := range width {
					want = append(want, 2*(p.Data[i*width+d]-c.Data[nearest*width+d]))
				}
			}
			x, ones := Upload(t, res, p), Upload(t, res, Filled[float32](1, points, 1, 1))
			distances := expr.Reduce(expr.Of(x).Sub(expr.Of(Upload(t, res, c))).Square(), 2, expr.Sum)
			grad := Output[float32](t, res, RowMajor, points, 1, width)
			require.NoError(t, linalg.ReduceBwd(res, grad, x, ones, distances, 1, expr.Min))
			Equal(t, want, Read(t, res, grad), "%v", size)
			grad = Output[float32](t, res, RowMajor, points, 1, width)
			require.NoError(t, linalg.MapBwd(res, grad, x, ones, expr.Reduce(distances, 1, expr.Min)))
			Equal(t, want, Read(t, res, grad), "%v, inside a formula", size)
		}
	})
}

func TestTheGradientOfTheBestDotAmongEdges(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		g := mustGraph(t, res, []int{2, 0, 1, 1}, []int{1, 0, 0, 1}, 3, 3)
		x, grad := Upload(t, res, Vector[float32](1, 2, 3, 4, -1, 0).Shaped(3, 2)), Output[float32](t, res, RowMajor, 3, 2)
		gradOut := Upload(t, res, Vector[float32](1, 10, 100).Shaped(3, 1))
		require.NoError(t, sparse.SpMMBwd(res, grad, x, gradOut, expr.Dot(sparse.Src(x), sparse.Src(x)), g, expr.Min))
		Equal(t, []float32{2, 4, 0, 0, -20, 0}, Read(t, res, grad))
	})
}

func TestTheGradientOfTheLargestOfSomeSums(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		x, grad := Upload(t, res, Vector[float32](1, 2, 3, 4, -1, 0).Shaped(3, 2)), Output[float32](t, res, RowMajor, 3, 2)
		require.NoError(t, linalg.MapReduceBwd(res, grad, x, Upload(t, res, Vector[float32](10)), expr.Dot(expr.Of(x), expr.Of(x)), expr.Max))
		Equal(t, []float32{0, 0, 60, 80, 0, 0}, Read(t, res, grad))
	})
}

func TestMessagesBoundToAGraphUnderOtherAxes(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		g := mustGraph(t, res, []int{0, 1, 0}, []int{1, 0, 0}, 2, 2)
		rows, _ := sparse.ByDestination(sparse.Src(Upload(t, res, Vector[float32](1, 5, 2, 7, 3, 4).Shaped(2, 3))), g)
		arg := Output[int32](t, res, RowMajor, 3)
		require.NoError(t, linalg.Reduce(res, mdspan.View[float32]{}, rows, 1, expr.Max, linalg.Arg(arg)))
		Equal(t, []int32{0, 1, 1}, Read(t, res, arg))

		x, grad := resources.Alloc[float32](res, 1, 100), resources.Alloc[float32](res, 1, 100)
		rows, _ = sparse.ByDestination(expr.Of(x), g)
		taken := expr.Take(rows.Scale(2), 1, expr.Of(resources.Alloc[int32](res, 2)))
		require.ErrorContains(t, linalg.MapBwd(res, grad, x, resources.Alloc[float32](res, 3, 2), taken), "bound to its graph")
	})
}
