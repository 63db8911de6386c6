package sample_test

import (
	"fmt"
	"hash/fnv"
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/testkit/conformance"
	"github.com/skiff/skiff/internal/testkit/graphs"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
	"github.com/skiff/skiff/sparse/sample"
)

// settings is the options of a draw, as a test can read them.
type settings struct {
	replace  bool
	weights  []float64
	excluded []int64
}

func (s settings) String() string {
	return fmt.Sprintf("replace=%t,weights=%t,exclude=%t", s.replace, s.weights != nil, s.excluded != nil)
}

func (s settings) options(res *resources.Handle) (opts []sample.Option) {
	if s.replace {
		opts = append(opts, sample.Replace())
	}
	if s.weights != nil {
		opts = append(opts, sample.Weights(resources.Upload(res, mdspan.Of(s.weights))))
	}
	if half := len(s.excluded) / 2; s.excluded != nil {
		opts = append(opts, sample.Exclude(mdspan.Of(s.excluded[:half])), sample.Exclude(mdspan.Of(s.excluded[half:])))
	}
	return opts
}

// layer is a block on the host.
type layer struct {
	graphs.List
	nodes, ids []int64
}

// byDestination lists the full graph's ids of the edges into each destination.
func (l layer) byDestination() [][]int64 {
	lists := make([][]int64, l.NumDst)
	for i, e := range l.Edges {
		lists[e.Dst] = append(lists[e.Dst], l.ids[i])
	}
	return lists
}

func draw(t *testing.T, res *resources.Handle, g *sparse.Graph, seeds []int64, fanouts []int, seed uint64, s settings) (layers []layer, rows []int64) {
	t.Helper()
	batch, err := sample.Neighbors(res, g, mdspan.Of(seeds), fanouts, seed, s.options(res)...)
	require.NoError(t, err)
	defer batch.Close()
	for _, b := range batch.Blocks {
		layers = append(layers, layer{graphs.Read(t, res, b.Graph), graphs.Download(t, res, b.Nodes), graphs.Download(t, res, b.Edges)})
	}
	require.Equal(t, layers[0].nodes, graphs.Download(t, res, batch.Inputs()))
	return layers, graphs.Download(t, res, batch.Rows)
}

// appendNew appends the values that are not yet in the list.
func appendNew(list []int64, values ...int64) []int64 {
	for _, v := range values {
		if !slices.Contains(list, v) {
			list = append(list, v)
		}
	}
	return list
}

// checkBatch holds a draw to all that Neighbors promises of it, but for its distribution.
func checkBatch(t *testing.T, full graphs.List, seeds []int64, fanouts []int, s settings, layers []layer, rows []int64) {
	t.Helper()
	allowed := make([][]int64, full.NumDst)
	for id, e := range full.Edges {
		if !slices.Contains(s.excluded, int64(id)) && (s.weights == nil || s.weights[id] > 0) {
			allowed[e.Dst] = append(allowed[e.Dst], int64(id))
		}
	}
	nodes := appendNew([]int64{}, seeds...)
	require.Len(t, rows, len(seeds))
	for i, row := range rows {
		require.Equal(t, seeds[i], nodes[row])
	}
	require.Len(t, layers, len(fanouts))
	for i, l := range slices.Backward(layers) {
		require.Equal(t, len(nodes), l.NumDst)
		for v, ids := range l.byDestination() {
			k, pool := fanouts[i], allowed[nodes[v]]
			require.False(t, slices.ContainsFunc(ids, func(id int64) bool { return !slices.Contains(pool, id) }), "%v are not all among %v", ids, pool)
			if s.replace && k >= 0 {
				require.Len(t, ids, min(len(pool), 1)*k)
				continue
			}
			if k < 0 || k > len(pool) {
				k = len(pool)
			}
			require.Len(t, ids, k)
			require.Len(t, appendNew(nil, ids...), k, "an edge repeats")
		}
		for j, e := range l.Edges {
			if got := (graphs.Edge{Src: l.nodes[e.Src], Dst: l.nodes[e.Dst], Type: e.Type}); got != full.Edges[l.ids[j]] {
				require.Equal(t, full.Edges[l.ids[j]], got)
			}
			nodes = appendNew(nodes, l.nodes[e.Src])
		}
		require.Equal(t, nodes, l.nodes)
		require.Equal(t, [2]int{len(nodes), full.NumTypes}, [2]int{l.NumSrc, l.NumTypes})
	}
}

// everySetting includes weights of 0 and of the least and greatest magnitudes, and an exclusion that repeats.
func everySetting(numEdges int) (all []settings) {
	weights, excluded := make([]float64, numEdges), []int64{0}
	for id := range weights {
		weights[id] = []float64{0, 1, 2.5, math.SmallestNonzeroFloat64, 0.3, 1e-300, 7}[id%7]
		if id%5 == 0 {
			excluded = append(excluded, int64(numEdges-1-id), 0)
		}
	}
	weights[1] = math.MaxFloat64
	for i := range 8 {
		s := settings{replace: i&1 != 0}
		if i&2 != 0 {
			s.weights = weights
		}
		if i&4 != 0 {
			s.excluded = excluded
		}
		all = append(all, s)
	}
	return all
}

