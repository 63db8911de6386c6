package expand

import (
	"math"

	"github.com/skiff/skiff/internal/core/ir"
)

// splitExp returns a whole n and s = 2ⁿ for which eˣ = eʳ·s², where r = x − n·ln 4 is within ±ln 2.
//
// The usual single power of two would have to be split to reach subnormal results and the largest
// ones. A square is split already, which saves more operations than the wider range of r costs.
func splitExp(x value) (n, s value) {
	f := formatOf(x)
	rounder := x.number(f.rounder() + float64(f.bias))
	biased := x.fma(x.number(math.Log2E/2), rounder)
	return biased.sub(rounder), biased.unsigned().shiftLeft(f.fraction).as(x.Type)
}

// reduceExp returns the r and s of splitExp.
func reduceExp(x value) (r, s value) {
	n, s := splitExp(x)
	high, low := ln2(x)
	return n.fma(x.number(-2*low), n.fma(x.number(-2*high), x)), s
}

// withinExpLimit bounds x to what splitExp takes, without changing eˣ.
func withinExpLimit(x value) value {
	limit := formatOf(x).expLimit
	return x.atMost(limit).atLeast(-limit)
}

func exp(x value) value { return expBy(formatOf(x).exp, x) }

// expBy takes eʳ as 1 + r·series(r).
func expBy(series polynomial, x value) value {
	r, s := reduceExp(withinExpLimit(x))
	return series.at(r).fma(r, r.number(1)).mul(s).mul(s)
}

// pairExpSeries is the part of eʳ that pairExp needs in no more than Float64: r³·pairExpSeries(r).
var pairExpSeries = expSeries(3, 12)

// pairExp is eˣ for a pair of Float64. Little but its last addition rounds.
func pairExp(x pair) value {
	bounded := withinExpLimit(x.high)
	n, s := splitExp(bounded)
	high, low := ln2(n)
	r := n.fma(n.number(-2*high), bounded) // exact
	nudge := n.fma(n.number(-2*low), x.low.and(bounded.equal(x.high)))

	head := exactProduct(r, r.mul(r.number(0.5))).addedTo(r).addedTo(r.number(1))
	tail := pairExpSeries.at(r).fma(r.mul(r).mul(r), head.low)
	return head.high.add(head.high.add(tail).fma(nudge, tail)).mul(s).mul(s)
}

func expm1(x value) value {
	return boundedExpm1(withinExpLimit(x)).or(x.sign()) // for −0
}

// boundedExpm1 is eˣ − 1 = ((eʳ − 1)·s + (s − 1/s))·s, where no step overflows before the last.
func boundedExpm1(x value) value {
	r, s := reduceExp(x)
	reduced := formatOf(x).expm1.at(r).fma(r.mul(r), r)
	return reduced.fma(s, s.sub(reciprocal(s))).mul(s)
}

// reciprocal is 1/s for a power of two.
func reciprocal(s value) value {
	one := s.number(1).unsigned()
	return one.pattern(2 * one.Bits).sub(s.unsigned()).as(s.Type)
}

// expQuotient returns two numbers, neither huge nor tiny, whose quotient is eˣ. For c = r·coth(r/2), eʳ is (c + r)/(c − r).
// That takes half the terms of exp, and so suits a function that must divide anyway.
func expQuotient(x value) (above, below value) {
	if x.Op == ir.Xor && x.Args[1] == x.signBit().Node { // a gradient needs both signs, and they share this work
		below, above = expQuotient(value{x.Args[0], x.e})
		return above, below
	}
	r, s := reduceExp(withinExpLimit(x))
	square := r.mul(r)
	c := formatOf(x).coth.at(square).fma(square, x.number(2))
	return c.add(r).mul(s), c.sub(r).mul(reciprocal(s))
}

func sigmoid(x value) value {
	above, below := expQuotient(x)
	return above.div(above.add(below))
}

// tanh is t/(t + 2) for t = e²ˣ − 1, which cancels nothing when x is positive.
func tanh(x value) value {
	const saturated = 20 // from here on tanh rounds to 1
	magnitude := x.abs().atMost(saturated)
	t := boundedExpm1(magnitude.add(magnitude))
	return t.div(t.add(x.number(2))).or(x.sign())
}
