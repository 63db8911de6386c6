package indices

import (
	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/runtime/engine"
)

// GroupSmall is device.SmallGrouper.GroupSmall, and declines on any other device. s holds the memory.
// The inputs are vectors of one type and length, on the device of s.
func GroupSmall(s *engine.Scratch, offsets, order, sorted *array.Vector, keys, values *array.Array, valueLimit int) (done bool) {
	grouper, can := s.Handle.Device().(device.SmallGrouper)
	if !can || keys.Stride[0] != 1 || values.Stride[0] != 1 {
		return false
	}
	p := device.Pairs{Offsets: *offsets, Order: *order, Sorted: *sorted, Keys: keys.Vector(), Values: values.Vector(), ValueLimit: valueLimit}
	for _, v := range [...]*array.Vector{&p.Offsets, &p.Order, &p.Sorted, &p.Keys, &p.Values} {
		var held bool
		if v.Data, held = s.HoldMemory(v.Memory, v.Data); !held {
			return false
		}
	}
	return grouper.GroupSmall(p)
}
