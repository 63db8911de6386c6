package portable

import (
	"math"
	"math/bits"
	"unsafe"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/core/dtype"
)

// Each loop is spelled out, because Go would not inline a function passed to a shared one.

// tiles are the destination and the arguments of an operation. With a fifth field, Go would not keep them in registers.
type tiles struct{ dst, x, y, z unsafe.Pointer }

// lanes is unsafe.Slice for at most two tiles, of bytes too, without its costly checks.
func lanes[T any](tile unsafe.Pointer, n int) []T { return (*[2 * 8 * tileLength]T)(tile)[:n:n] }

func unary[From, To any](t tiles, n int) (dst []To, x []From) {
	return lanes[To](t.dst, n), lanes[From](t.x, n)
}

func binary[From, To any](t tiles, n int) (dst []To, x, y []From) {
	return lanes[To](t.dst, n), lanes[From](t.x, n), lanes[From](t.y, n)
}

func broadcast[T any](t tiles, n int) { fill(lanes[T](t.dst, n), *(*T)(t.x)) }

func where[T any](t tiles, n int) {
	dst, condition := unary[bool, T](t, n)
	ifTrue, ifFalse := lanes[T](t.y, n), lanes[T](t.z, n)
	for i := range dst {
		chosen, other := ifFalse[i], ifTrue[i]
		if condition[i] {
			chosen = other
		}
		dst[i] = chosen
	}
}

// four returns the elements of a tile from i on. The commonest loops take four at a time, which saves a third of their instructions.
func four[T any](tile unsafe.Pointer, i int64) *[4]T {
	return (*[4]T)(unsafe.Add(tile, i*int64(unsafe.Sizeof(*new(T)))))
}

// mulAdd rounds the product, so that it may stand for a multiplication and an addition.
//
//nolint:unconvert // the conversions forbid fusing
func mulAdd[T dtype.Number](t tiles, n int) {
	i := int64(0)
	for ; i+4 <= int64(n); i += 4 {
		dst, x, y, z := four[T](t.dst, i), four[T](t.x, i), four[T](t.y, i), four[T](t.z, i)
		dst[0], dst[1], dst[2], dst[3] = T(x[0]*y[0])+z[0], T(x[1]*y[1])+z[1], T(x[2]*y[2])+z[2], T(x[3]*y[3])+z[3]
	}
	for dst, x, y := binary[T, T](t, n); i < int64(n); i++ {
		dst[i] = T(x[i]*y[i]) + *element[T](t.z, i)
	}
}

//nolint:dupl // one loop for this and compare would call its operation, which Go inlines only so
func arithmetic[T dtype.Number, C combination](t tiles, n int) {
	i := int64(0)
	for ; i+4 <= int64(n); i += 4 {
		dst, x, y := four[T](t.dst, i), four[T](t.x, i), four[T](t.y, i)
		dst[0], dst[1], dst[2], dst[3] = combine[C](x[0], y[0]), combine[C](x[1], y[1]), combine[C](x[2], y[2]), combine[C](x[3], y[3])
	}
	for dst, x, y := binary[T, T](t, n); i < int64(n); i++ {
		dst[i] = combine[C](x[i], y[i])
	}
}

func minimum[T dtype.Number](t tiles, n int) {
	dst, x, y := binary[T, T](t, n)
	for i := range dst {
		dst[i] = min(x[i], y[i])
	}
}

func maximum[T dtype.Number](t tiles, n int) {
	dst, x, y := binary[T, T](t, n)
	for i := range dst {
		dst[i] = max(x[i], y[i])
	}
}

func neg[T dtype.Number](t tiles, n int) {
	dst, x := unary[T, T](t, n)
	for i := range dst {
		dst[i] = -x[i]
	}
}

//nolint:dupl // see arithmetic
func compare[T dtype.Number, C comparison](t tiles, n int) {
	i := int64(0)
	for ; i+4 <= int64(n); i += 4 {
		dst, x, y := four[bool](t.dst, i), four[T](t.x, i), four[T](t.y, i)
		dst[0], dst[1], dst[2], dst[3] = holds[C](x[0], y[0]), holds[C](x[1], y[1]), holds[C](x[2], y[2]), holds[C](x[3], y[3])
	}
	for dst, x, y := binary[T, bool](t, n); i < int64(n); i++ {
		dst[i] = holds[C](x[i], y[i])
	}
}

// byWords applies a loop over words to conditions, eight at a time. Every tile is made of whole words.
func byWords(op operation) operation { return func(t tiles, n int) { op(t, (n+7)/8) } }

func not(t tiles, n int) {
	dst, x := unary[uint64, uint64](t, n)
	for i := range dst {
		dst[i] = x[i] ^ 0x0101010101010101
	}
}

func convert[From, To dtype.Number](t tiles, n int) {
	i := int64(0)
	for ; i+4 <= int64(n); i += 4 {
		dst, x := four[To](t.dst, i), four[From](t.x, i)
		dst[0], dst[1], dst[2], dst[3] = To(x[0]), To(x[1]), To(x[2]), To(x[3])
	}
	for dst, x := unary[From, To](t, n); i < int64(n); i++ {
		dst[i] = To(x[i])
	}
}

func quotient[T constraints.Integer](t tiles, n int) {
	dst, x, y := binary[T, T](t, n)
	for i := range dst {
		if y[i] != 0 {
			dst[i] = x[i] / y[i]
		} else {
			dst[i] = 0
		}
	}
}

func remainder[T constraints.Integer](t tiles, n int) {
	dst, x, y := binary[T, T](t, n)
	for i := range dst {
		if y[i] != 0 {
			dst[i] = x[i] % y[i]
		} else {
			dst[i] = 0
		}
	}
}

