package gnn

import (
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
)

// Dropout is σ(X), or X if σ is nil. In training, each element is instead 0 with the chance rate,
// and is otherwise divided by 1 − rate. A sparse X stays sparse, so its σ must keep 0 at 0.
//
// No mask is stored: the backward pass draws the same numbers again.
func Dropout(n *Net, x Tensor, σ func(Formula) Formula, rate float32) Tensor {
	y := Tensor{Value: n.Alloc(x.Value.Extents()...), Pattern: x.Pattern}
	if x.needsGrad() {
		y.Grad = n.newGrad(x.Value.Extents()...)
	}
	active := expr.Of(x.Value)
	if σ != nil {
		active = σ(active)
	}
	formula := func(p Pass) Formula {
		if !p.Training {
			return active
		}
		dropped := expr.Uniform[float32](p.Seed, expr.Offset()).Less(expr.Const(rate))
		return expr.Where(dropped, expr.Const[float32](0), active.Scale(1/(1-rate)))
	}
	n.add(Layer{
		Forward: func(p Pass) error { return linalg.Map(n.Res, y.Value, formula(p)) },
		Backward: func(p Pass) error {
			if !x.needsGrad() {
				return nil
			}
			return linalg.MapBwd(n.Res, x.Grad, x.Value, y.Grad, formula(p), n.accumulate())
		},
	}, x)
	return y
}