// crowded has shuffled ids, hubs of over 100 edges, and some isolated nodes at its end.
func crowded() graphs.List {
	l := graphs.Random(1, 110, 100, 2500, 3)
	l.NumSrc, l.NumDst = 120, 120
	return l
}

var repeatedAndIsolated = []int64{7, 119, 0, 7, 93, 1, 119, 105, 0, 40}

func TestBlocksAreRightUnderEverySetting(t *testing.T) {
	full := crowded()
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		g := full.Build(t, res)
		fanouts := [][]int{{3, -1, 0, 4}, {70, 2}, {1, 17}, {0}}
		for _, s := range everySetting(len(full.Edges)) {
			for _, fanouts := range fanouts[:conformance.Size(res, len(fanouts), 2)] {
				t.Run(fmt.Sprint(s, fanouts), func(t *testing.T) {
					layers, rows := draw(t, res, g, repeatedAndIsolated, fanouts, 5, s)
					checkBatch(t, full, repeatedAndIsolated, fanouts, s, layers, rows)
				})
			}
		}
	})
}

func TestFewSeedsAndEdges(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		one := graphs.List{NumSrc: 2, NumDst: 2, Edges: []graphs.Edge{{Src: 1}}}
		for _, full := range []graphs.List{one, {NumSrc: 2, NumDst: 2}, crowded()}[:conformance.Size(res, 3, 1)] {
			g, all := full.Build(t, res), []settings{{}, {replace: true}, {weights: make([]float64, len(full.Edges))}, {excluded: make([]int64, min(len(full.Edges), 1))}}
			for _, s := range all[:conformance.Size(res, len(all), 1)] {
				for _, seeds := range [][]int64{{}, {0}, {1, 1}} {
					fanouts := []int{-1, 2, math.MaxInt}
					if s.replace {
						fanouts[2] = 1
					}
					layers, rows := draw(t, res, g, seeds, fanouts, 1, s)
					checkBatch(t, full, seeds, fanouts, s, layers, rows)
				}
			}
		}
	})
}

func digest(values ...any) uint64 {
	h := fnv.New64a()
	_, _ = fmt.Fprint(h, values...)
	return h.Sum64()
}

// A stored seed must give the same batch on any device, so the digest is pinned. Other tests show that the batches are right.
func TestEveryBackendDrawsTheSame(t *testing.T) {
	full := crowded()
	drawAll := func(t *testing.T, res *resources.Handle) uint64 {
		g, all := full.Build(t, res), []any{}
		for _, s := range everySetting(len(full.Edges)) {
			layers, _ := draw(t, res, g, repeatedAndIsolated, []int{70, 3, 4}, 9, s)
			all = append(all, layers)
		}
		return digest(all, nonEdges(t, res, g, 50, 9), nonEdges(t, res, g, 2000, 9), permutation(t, res, 1000, 9))
	}
	const want uint64 = 0xa7db6c1513ce1480
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		assert.Equal(t, want, drawAll(t, res))
		if !conformance.Slow(res) {
			defer func(limit int) { plan.NarrowLimit = limit }(plan.NarrowLimit)
			plan.NarrowLimit = 1
			assert.Equal(t, want, drawAll(t, res), "with indices of 64 bits")
		}
	})
}

func TestThreadsChangeNoDraw(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		n := conformance.Size(res, 30_000, 300)
		full, seeds := graphs.Random(2, n, n, 10*n, 0), make([]int64, n)
		for i := range seeds {
			seeds[i] = int64(i * i % n)
		}
		s, draws := settings{}, [2][]layer{}
		for i, threads := range []int{1, 5} {
			if conformance.OnHost(res) {
				res = conformance.BackendOf(res).Open(t, resources.Threads(threads))
			}
			draws[i], _ = draw(t, res, full.Build(t, res), seeds, []int{8, 5}, 3, s)
		}
		assert.True(t, assert.ObjectsAreEqual(draws[0], draws[1]))
	})
}

func TestTwoLayersOnAllEdgesGiveTheFullGraphsRows(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		full := crowded()
		g := full.Build(t, res)
		x, w := conformance.Upload(t, res, conformance.Whole[float32](1, -3, 3, 120, 4)), conformance.Upload(t, res, conformance.Whole[float32](2, -2, 2, 2500))
		pass := func(h, w mdspan.View[float32], g *sparse.Graph) mdspan.View[float32] {
			out := resources.Alloc[float32](res, g.NumDst(), 4)
			require.NoError(t, sparse.SpMM(res, out, sparse.Src(h).Mul(sparse.Edge(w)).Sub(sparse.Dst(h)).Add(expr.Cast[float32](sparse.EdgeType())), g, expr.Sum))
			return out
		}
		gather := func(x mdspan.View[float32], rows mdspan.View[int64]) mdspan.View[float32] {
			f := expr.Gather(x, expr.Of(rows))
			return resources.Upload(res, mdspan.Of(graphs.Values(t, res, f), f.Extents()...))
		}
		seeds := resources.Upload(res, mdspan.Of(repeatedAndIsolated))
		batch, err := sample.Neighbors(res, g, seeds, []int{-1, -1}, 0)
		require.NoError(t, err)
		h := gather(x, batch.Inputs())
		for _, b := range batch.Blocks {
			h = pass(h, gather(w, b.Edges), b.Graph)
		}
		assert.Equal(t, graphs.Download(t, res, gather(pass(pass(x, w, g), w, g), seeds)), graphs.Download(t, res, gather(h, batch.Rows)))
	})
}

