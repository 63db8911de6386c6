package mdspan

import "github.com/skiff/skiff/internal/core/dtype"

// Float16 is an IEEE 754 half-precision number: 11 significant bits, up to 65504.
//
// It is for storage. A formula may load, gather, select, cast and store it. Arithmetic, a constant other than 0,
// and use as an index or key are errors: cast it to float32 first.
//
// To Go it is an integer. Float16(1) is a bit pattern and not the number 1, and + and < act on the bits,
// so convert with [ToFloat16] and [Float16.Float32]. A type that is defined from it is a plain uint16.
type Float16 uint16

// BFloat16 is the upper half of a float32: 8 significant bits, and the same range.
// Like [Float16] it is for storage, and BFloat16(1) is a bit pattern.
type BFloat16 uint16

func init() { dtype.DeclareHalves[Float16, BFloat16]() }

// ToFloat16 rounds x once, to the nearest Float16, or to the even one of two.
// What is too large becomes infinite, and a NaN stays one.
func ToFloat16(x float64) Float16 { return Float16(dtype.Float16.Narrow(x)) }

// ToBFloat16 rounds x as ToFloat16 does.
func ToBFloat16(x float64) BFloat16 { return BFloat16(dtype.BFloat16.Narrow(x)) }

// Float32 returns the value of h, exactly.
func (h Float16) Float32() float32 { return dtype.Float16.Widen(uint16(h)) }

// Float32 returns the value of h, exactly.
func (h BFloat16) Float32() float32 { return dtype.BFloat16.Widen(uint16(h)) }

// String prints the value of h as fmt prints a float32.
func (h Float16) String() string { return dtype.Float16.Format(uint64(h)) }

// String prints the value of h as fmt prints a float32.
func (h BFloat16) String() string { return dtype.BFloat16.Format(uint64(h)) }
