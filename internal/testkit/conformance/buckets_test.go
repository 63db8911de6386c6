package conformance

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
	"github.com/skiff/skiff/sparse/graphio"
)

func TestBucketsOfTheKarateClub(t *testing.T) {
	club, err := graphio.ReadFile("testdata/karate.mtx")
	require.NoError(t, err)
	type bucket struct {
		degree int
		nodes  []int64
	}
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		g, err := sparse.FromEdges(res, mdspan.Of(club.Src), mdspan.Of(club.Dst), club.NumSrc, club.NumDst)
		require.NoError(t, err)
		var got []bucket
		require.NoError(t, sparse.ReduceBuckets(res, resources.Alloc[int64](res, 34), sparse.SrcID(), g, func(b sparse.NodeBatch[int64]) error {
			got = append(got, bucket{b.Mailbox.Extent(1), Read(t, res, b.Nodes)})
			return nil
		}))
		require.Equal(t, []bucket{
			{1, []int64{11}}, {2, []int64{9, 12, 14, 15, 16, 17, 18, 20, 21, 22, 26}}, {3, []int64{4, 10, 19, 24, 25, 28}},
			{4, []int64{5, 6, 7, 27, 29, 30}}, {5, []int64{8, 13, 23}}, {6, []int64{3, 31}},
			{9, []int64{1}}, {10, []int64{2}}, {12, []int64{32}}, {16, []int64{0}}, {17, []int64{33}},
		}, got)
	})
}

func TestMedianOfBuckets(t *testing.T) { EachBackend(t, testMedianOfBuckets) }

func testMedianOfBuckets(t *testing.T, res *resources.Handle) {
	const width = 5
	median := func(n int, term func(int) float32) float32 {
		if n == 0 {
			return 0
		}
		return slices.Sorted(slices.Values(Tabulate([]int{n}, func(k []int) float32 { return term(k[0]) }).Data))[n/2]
	}
	e := someGraph(15, 20, 60)
	x, w := Whole[float32](3, -99, 99, e.numSrc, width), Whole[float32](4, 1, 9, len(e.src))
	msg, out := sparse.Src(Upload(t, res, x)).Mul(sparse.Edge(Upload(t, res, w))), Output[float32](t, res, Sliced, e.numDst, width)
	require.NoError(t, sparse.ReduceBuckets(res, out, msg, e.build(t, res), func(b sparse.NodeBatch[float32]) error {
		var ids []int
		for _, v := range Read(t, res, b.Nodes) {
			ids = append(ids, e.into(int(v))...)
		}
		Equal(t, Convert[int64](Vector(ids...)).Data, Read(t, res, b.Edges))
		Equal(t, make([]float32, b.Out.Len()), Read(t, res, b.Out))
		mailbox := Array[float32]{Read(t, res, b.Mailbox), b.Mailbox.Extents()}
		medians := Tabulate(b.Out.Extents(), func(i []int) float32 {
			return median(mailbox.Extents[1], func(k int) float32 { return mailbox.At(i[0], k, i[1]) })
		})
		return resources.Copy(res, b.Out, mdspan.Of(medians.Data, medians.Extents...))
	}))
	Equal(t, Tabulate(out.Extents(), func(i []int) float32 {
		ids := e.into(i[0])
		return median(len(ids), func(k int) float32 { return x.At(e.src[ids[k]], i[1]) * w.At(ids[k]) })
	}).Data, Read(t, res, out))
}

func TestALargeBucketComesInBatches(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const width = 1 << 18
		e := edgeList{make([]int, 10), []int{0, 1, 2, 3, 4, 5, 5, 5, 5, 5}, 1, 6}
		out, msg := Output[int32](t, res, RowMajor, e.numDst), sparse.Src(resources.Alloc[int32](res, 1, width))
		var mailboxes [][]int
		require.NoError(t, sparse.ReduceBuckets(res, out, msg, e.build(t, res), func(b sparse.NodeBatch[int32]) error {
			mailboxes = append(mailboxes, b.Mailbox.Extents())
			return linalg.Map(res, b.Out, expr.Cast[int32](expr.Of(b.Nodes)))
		}))
		require.Equal(t, [][]int{{4, 1, width}, {1, 1, width}, {1, 5, width}}, mailboxes)
		Equal(t, []int32{0, 1, 2, 3, 4, 5}, Read(t, res, out))
	})
}

func TestBadBuckets(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		b := bench{t, res}
		g, x := b.graph(), b.out(4, 2)
		never := func(sparse.NodeBatch[float32]) error { return errors.New("reduce was called") }
		refusals{"sparse.ReduceBuckets": {
			"too few rows":       sparse.ReduceBuckets(res, b.out(2, 2), sparse.Src(x), g, never),
			"a wrong operand":    sparse.ReduceBuckets(res, b.out(3, 2), sparse.Edge(x), g, never),
			"an ungathered view": sparse.ReduceBuckets(res, b.out(3, 2), expr.Of(x), g, never),
			"an unknown extent":  sparse.ReduceBuckets(res, b.out(3, 2), expr.Cast[float32](expr.Index(1)), g, never),
			"no function":        sparse.ReduceBuckets(res, b.out(3, 2), sparse.Src(x), g, nil),
			"no graph":           sparse.ReduceBuckets(res, b.out(3, 2), sparse.Src(x), nil, never),
		}}.check(t, mdspan.ErrShape)
		assert.ErrorIs(t, sparse.ReduceBuckets(res, x.Slice(0, 0, 3), sparse.Src(x), g, never), mdspan.ErrOverlap)

		var kept mdspan.View[float32]
		err := sparse.ReduceBuckets(res, resources.Alloc[float32](res, 3), sparse.Src(x), g, func(batch sparse.NodeBatch[float32]) error {
			kept = batch.Mailbox
			return assert.AnError
		})
		assert.ErrorIs(t, err, assert.AnError)
		_, err = resources.Download(res, kept)
		assert.ErrorIs(t, err, mdspan.ErrDevice)

		for _, numDst := range []int{0, 3} {
			out := Output[float32](t, res, RowMajor, numDst)
			require.NoError(t, sparse.ReduceBuckets(res, out, sparse.Src(x), edgeList{numSrc: 4, numDst: numDst}.build(t, res), never))
			Equal(t, make([]float32, numDst), Read(t, res, out))
		}
	})
}
