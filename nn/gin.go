package nn

import (
	"golang.org/x/exp/constraints"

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
	dense(x).fits(t, g, anyWidth)
	own := expr.Of(x.Slice(0, 0, g.NumDst())).Mul(expr.Row(l.epsilon).AddConst(1))
	sum := t.add(t.SpMM(sparse.Src(x), g, expr.Sum), own)
	if !t.ok() {
		return sum
	}
	return l.mlp(t, sum)
}
