package nn

import (
	"slices"

	"github.com/skiff/skiff/internal/compose/collective"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/linalg/expr"
)

// Dropout is, in training, 0 with the chance rate and otherwise f / (1 − rate). In inference it is f.
//
// It is a formula, so it fuses, and no mask is stored. Each call draws anew, once for each element of f's own
// extents (by edge id in a message), however far f is then stretched.
func (t *Tape[T]) Dropout(f expr.Expr[T], rate float64) expr.Expr[T] {
	const operator = "nn.Tape.Dropout"
	if !(rate >= 0 && rate <= 1) {
		t.refuse(operator, "the rate is %v, and must lie between 0 and 1", rate)
	}
	if !t.ok() {
		return failedFormula[T](t.err)
	}
	if !t.training {
		return f
	}
	seed := t.nextSeed()
	if rate == 0 {
		return f
	}
	e := t.extentsOf(operator, f, 0)
	if t.err != nil {
		return failedFormula[T](t.err)
	}
	dropped := expr.Uniform[float32](seed, positionIn(e)).Less(expr.Const(float32(rate)))
	return expr.Where(dropped, expr.Const[T](0), f.Scale(T(1/(1-rate))))
}

// nextSeed returns the seed of one draw of a training tape.
func (t *Tape[T]) nextSeed() uint64 {
	rank := 0
	if group, carried := t.engine().Group().(*collective.Group); carried {
		rank = group.Rank()
	}
	t.draws++
	return mix(mix(mix(t.params.seed, t.step), uint64(rank)), t.draws)
}

// unknownExtent stands for one that the output will supply. It is odd, so that no product of strides wraps to 0.
const unknownExtent = 1<<31 - 1

// positionIn numbers the elements of a formula. Unlike expr.Offset, it ignores the axes along which that stretches.
func positionIn(e ir.Extents) expr.Expr[int64] {
	position, stride := expr.Const[int64](0), int64(1)
	for axis, extent := range slices.Backward(e.Slice()) {
		switch {
		case extent == 1:
			continue
		case stride == 1:
			position = expr.Index(axis)
		default:
			position = expr.Index(axis).Scale(stride).Add(position)
		}
		if extent == ir.Missing {
			extent = unknownExtent
		}
		stride *= int64(extent)
	}
	return position
}
