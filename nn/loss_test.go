package nn_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/testkit/conformance"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/resources"
)

func TestLossesAreStable(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		checkStability[float32](t, res)
		if !conformance.Slow(res) {
			checkStability[float64](t, res)
		}
	})
}

func checkStability[T constraints.Float](t *testing.T, res *resources.Handle) {
	inf, nan := T(math.Inf(1)), T(math.NaN())
	check := func(name string, logits mdspan.View[T], lossOf func(*nn.Tape[T], mdspan.View[T]) mdspan.View[T], loss float64, grad []float64) {
		tape := nn.Infer[T](res, nil)
		x := tape.Watch(logits)
		got := lossOf(tape, x)
		require.NoError(t, tape.Backward(got), name)
		requireClose(t, []float64{loss}, conformance.Read(t, res, got), 1e-6, name)
		requireClose(t, grad, conformance.Read(t, res, tape.Grad(x)), 1e-6, name)
	}
	for name, c := range map[string]struct {
		logits []T
		labels []int8
		loss   float64
		grad   []float64
	}{
		"large":               {[]T{1e30, 1e30, -1e4, 1e4}, []int8{0, 0}, (math.Ln2 + 2e4) / 2, []float64{-0.25, 0.25, -0.5, 0.5}},
		"infinite and right":  {[]T{-inf, 3, inf, 3}, []int8{1, 0}, 0, []float64{0, 0, 0, 0}},
		"infinite and wrong":  {[]T{inf, 3, -inf, -inf}, []int8{1, 0}, math.Inf(1), []float64{0.5, -0.5, -0.5, 0}},
		"a row left out":      {[]T{nan, inf, 0, 0}, []int8{-100, 1}, math.Ln2, []float64{0, 0, 0.5, -0.5}},
		"all rows left out":   {[]T{nan, 1, -inf, -inf}, []int8{-1, -1}, 0, []float64{0, 0, 0, 0}},
		"a NaN is not hidden": {[]T{nan, 1, 0, 0}, []int8{1, 1}, math.NaN(), []float64{math.NaN(), math.NaN(), 0.25, -0.25}},
		"no rows":             {},
	} {
		check(name, mdspan.Of(c.logits, len(c.labels), 2), func(t *nn.Tape[T], x mdspan.View[T]) mdspan.View[T] {
			return nn.CrossEntropy(t, x, expr.Of(upload(res, c.labels)))
		}, c.loss, c.grad)
	}
	for name, c := range map[string]struct {
		logits, targets []T
		loss            float64
		grad            []float64
	}{
		"large":              {[]T{-1e4, 1e4}, []T{1, 0.75}, (1e4 + 2500) / 2, []float64{-0.5, 0.125}},
		"zero":               {[]T{0, 0}, []T{0, 1}, math.Ln2, []float64{0.25, -0.25}},
		"infinite and right": {[]T{-inf, inf}, []T{0, 1}, 0, []float64{0, 0}},
		"infinite and wrong": {[]T{-inf, inf}, []T{1, 0}, math.Inf(1), []float64{-0.5, 0.5}},
		"no elements":        {},
	} {
		check("binary, "+name, mdspan.Of(c.logits), func(t *nn.Tape[T], x mdspan.View[T]) mdspan.View[T] {
			return nn.BinaryCrossEntropy(t, expr.Of(x), expr.Of(upload(res, c.targets)))
		}, c.loss, c.grad)
	}
	check("a scalar target", mdspan.Of([]T{1, 4}), func(t *nn.Tape[T], x mdspan.View[T]) mdspan.View[T] {
		return nn.MeanSquaredError(t, expr.Of(x), expr.Const[T](2))
	}, 2.5, []float64{-1, 2})
}

func TestOnlyAScalarStretchesInALoss(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		x, infer := resources.Alloc[float64](res, 3, 1), func() *nn.Tape[float64] { return nn.Infer[float64](res, nil) }
		label := func(extents ...int) expr.Expr[int64] { return expr.Of(resources.Alloc[int64](res, extents...)) }
		for message, loss := range map[string]mdspan.View[float64]{
			"nn.CrossEntropy: shape mismatch: logits is [3 1] but labels is [1]":                    nn.CrossEntropy(infer(), x, label(1)),
			"nn.CrossEntropy: shape mismatch: logits is [3 1] but labels is [3 1]":                  nn.CrossEntropy(infer(), x, label(3, 1)),
			"nn.CrossEntropy: shape mismatch: logits is [3], and must be":                           nn.CrossEntropy(infer(), x.Select(1, 0), label(3)),
			"nn.MeanSquaredError: shape mismatch: the model gives [3 1] but the targets are [1 3]":  nn.MeanSquaredError(infer(), expr.Of(x), expr.Of(x.Transpose())),
			"nn.BinaryCrossEntropy: shape mismatch: the model gives [3 1] but the targets are [3];": nn.BinaryCrossEntropy(infer(), expr.Of(x), expr.Gather(x.Select(1, 0), label(3))),
		} {
			assert.ErrorContains(t, loss.Err(), message)
		}
		wraps := nn.CrossEntropy(infer(), x, expr.Const[int64](1<<32))
		assert.ErrorIs(t, conformance.Outcome(res, wraps.Err()), mdspan.ErrIndex)
	})
}
