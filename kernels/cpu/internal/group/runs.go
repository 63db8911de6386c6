package group

import (
	"math/bits"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/kernels/cpu/internal/radix"
)

// Runs is device.Stream.GroupRuns.
func Runs(offsets, order, keys array.Vector, keyValues int) {
	switch {
	case order.Type == dtype.Int32 && keys.Type == dtype.Int32:
		runs(array.Elements[int32](offsets), array.Elements[int32](order), array.Elements[int32](keys), keyValues)
	case order.Type == dtype.Int32:
		runs(array.Elements[int32](offsets), array.Elements[int32](order), array.Elements[int64](keys), keyValues)
	case keys.Type == dtype.Int32:
		runs(array.Elements[int64](offsets), array.Elements[int64](order), array.Elements[int32](keys), keyValues)
	default:
		runs(array.Elements[int64](offsets), array.Elements[int64](order), array.Elements[int64](keys), keyValues)
	}
}

// mostDigitBits keeps the counts of one pass in the first-level cache.
const mostDigitBits = 11

// runs is a radix sort from the last digit. Its passes alternate between order and the room of offsets.
// It moves only positions, which for some thousands of keys is faster than the items of package radix.
func runs[Position, Key index](offsets, order []Position, keys []Key, keyValues int) {
	width := max(bits.Len(uint(keyValues-1)), 1)
	passes := (width + mostDigitBits - 1) / mostDigitBits
	digitBits := (width + passes - 1) / passes
	from, to := offsets[:len(order)], order
	if passes%2 == 0 {
		from, to = to, from
	}
	for i := range from {
		from[i] = Position(i)
	}
	var counts [1 << mostDigitBits]Position
	next, mask := counts[:1<<digitBits], 1<<digitBits-1
	for pass := range passes {
		shift := uint(pass*digitBits) & 63
		clear(next)
		for _, key := range keys {
			next[clamp(key, keyValues)>>shift&mask]++
		}
		radix.CountsToStarts(next, 0)
		for _, i := range from {
			to[radix.Take(&next[clamp(keys[i], keyValues)>>shift&mask])] = i
		}
		from, to = to, from
	}

	start := Position(len(order))
	for p := len(order); p > 0; p-- {
		if p < len(order) && keys[order[p]] != keys[order[p-1]] {
			start = Position(p)
		}
		offsets[p] = start
	}
	offsets[0] = 0
}
