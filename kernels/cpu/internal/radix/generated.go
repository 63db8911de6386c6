package radix

import (
	"unsafe"

	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/kernels/cpu/internal/executable"
)

// LoadNetwork makes the code of a Network callable. Its operands are a Short and the values, which may be nil.
// Its words are the count and the coding, and table is its third argument.
func LoadNetwork(code []byte, table *uint64) (*Network, error) {
	mapped, err := executable.Map(code)
	if err != nil {
		return nil, err
	}
	run := func(data, values unsafe.Pointer, count int, flip, infinity uint32) {
		operands, words := [...]unsafe.Pointer{data, values}, [...]uint64{uint64(count), uint64(flip), uint64(infinity)}
		mapped.Call(&operands[0], &words[0], table)
	}
	return &Network{
		Sort: func(words *[NetworkLength]uint32, count int) { run(unsafe.Pointer(words), nil, count, 0, 0) },
		SortValues: func(s *Short, values unsafe.Pointer, count int, flip, infinity uint32) {
			run(unsafe.Pointer(s), values, count, flip, infinity)
		},
	}, nil
}

// filterAhead is how far a filter prefetches one run, in bytes. Memory then has work while the marked values are looked at.
// Two runs are left to the processor's own prefetcher.
const filterAhead = 12 << 10

// LoadFilter makes the code of a Filter callable. Its operands are the values, the masks and the threshold. Its words are
// the number of masks, the sign bit of an element, and in bytes the step from the values of the first mask to those
// of the second, from there to those of the third, and so on by turns, and how far it may prefetch.
func LoadFilter(code []byte, element dtype.Type) (Filter, error) {
	mapped, err := executable.Map(code)
	if err != nil {
		return nil, err
	}
	signBit, step := uint64(1)<<(8*element.Size()-1), uint64(64*element.Size())
	return func(masks []uint64, values, threshold unsafe.Pointer, apart int) {
		operands := [...]unsafe.Pointer{values, unsafe.Pointer(&masks[0]), threshold}
		words := [...]uint64{uint64(len(masks)), signBit, step, step, filterAhead}
		if apart != 0 {
			words[2], words[3], words[4] = uint64(apart), step-uint64(apart), 0
		}
		mapped.Call(&operands[0], &words[0], nil)
	}, nil
}
