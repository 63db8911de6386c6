package conformance

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

const attentionHeads, attentionWidth = 2, 3

// attentionCase is one choice of the options that the attention operators share.
type attentionCase[E float] struct {
	edgeList
	sparse.Attention[E]
	g                 *sparse.Graph
	withDst, withEdge bool // whether those inputs are given
	sigma             func(float64) float64
	draws             []E // that decide on dropout, by edge and head
}

func eachAttention[E float](t *testing.T, res *resources.Handle, operator func(attentionCase[E], mdspan.View[E]) namedOperator[E]) {
	run := namedCases[E](t, res, 16)
	for _, i := range Indices([]int{2, 2, 2, 2}) {
		c := attentionCase[E]{edgeList: someGraph(7, 5, 16), withDst: i[0] == 0, withEdge: i[1] == 0}
		c.sigma = func(z float64) float64 { return max(z, 0.2*z) }
		if c.withDst {
			c.edgeList = someGraph(5, 7, 16)
		}
		if c.AverageHeads = i[2] == 0; c.AverageHeads != c.withEdge {
			c.Activation, c.sigma = expr.Tanh[E], math.Tanh
		}
		if i[3] == 0 {
			c.Dropout, c.Seed = 0.25, 7
		}
		c.g, c.draws = c.build(t, res), evaluate(t, res, expr.Uniform[E](c.Seed, expr.Offset()), len(c.src), attentionHeads)
		alpha := Output[E](t, res, RowMajor, len(c.src), attentionHeads)
		run(fmt.Sprintf("dst=%t/edge=%t/average=%t/dropout=%v", c.withDst, c.withEdge, c.AverageHeads, c.Dropout), operator(c, alpha))
	}
}

// attended sums the values of each destination's edges, weighted by the softmax of their scores.
func (c attentionCase[E]) attended(score func(id, h int) float64, value func(id, h, j int) float64) Array[float64] {
	out := Tabulate([]int{c.numDst, attentionHeads, attentionWidth}, func(i []int) (sum float64) {
		h, total := i[1], 0.0
		for _, id := range c.into(i[0]) {
			weight := math.Exp(score(id, h))
			if total += weight; c.draws[id*attentionHeads+h] >= c.Dropout {
				sum += weight * value(id, h, i[2]) / float64(1-c.Dropout)
			}
		}
		return sum / max(total, math.SmallestNonzeroFloat64)
	})
	if !c.AverageHeads {
		return out
	}
	return Tabulate([]int{c.numDst, attentionWidth}, func(i []int) float64 {
		return sumOver(attentionHeads, func(h int) float64 { return out.At(i[0], h, i[1]) }) / attentionHeads
	})
}

func sumOver(n int, term func(int) float64) (sum float64) {
	for i := range n {
		sum += term(i)
	}
	return sum
}

// atOr reads an optional input.
func atOr(absent float64, a Array[float64], index ...int) float64 {
	if a.Extents == nil {
		return absent
	}
	return a.At(index...)
}

func (c attentionCase[E]) features(present bool, rows int) []int {
	return optional(present, rows, attentionHeads, attentionWidth)
}

// destination reads Dst, or the first rows of Src.
func (c attentionCase[E]) destination(in []Array[float64], id, h, j int) float64 {
	if c.withDst {
		return in[1].At(c.dst[id], h, j)
	}
	return in[0].At(c.dst[id], h, j)
}

func TestGAT(t *testing.T) { eachFloat(t, testGAT[float32], testGAT[float64]) }

func testGAT[E float](t *testing.T, res *resources.Handle) {
	type view = mdspan.View[E]
	const edgeWidth = 2
	named := func(v []view) sparse.GAT[E] {
		return sparse.GAT[E]{Src: v[0], Dst: v[1], Edge: v[2], AttnSrc: v[3], AttnDst: v[4], AttnEdge: v[5]}
	}
	eachAttention(t, res, func(c attentionCase[E], alpha view) namedOperator[E] {
		weights := []int{attentionHeads, attentionWidth}
		return namedOperator[E]{
			[][]int{c.features(true, c.numSrc), c.features(c.withDst, c.numDst), optional(c.withEdge, len(c.src), attentionHeads, edgeWidth),
				weights, weights, optional(c.withEdge, attentionHeads, edgeWidth)},
			func(in []Array[float64]) Array[float64] {
				source := func(id, h, j int) float64 { return in[0].At(c.src[id], h, j) }
				return c.attended(func(id, h int) float64 {
					return c.sigma(sumOver(edgeWidth, func(j int) float64 { return atOr(0, in[5], h, j) * atOr(0, in[2], id, h, j) }) +
						sumOver(attentionWidth, func(j int) float64 {
							return in[3].At(h, j)*source(id, h, j) + in[4].At(h, j)*c.destination(in, id, h, j)
						}))
				}, source)
			},
			func(out view, in []view) error {
				return sparse.MHAGATN2NFwd(res, out, alpha, named(in), c.g, c.Attention)
			},
			func(d []view, gradOut view, in []view) error {
				return sparse.MHAGATN2NBwd(res, named(d), gradOut, alpha, named(in), c.g, c.Attention)
			},
		}
	})
}

