package sparse

import (
	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// GAT is the inputs of [MHAGATN2NFwd], or their gradients. Features are [rows, heads, width], and the weights
// that go with them [heads, width]. Without Dst, the destinations are the first rows of Src.
// Edge and AttnEdge are optional, and have a width of their own.
type GAT[T constraints.Float] struct{ Src, Dst, Edge, AttnSrc, AttnDst, AttnEdge mdspan.View[T] }

// MHAGATN2NFwd is the attention of a GAT layer, on features that are already projected. For each head,
// and each edge e from u to v,
//
//	score[e] = σ(⟨AttnSrc, Src[u]⟩ + ⟨AttnDst, Dst[v]⟩ + ⟨AttnEdge, Edge[e]⟩)
//	alpha[e] = the softmax of score over the edges into v
//	out[v]   = Σ alpha[e] · Src[u]
//
// out is [destinations, heads, width]. alpha is [edges, heads], before dropout; it may be absent if no backward
// pass follows. No self-loops are added, and a destination without edges gets 0.
func MHAGATN2NFwd[T constraints.Float](res *resources.Handle, out, alpha mdspan.View[T], in GAT[T], g *Graph, cfg Attention[T]) error {
	a := attend("sparse.MHAGATN2NFwd", res, "Src", in.Src, g, cfg)
	defer a.Release() // Activation may panic
	_, _, _, z := a.gatLogit(in)
	a.forward(out, alpha, a.activate(z), Src(in.Src))
	return a.end()
}

// MHAGATN2NBwd writes the gradients of [MHAGATN2NFwd], from the alpha that it gave. Each field of grad has the
// extents of that of in, and is skipped if it is absent. Without in.Dst, grad.Src takes both roles.
func MHAGATN2NBwd[T constraints.Float](res *resources.Handle, grad GAT[T], gradOut, alpha mdspan.View[T], in GAT[T], g *Graph, cfg Attention[T]) error {
	a := attend("sparse.MHAGATN2NBwd", res, "Src", in.Src, g, cfg)
	defer a.Release() // Activation may panic
	src, dst, edge, z := a.gatLogit(in)
	a.differentiates("grad.Src", grad.Src, in.Src)
	a.differentiates("grad.Dst", grad.Dst, in.Dst)
	a.differentiates("grad.Edge", grad.Edge, in.Edge)
	a.differentiates("grad.AttnSrc", grad.AttnSrc, in.AttnSrc)
	a.differentiates("grad.AttnDst", grad.AttnDst, in.AttnDst)
	a.differentiates("grad.AttnEdge", grad.AttnEdge, in.AttnEdge)
	back := a.backward(gradOut, alpha, Src(in.Src))
	gradZ := back.score // in its place
	a.storeMessages(gradZ, a.activateBwd(Edge(back.score), z), g)

	// through writes the gradient of a projection's weights, and returns that of its features.
	// Their rows are the destinations of a graph or, without one, the edges.
	through := func(p projection[T], over *Graph, gradX, gradAttn mdspan.View[T]) expr.Expr[T] {
		if !given(gradX) && !given(gradAttn) {
			return expr.Const[T](0)
		}
		gradLogit := gradZ
		if over != nil {
			gradLogit = a.perHead(over.NumDst())
			a.sumMessages(gradLogit, Edge(gradZ), over)
		}
		a.sumAlong(gradAttn, masking(expr.Of(gradLogit), expr.Of(p.x)), 0)
		return expr.Of(gradLogit).Mul(p.attn)
	}
	a.sumMessages(grad.Src, back.ofValue(Src), g.Reverse(), linalg.Final(through(src, g.Reverse(), grad.Src, grad.AttnSrc).Add))
	if given(in.Dst) {
		a.assign(grad.Dst, through(dst, g, grad.Dst, grad.AttnDst))
	} else {
		a.addToFirstRows(grad.Src, g.NumDst(), through(dst, g, grad.Src, grad.AttnDst))
	}
	a.assign(grad.Edge, through(edge, nil, grad.Edge, grad.AttnEdge))
	return a.end()
}

// projection is logit = ⟨attn, x⟩: a term of the score, taken once for each row of x rather than for each edge.
type projection[T constraints.Float] struct {
	logit, x mdspan.View[T]
	attn     expr.Expr[T]
}

func (a attention[T]) project(x mdspan.View[T], role string, attn mdspan.View[T]) projection[T] {
	a.reads(role, attn, "heads, width", a.heads, x.Extent(2))
	p := projection[T]{a.perHead(x.Extent(0)), x, expr.Of(attn.Unsqueeze(0))}
	a.sumAlong(p.logit, expr.Of(x).Mul(p.attn), 2)
	return p
}

// gatLogit declares the inputs, and returns the argument of σ with its terms.
func (a attention[T]) gatLogit(in GAT[T]) (src, dst, edge projection[T], z expr.Expr[T]) {
	a.readsDst(in.Dst)
	src, dst = a.project(in.Src, "AttnSrc", in.AttnSrc), a.project(ownRows(in.Dst, in.Src, a.g), "AttnDst", in.AttnDst)
	z = Src(src.logit).Add(Dst(dst.logit))
	if given(in.Edge) || given(in.AttnEdge) {
		a.reads("Edge", in.Edge, "edges, heads, width", a.g.NumEdges(), a.heads, anyExtent)
		edge = a.project(in.Edge, "AttnEdge", in.AttnEdge)
		z = z.Add(Edge(edge.logit))
	}
	return src, dst, edge, z
}
