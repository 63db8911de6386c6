package expand

import (
	"math"

	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
)

// cast is ir.Cast.
func cast(x value, t dtype.Type) value {
	switch from := x.Type; {
	case from == t:
		return x
	case from.IsFloat() && (t.IsFloat() || x.e.has(ir.Cast, t, from)):
		return convert(x, t)
	case from.IsFloat():
		return saturate(x, t)
	case t.IsFloat():
		return toFloat(x, t)
	case from.Size() == t.Size() || x.Op == ir.Literal:
		return x.as(t)
	}
	return convert(x, t)
}

func convert(x value, t dtype.Type) value {
	return value{x.e.builder.Unary(Convert, t, x.Node, 0), x.e}
}

// toFloat rounds an integer to the nearest t.
func toFloat(x value, t dtype.Type) value {
	like := x.e.literal(t, 0)
	switch {
	case x.e.has(Convert, t, x.Type):
		return convert(x, t)
	case x.Type == dtype.Uint32 && t == dtype.Float32:
		high, low := x.shiftRight(16).signed(), x.and(x.pattern(0xffff)).signed()
		return convert(high, t).fma(like.number(0x1p16), convert(low, t))
	case x.Type == dtype.Uint32:
		return convert(x.xor(x.signBit()).signed(), t).add(like.number(0x1p31))
	case t == dtype.Float32:
		return convert(toFloat(roundToOdd(x), dtype.Float64), t)
	}
	// Each half becomes the low bits of a fraction. Only the last addition rounds.
	bias := 0.0
	if x.Type.IsSigned() {
		x, bias = x.xor(x.signBit()), 0x1p63
	}
	high := x.unsigned().shiftRight(32).as(t).or(like.number(0x1p84))
	low := x.and(x.pattern(math.MaxUint32)).as(t).or(like.number(0x1p52))
	return high.sub(like.number(0x1p84 + 0x1p52 + bias)).add(low)
}

// roundToOdd makes a 64-bit integer fit a Float64 without changing the Float32 nearest to it.
// The 11 bits that may not fit leave a trace in the bit above them.
func roundToOdd(x value) value {
	excess := x.pattern(1<<11 - 1)
	fits := x.abs().unsigned().shiftRight(53).signed().equal(x.zero().signed())
	return where(fits, x, x.or(x.and(excess).add(excess)).andNot(excess))
}

// saturate casts a float to the integer type t.
func saturate(x value, t dtype.Type) value {
	if t.IsSigned() {
		x = x.and(x.equal(x))
	}
	x = x.apply(Greatest, x.number(t.Float(t.Lowest())))
	highest := x.number(t.Float(t.Highest()))
	if x.Type.Size() > t.Size() {
		return truncate(x.apply(Least, highest), t)
	}
	// Here highest has been rounded up to a power of two, which t cannot hold.
	return where(x.less(highest), truncate(x, t), x.e.literal(t, t.Highest()))
}

// truncate returns the whole part of a float, and an arbitrary value if t cannot hold that.
func truncate(x value, t dtype.Type) value {
	switch {
	case x.e.has(Convert, t, x.Type):
		return convert(x, t)
	case t == dtype.Uint32 && x.Type == dtype.Float32:
		wrapped := where(x.less(x.number(0x1p31)), x, x.sub(x.number(0x1p32)))
		return convert(wrapped, dtype.Int32).as(t)
	case t == dtype.Uint32:
		return lowWord(x.apply(Trunc), t)
	}
	whole := cast(x, dtype.Float64).apply(Trunc)
	high := whole.mul(whole.number(0x1p-32)).apply(ir.Floor)
	low := lowBits(high.fma(whole.number(-0x1p32), whole))
	return lowBits(high).shiftLeft(32).or(low.and(low.pattern(math.MaxUint32))).as(t)
}

// lowBits returns a Uint64 whose low half is that of a whole Float64 of magnitude below 2⁵¹.
func lowBits(whole value) value { return whole.add(whole.number(formatOf(whole).rounder())).unsigned() }

// lowWord wraps such a number to a 32-bit integer type.
func lowWord(whole value, t dtype.Type) value { return convert(lowBits(whole), t) }
