package dtype

import (
	"math"
	"reflect"
)

// halves holds the Go types of Float16 and BFloat16, which their kind does not tell from uint16.
var halves [2]reflect.Type

// DeclareHalves tells Of the Go types of Float16 and BFloat16. They belong to package mdspan, which imports this one.
func DeclareHalves[F, B ~uint16]() {
	halves = [2]reflect.Type{reflect.TypeFor[F](), reflect.TypeFor[B]()}
}

// IsHalf reports whether t is a 16-bit float, which is stored but not computed with.
func (t Type) IsHalf() bool { return t >= Float16 }

const halfSign = 1 << 15

// halfFormat returns the number of bits in the fraction of a 16-bit float, and the bias of its exponent.
func (t Type) halfFormat() (fraction, bias int) {
	if t == Float16 {
		return 10, 15
	}
	return 7, 127
}

// Narrow returns the bits of the value of the 16-bit float t that is nearest to v, or the even one of two.
func (t Type) Narrow(v float64) uint16 {
	fraction, bias := t.halfFormat()
	bits := math.Float64bits(v)
	sign, infinity := uint16(bits>>48)&halfSign, uint16(2*bias+1)<<fraction
	exponent := max(int(bits>>52&0x7ff)-1023, 1-bias) // subnormal numbers are spaced as the least normal ones
	switch {
	case math.IsNaN(v):
		return sign | infinity | 1<<(fraction-1) | uint16(bits<<12>>(64-fraction))
	case exponent > bias:
		return sign | infinity
	}
	// The leading bit of the significand, and any carry out of it, add to the exponent.
	significand := math.RoundToEven(math.Abs(v) * math.Float64frombits(uint64(1023+fraction-exponent)<<52))
	return sign | (uint16(exponent+bias-1)<<fraction + uint16(significand))
}

// Widen returns the value of the 16-bit float t with the given bits.
func (t Type) Widen(bits uint16) float32 {
	if t == BFloat16 {
		return math.Float32frombits(uint32(bits) << 16)
	}
	sign, magnitude := uint32(bits&halfSign)<<16, uint32(bits&^halfSign)
	switch {
	case magnitude >= 0x7c00:
		return math.Float32frombits(sign | 0xff<<23 | magnitude<<13)
	case magnitude < 0x400:
		return math.Float32frombits(sign | math.Float32bits(float32(magnitude)*0x1p-24))
	}
	return math.Float32frombits(sign | (magnitude<<13 + (127-15)<<23))
}

// Moved is the type as which kernels load and store t.
func (t Type) Moved() Type {
	if t.IsHalf() {
		return Uint16
	}
	return t
}
