package conformance

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

func TestBadNamedOperators(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		b := bench{t, res}
		g, v, none := b.graph(), b.out, mdspan.View[float32]{}
		typed := typedEdges{edgeList{[]int{0, 1}, []int{2, 2}, 2, 3}, []int{0, 1}, 2}.build(t, res)
		loops := mustGraph(t, res, make([]int, 200), make([]int, 200), 1, 1)
		gat, usual := sparse.GAT[float32]{Src: v(4, 2, 3), AttnSrc: v(2, 3), AttnDst: v(2, 3)}, sparse.Attention[float32]{}
		changed := func(change func(*sparse.GAT[float32])) error {
			in := gat
			change(&in)
			return sparse.MHAGATN2NFwd(res, v(3, 2, 3), v(5, 2), in, g, usual)
		}
		v2 := sparse.GATV2[float32]{Src: gat.Src, Attn: gat.AttnSrc}
		mixing := sparse.Attention[float32]{Activation: func(z expr.Expr[float32]) expr.Expr[float32] { return expr.Dot(z, z) }}
		refusals{
			"sparse.AggSimpleN2NFwd": {
				"a vector":       sparse.AggSimpleN2NFwd(res, v(3), v(4), g, expr.Sum),
				"another option": sparse.AggSimpleN2NFwd(res, v(3, 2), v(4, 2), g, expr.Sum, linalg.Init(1)),
				"Arg with Sum":   sparse.AggSimpleN2NFwd(res, v(3, 2), v(4, 2), g, expr.Sum, linalg.Arg(b.slots(3, 2))),
				"no graph":       sparse.AggSimpleN2NFwd(res, v(3, 2), v(4, 2), nil, expr.Sum),
			},
			"sparse.AggConcatN2NE2NFwd": {
				"too few edges": sparse.AggConcatN2NE2NFwd(res, v(3, 5), v(4, 2), v(4, 1), none, g, expr.Sum),
				"a narrow out":  sparse.AggConcatN2NE2NFwd(res, v(3, 4), v(4, 2), v(5, 1), none, g, expr.Sum),
				"a wide Arg":    sparse.AggConcatN2NE2NFwd(res, v(3, 5), v(4, 2), v(5, 1), none, g, expr.Max, linalg.Arg(b.slots(3, 5))),
				"no own rows":   sparse.AggConcatN2NE2NFwd(res, v(4, 5), v(3, 2), v(5, 1), none, g.Reverse(), expr.Sum),
			},
			"sparse.AggConcatE2NFwd": {"no own": sparse.AggConcatE2NFwd(res, v(3, 2), v(5, 2), none, g, expr.Sum)},
			"sparse.AggConcatN2NBwd": {"gradOwn without own": sparse.AggConcatN2NBwd(res, v(4, 2), v(3, 2), v(3, 4), v(4, 2), none, g, expr.Sum)},
			"sparse.PoolN2SFwd":      {"too few offsets": sparse.PoolN2SFwd(res, v(2, 2), v(4, 2), b.zeros(2), expr.Sum)},
			"sparse.AggDMPNNE2EFwd": {
				"bipartite":  sparse.AggDMPNNE2EFwd(res, v(5, 2), v(5, 2), b.zeros(5), g, sparse.DMPNN{}),
				"narrow ids": sparse.AggDMPNNE2EFwd(res, v(200, 1), v(200, 1), untouched[int8](b, -1, 200), loops, sparse.DMPNN{}),
				"no graph":   sparse.AggDMPNNE2EFwd(res, v(5, 2), v(5, 2), b.zeros(5), nil, sparse.DMPNN{}),
			},
			"sparse.AggHGBasisN2NPostFwd": {
				"no types":      sparse.AggHGBasisN2NPostFwd(res, v(3, 2), v(4, 2), none, g, sparse.HGBasis{NormByDegree: true}),
				"a missing row": sparse.AggHGBasisN2NPostFwd(res, v(3, 2), v(2, 2), v(1, 1), typed, sparse.HGBasis{}),
				"no own rows":   sparse.AggHGBasisN2NPostFwd(res, v(3, 6), v(2, 2), none, typed, sparse.HGBasis{ConcatOwn: true}),
			},
			"sparse.AggHGBasisN2NPreBwd": {"no coefficients": sparse.AggHGBasisN2NPreBwd(res, v(2, 4), v(2, 2), v(3, 2), v(2, 4), none, typed, sparse.HGBasis{})},
			"sparse.MHAGATN2NFwd": {
				"no heads":              changed(func(in *sparse.GAT[float32]) { in.Src = v(4, 6) }),
				"Edge without AttnEdge": changed(func(in *sparse.GAT[float32]) { in.Edge = v(5, 2, 1) }),
				"AttnEdge without Edge": changed(func(in *sparse.GAT[float32]) { in.AttnEdge = v(2, 1) }),
				"weights that stretch":  changed(func(in *sparse.GAT[float32]) { in.AttnDst = v(1, 3) }),
				"heads in an average":   sparse.MHAGATN2NFwd(res, v(3, 2, 3), v(5, 2), gat, g, sparse.Attention[float32]{AverageHeads: true}),
				"Dropout is NaN":        sparse.MHAGATN2NFwd(res, v(3, 2, 3), v(5, 2), gat, g, sparse.Attention[float32]{Dropout: float32(math.NaN())}),
			},
			"sparse.MHAGATN2NBwd":    {"no alpha": sparse.MHAGATN2NBwd(res, sparse.GAT[float32]{Src: v(4, 2, 3)}, v(3, 2, 3), none, gat, g, usual)},
			"sparse.MHAGATV2N2NBwd":  {"an activation that mixes": sparse.MHAGATV2N2NBwd(res, sparse.GATV2[float32]{Src: v(4, 2, 3)}, v(3, 2, 3), v(5, 2), v2, g, mixing)},
			"sparse.MHASimpleN2NFwd": {"no Query": sparse.MHASimpleN2NFwd(res, v(3, 2, 3), v(5, 2), sparse.QKV[float32]{Key: gat.Src, Value: gat.Src}, g, sparse.DotAttention[float32]{})},
		}.check(t, mdspan.ErrShape)

		assert.EqualError(t, changed(func(in *sparse.GAT[float32]) { in.Src = v(4, 6) }),
			"sparse.MHAGATN2NFwd: shape mismatch: Src is [4 6], and must be [4 any any] (sources, heads, width)")
		assert.ErrorIs(t, sparse.MHAGATN2NFwd(res, gat.Src.Slice(0, 0, 3), v(5, 2), gat, g, usual), mdspan.ErrOverlap)
		assert.ErrorIs(t, sparse.MHAGATN2NFwd(nil, v(3, 2, 3), v(5, 2), gat, g, usual), mdspan.ErrDevice)
	})
}

