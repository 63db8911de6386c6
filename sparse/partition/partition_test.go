package partition_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/conformance"
	"github.com/skiff/skiff/internal/testkit/ranks"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/resources/comms"
	"github.com/skiff/skiff/sparse"
	"github.com/skiff/skiff/sparse/partition"
)

func TestMain(m *testing.M) { ranks.Main(m) }

func must[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}

// edges is a whole graph, with a weight for each edge.
type edges struct {
	src, dst []int64
	weights  []float32
}

// into returns the edges into some nodes.
func (all edges) into(owned partition.Range) (e edges) {
	for i, v := range all.dst {
		if owned.Contains(int(v)) {
			e.src, e.dst, e.weights = append(e.src, all.src[i]), append(e.dst, v), append(e.weights, all.weights[i])
		}
	}
	return e
}

func (all edges) halo(owned partition.Range) []int64 {
	foreign := map[int64]bool{}
	for _, u := range all.into(owned).src {
		if !owned.Contains(int(u)) {
			foreign[u] = true
		}
	}
	return slices.Sorted(maps.Keys(foreign))
}

const numNodes, width = 60, 5

// The nodes from 50 on have no edges in, and those below 3 none out. Whole numbers keep every sum exact.
var (
	graph = edges{
		conformance.Whole[int64](1, 3, numNodes-1, 150).Data,
		conformance.Whole[int64](2, 0, 49, 150).Data,
		conformance.Whole[float32](3, -4, 4, 150).Data,
	}
	features  = conformance.Whole[float32](4, -9, 9, numNodes, width)
	gradients = conformance.Whole[float32](5, -9, 9, numNodes, width)
	cuts      = [][]int{{0, 60}, {0, 20, 40, 60}, {0, 1, 37, 50, 60}}
)

// part is what one rank has of the graph above.
type part struct {
	*partition.Graph
	edges
	c   *comms.Communicator
	res *resources.Handle
	cut []int
}

// rows returns the owned rows of a whole array.
func (p part) rows(whole conformance.Array[float32]) []float32 {
	return whole.Data[p.Owned().Lo*width : p.Owned().Hi*width]
}

// upload returns the owned rows of a whole array, column-major and with room for the halo.
func (p part) upload(t *testing.T, whole conformance.Array[float32]) mdspan.View[float32] {
	x := resources.Alloc[float32](p.res, width, p.NumRows()).Transpose()
	require.NoError(t, resources.Copy(p.res, p.own(x), mdspan.Of(p.rows(whole), p.Owned().Len(), width)))
	return x
}

func (p part) own(x mdspan.View[float32]) mdspan.View[float32] { return x.Slice(0, 0, p.Owned().Len()) }

func eachCut(t *testing.T, body func(t *testing.T, ctx context.Context, res *resources.Handle, p part)) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		for _, cut := range cuts {
			t.Run(fmt.Sprint(len(cut)-1), func(t *testing.T) {
				ranks.Each(t, res, len(cut)-1, func(ctx context.Context, res *resources.Handle, c *comms.Communicator) {
					owned := partition.Range{Lo: cut[c.Rank()], Hi: cut[c.Rank()+1]}
					e := graph.into(owned)
					g, err := partition.FromEdges(ctx, res, mdspan.Of(e.src), mdspan.Of(e.dst), owned)
					require.NoError(t, err)
					body(t, ctx, res, part{g, e, c, res, cut})
					require.NoError(t, g.Close())
				})
			})
		}
	})
}

// byNode adds term(e, column) into the row that at names for each edge e of the whole graph.
func byNode(at []int64, term func(u, v, e, column int) float32) conformance.Array[float32] {
	sum := conformance.Filled[float32](0, numNodes, width)
	for e, row := range at {
		for column := range width {
			sum.Data[int(row)*width+column] += term(int(graph.src[e]), int(graph.dst[e]), e, column)
		}
	}
	return sum
}

func TestSpMM(t *testing.T) {
	want := byNode(graph.dst, func(u, v, e, k int) float32 { return graph.weights[e]*features.At(u, k) + features.At(v, k)*float32(u) })
	eachCut(t, func(t *testing.T, ctx context.Context, res *resources.Handle, p part) {
		assert.Equal(t, numNodes, p.NumNodes())
		assert.Equal(t, fmt.Sprint(graph.halo(p.Owned())), fmt.Sprint(p.Halo()))

		x, ids := p.upload(t, features), resources.Alloc[int16](res, p.NumRows())
		require.NoError(t, linalg.Map(res, ids.Slice(0, 0, p.Owned().Len()), expr.Cast[int16](expr.Index(0).AddConst(int64(p.Owned().Lo)))))
		msg := sparse.Edge(resources.Upload(res, mdspan.Of(p.weights))).Mul(sparse.Src(x)).Add(sparse.Dst(x).Mul(expr.Cast[float32](sparse.Src(ids))))
		out := conformance.Upload(t, res, conformance.Filled[float32](7, p.Owned().Len(), width))
		require.NoError(t, partition.SpMM(ctx, res, out, msg, p.Graph, expr.Sum))
		conformance.Equal(t, p.rows(want), conformance.Read(t, res, out))
	})
}

