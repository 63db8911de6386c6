// Package inputs generates the matrices and graphs that the benchmarks run on.
// Every input is a pure function of its description.
//
// It may import any package but those of internal/testkit.
package inputs

import (
	"fmt"
	"math/rand/v2"
	"slices"
)

// Shape is the extents of a row-major matrix.
type Shape struct{ Rows, Cols int }

// Product is the extents of a dense layer: Rows×In features times In×Out weights.
type Product struct{ Rows, In, Out int }

// Sizes is a set of inputs.
type Sizes struct {
	Shapes   []Shape
	Graphs   []NamedGraph
	Widths   []int // of the features that graph operators run on
	Products []Product
	Sorted   []Shape      // whose rows are sorted
	Selected Shape        // from whose rows the least few are taken
	Matrices []NamedGraph // the patterns of sparse matrices, with a row for each destination
	Points   []Shape      // whose rows' nearest neighbours are found
}

var (
	// CPU has 64 Mi elements as typical, narrow and wide rows.
	CPU = Sizes{[]Shape{{524288, 128}, {8388608, 8}, {16, 4194304}}, graphs, []int{1, 16, 100, 128}, products, sorted, selected, matrices, points}
	// Small is for checking results, and too small to time.
	Small = Sizes{
		[]Shape{{301, 37}}, []NamedGraph{named("tiny", 300, 2000)}, []int{1, 20}, []Product{{70, 33, 20}}, []Shape{{1, 3001}, {7, 130}}, Shape{5, 700},
		[]NamedGraph{named("tiny", 300, 2000), mesh(9)}, []Shape{{200, 3}, {200, 20}},
	}

	products = []Product{{1024, 1024, 1024}, {170000, 128, 128}, {2708, 1433, 16}}
	sorted   = []Shape{{1, 1 << 24}, {1 << 17, 128}, {4096, 4096}}
	points   = []Shape{{20_000, 3}, {20_000, 64}}
	selected = Shape{1024, 65536}
)

// GPU has up to 16 times the rows or columns of CPU: as many as leave half of a card's memory free.
func GPU(cardBytes int64) Sizes {
	const arrays = 7 // two inputs and an output for Skiff, the inputs again for its peers, and two outputs of theirs
	n := 16
	for n > 1 && int64(arrays*4*n*CPU.Shapes[0].Len()) > cardBytes/2 {
		n /= 2
	}
	return Sizes{[]Shape{{n * 524288, 128}, {n * 8388608, 8}, {16, n * 4194304}}, graphs, []int{16, 100, 128, 256}, products, sorted, selected, matrices, points}
}

// Len returns the number of elements.
func (s Shape) Len() int { return s.Rows * s.Cols }

func (s Shape) String() string { return fmt.Sprintf("%dx%d", s.Rows, s.Cols) }

func (p Product) String() string { return fmt.Sprintf("%dx%dx%d", p.Rows, p.In, p.Out) }

// Floats returns n values drawn evenly from [0, 1). No sum of them cancels, so
// results can be compared by relative error.
func Floats(n int, seed uint64) []float32 {
	rng := newRand(seed)
	values := make([]float32, n)
	for i := range values {
		values[i] = rng.Float32()
	}
	return values
}

// Signed returns n values drawn evenly from the multiples of 1/256 in [−1, 1). Short dot products of them
// are exact in any order, so rounding cannot put two contenders on different sides of an activation's kink.
func Signed(n int, seed uint64) []float32 {
	values := Floats(n, seed)
	for i, v := range values {
		values[i] = float32(int(512*v))/256 - 1
	}
	return values
}

// Distinct returns n evenly spaced values from [0, 1) in random order. They repeat only after 2²⁴, which is as
// many as a float32 has, so that a sort which is not stable still gives the same positions.
func Distinct(n int) []float32 {
	values, ranks := make([]float32, n), Permutation(min(n, 1<<24), 1)
	for i := range values {
		values[i] = float32(ranks[i%len(ranks)]) / float32(len(ranks))
	}
	return values
}

// Keys returns n keys drawn evenly from [0, numKeys).
func Keys(n, numKeys int, seed uint64) []int32 {
	rng := newRand(seed)
	keys := make([]int32, n)
	for i := range keys {
		keys[i] = int32(rng.IntN(numKeys))
	}
	return keys
}

// Permutation returns the numbers below n in random order.
func Permutation(n int, seed uint64) []int32 {
	ids := make([]int32, n)
	for i, id := range newRand(seed).Perm(n) {
		ids[i] = int32(id)
	}
	return ids
}

// Group sorts positions by key, stably. The positions whose key is k are
// order[offsets[k]:offsets[k+1]].
func Group(keys []int32, numKeys int) (offsets, order []int32) {
	offsets, order = make([]int32, numKeys+1), make([]int32, len(keys))
	GroupInto(offsets, order, keys)
	return offsets, order
}

// GroupInto is Group with the caller's outputs.
func GroupInto(offsets, order, keys []int32) {
	clear(offsets)
	for _, k := range keys {
		offsets[k]++
	}
	for k := range len(offsets) - 1 {
		offsets[k+1] += offsets[k]
	}
	for i, k := range slices.Backward(keys) {
		offsets[k]--
		order[offsets[k]] = int32(i)
	}
}

func newRand(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }
