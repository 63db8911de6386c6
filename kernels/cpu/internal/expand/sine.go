package expand

import (
	"math"
	"math/big"

	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/circle"
)

func sin(x value) value { return turned(x.abs(), 0).xor(x.sign()) }
func cos(x value) value { return turned(x.abs(), 1) }

// turned is the sine of an angle that is not negative, plus some quarter turns.
func turned(x value, quarters float64) value {
	far := x.number(formatOf(x).nearAngle).less(x)
	return far.apply(ir.Rarely, sineOf(reduceFar(x, quarters)), sineOf(reduceNear(x, quarters)))
}

// sineOf is the sine of r, which is within ±π/4, plus the quarter turns that the last two bits of turns count.
func sineOf(r, turns value) value {
	f, z := formatOf(r), r.mul(r)
	sine, cosine := f.sin.at(z).fma(z.mul(r), r), f.cos.at(z).fma(z, r.number(1))
	bit := func(i int) value { return turns.unsigned().shiftLeft(r.width() - 1 - i).signed() }
	return where(bit(0).less(bit(0).zero()), cosine, sine).xor(bit(1).sign())
}

// reduceNear subtracts the nearest multiple of π/2, in three parts.
func reduceNear(x value, quarters float64) (r, turns value) {
	rounder := x.number(formatOf(x).rounder() + quarters)
	turns = x.fma(x.number(2/math.Pi), rounder)
	n, r := turns.sub(rounder), x
	for _, part := range formatOf(x).quarter {
		r = n.fma(x.number(-part), r)
	}
	return r, turns
}

// reduceFar is Payne and Hanek's reduction, with selections for its table. x·2/π is summed from exact products
// of x and groups of digits, and each sheds its whole turns. The leading groups would add only whole turns.
func reduceFar(x value, quarters float64) (r, turns value) {
	const groups = 5 // leaves the remainder that cancels most with all its digits
	f := formatOf(x)
	precision := f.fraction + 1
	scaled, digits := x, [groups]value{}
	for j := range digits {
		digits[j] = x.number(digitGroup(j, j, precision))
	}
	for skipped := 1; precision*(skipped+1)+1 <= f.bias; skipped++ {
		below := x.less(x.number(math.Ldexp(1, precision*(skipped+1)+1)))
		scaled = where(below, scaled, scaled.mul(x.number(math.Ldexp(1, -precision))))
		for j := range digits {
			digits[j] = where(below, digits[j], x.number(digitGroup(skipped+j, j, precision)))
		}
	}

	sum, turns := pair{x.zero(), x.zero()}, x.number(f.rounder()+quarters)
	for _, group := range digits {
		product := exactProduct(scaled, group)
		for _, term := range []value{product.high, product.low} {
			next := twoSum(sum.high, term.mul(x.number(0.25)).apply(Nearest).fma(x.number(-4), term))
			whole := next.high.apply(Nearest)
			sum, turns = twoSum(next.high.sub(whole), next.low.add(sum.low)), turns.add(whole)
		}
	}
	angle := sum.timesPair(pair{x.number(f.quarter[0]), x.number(f.quarter[1])})
	return angle.high.add(angle.low), turns
}

// digitGroup returns the i-th group of binary digits of 2/π, moved to where the group of a given place stands.
func digitGroup(i, place, precision int) float64 {
	low := new(big.Int).Rsh(circle.QuartersPerRadian(), uint(circle.Digits-precision*(i+1)))
	return math.Ldexp(float64(low.And(low, big.NewInt(1<<precision-1)).Int64()), -precision*(place+1))
}
