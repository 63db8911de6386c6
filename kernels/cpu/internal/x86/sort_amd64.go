package x86

import (
	"runtime"
	"unsafe"

	"github.com/skiff/skiff/kernels/cpu/internal/radix"
)

func loadNetwork(code []byte) (*radix.Network, error) {
	loaded, err := load(code, 0, "sorting network")
	if err != nil {
		return nil, err
	}
	r := loaded.(*routine)
	run := func(data, values unsafe.Pointer, count int, flip, infinity uint32) {
		operands, words := [...]unsafe.Pointer{data, values}, [...]uint64{uint64(count), uint64(flip), uint64(infinity)}
		call(r.Entry(), &operands[0], &words[0], (*uint64)(unsafe.Pointer(&laneTable)))
		runtime.KeepAlive(r)
	}
	return &radix.Network{
		Sort: func(words *[radix.NetworkLength]uint32, count int) { run(unsafe.Pointer(words), nil, count, 0, 0) },
		SortValues: func(s *radix.Short, values unsafe.Pointer, count int, flip, infinity uint32) {
			run(unsafe.Pointer(s), values, count, flip, infinity)
		},
	}, nil
}

func loadFilter(code []byte, signBit uint64) (radix.Filter, error) {
	loaded, err := load(code, 0, "filter")
	if err != nil {
		return nil, err
	}
	r := loaded.(*routine)
	return func(masks []uint64, values, threshold unsafe.Pointer) {
		operands, words := [...]unsafe.Pointer{values, unsafe.Pointer(&masks[0]), threshold}, [...]uint64{uint64(len(masks)), signBit}
		call(r.Entry(), &operands[0], &words[0], nil)
		runtime.KeepAlive(r)
	}, nil
}
