package expand

import (
	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
)

// expandInteger holds a rule for each integer operation that a target may lack.
func expandInteger(s kernel.Spec, x, y value) value {
	switch s.Op {
	case ir.Neg:
		return x.zero().sub(x)
	case ir.Not:
		return x.xor(x.ones())
	case ir.Abs:
		return negateWhere(negative(x), x)
	case ir.Min:
		return where(y.less(x), y, x)
	case ir.Max:
		return where(x.less(y), y, x)
	case ir.Mul:
		return longProduct(x.unsigned(), y.unsigned()).as(x.Type)
	case ir.FMA:
		return x.mul(y).add(value{s.Args[2], x.e})
	case ir.Floor:
		return x
	case ir.Div:
		return quotient(x, y).andNot(y.equal(y.zero()))
	case ir.Mod:
		return x.sub(quotient(x, y).mul(y)).andNot(y.equal(y.zero()))
	case ir.Less:
		return x.xor(x.signBit()).signed().less(y.xor(y.signBit()).signed())
	case ir.LessEqual:
		return y.less(x).not()
	case ir.NotEqual:
		return x.equal(y).not()
	case ir.Clamp:
		return x.and(x.unsigned().less(y.unsigned()))
	case ir.ShiftRight: // the complement of a negative number takes in zeros
		return x.xor(negative(x)).unsigned().apply(ir.ShiftRight, y.unsigned()).signed().xor(negative(x))
	case ShiftRightBy:
		return x.xor(negative(x)).unsigned().shift(ShiftRightBy, s.Bits).signed().xor(negative(x))
	case ir.OnesCount:
		return onesCount(x.unsigned()).as(x.Type)
	}
	panic(noRule(s.Op, x.Type))
}

// negative is the mask of x < 0.
func negative(x value) value {
	if x.Type.IsUnsigned() {
		return x.zero().signed()
	}
	return x.less(x.zero())
}

func negateWhere(mask, x value) value {
	if mask.IsInt(0) {
		return x
	}
	return x.xor(mask).sub(mask.as(x.Type))
}

func shiftByLiteral(op ir.Op, x value, count uint64) value {
	last := uint64(x.width() - 1)
	switch {
	case op == ir.ShiftRight && (count <= last || x.Type.IsSigned()):
		return x.shift(ShiftRightBy, min(count, last))
	case count <= last:
		return x.shift(ShiftLeftBy, count)
	}
	return x.zero()
}

// longProduct multiplies two Uint64 by their halves.
func longProduct(x, y value) value {
	cross := x.shiftRight(32).apply(MulLow32, y)
	if y.Op != ir.Literal || y.Bits>>32 != 0 {
		cross = cross.add(x.apply(MulLow32, y.shiftRight(32)))
	}
	return x.apply(MulLow32, y).add(cross.shiftLeft(32))
}

// onesCount sums the bits of an unsigned x in ever wider fields.
func onesCount(x value) value {
	const everyByte = 0x0101010101010101
	pairs, nibbles, bytes := x.pattern(0x55*everyByte), x.pattern(0x33*everyByte), x.pattern(0x0f*everyByte)
	x = x.sub(x.shiftRight(1).and(pairs))
	x = x.and(nibbles).add(x.shiftRight(2).and(nibbles))
	x = x.add(x.shiftRight(4)).and(bytes)
	for field := 8; field < x.width(); field *= 2 {
		x = x.add(x.shiftRight(field))
	}
	return x.and(x.pattern(0xff))
}

// quotient is x/y rounded towards zero, and arbitrary for a y of 0.
func quotient(x, y value) value {
	if x.width() == 32 {
		// A quotient that is not whole is further from a whole number than Float64 rounds.
		return lowWord(cast(x, dtype.Float64).div(cast(y, dtype.Float64)).apply(Trunc), x.Type)
	}
	divide := longQuotient
	if y.Vars == 0 && x.Vars != 0 && !x.e.has(Convert, dtype.Float64, dtype.Uint64) {
		divide = quotientByReciprocal
	}
	return negateWhere(negative(x.xor(y)), divide(x.abs().unsigned(), y.abs().unsigned()).as(x.Type))
}

// quotientByReciprocal divides two Uint64, of which y is the same in a whole loop. The high half of x·⌊(2⁶⁴−1)/y⌋
// is short by at most 1.
func quotientByReciprocal(x, y value) value {
	m := longQuotient(y.ones(), y)
	xHigh, mHigh := x.shiftRight(32), m.shiftRight(32)
	first := xHigh.apply(MulLow32, m).add(x.apply(MulLow32, m).shiftRight(32))
	second := x.apply(MulLow32, mHigh).add(first.and(x.pattern(1<<32 - 1)))
	q := xHigh.apply(MulLow32, mHigh).add(first.shiftRight(32)).add(second.shiftRight(32))
	return q.add(q.pattern(1).andNot(x.sub(q.mul(y)).less(y)))
}

// longQuotient divides two Uint64. Its estimates are biased by more than their four roundings, so
// they never overshoot: the first is short by less than 2¹⁵, and the second by at most 1.
func longQuotient(x, y value) value {
	divisor := cast(y, dtype.Float64)
	reciprocal := divisor.number(1 - 0x1p-50).div(divisor)
	q := x.zero()
	for range 2 {
		estimate := truncate(cast(x, dtype.Float64).mul(reciprocal), dtype.Uint64)
		q, x = q.add(estimate), x.sub(estimate.mul(y))
	}
	return q.add(q.pattern(1).andNot(x.less(y)))
}
