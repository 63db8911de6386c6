package nn

import (
	"math"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/sparse"
)

// Transformer is the graph transformer of Shi and others (2021), as in PyG's TransformerConv. For each head,
// with query, key, value and skip each a [Linear] of x,
//
//	α[e]   = the softmax of ⟨query[v], key[u] + W·edge[e]⟩ / √out   over the edges e from u to v
//	out[v] = skip[v] + Σ α[e]·(value[u] + W·edge[e])
type Transformer[T constraints.Float] struct {
	attention[T]
	key, query, value, skip Linear[T]
}

// NewTransformer adds "weight" and "bias" to p under each of "lin_key", "lin_query", "lin_value" and "lin_skip", and
// with an EdgeWidth "lin_edge.weight".
func NewTransformer[T constraints.Float](p *Params[T], in, out int, cfg AttentionConfig) *Transformer[T] {
	l := &Transformer[T]{attention: newAttention(p, "Transformer", out, cfg)}
	linear := func(name string, out int) Linear[T] {
		return newLinear(p.Sub(name), in, out, byFanIn[T](in), cfg.NoBias)
	}
	l.key, l.query, l.value = linear("lin_key", l.allHeads()), linear("lin_query", l.allHeads()), linear("lin_value", l.allHeads())
	l.learnEdges(p, byFanIn[T](cfg.EdgeWidth))
	l.skip = linear("lin_skip", l.outWidth())
	return l
}

// Forward takes a row of x for each source of g, and gives one for each destination. With an EdgeWidth, use ForwardEdges.
func (l *Transformer[T]) Forward(t *Tape[T], x mdspan.View[T], g *sparse.Graph) mdspan.View[T] {
	return l.ForwardEdges(t, x, mdspan.View[T]{}, g)
}

// ForwardEdges is Forward with features of [edges, EdgeWidth], by edge id.
func (l *Transformer[T]) ForwardEdges(t *Tape[T], x, edge mdspan.View[T], g *sparse.Graph) mdspan.View[T] {
	defer enter(&t, l.name).leave()
	if l.cfg.EdgeWidth > 0 && !present(edge) {
		t.refuse("", "it has the EdgeWidth %d, so it needs edge features; use ForwardEdges", l.cfg.EdgeWidth)
	}
	if edge = l.edgeFeatures(t, edge, g); !dense(x).fits(t, g, l.key.in()) {
		return failedView[T](t.err)
	}
	query := l.byHead(l.query.forward(t, dense(x.Slice(0, 0, g.NumDst()))))
	key, value := l.byHead(l.key.forward(t, dense(x))), l.byHead(l.value.forward(t, dense(x)))

	// W is applied to the query before, and to the sum after, so never to each edge.
	dot := expr.Dot(sparse.Dst(query), sparse.Src(key))
	if present(edge) {
		dot = dot.Add(expr.Dot(sparse.Dst(timesByHead(t, query, l.edgeWeights())), sparse.Edge(edge.Unsqueeze(1))))
	}
	alpha := l.coefficients(t, dot.Scale(T(1/math.Sqrt(float64(l.width)))), g)
	out := t.SpMM(alpha.Mul(sparse.Src(value)), g, expr.Sum)
	if present(edge) {
		sum := t.SpMM(alpha.Mul(sparse.Edge(edge.Unsqueeze(1))), g, expr.Sum)
		out = t.add(out, expr.Of(timesByHead(t, sum, l.edgeWeights().Transpose(0, 2, 1))))
	}
	return dense(x).addOwn(t, l.joinHeads(t, out), l.skip.Weight.Transpose(), l.skip.Bias)
}

// timesByHead multiplies [rows, heads, m] by [heads, m, n], which gives [rows, heads, n].
func timesByHead[T constraints.Float](t *Tape[T], x, w mdspan.View[T]) mdspan.View[T] {
	return t.Gemm(x.Transpose(1, 0, 2), w).Transpose(1, 0, 2)
}
