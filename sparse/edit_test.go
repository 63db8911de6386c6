package sparse_test

import (
	"cmp"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/conformance"
	"github.com/skiff/skiff/internal/testkit/graphs"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

func TestCSC(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		g := graphs.List{NumSrc: 4, NumDst: 3, Edges: []graphs.Edge{{Src: 3, Dst: 2}, {Src: 1, Dst: 0}, {Src: 0, Dst: 2}}}.Build(t, res)
		for side, want := range map[*sparse.Graph][3][]int64{
			g:           {{0, 1, 1, 3}, {1, 3, 0}, {1, 0, 2}},
			g.Reverse(): {{0, 1, 2, 2, 3}, {2, 0, 2}, {2, 1, 0}},
		} {
			offsets, sources, edges := side.CSC()
			assert.Equal(t, want, [3][]int64{graphs.Values(t, res, offsets), graphs.Values(t, res, sources), graphs.Values(t, res, edges)})
		}
		require.NoError(t, g.Close())
		offsets, _, _ := g.CSC()
		assert.ErrorIs(t, offsets.Err(), mdspan.ErrDevice)
	})
}

// where returns the edges for which keep holds, and their ids.
func where(l graphs.List, keep func(id int, e graphs.Edge) bool) (graphs.List, []int64) {
	all, ids := l.Edges, []int64{}
	l.Edges = []graphs.Edge{}
	for id, e := range all {
		if keep(id, e) {
			l.Edges, ids = append(l.Edges, e), append(ids, int64(id))
		}
	}
	return l, ids
}

func TestKeepEdges(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		l := graphs.Random(1, 9, 7, 300, 3)
		g, x := l.Build(t, res), conformance.Whole[float32](2, -3, 3, 9, 4)
		similar := expr.Dot(sparse.Src(conformance.Upload(t, res, x)), sparse.Dst(conformance.Upload(t, res, x))).Greater(expr.Const[float32](0))
		for cond, holds := range map[expr.Cond]func(int, graphs.Edge) bool{
			sparse.SrcID().NotEqual(sparse.DstID()):      func(_ int, e graphs.Edge) bool { return e.Src != e.Dst },
			sparse.EdgeID().Less(expr.Const[int64](0)):   func(int, graphs.Edge) bool { return false },
			sparse.EdgeID().Less(expr.Const[int64](100)): func(id int, _ graphs.Edge) bool { return id < 100 },
			similar: func(_ int, e graphs.Edge) bool {
				var dot float32
				for j := range 4 {
					dot += x.At(int(e.Src), j) * x.At(int(e.Dst), j)
				}
				return dot > 0
			},
		} {
			kept, edges, err := sparse.KeepEdges(res, g, cond)
			require.NoError(t, err)
			want, ids := where(l, holds)
			assert.Equal(t, want, graphs.Read(t, res, kept))
			assert.Equal(t, ids, graphs.Download(t, res, edges))
		}
	})
}

func TestSubgraphNumbersUnsortedNodesAsListed(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		l := graphs.Random(3, 200, 200, 3000, 2)
		g := l.Build(t, res)
		for _, n := range []int{0, 60, 200} {
			nodes := rand.New(rand.NewPCG(4, 0)).Perm(200)[:n]
			sub, edges, err := sparse.Subgraph(res, g, mdspan.Of(nodes))
			require.NoError(t, err)
			want, ids := where(l, func(_ int, e graphs.Edge) bool {
				return slices.Contains(nodes, int(e.Src)) && slices.Contains(nodes, int(e.Dst))
			})
			want.NumSrc, want.NumDst = n, n
			for i, e := range want.Edges {
				want.Edges[i].Src, want.Edges[i].Dst = int64(slices.Index(nodes, int(e.Src))), int64(slices.Index(nodes, int(e.Dst)))
			}
			assert.Equal(t, want, graphs.Read(t, res, sub))
			assert.Equal(t, ids, graphs.Download(t, res, edges))
		}
	})
}

