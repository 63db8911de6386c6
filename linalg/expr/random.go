package expr

import (
	"math"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/core/dtype"
)

// The constants of SplitMix64 (Steele, Lea and Flood, 2014), with David Stafford's mixer 13.
const golden uint64 = 0x9e3779b97f4a7c15

var mixer = [...]struct{ shift, factor uint64 }{{30, 0xbf58476d1ce4e5b9}, {27, 0x94d049bb133111eb}}

// Uniform is a pseudo-random number in [0, 1) for each value of counter, which is usually [Offset].
//
// It is a pure function of seed and counter, with the same bits on every device, so a dropout
// mask need not be stored. It is SplitMix64, and is not for cryptography.
func Uniform[T constraints.Float](seed uint64, counter Expr[int64]) Expr[T] {
	// Mixing the seed puts the streams of neighbouring seeds far apart.
	seed += golden
	for _, round := range mixer {
		seed = (seed ^ seed>>round.shift) * round.factor
	}
	z := Cast[uint64](counter).Mul(literal(golden)).AddConst(seed ^ seed>>31)
	for _, round := range mixer {
		z = Xor(z, ShiftRight(z, literal(round.shift))).Mul(literal(round.factor))
	}
	if dtype.Of[T]() == dtype.Float32 { // the last round would not reach the 24 bits in use
		return Cast[T](Cast[int32](ShiftRight(z, literal[uint64](40)))).Mul(literal[T](0x1p-24))
	}
	z = Xor(z, ShiftRight(z, literal[uint64](31)))
	return Cast[T](Cast[int64](ShiftRight(z, literal[uint64](11)))).Mul(literal[T](0x1p-53))
}

// Normal is a pseudo-random number of mean 0 and variance 1 for each value of counter, by Box and Muller's transform.
//
// Like [Uniform] it is a pure function of seed and counter, and the two are independent for one seed. Devices agree
// within rounding. The tails end at ±5.7 in float32, and at ±8.5 in float64.
func Normal[T constraints.Float](seed uint64, counter Expr[int64]) Expr[T] {
	radius := Sqrt(Log(literal[T](1).Sub(Uniform[T](seed^mixer[0].factor, counter))).Mul(literal[T](-2)))
	return radius.Mul(Cos(Uniform[T](seed^mixer[1].factor, counter).Mul(literal[T](2 * math.Pi))))
}
