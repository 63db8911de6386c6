package group

import (
	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
)

// Small is device.SmallGrouper.GroupSmall.
func Small(p *device.Pairs) bool {
	switch {
	case p.Order.Type != dtype.Int32 || p.Keys.Len+p.Offsets.Len > minPartLength:
		return false
	case p.Keys.Type == dtype.Int32:
		return groupPairs[int32](p)
	default:
		return p.Keys.Type == dtype.Int64 && groupPairs[int64](p)
	}
}

func groupPairs[Key index](p *device.Pairs) bool {
	keys, values := array.Elements[Key](p.Keys), array.Elements[Key](p.Values)
	keyLimit, valueLimit := uint64(p.Offsets.Len-1), uint64(p.ValueLimit)
	for i, key := range keys {
		if uint64(key) >= keyLimit || uint64(values[i]) >= valueLimit {
			return false
		}
	}
	order, sorted := array.Elements[int32](p.Order), array.Elements[int32](p.Sorted)
	sortByCounting(array.Elements[int32](p.Offsets), order, keys)
	for i, position := range order {
		sorted[i] = int32(values[position])
	}
	return true
}
