package group

import (
	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/kernels/cpu/internal/radix"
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

// groupPairs makes only two passes over the pairs, since the end of a short loop costs as much as several of its steps.
func groupPairs[Key index](p *device.Pairs) bool {
	keys, offsets := array.Elements[Key](p.Keys), array.Elements[int32](p.Offsets)
	values, next := array.Elements[Key](p.Values)[:len(keys)], offsets[1:]
	clear(offsets)
	for i, key := range keys {
		if uint64(key) >= uint64(len(next)) || uint64(values[i]) >= uint64(p.ValueLimit) {
			return false
		}
		next[key]++
	}
	radix.CountsToStarts(next, 0)
	placePairs(array.Elements[int32](p.Order), array.Elements[int32](p.Sorted), next, keys, values)
	return true
}

// placePairs is placeKeys for keys that are in range, and takes their values along.
func placePairs[Key index](order, sorted, next []int32, keys, values []Key) {
	sorted, values = sorted[:len(order)], values[:len(keys)]
	i := 0
	for ; i < len(keys)-3; i += 4 {
		k, v := keys[i:i+4:i+4], values[i:i+4:i+4]
		a, b, c, d := &next[k[0]], &next[k[1]], &next[k[2]], &next[k[3]]
		p, q, r, s := radix.Take(a), radix.Take(b), radix.Take(c), radix.Take(d)
		order[p], order[q], order[r], order[s] = int32(i), int32(i+1), int32(i+2), int32(i+3)
		sorted[p], sorted[q], sorted[r], sorted[s] = int32(v[0]), int32(v[1]), int32(v[2]), int32(v[3])
	}
	for ; i < len(keys); i++ {
		p := radix.Take(&next[keys[i]])
		order[p], sorted[p] = int32(i), int32(values[i])
	}
}
