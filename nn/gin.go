package nn

import (
	"cmp"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/sparse"
)

// GIN is the graph isomorphism layer of Xu, Hu, Leskovec and Jegelka (2019), as in PyG's GINConv:
//
//	out[v] = mlp((1 + ε)·x[v] + Σ x[u])   over the edges from u to v
type GIN[T constraints.Float] struct {
	name    string
	mlp     func(*Tape[T], mdspan.View[T]) mdspan.View[T]
	epsilon mdspan.View[T]
}

// GINConfig configures [NewGIN].
type GINConfig struct{ LearnEpsilon bool }

// NewGIN adds ε to p as "eps", which starts at 0, and is a buffer unless it is learnt.
// PyG looks for the parameters of mlp under p.Sub("nn").
func NewGIN[T constraints.Float](p *Params[T], mlp func(*Tape[T], mdspan.View[T]) mdspan.View[T], cfg GINConfig) *GIN[T] {
	l, add := &GIN[T]{name: p.layerName("GIN"), mlp: mlp}, p.Buffer
	if mlp == nil {
		p.misconfigured(l.name, "mlp is nil")
	}
	if cfg.LearnEpsilon {
		add = p.New
	}
	l.epsilon = add("eps", nil, 1)
	return l
}

// Forward takes a row of x for each source of g, and gives one for each destination.
func (l *GIN[T]) Forward(t *Tape[T], x mdspan.View[T], g *sparse.Graph) mdspan.View[T] {
	defer enter(&t, l.name).leave()
	if !dense(x).fits(t, g, anyWidth) {
		return failedView[T](t.err)
	}
	sum := l.aggregate(t, x, g)
	if !t.ok() {
		return sum
	}
	return l.mlp(t, sum)
}

func (l *GIN[T]) own(x mdspan.View[T]) expr.Expr[T] {
	return expr.Of(x).Mul(expr.Row(l.epsilon).AddConst(1))
}

// aggregate is the argument of mlp. On a square graph its gradient is the same sum over the reverse, and each is one pass.
func (l *GIN[T]) aggregate(t *Tape[T], x mdspan.View[T], g *sparse.Graph) mdspan.View[T] {
	if g.NumSrc() != g.NumDst() || !array.At(&x).IsRowMajor() {
		return t.add(t.SpMM(sparse.Src(x), g, expr.Sum), l.own(x.Slice(0, 0, g.NumDst())))
	}
	sumOver := func(g *sparse.Graph, out, x mdspan.View[T], accumulate linalg.Option) error {
		return sparse.SpMM(t.res, out, sparse.Src(x), g, expr.Sum, accumulate, linalg.Final(l.own(x).Add))
	}
	out := t.scratch(x.Extent(0), x.Extent(1))
	if t.ok() {
		t.fail(sumOver(g, out, x, nil))
	}
	t.recordFrom(out, []mdspan.View[T]{x, l.epsilon}, func(gradOut mdspan.View[T]) (err error) {
		if grad, accumulate := t.gradFor(x); accumulate {
			err = sumOver(g.Reverse(), grad, gradOut, linalg.Accumulate())
		} else if present(grad) {
			err = sumOver(g.Reverse(), grad, gradOut, nil)
		}
		return cmp.Or(err, t.addToGrad(l.epsilon, func(grad mdspan.View[T]) error {
			return linalg.MapReduce(t.res, grad.Select(0, 0), expr.Of(gradOut).Mul(expr.Of(x)), expr.Sum, linalg.Accumulate())
		}))
	})
	return t.result(out)
}
