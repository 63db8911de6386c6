package engine

import (
	"github.com/skiff/skiff/internal/array"
	"github.com/skiff/skiff/internal/device"
)

// collectingStream tries a kernel again, after a collection, if it finds no room for its own temporaries.
type collectingStream struct {
	device.Stream
	family *family
}

func (s *collectingStream) Launch(p device.Program, operands []array.Pointer, params []uint64) error {
	err := s.Stream.Launch(p, operands, params)
	if err != nil && s.family.madeRoom(err) {
		return s.Stream.Launch(p, operands, params)
	}
	return err
}

func (s *collectingStream) GroupByKey(offsets, order, keys array.Array) error {
	err := s.Stream.GroupByKey(offsets, order, keys)
	if err != nil && s.family.madeRoom(err) {
		return s.Stream.GroupByKey(offsets, order, keys)
	}
	return err
}
