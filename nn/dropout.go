package nn

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/compose/collective"
	"github.com/skiff/skiff/internal/core/dtype"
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
	dropped := draw(seed, positionIn(e)).Less(expr.Const(int32(math.Round(rate * (1 << drawBits)))))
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

const drawBits = 24

// draw is a pseudo-random number of drawBits bits for each position. It is a hash in 32 bits, since the 64 of
// expr.Uniform would take most of a map's time. The first two rounds are from Chris Wellons's hash prospector, and
// without the third, draws at some distances correlate. Half of the seed enters later, so that one stream is not
// another one shifted.
func draw(seed uint64, position expr.Expr[uint32]) expr.Expr[int32] {
	word := func(v int64) expr.Expr[uint32] { return ir.As[expr.Expr[uint32]](ir.Int(dtype.Uint32, v)) }
	folded := func(z expr.Expr[uint32], shift int64) expr.Expr[uint32] {
		return expr.Xor(z, expr.ShiftRight(z, word(shift)))
	}
	z := folded(position.AddConst(uint32(seed)), 16).Mul(word(0x21f0aaad))
	z = expr.Xor(folded(z, 15), expr.Const(uint32(seed>>32))).Mul(word(0x735a2d97))
	return expr.Cast[int32](expr.ShiftRight(folded(z, 15).Mul(word(golden)), word(32-drawBits)))
}

// golden is 2³² over the golden ratio, whose multiples keep apart.
const golden = 0x9e3779b9

// positionIn numbers the elements of a formula, mod 2³². Unlike expr.Offset, it ignores the axes along which that stretches.
func positionIn(e ir.Extents) expr.Expr[uint32] {
	position, stride := expr.Const[uint32](0), uint32(1)
	for axis, extent := range slices.Backward(e.Slice()) {
		switch index := expr.Cast[uint32](expr.Index(axis)); {
		case extent == 1:
		case stride == 1:
			position = index
		default:
			position = index.Scale(stride).Add(position)
		}
		if extent == ir.Missing {
			stride *= golden // in place of the extent that the output will supply
		} else {
			stride *= uint32(extent)
		}
	}
	return position
}
