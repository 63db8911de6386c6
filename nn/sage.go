package nn

import (
	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/sparse"
	"github.com/skiff/skiff/sparse/matrix"
)

// SAGE is GraphSAGE (Hamilton, Ying and Leskovec, 2017), as in PyG's SAGEConv:
//
//	out[v] = bias + W₁·x[v] + W₂·⊕ x[u]   over the edges from u to v
type SAGE[T constraints.Float] struct {
	name           string
	cfg            SAGEConfig
	neighbors, own Linear[T]
}

// SAGEConfig configures [NewSAGE].
type SAGEConfig struct {
	Reducer   expr.Reducer // ⊕, which is Mean if nil. No edges give 0, or 1 under Prod.
	Normalize bool         // divide each row of out by its Euclidean norm
	NoBias    bool
}

// NewSAGE adds the parameters "lin_l.weight" and "lin_l.bias", for the neighbours, and "lin_r.weight" to p.
func NewSAGE[T constraints.Float](p *Params[T], in, out int, cfg SAGEConfig) *SAGE[T] {
	if cfg.Reducer == nil {
		cfg.Reducer = expr.Mean
	}
	init := byFanIn[T](in)
	return &SAGE[T]{p.layerName("SAGE"), cfg, newLinear(p.Sub("lin_l"), in, out, init, cfg.NoBias), newLinear(p.Sub("lin_r"), in, out, init, true)}
}

// Forward takes a row of x for each source of g, and gives one for each destination.
func (l *SAGE[T]) Forward(t *Tape[T], x mdspan.View[T], g *sparse.Graph) mdspan.View[T] {
	return l.forward(t, dense(x), g)
}

// ForwardSparse is Forward for a sparse x. The reducer must be Sum or Mean.
func (l *SAGE[T]) ForwardSparse(t *Tape[T], x matrix.Matrix[T], g *sparse.Graph) mdspan.View[T] {
	return l.forward(t, sparsely(x), g)
}

func (l *SAGE[T]) forward(t *Tape[T], x *features[T], g *sparse.Graph) mdspan.View[T] {
	defer enter(&t, l.name).leave()
	if !x.fits(t, g, l.own.in()) {
		return failedView[T](t.err)
	}
	out := l.sum(t, x, g)
	if l.cfg.Normalize {
		return t.Map(expr.Of(out).Div(expr.Sqrt(expr.Dot(expr.Of(out), expr.Of(out))).Max(expr.Const[T](1e-12))))
	}
	return out
}

// sum is out before it is normalised. A sum commutes with the product, so the cheaper order is taken.
func (l *SAGE[T]) sum(t *Tape[T], x *features[T], g *sparse.Graph) mdspan.View[T] {
	r, own, bias := l.cfg.Reducer, l.own.Weight.Transpose(), l.neighbors.Bias
	switch {
	case (r == expr.Sum || r == expr.Mean) && (x.isSparse || narrowsFirst(g, l.own.in(), l.own.Weight.Extent(0))):
		return x.addOwn(t, t.SpMM(sparse.Src(l.neighbors.product(t, x)), g, r), own, bias)
	case x.isSparse:
		t.refuse("", "sparse features need the reducer Sum or Mean, and not %v; use matrix.ToDense", r)
		return failedView[T](t.err)
	}
	// Backward comes to the neighbours first. They cover all of x, whose gradient then needs no zeros.
	out := dense(x.values.Slice(0, 0, g.NumDst())).timesPlus(t, own, bias)
	reduced := t.SpMM(sparse.Src(x.values), g, r)
	if r == expr.Prod {
		reduced = t.Map(expr.Where(g.InDegrees().Unsqueeze(1).Equal(expr.Const[int64](0)), expr.Const[T](1), expr.Of(reduced)))
	}
	return t.product(out, reduced, l.neighbors.Weight.Transpose(), 1, mdspan.View[T]{})
}

// gatherCost is the time of one element of a message, in multiplications of a matrix product. No benchmark chose it.
const gatherCost = 16

// narrowsFirst reports whether it is cheaper to apply weights to the sources than to the sums at the destinations.
func narrowsFirst(g *sparse.Graph, in, out int) bool {
	cost := func(rows, sent int) float64 {
		return float64(rows)*float64(in)*float64(out) + gatherCost*float64(g.NumEdges())*float64(sent)
	}
	return cost(g.NumSrc(), out) < cost(g.NumDst(), in)
}
