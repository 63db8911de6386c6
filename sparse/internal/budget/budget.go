// Package budget says how much temporary memory a graph operator may take. One that would need more works in batches.
//
// It may import sparse/internal, linalg and the layers below it, but neither a back end nor unsafe.
package budget

import "slices"

// bytesPerEdge is two 32-bit numbers.
const bytesPerEdge = 8

// floor is allowed to any call, since smaller batches cost more in calls than in work.
const floor = 256 << 10

// Bytes is what a call on a graph of numEdges may spend on a batch, given the bytes of its operands and its output.
// A sixteenth of the allowance is left to the primitives that it calls.
func Bytes(numEdges int, arrays ...int) int {
	return max(slices.Max(arrays), bytesPerEdge*numEdges, floor) / 16 * 15
}

// Share is the size of each batch, when count items are spread evenly over the fewest batches of at most limit.
// It is at least 1.
func Share(count, limit int) int {
	count, limit = max(count, 1), max(limit, 1)
	batches := (count + limit - 1) / limit
	return (count + batches - 1) / batches
}
