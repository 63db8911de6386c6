package linalg

import (
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/runtime/engine"
)

// operand is an argument that a primitive checks itself, because no single plan sees it beside the others.
type operand struct {
	role string
	array.Array
}

// admitVectors checks that h can use the vectors, and may write to all but the last.
func admitVectors(h *engine.Handle, vectors ...operand) error {
	if err := h.Check(); err != nil {
		return err
	}
	for i, v := range vectors {
		if err := v.CheckIndices(v.role); err != nil {
			return err
		}
		if err := h.Admit(v.role, &v.Array); err != nil {
			return err
		}
		for _, written := range vectors[:i] {
			if array.Overlaps(&written.Array, &v.Array) {
				return array.OverlapError(written.role, &written.Array, v.role, &v.Array)
			}
			if err := written.CheckWritable(written.role); err != nil {
				return err
			}
		}
	}
	return nil
}

// holds checks that the type of an output has room for the largest value.
func (o *operand) holds(largest int) error {
	if largest > 0 && uint64(largest) > o.Type.Highest() {
		return array.Errorf(array.ErrShape, "%s is of %s, which cannot hold %d; use a wider type", o.role, o.Type, largest)
	}
	return nil
}
