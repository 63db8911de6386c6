//go:build !race

package conformance

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

func TestAWarmGradientAllocatesNothing(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const nodes, edges, width = 6, 11, 8
		g := someGraph(nodes, nodes, edges).build(t, res)
		x, w, perEdge := Upload(t, res, Normal[float32](1, nodes, width)), Upload(t, res, Normal[float32](2, width)), Upload(t, res, Normal[float32](3, edges, 1))
		gradX, gradW, gradOut := resources.Alloc[float32](res, nodes, width), resources.Alloc[float32](res, width), Upload(t, res, Normal[float32](4, nodes, width))
		ids := leaf(t, res, Vector[int32](5, 0, 0, 2, 5, 1))
		scaled, gathered := expr.Tanh(expr.Of(x).Mul(expr.Row(w))), expr.Gather(x, ids).Square()
		centred := expr.Of(x).Sub(expr.Reduce(expr.Of(x), 1, expr.Mean)).Square()
		message, score := sparse.Src(x).Mul(sparse.Edge(perEdge)), expr.Dot(sparse.Src(x), sparse.Dst(x))
		accumulate := []linalg.Option{linalg.Accumulate()}
		keep := Thin(t, res, 3)
		for _, c := range []struct {
			name string
			call func() error
		}{
			{"MapBwd", func() error { return linalg.MapBwd(res, gradX, x, gradOut, scaled) }},
			{"MapBwd by a row", func() error { return linalg.MapBwd(res, gradW, w, gradOut, scaled, accumulate...) }},
			{"MapBwd of a gather", func() error { return linalg.MapBwd(res, gradX, x, gradOut, gathered) }},
			{"MapBwd of an inner reduction", func() error { return linalg.MapBwd(res, gradX, x, gradOut, centred) }},
			{"ReduceBwd of Sum", func() error { return linalg.ReduceBwd(res, gradX, x, w, scaled, linalg.PerColumn, expr.Sum) }},
			{"ReduceBwd of Max", func() error { return linalg.ReduceBwd(res, gradX, x, w, scaled, linalg.PerColumn, expr.Max) }},
			{"SpMMBwd of Mean", func() error { return sparse.SpMMBwd(res, gradX, x, gradOut, message, g, expr.Mean) }},
			{"SpMMBwd of Max", func() error { return sparse.SpMMBwd(res, gradX, x, gradOut, message, g, expr.Max) }},
			{"SDDMMBwd", func() error { return sparse.SDDMMBwd(res, gradX, x, perEdge, score, g) }},
		} {
			if keep() || c.name == "MapBwd of a gather" { // the only one that sorts
				err := c.call() // which may build the reverse graph, and so change the plan of the next
				allocations := testing.AllocsPerRun(50, func() { err = c.call() })
				require.NoError(t, Outcome(res, err), c.name)
				assert.Zero(t, allocations, c.name)
			}
		}
	})
}
