package portable

import (
	"math"
	"math/bits"
	"unsafe"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/core/dtype"
)

// Each loop is spelled out, because Go would not inline a function passed to a shared one.

// tiles are the destination and the arguments of an operation, of n lanes each.
type tiles struct {
	dst, x, y, z unsafe.Pointer
	n            int
}

func lanes[T any](tile unsafe.Pointer, n int) []T { return unsafe.Slice((*T)(tile), n) }

func unary[From, To any](t tiles) (dst []To, x []From) {
	return lanes[To](t.dst, t.n), lanes[From](t.x, t.n)
}

func binary[From, To any](t tiles) (dst []To, x, y []From) {
	return lanes[To](t.dst, t.n), lanes[From](t.x, t.n), lanes[From](t.y, t.n)
}

func broadcast[T any](t tiles) {
	dst, x := lanes[T](t.dst, t.n), *(*T)(t.x)
	for i := range dst {
		dst[i] = x
	}
}

func countUp(t tiles) {
	dst, first := lanes[int64](t.dst, t.n), *(*int64)(t.x)
	for i := range dst {
		dst[i] = first + int64(i)
	}
}

func where[T any](t tiles) {
	dst, condition := unary[bool, T](t)
	ifTrue, ifFalse := lanes[T](t.y, t.n), lanes[T](t.z, t.n)
	for i := range dst {
		chosen, other := ifFalse[i], ifTrue[i]
		if condition[i] {
			chosen = other
		}
		dst[i] = chosen
	}
}

func mulAdd[T dtype.Number](t tiles) {
	dst, x, y := binary[T, T](t)
	for i, z := range lanes[T](t.z, t.n) {
		dst[i] = x[i]*y[i] + z
	}
}

func add[T dtype.Number](t tiles) {
	dst, x, y := binary[T, T](t)
	for i := range dst {
		dst[i] = x[i] + y[i]
	}
}

func sub[T dtype.Number](t tiles) {
	dst, x, y := binary[T, T](t)
	for i := range dst {
		dst[i] = x[i] - y[i]
	}
}

func mul[T dtype.Number](t tiles) {
	dst, x, y := binary[T, T](t)
	for i := range dst {
		dst[i] = x[i] * y[i]
	}
}

func minimum[T dtype.Number](t tiles) {
	dst, x, y := binary[T, T](t)
	for i := range dst {
		dst[i] = min(x[i], y[i])
	}
}

func maximum[T dtype.Number](t tiles) {
	dst, x, y := binary[T, T](t)
	for i := range dst {
		dst[i] = max(x[i], y[i])
	}
}

func neg[T dtype.Number](t tiles) {
	dst, x := unary[T, T](t)
	for i := range dst {
		dst[i] = -x[i]
	}
}

func less[T dtype.Number](t tiles) {
	dst, x, y := binary[T, bool](t)
	for i := range dst {
		dst[i] = x[i] < y[i]
	}
}

func lessEqual[T dtype.Number](t tiles) {
	dst, x, y := binary[T, bool](t)
	for i := range dst {
		dst[i] = x[i] <= y[i]
	}
}

func equal[T dtype.Number](t tiles) {
	dst, x, y := binary[T, bool](t)
	for i := range dst {
		dst[i] = x[i] == y[i]
	}
}

func notEqual[T dtype.Number](t tiles) {
	dst, x, y := binary[T, bool](t)
	for i := range dst {
		dst[i] = x[i] != y[i]
	}
}

func not(t tiles) {
	dst, x := unary[bool, bool](t)
	for i := range dst {
		dst[i] = !x[i]
	}
}

func convert[From, To dtype.Number](t tiles) {
	dst, x := unary[From, To](t)
	for i := range dst {
		dst[i] = To(x[i])
	}
}

func quotient[T constraints.Integer](t tiles) {
	dst, x, y := binary[T, T](t)
	for i := range dst {
		if y[i] != 0 {
			dst[i] = x[i] / y[i]
		} else {
			dst[i] = 0
		}
	}
}

