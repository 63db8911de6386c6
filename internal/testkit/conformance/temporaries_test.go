package conformance

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
	"github.com/skiff/skiff/sparse/onebit"
)

// checkTemporaries holds an operator to the size of its largest array, or 8 bytes an edge, or 256 KiB.
func checkTemporaries(t *testing.T, res *resources.Handle, name string, numEdges, largestArray int, operator func() error) {
	t.Helper()
	require.NoError(t, operator(), name) // which builds what the graph keeps
	ballast := resources.Alloc[byte](res, int(res.Stats().PeakBytes-res.Stats().BytesInUse))
	before := res.Stats().PeakBytes
	require.NoError(t, Outcome(res, operator()), name)
	assert.LessOrEqual(t, res.Stats().PeakBytes-before, int64(max(largestArray, 8*numEdges, 256<<10)), name)
	require.NoError(t, resources.Free(res, ballast))
}

// withHubs sends a third of the edges to two nodes, one of them the last.
func (e edgeList) withHubs() edgeList {
	for id := 0; id < len(e.dst); id += 3 {
		e.dst[id] = []int{e.numDst / 2, e.numDst - 1}[id%2]
	}
	return e
}

// In each shape a majority takes several batches: of destinations, of columns, or of both.
func TestOneBitCountsInBatches(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		shapes := []struct{ nodes, edges, width int }{
			{9001, 5000, 65}, {5, 40, 70_001}, {20_000, 300, 1}, {3001, 40_000, 256}, {5, 16_000, 2100},
		}
		for _, shape := range shapes[:Size(res, len(shapes), 2)] {
			t.Run(fmt.Sprintf("%+v", shape), func(t *testing.T) {
				e := someGraph(7, shape.nodes, shape.edges).withHubs()
				g, src, y := e.build(t, res), e.sourceBits(t, res, RowMajor, shape.width), randomBools(2, shape.nodes, shape.width)
				msg := bitMessage{"xor", src.Xor(onebit.Dst(y.place(t, res, RowMajor))), func(id, k int) bool { return src.at(id, k) != y.at(e.dst[id], k) }}
				e.checkBitReducers(t, res, RowMajor, g, msg)
				bits, counts := onebit.Alloc(res, shape.nodes, shape.width), resources.Alloc[int32](res, shape.nodes, shape.width)
				checkTemporaries(t, res, "Majority", shape.edges, 8*bits.Words().Len(), func() error { return onebit.SpMM(res, bits, msg.Message, g, onebit.Majority) })
				checkTemporaries(t, res, "Count", shape.edges, 4*counts.Len(), func() error { return onebit.Count(res, counts, msg.Message, g) })
			})
		}
	})
}

// pairedEdges has random pairs of opposite edges, and a tenth as many that run one way.
func pairedEdges(nodes, pairs int) (e edgeList, opposite []int32) {
	e, rng := edgeList{numSrc: nodes, numDst: nodes}, rand.New(rand.NewPCG(1, 0))
	for range pairs {
		u, v, id := rng.IntN(nodes), rng.IntN(nodes), int32(len(opposite))
		e.src, e.dst, opposite = append(e.src, u, v), append(e.dst, v, u), append(opposite, id+1, id)
	}
	for id := range pairs / 10 {
		e.src, e.dst, opposite = append(e.src, e.dst[id]), append(e.dst, rng.IntN(nodes)), append(opposite, -1)
	}
	return e, opposite
}

// oneWayPath has its edges in the order of their sources, and of their destinations, so the graph stores no ids.
func oneWayPath(nodes int) (e edgeList, opposite []int32) {
	e = edgeList{numSrc: nodes, numDst: nodes}
	for v := range nodes - 1 {
		e.src, e.dst, opposite = append(e.src, v), append(e.dst, v+1), append(opposite, -1)
	}
	return e, opposite
}

func TestDMPNNInBatches(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		check := func(e edgeList, opposite []int32, width int) {
			name, numEdges := fmt.Sprintf("%d nodes, %d edges, width %d", e.numDst, len(e.src), width), len(e.src)
			g, values := e.build(t, res), Whole[float32](1, -9, 10, numEdges, width)
			edge, ids, out := Upload(t, res, values), Upload(t, res, Vector(opposite...)), Output[float32](t, res, RowMajor, numEdges, width)
			checkTemporaries(t, res, name, numEdges, 4*edge.Len(), func() error { return sparse.AggDMPNNE2EFwd(res, out, edge, ids, g, sparse.DMPNN{}) })
			Equal(t, e.sumsButOpposite(values, opposite), Read(t, res, out), name)
			checkTemporaries(t, res, name, numEdges, 4*edge.Len(), func() error { return sparse.AggDMPNNE2EBwd(res, out, edge, ids, g, sparse.DMPNN{}) })
			Equal(t, edgeList{e.dst, e.src, e.numDst, e.numSrc}.sumsButOpposite(values, opposite), Read(t, res, out), name)
		}
		for _, shape := range []struct{ nodes, pairs, width int }{
			{2001, 2000, 33}, {60_001, 1000, 1}, {3001, 3, 33}, {7, 5, 9000}, {3, 3000, 33},
		} {
			e, opposite := pairedEdges(shape.nodes, shape.pairs)
			check(e, opposite, shape.width)
		}
		e, opposite := oneWayPath(2001)
		check(e, opposite, 33)
	})
}

// sumsButOpposite subtracts from totals, which is exact for small whole numbers and takes linear time.
func (e edgeList) sumsButOpposite(edge Array[float32], opposite []int32) []float32 {
	width := edge.Extents[1]
	totals := make([]float32, e.numDst*width)
	for i, value := range edge.Data {
		totals[e.dst[i/width]*width+i%width] += value
	}
	return Tabulate(edge.Extents, func(i []int) float32 {
		sum := totals[e.src[i[0]]*width+i[1]]
		if other := int(opposite[i[0]]); other >= 0 {
			sum -= edge.At(other, i[1])
		}
		return sum
	}).Data
}
