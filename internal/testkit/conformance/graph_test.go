package conformance

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

func TestEdgeTypesGoByEdgeID(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const numTypes, width = 4, 9
		e := someGraph(11, 8, 70)
		types, table := Whole[uint8](3, 0, numTypes, len(e.src)), Whole[float32](4, -99, 99, numTypes, width)
		typed := sparse.EdgeTypes(mdspan.Of(types.Data), numTypes)
		offsets, indices, ids := e.csc()
		fromEdges, err := sparse.FromEdges(res, mdspan.Of(e.src), mdspan.Of(e.dst), e.numSrc, e.numDst, typed)
		require.NoError(t, err)
		fromCSC, err := sparse.FromCSC(res, mdspan.Of(offsets.Data), mdspan.Of(indices.Data), e.numSrc, sparse.EdgeIDs(mdspan.Of(ids.Data)), typed)
		require.NoError(t, err)

		values := Tabulate([]int{len(e.src), width}, func(i []int) float32 { return table.At(int(types.At(i[0])), i[1]) })
		x := operand[float32]{t, res, RowMajor, values, expr.Gather(Upload(t, res, table), sparse.EdgeType())}
		for _, g := range []*sparse.Graph{fromEdges, fromCSC} {
			x.messages(g, e.dst).check(t, res, RowMajor, sum[float32](), plain)
			x.messages(g.Reverse(), e.src).check(t, res, RowMajor, maximum[float32](), withArg)
		}
	})
}

func TestBadGraphOptions(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		b, v := bench{t, res}, func(values ...int64) mdspan.View[int64] { return mdspan.Of(values) }
		loops := func(option sparse.GraphOption) error {
			_, err := sparse.FromEdges(res, v(0, 0), v(0, 0), 1, 1, option)
			return err
		}
		refusals{
			"sparse.FromEdges": {
				"an edge without a type": loops(sparse.EdgeTypes(v(0), 1)),
				"a negative count":       loops(sparse.EdgeTypes(v(0, 0), -1)),
				"EdgeIDs":                loops(sparse.EdgeIDs(v(1, 0))),
			},
			"sparse.SpMM": {"no types": sparse.SpMM(res, b.out(3), expr.Cast[float32](sparse.EdgeType()), b.graph(), expr.Sum)},
		}.check(t, mdspan.ErrShape)

		before := res.Stats().BytesInUse
		badType := loops(sparse.EdgeTypes(v(0, 3), 3))
		_, err := sparse.FromCSC(res, v(0, 4), v(0, 0, 0, 0), 1, sparse.EdgeIDs(v(2, 0, 2, 0)))
		assert.ErrorContains(t, err, "edge id 2 at position 2 is used twice")
		assert.LessOrEqual(t, res.Stats().BytesInUse, before, "a refused graph keeps nothing")
		requireBadIndex(t, res, badType, 3, 1, 3)
	})
}

func TestTheReverseOutlivesTheForkThatFirstUsedIt(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		e := someGraph(9, 7, 40)
		slices.Sort(e.dst) // so that the graph stores no edge ids, and its reverse does
		g, reversed := e.build(t, res), edgeList{e.dst, e.src, e.numDst, e.numSrc}
		fork, err := res.Fork()
		require.NoError(t, err)
		require.NoError(t, sparse.SpMM(fork, resources.Alloc[int64](fork, e.numSrc), sparse.SrcID(), g.Reverse(), expr.Sum))
		require.NoError(t, fork.Close())
		reversed.check(t, res, g.Reverse())
	})
}

func TestClosingAGraphFreesItsReverse(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		g := someGraph(9, 7, 40).build(t, res)
		forward, degrees := res.Stats().BytesInUse, g.OutDegrees()
		require.Greater(t, res.Stats().BytesInUse, forward, "the reverse is built when it is needed")
		require.NoError(t, g.Close())
		require.NoError(t, g.Close())
		require.Zero(t, res.Stats().BytesInUse)
		out := resources.Alloc[int64](res, 9)
		require.ErrorIs(t, linalg.Map(res, out, degrees), mdspan.ErrDevice)
		require.ErrorIs(t, sparse.SpMM(res, out, sparse.SrcID(), g.Reverse(), expr.Sum), mdspan.ErrDevice)
	})
}

// A graph may get the memory of one that was closed, which is not zeroed, and never that of one that is open.
func TestGraphsThatAreClosedInTurn(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const nodes, edges = 21, 70
		x, out := Whole[int32](1, 0, 100, nodes), Output[int32](t, res, RowMajor, nodes)
		msg := sparse.Src(Upload(t, res, x))
		var kept []func()
		for seed := range uint64(8) {
			src, dst, want := Whole[int32](2*seed, 0, nodes, edges).Data, Whole[int32](2*seed+1, 0, nodes, edges).Data, make([]int32, nodes)
			for e, v := range dst {
				want[v] += x.Data[src[e]]
			}
			g, err := sparse.FromEdges(res, mdspan.Of(src), mdspan.Of(dst), nodes, nodes)
			require.NoError(t, err)
			check := func() {
				require.NoError(t, sparse.SpMM(res, out, msg, g, expr.Sum))
				Equal(t, want, Read(t, res, out))
			}
			if check(); seed%3 == 2 {
				kept = append(kept, check)
				continue
			}
			require.NoError(t, g.Close())
			require.ErrorIs(t, sparse.SpMM(res, out, msg, g, expr.Sum), mdspan.ErrDevice)
		}
		for _, check := range kept {
			check()
		}
	})
}

func TestSpMMIsOneKernel(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const numTypes, width = 3, 16
		var trace strings.Builder
		res = BackendOf(res).Open(t, resources.Trace(&trace))
		e := someGraph(20, 10, 60)
		g, err := sparse.FromEdges(res, mdspan.Of(e.src), mdspan.Of(e.dst), e.numSrc, e.numDst, sparse.EdgeTypes(mdspan.Of(make([]int, 60)), numTypes))
		require.NoError(t, err)
		g.OutDegrees() // builds the reverse
		x, out := resources.Alloc[float32](res, e.numSrc, width), resources.Alloc[float32](res, e.numDst, width)
		scale := expr.Rsqrt(expr.Cast[float32](sparse.SrcOutDegree().Mul(sparse.DstInDegree())))
		msg := sparse.Src(x).Add(sparse.Dst(x)).Mul(sparse.Edge(resources.Alloc[float32](res, 60))).Mul(scale).
			Mul(expr.Gather(resources.Alloc[float32](res, numTypes), sparse.EdgeType()))

		checked := expr.Gather(x, sparse.Edge(resources.Alloc[int32](res, 60)))

		trace.Reset()
		require.NoError(t, sparse.SpMM(res, out, msg, g, expr.Sum))
		require.Equal(t, 1, strings.Count(trace.String(), "kernel with"), trace.String())
		require.NotContains(t, trace.String(), "a temporary")
		require.NoError(t, sparse.SpMM(res, out, checked, g, expr.Sum))
		require.Contains(t, trace.String(), "check the indices")
	})
}
