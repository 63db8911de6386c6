package bench

import (
	"cmp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/bench/internal/contest"
	"github.com/skiff/skiff/bench/internal/inputs"
	"github.com/skiff/skiff/bench/internal/timing"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
	"github.com/skiff/skiff/sparse/sample"
)

func BenchmarkSampling(b *testing.B) { benchmarkAll(b, contest.Sampling(inputs.CPU)) }
func BenchmarkNearest(b *testing.B)  { benchmarkAll(b, contest.Nearest(inputs.CPU)) }

// BenchmarkSampleOfTenfoldGraph reports what a sample costs in a graph with ten times the nodes and edges, beside its
// number of edges. The larger graph is ten copies of the smaller, and its seeds are those of one copy.
func BenchmarkSampleOfTenfoldGraph(b *testing.B) {
	const nodes, edges = 170_000, 2_300_000
	one, seeds := inputs.RMAT(nodes, edges, 1), mdspan.Of(inputs.Permutation(nodes, 5)[:1024])
	var sizes []*timing.Entrant
	var bytes, drawn [2]float64
	for i, copies := range []int{1, 10} {
		res, step := newHandle(b), uint64(0)
		part, err := sparse.FromCSC(res, mdspan.Of(one.Offsets), mdspan.Of(one.Src), nodes)
		require.NoError(b, err)
		g, offsets, err := sparse.Batch(res, slices.Repeat([]*sparse.Graph{part}, copies)...)
		require.NoError(b, cmp.Or(err, part.Close(), resources.Free(res, offsets)))
		draw := func() error {
			step++
			batch, err := sample.Neighbors(res, g, seeds, []int{5, 10, 15}, step)
			if err == nil && step == 1 {
				drawn[i] = float64(batch.Blocks[0].Graph.NumEdges())
			}
			return cmp.Or(err, batch.Close())
		}
		// A handle's peak never falls. Ballast brings its use up to the peak, so that any more of it shows.
		before := res.Stats()
		ballast := resources.Alloc[byte](res, int(before.PeakBytes-before.BytesInUse))
		require.NoError(b, cmp.Or(draw(), resources.Free(res, ballast)))
		bytes[i], sizes = float64(res.Stats().PeakBytes-before.PeakBytes), append(sizes, &timing.Entrant{Clock: timing.Of(draw, nil)})
	}
	takeTurns(b, sizes)
	b.ReportMetric(sizes[1].Median()/sizes[0].Median(), "x-time")
	b.ReportMetric(bytes[1]/bytes[0], "x-memory")
	b.ReportMetric(drawn[1]/drawn[0], "x-edges")
}