func remainder[T constraints.Integer](t tiles) {
	dst, x, y := binary[T, T](t)
	for i := range dst {
		if y[i] != 0 {
			dst[i] = x[i] % y[i]
		} else {
			dst[i] = 0
		}
	}
}

func clamp[T constraints.Unsigned](t tiles) {
	dst, x, y := binary[T, T](t)
	for i := range dst {
		if x[i] < y[i] {
			dst[i] = x[i]
		} else {
			dst[i] = 0
		}
	}
}

func integerAbs[T constraints.Integer](t tiles) {
	dst, x := unary[T, T](t)
	for i := range dst {
		if dst[i] = x[i]; x[i] < 0 {
			dst[i] = -x[i]
		}
	}
}

func and[T constraints.Unsigned](t tiles) {
	dst, x, y := binary[T, T](t)
	for i := range dst {
		dst[i] = x[i] & y[i]
	}
}

func or[T constraints.Unsigned](t tiles) {
	dst, x, y := binary[T, T](t)
	for i := range dst {
		dst[i] = x[i] | y[i]
	}
}

func xor[T constraints.Unsigned](t tiles) {
	dst, x, y := binary[T, T](t)
	for i := range dst {
		dst[i] = x[i] ^ y[i]
	}
}

func shiftLeft[T constraints.Unsigned](t tiles) {
	dst, x, y := binary[T, T](t)
	for i := range dst {
		dst[i] = x[i] << y[i]
	}
}

func shiftRight[T constraints.Integer, U constraints.Unsigned](t tiles) {
	dst, x, y := binary[T, T](t)
	for i := range dst {
		dst[i] = x[i] >> U(y[i])
	}
}

func complement[T constraints.Unsigned](t tiles) {
	dst, x := unary[T, T](t)
	for i := range dst {
		dst[i] = ^x[i]
	}
}

func onesCount[T constraints.Unsigned](t tiles) {
	dst, x := unary[T, T](t)
	for i := range dst {
		dst[i] = T(bits.OnesCount64(uint64(x[i])))
	}
}

func clearSign[T constraints.Unsigned](t tiles) {
	dst, x := unary[T, T](t)
	for i := range dst {
		dst[i] = x[i] << 1 >> 1
	}
}

func divide[T constraints.Float](t tiles) {
	dst, x, y := binary[T, T](t)
	for i := range dst {
		dst[i] = x[i] / y[i]
	}
}

func sqrt[T constraints.Float](t tiles) {
	dst, x := unary[T, T](t)
	for i := range dst {
		dst[i] = T(math.Sqrt(float64(x[i])))
	}
}

func power[T constraints.Float](t tiles) {
	dst, x, y := binary[T, T](t)
	for i := range dst {
		dst[i] = T(pow(float64(x[i]), float64(y[i])))
	}
}

func widen(t tiles) {
	dst, x := unary[uint32, float32](t)
	for i := range dst {
		dst[i] = dtype.Float16.Widen(uint16(x[i]))
	}
}

func narrow(t tiles) {
	dst, x := unary[float32, uint32](t)
	for i := range dst {
		dst[i] = uint32(dtype.Float16.Narrow(float64(x[i])))
	}
}

// each applies a function that costs much more than calling it.
func each[T constraints.Float](function func(float64) float64) operation {
	return func(t tiles) {
		dst, x := unary[T, T](t)
		for i := range dst {
			dst[i] = T(function(float64(x[i])))
		}
	}
}

// saturate converts floats to integers. Go leaves the result open for those out of range.
func saturate[From constraints.Float, To constraints.Integer]() operation {
	lowest, highest := To(dtype.Of[To]().Lowest()), To(dtype.Of[To]().Highest())
	return func(t tiles) {
		dst, x := unary[From, To](t)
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