func TestMemoryFollowsTheSample(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		// Node 0 has an edge from every node of a large graph.
		n := conformance.Size(res, 200_000, 20_000)
		offsets, sources := slices.Repeat([]int32{int32(n)}, n+1), make([]int32, n)
		for i := range sources {
			offsets[0], sources[i] = 0, int32(i)
		}
		g, err := sparse.FromCSC(res, mdspan.Of(offsets), mdspan.Of(sources), n)
		require.NoError(t, err)
		ballast := resources.Alloc[uint8](res, int(res.Stats().PeakBytes)) // so that any more memory is a new peak
		before := res.Stats()
		batch, err := sample.Neighbors(res, g, mdspan.Of([]int64{0, 5}), []int{10, 10}, 1)
		require.NoError(t, err)
		assert.Less(t, res.Stats().PeakBytes-before.PeakBytes, int64(16<<10))
		require.NoError(t, batch.Close())
		require.NoError(t, batch.Close())
		assert.Equal(t, before.BytesInUse, res.Stats().BytesInUse)
		runtime.KeepAlive(g)
		require.NoError(t, resources.Free(res, ballast))
	})
}

func TestNeighborsRefusesBadInputAndKeepsNothing(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		path := graphs.List{NumSrc: 4, NumDst: 4, Edges: []graphs.Edge{{Src: 2, Dst: 1}, {Src: 3, Dst: 1}, {Src: 1}, {Src: 1}}}
		g, oblong, seeds := path.Build(t, res), graphs.Random(1, 9, 7, 30, 0).Build(t, res), mdspan.Of([]int64{0, 0})
		shifted, offsets, err := sparse.Batch(res, oblong, oblong.Reverse()) // square only by its counts
		require.NoError(t, err)
		require.NoError(t, resources.Free(res, offsets)) // or the collector may lower the count
		weights := func(w ...float64) sample.Option { return sample.Weights(resources.Upload(res, mdspan.Of(w))) }
		for _, c := range []struct {
			g       *sparse.Graph
			seeds   mdspan.View[int64]
			fanouts []int
			option  sample.Option
			kind    error
			text    string
		}{
			{g, mdspan.Of([]int64{1, 4}), []int{1}, nil, mdspan.ErrIndex, "sample.Neighbors: bad index: seed 4 at position 1 is outside [0, 4)"},
			{g, mdspan.Of([]int64{-1, 1}), []int{1}, nil, mdspan.ErrIndex, "seed -1 at position 0"},
			{g, seeds.Unsqueeze(0), []int{1}, nil, mdspan.ErrShape, "seeds"},
			{g, seeds, []int{1, -2}, nil, mdspan.ErrShape, "the fan-out of layer 1 is -2"},
			{g, seeds, nil, nil, mdspan.ErrShape, "fanouts is empty"},
			{g, seeds, []int{math.MaxInt}, sample.Replace(), mdspan.ErrShape, "more edges than can be addressed"},
			{g, seeds, []int{1}, sample.Exclude(mdspan.Of([]int64{0, 4})), mdspan.ErrIndex, "excluded edge 4 at position 1 is outside [0, 4)"},
			{g, seeds, []int{1, 1}, weights(1, -2, 1, 1), mdspan.ErrIndex, "edge 1 has the weight -2"},
			{g, seeds, []int{-1}, weights(1, 1, 1, math.NaN()), mdspan.ErrIndex, "edge 3 has the weight NaN"},
			{g, seeds, []int{1}, weights(1, 1, math.Inf(1), 1), mdspan.ErrIndex, "edge 2 has the weight +Inf"},
			{g, seeds, []int{1}, weights(1, 1), mdspan.ErrShape, "Weights is [2] but the graph has 4 edges"},
			{oblong, seeds, []int{1}, nil, mdspan.ErrShape, "must be the same nodes"},
			{shifted, seeds, []int{1}, nil, mdspan.ErrShape, "a batch of graphs that are not square"},
			{nil, seeds, []int{1}, nil, mdspan.ErrShape, "there is no graph"},
		} {
			before := res.Stats().BytesInUse
			batch, err := sample.Neighbors(res, c.g, c.seeds, c.fanouts, 1, c.option)
			assert.Nil(t, batch)
			assert.ErrorIs(t, err, c.kind, c.text)
			assert.ErrorContains(t, err, c.text)
			assert.Equal(t, before, res.Stats().BytesInUse)
			runtime.KeepAlive(c.option)
		}
	})
}