func TestSpMMHasTheBitsOfTheWholeGraph(t *testing.T) {
	inexact := conformance.Normal[float32](6, numNodes, width)
	eachCut(t, func(t *testing.T, ctx context.Context, res *resources.Handle, p part) {
		whole := must(sparse.FromEdges(res, mdspan.Of(graph.src), mdspan.Of(graph.dst), numNodes, numNodes))
		want, got := resources.Alloc[float32](res, numNodes, width), resources.Alloc[float32](res, p.Owned().Len(), width)
		x := resources.Upload(res, p.upload(t, inexact))
		for _, r := range []expr.Reducer{expr.Mean, expr.Max} {
			require.NoError(t, sparse.SpMM(res, want, sparse.Src(conformance.Upload(t, res, inexact)), whole, r))
			require.NoError(t, partition.SpMM(ctx, res, got, sparse.Src(x), p.Graph, r))
			conformance.Equal(t, conformance.Read(t, res, want.Slice(0, p.Owned().Lo, p.Owned().Hi)), conformance.Read(t, res, got))
		}
	})
}

func TestSpMMBwd(t *testing.T) {
	// The message is w[e]·x[u]·x[v]·scale, where all ranks share the scale.
	viaSrc := byNode(graph.src, func(_, v, e, k int) float32 { return 2 * graph.weights[e] * features.At(v, k) * gradients.At(v, k) })
	want := byNode(graph.dst, func(u, v, e, k int) float32 { return 2 * graph.weights[e] * features.At(u, k) * gradients.At(v, k) })
	var wantScale float32
	for i := range want.Data {
		wantScale += want.Data[i] * features.Data[i] / 2
		want.Data[i] += viaSrc.Data[i]
	}
	eachCut(t, func(t *testing.T, ctx context.Context, res *resources.Handle, p part) {
		x, gradOut := p.upload(t, features), p.own(p.upload(t, gradients))
		scale := resources.Upload(res, mdspan.Of([]float32{2}, 1, 1))
		msg := sparse.Edge(resources.Upload(res, mdspan.Of(p.weights))).Mul(sparse.Src(x)).Mul(sparse.Dst(x)).Mul(expr.Of(scale))
		require.NoError(t, partition.SpMM(ctx, res, resources.Alloc[float32](res, p.Owned().Len(), width), msg, p.Graph, expr.Sum))

		grad := conformance.Upload(t, res, conformance.Filled[float32](7, p.NumRows(), width))
		once := slices.Concat(p.rows(want), make([]float32, len(p.Halo())*width))
		require.NoError(t, partition.SpMMBwd(ctx, res, grad, x, gradOut, msg, p.Graph, expr.Sum))
		conformance.Equal(t, once, conformance.Read(t, res, grad))

		require.NoError(t, partition.SpMMBwd(ctx, res, grad, x, gradOut, msg, p.Graph, expr.Sum, linalg.Accumulate()))
		for i := range once {
			once[i] *= 2
		}
		conformance.Equal(t, once, conformance.Read(t, res, grad))

		gradScale := resources.Alloc[float32](res, 1, 1)
		require.NoError(t, partition.SpMMBwd(ctx, res, gradScale, scale, gradOut, msg, p.Graph, expr.Sum))
		require.NoError(t, comms.AllReduce(ctx, res, gradScale, gradScale, expr.Sum))
		assert.Equal(t, wantScale, must(resources.Item(res, gradScale)))
	})
}

// As in sparse.SpMMBwd, the message may read wrt with its axes rearranged.
func TestSpMMBwdOfARearrangedView(t *testing.T) {
	type view = mdspan.View[float32]
	want := byNode(graph.src, func(_, v, _, k int) float32 { return gradients.At(v, k) })
	eachCut(t, func(t *testing.T, ctx context.Context, res *resources.Handle, p part) {
		x, gradOut := p.upload(t, features), p.own(p.upload(t, gradients))
		for _, arrange := range []func(view) view{
			func(v view) view { return v.Unsqueeze(0) },
			func(v view) view { return v.Transpose() },
		} {
			grad := resources.Alloc[float32](res, p.NumRows(), width)
			require.NoError(t, partition.SpMMBwd(ctx, res, arrange(grad), arrange(x), gradOut, sparse.Src(x), p.Graph, expr.Sum))
			conformance.Equal(t, slices.Concat(p.rows(want), make([]float32, len(p.Halo())*width)), conformance.Read(t, res, grad))
		}
	})
}

func TestOnlyTheHaloIsSent(t *testing.T) {
	eachCut(t, func(t *testing.T, ctx context.Context, res *resources.Handle, p part) {
		lent := 0
		for rank := range p.c.Size() {
			for _, u := range graph.halo(partition.Range{Lo: p.cut[rank], Hi: p.cut[rank+1]}) {
				if p.Owned().Contains(int(u)) {
					lent++
				}
			}
		}
		check := min(p.c.Size()-1, 1) * 8
		x, out := p.upload(t, features), resources.Alloc[float32](res, p.Owned().Len(), width)
		msg, start := sparse.Src(x).Add(sparse.Src(x)), p.c.Stats().BytesSent

		require.NoError(t, partition.SpMM(ctx, res, out, msg, p.Graph, expr.Sum))
		forward := p.c.Stats().BytesSent - start
		assert.EqualValues(t, lent*width*4+2*check, forward)

		require.NoError(t, partition.SpMMBwd(ctx, res, resources.Alloc[float32](res, p.NumRows(), width), x, out, msg, p.Graph, expr.Sum))
		assert.EqualValues(t, len(p.Halo())*width*4+check, p.c.Stats().BytesSent-start-forward)
	})
}
