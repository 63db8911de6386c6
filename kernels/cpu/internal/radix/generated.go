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

// LoadFilter makes the code of a Filter callable. Its operands are the values, the masks and the threshold. Its words are
// the number of masks, and the sign bit of an element.
func LoadFilter(code []byte, element dtype.Type) (Filter, error) {
	mapped, err := executable.Map(code)
	if err != nil {
		return nil, err
	}
	signBit := uint64(1) << (8*element.Size() - 1)
	return func(masks []uint64, values, threshold unsafe.Pointer) {
		operands, words := [...]unsafe.Pointer{values, unsafe.Pointer(&masks[0]), threshold}, [...]uint64{uint64(len(masks)), signBit}
		mapped.Call(&operands[0], &words[0], nil)
	}, nil
}
