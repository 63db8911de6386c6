package nn

import (
	"cmp"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/sparse/matrix"
)

// Linear is x·Weightᵀ + Bias, as in torch.nn.Linear.
type Linear[T constraints.Float] struct {
	Weight mdspan.View[T] // [out, in]. It is stored by columns, since a sparse x gathers those.
	Bias   mdspan.View[T] // [out], or absent
	name   string
}

// LinearConfig configures [NewLinear].
type LinearConfig struct{ NoBias bool }

// NewLinear adds the parameters "weight" and "bias" to p. Both start uniform within ±1/√in.
func NewLinear[T constraints.Float](p *Params[T], in, out int, cfg LinearConfig) *Linear[T] {
	l := newLinear(p, in, out, byFanIn[T](in), cfg.NoBias)
	l.name = p.layerName("Linear")
	return &l
}

func newLinear[T constraints.Float](p *Params[T], in, out int, weights Init[T], noBias bool) (l Linear[T]) {
	if l.Weight = p.newByColumns("weight", weights, out, in); !noBias {
		l.Bias = p.New("bias", byFanIn[T](in), out)
	}
	return l
}

// Forward takes an x of any rank whose last extent is in, and gives it the last extent out.
func (l *Linear[T]) Forward(t *Tape[T], x mdspan.View[T]) mdspan.View[T] {
	defer enter(&t, cmp.Or(l.name, "nn.Linear")).leave()
	return byRows(t, x, func(rows mdspan.View[T]) mdspan.View[T] { return l.forward(t, dense(rows)) })
}

// ForwardSparse is Forward for a sparse x. Its Values may be tracked.
func (l *Linear[T]) ForwardSparse(t *Tape[T], x matrix.Matrix[T]) mdspan.View[T] {
	defer enter(&t, cmp.Or(l.name, "nn.Linear")).leave()
	return l.forward(t, sparsely(x))
}

func (l *Linear[T]) forward(t *Tape[T], x *features[T]) mdspan.View[T] {
	t.fail(array.At(&l.Weight).Check("Weight"))
	x.rows(t, l.in())
	return x.timesPlus(t, l.Weight.Transpose(), l.Bias)
}

func (l *Linear[T]) in() int { return l.Weight.Extent(1) }

// product leaves out the bias.
func (l *Linear[T]) product(t *Tape[T], x *features[T]) mdspan.View[T] {
	return x.times(t, l.Weight.Transpose())
}

// byRows applies a function of matrices to the lines along the last axis of x.
func byRows[T constraints.Float](t *Tape[T], x mdspan.View[T], f func(rows mdspan.View[T]) mdspan.View[T]) mdspan.View[T] {
	if x.Rank() == 2 || x.Rank() == 0 {
		return f(x)
	}
	leading, count := x.Extents()[:x.Rank()-1], 1
	for _, extent := range leading {
		count *= extent
	}
	rows := x.Reshape(count, x.Extent(-1))
	if rows.Err() != nil { // the strides do not allow it
		rows = t.Map(expr.Of(x)).Reshape(count, x.Extent(-1))
	}
	out := f(rows)
	return t.result(out.Reshape(append(leading, out.Extent(1))...))
}
