package conformance

import (
	"iter"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/skiff/skiff/mdspan"
)

// Array is row-major data on the host: what a reference reads and writes.
type Array[E mdspan.Number] struct {
	Data    []E
	Extents []int
}

// Vector returns an array of rank 1.
func Vector[E mdspan.Number](data ...E) Array[E] { return Array[E]{data, []int{len(data)}} }

// Shaped returns the same elements with other extents.
func (a Array[E]) Shaped(extents ...int) Array[E] { return Array[E]{a.Data, extents} }

// At returns the element at index. An extent of 1 stretches, and axes past the array's rank are ignored.
func (a Array[E]) At(index ...int) E { return a.Data[OffsetOf(a.Extents, index)] }

// OffsetOf returns the row-major position of index, counting 0 along an extent of 1.
func OffsetOf(extents, index []int) int {
	offset := 0
	for axis, extent := range extents {
		if extent != 1 {
			offset = offset*extent + index[axis]
		}
	}
	return offset
}

// Count returns the number of elements of an array with the given extents.
func Count(extents []int) int {
	n := 1
	for _, extent := range extents {
		n *= extent
	}
	return n
}

// Indices yields every offset and index in row-major order. The index is valid until the next one.
func Indices(extents []int) iter.Seq2[int, []int] {
	return func(yield func(int, []int) bool) {
		index := make([]int, len(extents))
		for offset := range Count(extents) {
			if !yield(offset, index) {
				return
			}
			for axis, extent := range slices.Backward(extents) {
				if index[axis]++; index[axis] < extent {
					break
				}
				index[axis] = 0
			}
		}
	}
}

// Tabulate returns the array whose element at each index is f(index).
func Tabulate[E mdspan.Number](extents []int, f func(index []int) E) Array[E] {
	data := make([]E, Count(extents))
	for offset, index := range Indices(extents) {
		data[offset] = f(index)
	}
	return Array[E]{data, slices.Clone(extents)}
}

// Filled returns an array that holds v everywhere.
func Filled[E mdspan.Number](v E, extents ...int) Array[E] {
	return Array[E]{slices.Repeat([]E{v}, Count(extents)), slices.Clone(extents)}
}

// Random returns an array of draws from a generator seeded with seed.
func Random[E mdspan.Number](seed uint64, extents []int, draw func(*rand.Rand) E) Array[E] {
	rng := rand.New(rand.NewPCG(seed, 0))
	return Tabulate(extents, func([]int) E { return draw(rng) })
}

// Whole returns random whole numbers in [lo, hi). Floats add small ones exactly, in any order.
func Whole[E mdspan.Number](seed uint64, lo, hi int, extents ...int) Array[E] {
	return Random(seed, extents, func(rng *rand.Rand) E { return E(lo + rng.IntN(hi-lo)) })
}

// Normal returns standard normal numbers, whose sums depend on the order of addition.
func Normal[E float32 | float64](seed uint64, extents ...int) Array[E] {
	return Random(seed, extents, func(rng *rand.Rand) E { return E(rng.NormFloat64()) })
}

// Convert returns a's elements converted to U, as Go converts them.
func Convert[U, E mdspan.Number](a Array[E]) Array[U] {
	return Tabulate(a.Extents, func(index []int) U { return U(a.At(index...)) })
}

// IsFloat reports whether E is a floating-point type.
func IsFloat[E mdspan.Number]() bool { return E(1)/E(2) != 0 }

// IsNaN reports whether v is a floating-point NaN.
func IsNaN[E mdspan.Number](v E) bool { return math.IsNaN(float64(v)) }

// Limits returns the least and the greatest value of E: the infinities, for a float.
func Limits[E mdspan.Number]() (lowest, highest E) {
	if IsFloat[E]() {
		return E(math.Inf(-1)), E(math.Inf(1))
	}
	for next := E(1); next > highest; next = next*2 + 1 {
		highest = next
	}
	return highest + 1, highest
}