func TestBadOppositeEdges(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		g, x := mustGraph(t, res, []int{0, 1, 1, 0}, []int{1, 0, 2, 1}, 3, 3), resources.Alloc[float32](res, 4, 1)
		for _, c := range []struct {
			opposite []int32
			position int
		}{{[]int32{1, 0, 4, -1}, 2}, {[]int32{1, 0, -2, -1}, 2}, {[]int32{1, 0, -1, 1}, 3}, {[]int32{2, -1, 0, -1}, 0}, {[]int32{-1, 1, -1, -1}, 1}} {
			err := Outcome(res, sparse.AggDMPNNE2EFwd(res, resources.Alloc[float32](res, 4, 1), x, Upload(t, res, Vector(c.opposite...)), g, sparse.DMPNN{}))
			assert.ErrorIs(t, err, mdspan.ErrIndex)
			assert.ErrorContains(t, err, fmt.Sprintf("opposite holds %d at position %d", c.opposite[c.position], c.position))
		}
	})
}

// Without edges, nodes or columns every result is 0, if there is one.
func TestNamedOperatorsOnNothing(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		for _, size := range []struct{ n, m, w int }{{3, 0, 2}, {0, 0, 2}, {3, 2, 0}} {
			n, m, w := size.n, size.m, size.w
			g := typedEdges{edgeList{make([]int, m), make([]int, m), n, n}, make([]int, m), 2}.build(t, res)
			var outputs []mdspan.View[float32]
			in := func(extents ...int) mdspan.View[float32] { return Upload(t, res, Filled[float32](1, extents...)) }
			out := func(extents ...int) mdspan.View[float32] {
				outputs = append(outputs, Output[float32](t, res, RowMajor, extents...))
				return outputs[len(outputs)-1]
			}
			x, attn, alpha, none := in(n, 2, w), in(2, w), in(m, 2), mdspan.View[float32]{}
			gat, cfg, norm := sparse.GAT[float32]{Src: x, AttnSrc: attn, AttnDst: attn}, sparse.Attention[float32]{Dropout: 0.5}, sparse.HGBasis{NormByDegree: true}
			v2, qkv, dot := sparse.GATV2[float32]{Src: x, Attn: attn}, sparse.QKV[float32]{Query: x, Key: x, Value: x}, sparse.DotAttention[float32]{NormByDim: true}
			for i, err := range []error{
				sparse.AggSimpleN2NE2NFwd(res, out(n, 2*w), in(n, w), in(m, w), g, expr.Max),
				sparse.AggSimpleN2NE2NBwd(res, out(n, w), out(m, w), in(n, 2*w), in(n, w), in(m, w), g, expr.Max),
				sparse.AggDMPNNE2EFwd(res, out(m, w), in(m, w), Upload(t, res, Filled[int32](-1, m)), g, sparse.DMPNN{}),
				sparse.AggHGBasisN2NPostFwd(res, out(n, 2*w), in(n, w), none, g, norm),
				sparse.AggHGBasisN2NPreFwd(res, out(n, w), in(n, 2*w), none, g, norm),
				sparse.AggHGBasisN2NPostBwd(res, out(n, w), out(2, 3), in(n, 3*w), in(n, w), in(2, 3), g, norm),
				sparse.MHAGATN2NFwd(res, out(n, 2, w), alpha, gat, g, cfg),
				sparse.MHAGATN2NBwd(res, sparse.GAT[float32]{Src: out(n, 2, w), AttnDst: out(2, w)}, x, alpha, gat, g, cfg),
				sparse.MHAGATV2N2NFwd(res, out(n, 2, w), alpha, v2, g, cfg),
				sparse.MHAGATV2N2NBwd(res, sparse.GATV2[float32]{Src: out(n, 2, w), Attn: out(2, w)}, x, alpha, v2, g, cfg),
				sparse.MHASimpleN2NFwd(res, out(n, 2, w), alpha, qkv, g, dot),
				sparse.MHASimpleN2NBwd(res, sparse.QKV[float32]{Query: out(n, 2, w), Key: out(n, 2, w)}, x, alpha, qkv, g, dot),
			} {
				require.NoError(t, err, "call %d at %+v", i, size)
			}
			for i, v := range outputs {
				Equal(t, make([]float32, v.Len()), Read(t, res, v), "output %d at %+v", i, size)
			}
		}
	})
}
