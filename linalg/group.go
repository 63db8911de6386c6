package linalg

import (
	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/compose/indices"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/runtime/engine"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

var errNoOffsets = array.Errorf(array.ErrShape, "offsets is empty, and needs one element more than there are groups")

// GroupByKey sorts positions by key, stably: order[offsets[k]:offsets[k+1]] lists the i with keys[i] = k, ascending.
//
// order is as long as keys, and I must hold that length. offsets has one element more than there are values
// that a key may take; a key out of range is ErrIndex.
func GroupByKey[I, K constraints.Integer](res *resources.Handle, offsets, order mdspan.View[I], keys mdspan.View[K]) error {
	return array.Named("linalg.GroupByKey", groupByKey(engineOf(res),
		operand{"offsets", array.From(offsets)}, operand{"order", array.From(order)}, operand{"keys", array.From(keys)}))
}

func groupByKey(h *engine.Handle, offsets, order, keys operand) error {
	switch err := admitVectors(h, offsets, order, keys); {
	case err != nil:
		return err
	case offsets.Len() == 0:
		return errNoOffsets
	case order.Len() != keys.Len():
		return array.Errorf(array.ErrShape, "order is %s but keys is %s; they must agree", order.Shape(), keys.Shape())
	}
	if err := offsets.holds(keys.Len()); err != nil {
		return err
	}
	if err := plan.CheckRange(h, "key", keys.Array, offsets.Len()-1); err != nil {
		return err
	}
	return indices.Group(h, offsets.Array, order.Array, keys.Array)
}

// SegmentIDs writes the segment of each position: out[i] = s where offsets[s] ≤ i < offsets[s+1].
//
// The offsets start at 0, never fall, and end at the length of out; otherwise it is ErrIndex.
// K must hold the number of the last segment.
func SegmentIDs[K, I constraints.Integer](res *resources.Handle, out mdspan.View[K], offsets mdspan.View[I]) error {
	return array.Named("linalg.SegmentIDs", segmentIDs(engineOf(res), operand{"out", array.From(out)}, operand{"offsets", array.From(offsets)}))
}

func segmentIDs(h *engine.Handle, out, offsets operand) error {
	switch err := admitVectors(h, out, offsets); {
	case err != nil:
		return err
	case offsets.Len() == 0:
		return errNoOffsets
	}
	if err := out.holds(offsets.Len() - 2); err != nil {
		return err
	}
	if err := indices.CheckOffsets(h, offsets.Array, out.Len()); err != nil {
		return err
	}
	return indices.SegmentIDs(h, out.Array, offsets.Array)
}
