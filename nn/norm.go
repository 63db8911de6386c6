package nn

import (
	"cmp"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// PyTorch's defaults.
const normEpsilon, normMomentum = 1e-5, 0.1

func inverseDeviation[T constraints.Float](variance expr.Expr[T]) expr.Expr[T] {
	return expr.Rsqrt(variance.AddConst(normEpsilon))
}

// affine is what both norms end with: a weight and a bias for each column.
type affine[T constraints.Float] struct {
	name         string
	weight, bias mdspan.View[T]
}

func newAffine[T constraints.Float](p *Params[T], kind string, width int) affine[T] {
	return affine[T]{p.layerName(kind), p.New("weight", ones[T], width), p.New("bias", nil, width)}
}

// LayerNorm gives each row the mean 0 and the variance 1, and then a weight and a bias, as in torch.nn.LayerNorm.
type LayerNorm[T constraints.Float] struct{ affine[T] }

// NewLayerNorm adds the parameters "weight" and "bias" to p. They start at 1 and 0.
func NewLayerNorm[T constraints.Float](p *Params[T], width int) *LayerNorm[T] {
	return &LayerNorm[T]{newAffine(p, "LayerNorm", width)}
}

// Forward takes an x of any rank whose last extent is the width.
func (l *LayerNorm[T]) Forward(t *Tape[T], x mdspan.View[T]) mdspan.View[T] {
	defer enter(&t, l.name).leave()
	return byRows(t, x, func(x mdspan.View[T]) mdspan.View[T] {
		dense(x).rows(t, l.weight.Len())
		centred := expr.Of(x).Sub(expr.Reduce(expr.Of(x), 1, expr.Mean))
		variance := expr.Reduce(centred.Square(), 1, expr.Mean)
		return t.Map(centred.Mul(inverseDeviation(variance)).Mul(expr.Row(l.weight)).Add(expr.Row(l.bias)))
	})
}

// BatchNorm gives each column the mean 0 and the variance 1, and then a weight and a bias, as in torch.nn.BatchNorm1d.
//
// Training goes by the rows at hand, and moves the running figures a tenth of the way to theirs. If the tape then
// fails, they are put back. Inference, and training on under 2 rows, go by the running figures.
type BatchNorm[T constraints.Float] struct {
	affine[T]
	mean, variance, batches mdspan.View[T]
}

// NewBatchNorm adds the parameters "weight" and "bias" to p, and the buffers "running_mean", "running_var" and "num_batches_tracked".
func NewBatchNorm[T constraints.Float](p *Params[T], width int) *BatchNorm[T] {
	return &BatchNorm[T]{
		newAffine(p, "BatchNorm", width), p.Buffer("running_mean", nil, width), p.Buffer("running_var", ones[T], width), p.newCounter("num_batches_tracked"),
	}
}

// Forward takes an x of [rows, width].
func (l *BatchNorm[T]) Forward(t *Tape[T], x mdspan.View[T]) mdspan.View[T] {
	defer enter(&t, l.name).leave()
	rows := dense(x).rows(t, l.weight.Len())
	if t.training && rows > 1 {
		return l.byBatch(t, x, T(rows))
	}
	mean, variance := l.mean, l.variance
	if t.blocks != nil { // a later call may move the running figures before Backward reads them
		mean, variance = t.Detach(mean), t.Detach(variance)
	}
	return t.Map(l.normalized(x, mean, t.Map(expr.Of(l.weight).Mul(inverseDeviation(expr.Of(variance))))))
}

func (l *BatchNorm[T]) normalized(x, mean, scale mdspan.View[T]) expr.Expr[T] {
	return expr.Of(x).Sub(expr.Row(mean)).Mul(expr.Row(scale)).Add(expr.Row(l.bias))
}

// byBatch has its gradient written out. That takes three passes over x, where deriving each step takes eight.
func (l *BatchNorm[T]) byBatch(t *Tape[T], x mdspan.View[T], rows T) mdspan.View[T] {
	width := l.weight.Len()
	mean, variance, scale, out := t.scratch(width), t.scratch(width), t.scratch(width), t.scratch(x.Extent(0), width)
	centred, inverse := expr.Of(x).Sub(expr.Row(mean)), inverseDeviation(expr.Of(variance))
	if t.ok() {
		t.fail(cmp.Or(
			linalg.Reduce(t.res, mean, expr.Of(x), 0, expr.Mean),
			linalg.Reduce(t.res, variance, centred.Square(), 0, expr.Mean),
			linalg.Map(t.res, scale, expr.Of(l.weight).Mul(inverse)),
			linalg.Map(t.res, out, l.normalized(x, mean, scale))))
	}
	t.update(l.mean, expr.Of(l.mean).Scale(1-normMomentum).Add(expr.Of(mean).Scale(normMomentum)))
	t.update(l.variance, expr.Of(l.variance).Scale(1-normMomentum).Add(expr.Of(variance).Scale(normMomentum*rows/(rows-1))))
	t.update(l.batches, expr.Of(l.batches).AddConst(1))

	t.recordFrom(out, []mdspan.View[T]{x, l.weight, l.bias}, func(gradOut mdspan.View[T]) error {
		sum, along, slope, grad := t.scratch(width), t.scratch(width), t.scratch(width), expr.Of(gradOut)
		t.handDown(t.blockOf(array.At(&x).Memory), array.At(&x))
		return cmp.Or(
			plan.AssignTogether(t.engine(), target(sum.Unsqueeze(0), expr.Reduce(grad, 0, expr.Sum)), target(along.Unsqueeze(0), expr.Reduce(grad.Mul(centred), 0, expr.Sum))),
			linalg.Map(t.res, slope, expr.Of(along).Mul(inverse.Square()).Scale(1/rows)),
			t.addFormula(l.bias, expr.Of(sum)),
			t.addFormula(l.weight, expr.Of(along).Mul(inverse)),
			t.addFormula(x, grad.Sub(expr.Row(sum).Scale(1/rows)).Sub(centred.Mul(expr.Row(slope))).Mul(expr.Row(scale))))
	})
	return t.result(out)
}

// update writes to a buffer, which gets its old value back if the tape fails.
func (t *Tape[T]) update(buffer mdspan.View[T], f expr.Expr[T]) {
	if old := t.Detach(buffer); t.ok() {
		t.onFailure(func() { _ = resources.Copy(t.res, buffer, old) }) // the tape has an error to report already
		t.fail(linalg.Map(t.res, buffer, f))
	}
}
