package nn

import (
	"math"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// ClipGrads scales the gradients of the tape's parameters down, so that together they have a norm of at most maxNorm,
// as torch.nn.utils.clip_grad_norm_ does. It waits for the device.
//
// A norm that is NaN or infinite is an error, so that such a step changes no weight.
func ClipGrads[T constraints.Float](t *Tape[T], maxNorm float64) error {
	defer enter(&t, "nn.ClipGrads").leave()
	if t.ok() {
		t.fail(t.checkGradients())
	}
	if !(maxNorm >= 0) {
		t.refuse("", "maxNorm is %v, and must not be negative", maxNorm)
	}
	squares := viewOf[float64](t.allocate(true, dtype.Float64, nil)) // those of float32 may overflow it
	var grads []mdspan.View[T]
	for _, e := range t.params.under() {
		if b := t.reached(e); b != nil && t.err == nil {
			grad := viewOf[T](b.values())
			t.fail(linalg.MapReduce(t.res, squares, expr.Cast[float64](expr.Of(grad)).Square(), expr.Sum, linalg.Accumulate()))
			grads = append(grads, grad)
		}
	}
	sum, err := resources.Item(t.res, squares)
	if t.fail(err); !(sum < unbounded) {
		t.refuse("", "the norm of the gradients is %v", sum)
	}
	if scale := maxNorm / (math.Sqrt(sum) + 1e-6); scale < 1 && t.err == nil {
		for _, grad := range grads {
			t.fail(linalg.Map(t.res, grad, expr.Of(grad).Scale(T(scale))))
		}
	}
	return t.err
}