func clamp[From, To constraints.Unsigned](t tiles, n int) {
	within := func(index, limit From) To {
		if index >= limit {
			return 0
		}
		return To(index)
	}
	i := int64(0)
	for ; i+4 <= int64(n); i += 4 {
		dst, x, y := four[To](t.dst, i), four[From](t.x, i), four[From](t.y, i)
		dst[0], dst[1], dst[2], dst[3] = within(x[0], y[0]), within(x[1], y[1]), within(x[2], y[2]), within(x[3], y[3])
	}
	for dst, x, y := binary[From, To](t, n); i < int64(n); i++ {
		dst[i] = within(x[i], y[i])
	}
}

func integerAbs[T constraints.Integer](t tiles, n int) {
	dst, x := unary[T, T](t, n)
	for i := range dst {
		if dst[i] = x[i]; x[i] < 0 {
			dst[i] = -x[i]
		}
	}
}

func and[T constraints.Unsigned](t tiles, n int) {
	dst, x, y := binary[T, T](t, n)
	for i := range dst {
		dst[i] = x[i] & y[i]
	}
}

func or[T constraints.Unsigned](t tiles, n int) {
	dst, x, y := binary[T, T](t, n)
	for i := range dst {
		dst[i] = x[i] | y[i]
	}
}

func xor[T constraints.Unsigned](t tiles, n int) {
	dst, x, y := binary[T, T](t, n)
	for i := range dst {
		dst[i] = x[i] ^ y[i]
	}
}

func shiftLeft[T constraints.Unsigned](t tiles, n int) {
	dst, x, y := binary[T, T](t, n)
	for i := range dst {
		dst[i] = x[i] << y[i]
	}
}

func shiftRight[T constraints.Integer, U constraints.Unsigned](t tiles, n int) {
	dst, x, y := binary[T, T](t, n)
	for i := range dst {
		dst[i] = x[i] >> U(y[i])
	}
}

func complement[T constraints.Unsigned](t tiles, n int) {
	dst, x := unary[T, T](t, n)
	for i := range dst {
		dst[i] = ^x[i]
	}
}

func onesCount[T constraints.Unsigned](t tiles, n int) {
	dst, x := unary[T, T](t, n)
	for i := range dst {
		dst[i] = T(bits.OnesCount64(uint64(x[i])))
	}
}

func clearSign[T constraints.Unsigned](t tiles, n int) {
	dst, x := unary[T, T](t, n)
	for i := range dst {
		dst[i] = x[i] << 1 >> 1
	}
}

func divide[T constraints.Float](t tiles, n int) {
	dst, x, y := binary[T, T](t, n)
	for i := range dst {
		dst[i] = x[i] / y[i]
	}
}

func sqrt[T constraints.Float](t tiles, n int) {
	dst, x := unary[T, T](t, n)
	for i := range dst {
		dst[i] = T(math.Sqrt(float64(x[i])))
	}
}

func power[T constraints.Float](t tiles, n int) {
	dst, x, y := binary[T, T](t, n)
	for i := range dst {
		dst[i] = T(pow(float64(x[i]), float64(y[i])))
	}
}

func exponential(t tiles, n int) {
	dst, x := unary[float32, float32](t, n)
	for i, v := range x {
		if dst[i] = float32(roughExp(float64(v))); !(-roughExpLimit < v && v < roughExpLimit) {
			dst[i] = float32(math.Exp(float64(v)))
		}
	}
}

// widen takes two lanes at a time, as every tile is made of whole words. Of a normal number, only the exponent's bias changes.
func widen(t tiles, n int) {
	const both, sign, exponent, leastNormal = 1<<32 | 1, 0x8000, 0x7c00, 0x400
	dst, x := unary[uint64, uint64](t, (n+1)/2)
	for i, pair := range x {
		// One more than an exponent has none of its upper four bits only if it was all zeros or all ones.
		upper := (pair&(both*exponent) + both*leastNormal) & (both * (exponent - leastNormal))
		if (upper+both*(sign-1))&(both*sign) == both*sign {
			dst[i] = pair&(both*sign)<<16 | (pair&(both*(sign-1))<<13 + both*(127-15)<<23)
		} else {
			low, high := dtype.Float16.Widen(uint16(pair)), dtype.Float16.Widen(uint16(pair>>32))
			dst[i] = uint64(math.Float32bits(high))<<32 | uint64(math.Float32bits(low))
		}
	}
}

func narrow(t tiles, n int) {
	dst, x := unary[float32, uint32](t, n)
	for i := range dst {
		dst[i] = uint32(dtype.Float16.Narrow(float64(x[i])))
	}
}

// each applies a function that costs much more than calling it.
func each[T constraints.Float](function func(float64) float64) operation {
	return func(t tiles, n int) {
		dst, x := unary[T, T](t, n)
		for i := range dst {
			dst[i] = T(function(float64(x[i])))
		}
	}
}

// saturate converts floats to integers. Go leaves the result open for those out of range.
func saturate[From constraints.Float, To constraints.Integer]() operation {
	lowest, highest := To(dtype.Of[To]().Lowest()), To(dtype.Of[To]().Highest())
	return func(t tiles, n int) {
		dst, x := unary[From, To](t, n)
		for i, v := range x {
			switch {
			case math.IsNaN(float64(v)):
				dst[i] = 0
			case v <= From(lowest):
				dst[i] = lowest
			case v >= From(highest):
				dst[i] = highest
			default:
				dst[i] = To(v)
			}
		}
	}
}
