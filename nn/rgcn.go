package nn

import (
	"cmp"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

// RGCN is the relational graph convolution of Schlichtkrull and others (2018), as in PyG's RGCNConv:
//
//	out[v] = bias + x[v]·root + Σ (the mean of x[u] over the edges of type r from u to v)·W[r]   over the types r
type RGCN[T constraints.Float] struct {
	name                             string
	types                            int
	weight, coefficients, root, bias mdspan.View[T]
}

// RGCNConfig configures [NewRGCN].
type RGCNConfig struct {
	Bases int // if not 0, each W[r] is a learnt mixture of so many matrices
}

// NewRGCN adds the parameters "weight", "root" and "bias" to p, and with bases "comp".
func NewRGCN[T constraints.Float](p *Params[T], in, out, types int, cfg RGCNConfig) *RGCN[T] {
	l := &RGCN[T]{name: p.layerName("RGCN"), types: types}
	if types < 1 || cfg.Bases < 0 {
		p.misconfigured(l.name, "there are %d types and %d bases; it needs a type, and no negative number of bases", types, cfg.Bases)
	}
	if l.weight = p.New("weight", Glorot[T], cmp.Or(cfg.Bases, types), in, out); cfg.Bases > 0 {
		l.coefficients = p.New("comp", Glorot[T], types, cfg.Bases)
	}
	l.root, l.bias = p.New("root", Glorot[T], in, out), newBias(p, out, false)
	return l
}

// Forward takes a row of x for each source of g, and gives one for each destination.
// g has sparse.EdgeTypes, and no more of them than the layer.
func (l *RGCN[T]) Forward(t *Tape[T], x mdspan.View[T], g *sparse.Graph) mdspan.View[T] {
	defer enter(&t, l.name).leave()
	in, out, types := l.root.Extent(0), l.root.Extent(1), g.NumEdgeTypes()
	if dense(x).fits(t, g, in); types == 0 || types > l.types {
		t.refuse("", "the graph has %d edge types and the layer %d; make the graph with the option sparse.EdgeTypes", types, l.types)
	}
	if !t.ok() {
		return failedView[T](t.err)
	}
	w, mixture := l.weight, l.coefficients
	if present(mixture) {
		mixture = mixture.Slice(0, 0, types)
	} else {
		w = w.Slice(0, 0, types)
	}
	var sum mdspan.View[T]
	if bases := w.Extent(0); narrowsFirst(g, in, out) {
		sideBySide := t.Map(expr.Of(w.Transpose(1, 0, 2))).Reshape(in, bases*out)
		sum = relate(t, sparse.AggHGBasisN2NPreFwd[T], sparse.AggHGBasisN2NPreBwd[T], t.Gemm(x, sideBySide), mixture, g, out)
	} else {
		byBasis := relate(t, sparse.AggHGBasisN2NPostFwd[T], sparse.AggHGBasisN2NPostBwd[T], x, mixture, g, bases*in)
		sum = t.Gemm(byBasis, w.Reshape(bases*in, out))
	}
	return dense(x).addOwn(t, sum, l.root, l.bias)
}

// relate runs one of the relational operators of package sparse on the tape. Its output has some width.
func relate[T constraints.Float](t *Tape[T],
	fwd func(res *resources.Handle, out, x, coefficients mdspan.View[T], g *sparse.Graph, cfg sparse.HGBasis) error,
	bwd func(res *resources.Handle, gradX, gradCoefficients, gradOut, x, coefficients mdspan.View[T], g *sparse.Graph, cfg sparse.HGBasis) error,
	x, coefficients mdspan.View[T], g *sparse.Graph, width int,
) mdspan.View[T] {
	out, cfg := t.scratch(g.NumDst(), width), sparse.HGBasis{NormByDegree: true}
	if t.ok() {
		t.fail(fwd(t.res, out, x, coefficients, g, cfg))
	}
	t.recordFrom(out, []mdspan.View[T]{x, coefficients}, func(gradOut mdspan.View[T]) error {
		gradX, finishX := t.gradToAssign(x)
		gradCoefficients, finishCoefficients := t.gradToAssign(coefficients)
		return cmp.Or(bwd(t.res, gradX, gradCoefficients, gradOut, x, coefficients, g, cfg), finishX(), finishCoefficients())
	})
	return t.result(out)
}
