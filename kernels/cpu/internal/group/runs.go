package group

import (
	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/kernels/cpu/internal/radix"
)

// Runs is device.Stream.GroupRuns.
func Runs(sorter *radix.Sorter, offsets, order, keys array.Array) error {
	err := sorter.Select(&device.Selection{
		Type: keys.Type, PositionType: order.Type, Lines: 1, Length: keys.Len(), K: keys.Len(), In: keys.Data, Positions: order.Data,
	})
	switch {
	case err != nil:
	case order.Type == dtype.Int32 && keys.Type == dtype.Int32:
		findRuns(array.Elements[int32](offsets), array.Elements[int32](order), array.Elements[int32](keys))
	case order.Type == dtype.Int32:
		findRuns(array.Elements[int32](offsets), array.Elements[int32](order), array.Elements[int64](keys))
	case keys.Type == dtype.Int32:
		findRuns(array.Elements[int64](offsets), array.Elements[int64](order), array.Elements[int32](keys))
	default:
		findRuns(array.Elements[int64](offsets), array.Elements[int64](order), array.Elements[int64](keys))
	}
	return err
}

func findRuns[Position, Key index](offsets, order []Position, keys []Key) {
	start := Position(len(order))
	for p := len(order); p > 0; p-- {
		if p < len(order) && keys[order[p]] != keys[order[p-1]] {
			start = Position(p)
		}
		offsets[p] = start
	}
	offsets[0] = 0
}
