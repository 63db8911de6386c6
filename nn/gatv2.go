package nn

import (
	"cmp"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

// GATv2 is the graph attention of Brody, Alon and Yahav (2022), as in PyG's GATv2Conv. For each head, with z = W₁·x + b₁,
//
//	α[e]   = the softmax of ⟨a, LeakyReLU(z[u] + W₂·x[v] + b₂ + W₃·edge[e])⟩   over the edges e from u to v
//	out[v] = bias + Σ α[e]·z[u]
type GATv2[T constraints.Float] struct {
	attention[T]
	src, dst     Linear[T]
	weight, bias mdspan.View[T]
}

// NewGATv2 adds the parameters "att" and "bias" to p, "weight" and "bias" under each of "lin_l" and "lin_r", and
// with an EdgeWidth "lin_edge.weight".
func NewGATv2[T constraints.Float](p *Params[T], in, out int, cfg AttentionConfig) *GATv2[T] {
	l := &GATv2[T]{attention: newAttention(p, "GATv2", out, cfg)}
	l.src = newLinear(p.Sub("lin_l"), in, l.allHeads(), Glorot[T], cfg.NoBias)
	l.dst = newLinear(p.Sub("lin_r"), in, l.allHeads(), Glorot[T], cfg.NoBias)
	l.learnEdges(p, Glorot[T])
	l.weight, l.bias = p.New("att", Glorot[T], 1, l.cfg.Heads, out), newBias(p, l.outWidth(), cfg.NoBias)
	return l
}

// Forward takes a row of x for each source of g, and gives one for each destination.
func (l *GATv2[T]) Forward(t *Tape[T], x mdspan.View[T], g *sparse.Graph) mdspan.View[T] {
	return l.ForwardEdges(t, x, mdspan.View[T]{}, g)
}

// ForwardEdges is Forward with features of [edges, EdgeWidth], by edge id.
func (l *GATv2[T]) ForwardEdges(t *Tape[T], x, edge mdspan.View[T], g *sparse.Graph) mdspan.View[T] {
	defer enter(&t, l.name).leave()
	if edge = l.edgeFeatures(t, edge, g); !dense(x).fits(t, g, l.src.in()) {
		return failedView[T](t.err)
	}
	over := l.along(t, g)
	src, dst := l.byHead(l.src.forward(t, dense(x))), l.byHead(l.dst.forward(t, dense(x.Slice(0, 0, g.NumDst()))))
	score := l.score(sparse.Src(src).Add(sparse.Dst(dst)))
	if present(edge) {
		score = sparse.Edge(over.perEdge(t, l.scoresInRuns(t, src, dst, edge, g), func() expr.Expr[T] {
			loop := l.byHead(l.edge.product(t, dense(t.Map(over.meanButLoops(t, edge)))))
			return l.score(expr.Of(src.Slice(0, 0, g.NumDst())).Add(expr.Of(dst)).Add(expr.Of(loop)))
		}))
	}
	alpha := l.coefficients(t, score, over.Graph)
	return t.addBias(l.joinHeads(t, t.SpMM(alpha.Mul(sparse.Src(src)), over.Graph, expr.Sum)), l.bias)
}

func (l *GATv2[T]) score(sum expr.Expr[T]) expr.Expr[T] {
	return expr.Dot(expr.Of(l.weight), leaky(sum))
}

// shortestRun keeps the products of a run large enough to be fast on a graph of few nodes. No benchmark chose it.
const shortestRun = 1024

// scoresInRuns returns the scores of g's edges, as [edges, heads, 1]. W₃·edge is inside the activation, so it must
// be computed for each edge. Both passes do that for a run of edges at a time, no more than there are nodes.
func (l *GATv2[T]) scoresInRuns(t *Tape[T], src, dst, edge mdspan.View[T], g *sparse.Graph) mdspan.View[T] {
	res, edges, w := t.res, g.NumEdges(), l.edge.Weight
	length := min(max(g.NumSrc(), shortestRun), edges)
	from, to := g.Edges()
	sources := keptVector(t, g, "the sources", edges, func(res *resources.Handle, v mdspan.View[int64]) error { return linalg.Map(res, v, from) })
	destinations := keptVector(t, g, "the destinations", edges, func(res *resources.Handle, v mdspan.View[int64]) error { return linalg.Map(res, v, to) })

	// eachRun stores the argument of the activation. The run is the edges from lo up to hi.
	eachRun := func(use func(sum mdspan.View[T], lo, hi int) error) (err error) {
		memory := t.scratch(length, l.allHeads())
		defer release(memory)
		for lo := 0; lo < edges && err == nil; lo += length {
			hi := min(lo+length, edges)
			product := memory.Slice(0, 0, hi-lo)
			sum, u, v := l.byHead(product), expr.Of(sources.Slice(0, lo, hi)), expr.Of(destinations.Slice(0, lo, hi))
			err = cmp.Or(
				linalg.Gemm(res, product, edge.Slice(0, lo, hi), w.Transpose(), 1, 0),
				linalg.Map(res, sum, expr.Gather(src, u).Add(expr.Gather(dst, v)).Add(expr.Of(sum))),
				use(sum, lo, hi))
		}
		return err
	}
	scores := t.scratch(edges, l.cfg.Heads, 1)
	if t.ok() {
		t.fail(eachRun(func(sum mdspan.View[T], lo, hi int) error {
			return linalg.Map(res, scores.Slice(0, lo, hi), l.score(expr.Of(sum)))
		}))
	}
	t.recordFrom(scores, []mdspan.View[T]{src, dst, edge, w, l.weight}, func(gradScores mdspan.View[T]) error {
		memory := t.scratch(length, l.allHeads())
		defer release(memory)
		return eachRun(func(sum mdspan.View[T], lo, hi int) error {
			score, gradScore, gradProduct := l.score(expr.Of(sum)), gradScores.Slice(0, lo, hi), memory.Slice(0, 0, hi-lo)
			gradSum := l.byHead(gradProduct)
			toNodes := func(ends mdspan.View[int64]) func(grad mdspan.View[T]) error {
				return func(grad mdspan.View[T]) error {
					return linalg.ReduceRowsByKey(res, grad, expr.Of(gradSum), ends.Slice(0, lo, hi), expr.Sum, linalg.Accumulate())
				}
			}
			return cmp.Or(
				linalg.MapBwd(res, gradSum, sum, gradScore, score),
				t.addToGrad(l.weight, func(grad mdspan.View[T]) error {
					return linalg.MapBwd(res, grad, l.weight, gradScore, score, linalg.Accumulate())
				}),
				t.addToGrad(src, toNodes(sources)), t.addToGrad(dst, toNodes(destinations)),
				t.addProduct(edge.Slice(0, lo, hi), gradProduct, w), t.addProduct(w, gradProduct.Transpose(), edge.Slice(0, lo, hi)))
		})
	})
	return t.result(scores)
}