func TestGATV2(t *testing.T) { eachFloat(t, testGATV2[float32], testGATV2[float64]) }

func testGATV2[E float](t *testing.T, res *resources.Handle) {
	type view = mdspan.View[E]
	named := func(v []view) sparse.GATV2[E] { return sparse.GATV2[E]{Src: v[0], Dst: v[1], Edge: v[2], Attn: v[3]} }
	eachAttention(t, res, func(c attentionCase[E], alpha view) namedOperator[E] {
		return namedOperator[E]{
			[][]int{c.features(true, c.numSrc), c.features(c.withDst, c.numDst), c.features(c.withEdge, len(c.src)), {attentionHeads, attentionWidth}},
			func(in []Array[float64]) Array[float64] {
				source := func(id, h, j int) float64 { return in[0].At(c.src[id], h, j) }
				return c.attended(func(id, h int) float64 {
					return sumOver(attentionWidth, func(j int) float64 {
						return in[3].At(h, j) * c.sigma(source(id, h, j)+c.destination(in, id, h, j)+atOr(0, in[2], id, h, j))
					})
				}, source)
			},
			func(out view, in []view) error {
				return sparse.MHAGATV2N2NFwd(res, out, alpha, named(in), c.g, c.Attention)
			},
			func(d []view, gradOut view, in []view) error {
				return sparse.MHAGATV2N2NBwd(res, named(d), gradOut, alpha, named(in), c.g, c.Attention)
			},
		}
	})
}

func TestDotAttention(t *testing.T) {
	eachFloat(t, testDotAttention[float32], testDotAttention[float64])
}

func testDotAttention[E float](t *testing.T, res *resources.Handle) {
	type view = mdspan.View[E]
	named := func(v []view) sparse.QKV[E] {
		return sparse.QKV[E]{Query: v[0], Key: v[1], Value: v[2], Edge: v[3], Weight: v[4], Bias: v[5]}
	}
	eachAttention(t, res, func(c attentionCase[E], alpha view) namedOperator[E] {
		cfg, scale := sparse.DotAttention[E]{NormByDim: c.Activation == nil, AverageHeads: c.AverageHeads, Dropout: c.Dropout, Seed: c.Seed}, 1.0
		if cfg.NormByDim {
			scale = 1 / math.Sqrt(attentionWidth)
		}
		return namedOperator[E]{
			[][]int{c.features(true, c.numDst), c.features(true, c.numSrc), c.features(true, c.numSrc), c.features(c.withEdge, len(c.src)),
				optional(c.withDst, len(c.src), attentionHeads), optional(c.AverageHeads, len(c.src), attentionHeads)},
			func(in []Array[float64]) Array[float64] {
				return c.attended(func(id, h int) float64 {
					return atOr(0, in[5], id, h) + atOr(1, in[4], id, h)*scale*sumOver(attentionWidth, func(j int) float64 {
						return in[0].At(c.dst[id], h, j) * (in[1].At(c.src[id], h, j) + atOr(0, in[3], id, h, j))
					})
				}, func(id, h, j int) float64 { return in[2].At(c.src[id], h, j) + atOr(0, in[3], id, h, j) })
			},
			func(out view, in []view) error { return sparse.MHASimpleN2NFwd(res, out, alpha, named(in), c.g, cfg) },
			func(d []view, gradOut view, in []view) error {
				return sparse.MHASimpleN2NBwd(res, named(d), gradOut, alpha, named(in), c.g, cfg)
			},
		}
	})
}

// Inference keeps no alpha, and must give the same bits. With all coefficients dropped, nothing is left.
func TestAttentionWithoutAlpha(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		e := someGraph(7, 5, 16)
		attn := Upload(t, res, Normal[float32](2, attentionHeads, attentionWidth))
		in := sparse.GAT[float32]{Src: Upload(t, res, Normal[float32](1, e.numSrc, attentionHeads, attentionWidth)), AttnSrc: attn, AttnDst: attn}
		attend := func(alpha mdspan.View[float32], dropout float32) []float32 {
			out := Output[float32](t, res, RowMajor, e.numDst, attentionHeads, attentionWidth)
			require.NoError(t, sparse.MHAGATN2NFwd(res, out, alpha, in, e.build(t, res), sparse.Attention[float32]{Dropout: dropout}))
			return Read(t, res, out)
		}
		Equal(t, attend(Output[float32](t, res, RowMajor, len(e.src), attentionHeads), 0), attend(mdspan.View[float32]{}, 0))
		Equal(t, make([]float32, e.numDst*attentionHeads*attentionWidth), attend(mdspan.View[float32]{}, 1))
	})
}