func TestCoalesce(t *testing.T) {
	// In 32 bits, source × nodes + destination would be the same for the first two edges.
	past32Bits := graphs.List{NumSrc: 1 << 17, NumDst: 1 << 17, Edges: []graphs.Edge{{Src: 1 << 15, Dst: 5}, {Dst: 5}, {Src: 1<<17 - 1, Dst: 1<<17 - 1}, {Src: 1 << 15, Dst: 5}}}
	lists := []graphs.List{graphs.Random(5, 9, 7, 300, 0), graphs.Random(6, 9, 7, 300, 3), graphs.Random(7, 3, 3, 0, 0), past32Bits}
	if huge := int64(1) << 58; int64(int(huge)) == huge { // and here in 64
		lists = append(lists, graphs.List{NumSrc: int(huge), NumDst: 256, Edges: []graphs.Edge{{Src: huge / 4, Dst: 5}, {Dst: 6}, {Dst: 5}, {Src: huge / 4, Dst: 5}}})
	}
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		for _, l := range lists {
			simple, merged, err := sparse.Coalesce(res, l.Build(t, res))
			require.NoError(t, err)
			want, keys := l, []int64{}
			want.Edges = slices.Clone(l.Edges)
			slices.SortFunc(want.Edges, func(a, b graphs.Edge) int {
				return cmp.Or(cmp.Compare(a.Src, b.Src), cmp.Compare(a.Dst, b.Dst), cmp.Compare(a.Type, b.Type))
			})
			want.Edges = slices.Compact(want.Edges)
			for _, e := range l.Edges {
				keys = append(keys, int64(slices.Index(want.Edges, e)))
			}
			assert.Equal(t, want, graphs.Read(t, res, simple))
			assert.Equal(t, keys, graphs.Download(t, res, merged))
		}
	})
}

func TestEditsRefuseBadInputAndKeepNothing(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		square, oblong := graphs.Random(1, 9, 9, 30, 0).Build(t, res), graphs.Random(1, 9, 7, 30, 0).Build(t, res)
		wide := sparse.Src(resources.Alloc[float32](res, 9, 4)).Less(expr.Const[float32](1))
		third := func(_ *sparse.Graph, _ mdspan.View[int64], err error) error { return err }
		graphs.Read(t, res, square) // which builds what a graph keeps of its own
		graphs.Read(t, res, oblong)
		before := res.Stats().BytesInUse
		for _, c := range []struct {
			err, kind error
			text      string
		}{
			{third(sparse.Subgraph(res, square, mdspan.Of([]int{4, 2, 7, 2}))), mdspan.ErrIndex, "sparse.Subgraph: bad index: node 2 at position 3 is listed twice"},
			{third(sparse.Subgraph(res, square, mdspan.Of([]int{4, 9}))), mdspan.ErrIndex, "node 9 at position 1 is outside [0, 9)"},
			{third(sparse.Subgraph(res, square, mdspan.View[int]{})), mdspan.ErrShape, "nodes"},
			{third(sparse.Subgraph(res, oblong, mdspan.Of([]int{4}))), mdspan.ErrShape, "must be the same nodes"},
			{third(sparse.Subgraph(res, nil, mdspan.Of([]int{4}))), mdspan.ErrShape, "there is no graph"},
			{third(sparse.KeepEdges(res, square, wide)), mdspan.ErrShape, "sparse.KeepEdges: shape mismatch: keep is [-1 4]"},
			{third(sparse.KeepEdges(res, square, expr.Cond{})), mdspan.ErrShape, "zero Expr or Cond"},
			{third(sparse.KeepEdges(res, nil, wide)), mdspan.ErrShape, "there is no graph"},
			{third(sparse.Coalesce(res, nil)), mdspan.ErrShape, "sparse.Coalesce: shape mismatch: there is no graph"},
			{third(sparse.Coalesce(nil, square)), mdspan.ErrDevice, "handle"},
		} {
			assert.ErrorIs(t, c.err, c.kind, c.text)
			assert.ErrorContains(t, c.err, c.text)
		}
		assert.Equal(t, before, res.Stats().BytesInUse)
		runtime.KeepAlive(wide)
	})
}
