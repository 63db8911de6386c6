package partition_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/conformance"
	"github.com/skiff/skiff/internal/testkit/ranks"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/mdspan/npy"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/resources/comms"
	"github.com/skiff/skiff/sparse"
	"github.com/skiff/skiff/sparse/graphio"
	"github.com/skiff/skiff/sparse/partition"
)

const classes = 7

// The figures are those of examples/propagate, and of the same iteration in SciPy.
func TestLabelPropagationOnCora(t *testing.T) {
	if os.Getenv("SKIFF_DATA") == "" {
		t.Skip("SKIFF_DATA does not name a folder of test data")
	}
	path := func(name string) string { return filepath.Join(os.Getenv("SKIFF_DATA"), "cora", name) }
	file := must(graphio.ReadFile(path("graph.mtx")))
	all := edges{file.Src, file.Dst, make([]float32, len(file.Src))}
	labels, train, test := must(npy.ReadFile[int32](path("labels.npy"))), must(npy.ReadFile[int32](path("train.npy"))), must(npy.ReadFile[int32](path("test.npy")))
	known := mdspan.Of(make([]float32, file.NumDst*classes), file.NumDst, classes)
	for i := range train.Len() {
		known.Set(1, int(train.At(i)), int(labels.At(int(train.At(i)))))
	}

	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		sizes := []int{4, 3, 1}
		for _, size := range sizes[:conformance.Size(res, 3, 1)] {
			t.Run(fmt.Sprint(size), func(t *testing.T) {
				ranks.Each(t, res, size, func(ctx context.Context, res *resources.Handle, c *comms.Communicator) {
					owned := must(partition.EvenRange(file.NumDst, size, c.Rank()))
					e := all.into(owned)
					g := must(partition.FromEdges(ctx, res, mdspan.Of(e.src), mdspan.Of(e.dst), owned))
					scores := propagate(ctx, t, res, g, resources.Upload(res, known.Slice(0, owned.Lo, owned.Hi)))

					var correct, sum float64
					for i := range test.Len() {
						if v := int(test.At(i)); owned.Contains(v) {
							if row := scores[(v-owned.Lo)*classes:][:classes]; slices.Index(row, slices.Max(row)) == int(labels.At(v)) {
								correct++
							}
						}
					}
					for _, score := range scores {
						sum += float64(score)
					}
					totals := mdspan.Of([]float64{correct, sum})
					require.NoError(t, comms.AllReduce(ctx, res, totals, totals, expr.Sum))
					assert.Equal(t, "0.713 132.96", fmt.Sprintf("%.3f %.2f", totals.At(0)/float64(test.Len()), totals.At(1)))
				})
			})
		}
	})
}

// propagate repeats Z ← 0.9·D^-1/2·A·D^-1/2·Z + 0.1·Y from Z = Y, and returns the owned rows of Z.
func propagate(ctx context.Context, t *testing.T, res *resources.Handle, g *partition.Graph, y mdspan.View[float32]) []float32 {
	owned := g.Owned().Len()
	scale, s := resources.Alloc[float32](res, g.NumRows()), resources.Alloc[float32](res, g.Local().NumEdges())
	require.NoError(t, linalg.Map(res, scale.Slice(0, 0, owned), expr.Rsqrt(expr.Cast[float32](g.Local().InDegrees()))))
	require.NoError(t, partition.Exchange(ctx, res, scale, g))
	require.NoError(t, sparse.SDDMM(res, s, sparse.Src(scale).Mul(sparse.Dst(scale)), g.Local()))

	z, spread := resources.Alloc[float32](res, g.NumRows(), classes), resources.Alloc[float32](res, owned, classes)
	own := z.Slice(0, 0, owned)
	require.NoError(t, resources.Copy(res, own, y))
	for range 50 {
		require.NoError(t, partition.SpMM(ctx, res, spread, sparse.Edge(s).Mul(sparse.Src(z)), g, expr.Sum))
		require.NoError(t, linalg.Map(res, own, expr.Of(spread).Scale(0.9).Add(expr.Of(y).Scale(0.1))))
	}
	return conformance.Read(t, res, own)
}
