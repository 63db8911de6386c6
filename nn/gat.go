package nn

import (
	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/sparse"
	"github.com/skiff/skiff/sparse/matrix"
)

// GAT is the graph attention of Veličković and others (2018), as in PyG's GATConv. For each head, with z = W·x,
//
//	α[e]   = the softmax of LeakyReLU(⟨a₁, z[u]⟩ + ⟨a₂, z[v]⟩ + ⟨a₃, W₃·edge[e]⟩)   over the edges e from u to v
//	out[v] = bias + Σ α[e]·z[u]
type GAT[T constraints.Float] struct {
	attention[T]
	lin                        Linear[T]
	src, dst, alongEdges, bias mdspan.View[T]
}

// NewGAT adds the parameters "lin.weight", "att_src", "att_dst" and "bias" to p, and with an EdgeWidth
// "lin_edge.weight" and "att_edge".
func NewGAT[T constraints.Float](p *Params[T], in, out int, cfg AttentionConfig) *GAT[T] {
	l := &GAT[T]{attention: newAttention(p, "GAT", out, cfg)}
	l.lin = newLinear(p.Sub("lin"), in, l.allHeads(), Glorot[T], true)
	l.src, l.dst = p.New("att_src", Glorot[T], 1, l.cfg.Heads, out), p.New("att_dst", Glorot[T], 1, l.cfg.Heads, out)
	if l.learnEdges(p, Glorot[T]); cfg.EdgeWidth > 0 {
		l.alongEdges = p.New("att_edge", Glorot[T], 1, l.cfg.Heads, out)
	}
	l.bias = newBias(p, l.outWidth(), cfg.NoBias)
	return l
}

// Forward takes a row of x for each source of g, and gives one for each destination.
func (l *GAT[T]) Forward(t *Tape[T], x mdspan.View[T], g *sparse.Graph) mdspan.View[T] {
	return l.forward(t, dense(x), mdspan.View[T]{}, g)
}

// ForwardSparse is Forward for a sparse x.
func (l *GAT[T]) ForwardSparse(t *Tape[T], x matrix.Matrix[T], g *sparse.Graph) mdspan.View[T] {
	return l.forward(t, sparsely(x), mdspan.View[T]{}, g)
}

// ForwardEdges is Forward with features of [edges, EdgeWidth], by edge id.
func (l *GAT[T]) ForwardEdges(t *Tape[T], x, edge mdspan.View[T], g *sparse.Graph) mdspan.View[T] {
	return l.forward(t, dense(x), edge, g)
}

func (l *GAT[T]) forward(t *Tape[T], x *features[T], edge mdspan.View[T], given *sparse.Graph) mdspan.View[T] {
	defer enter(&t, l.name).leave()
	if edge = l.edgeFeatures(t, edge, given); !x.fits(t, given, l.lin.in()) {
		return failedView[T](t.err)
	}
	g, z := l.along(t, given), l.byHead(l.lin.product(t, x))
	fromSrc, fromDst := t.Reduce(expr.Of(z).Mul(expr.Of(l.src)), 2, expr.Sum), t.Reduce(expr.Of(z).Mul(expr.Of(l.dst)), 2, expr.Sum)
	logit := sparse.Src(fromSrc).Add(sparse.Dst(fromDst))
	if present(edge) { // a₃·W₃ comes first, so that an edge gets only one number for each head
		folded := t.Reduce(expr.Of(l.edgeWeights()).Mul(expr.Of(l.alongEdges.Transpose(1, 2, 0))), 1, expr.Sum)
		fromEdge := t.Gemm(edge, folded.Transpose())
		logit = logit.Add(sparse.Edge(g.perEdge(t, fromEdge, func() expr.Expr[T] { return g.meanButLoops(t, fromEdge) })))
	}
	alpha := l.coefficients(t, leaky(logit), g.Graph)
	return t.addBias(l.joinHeads(t, t.SpMM(alpha.Mul(sparse.Src(z)), g.Graph, expr.Sum)), l.bias)
}
