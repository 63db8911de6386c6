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
			if err := disjoint(written, v); err != nil {
				return err
			}
		}
	}
	return nil
}

// disjoint checks that an output, if there is one, shares no memory with itself or with other.
func disjoint(out, other operand) error {
	switch {
	case out.Absent():
		return nil
	case array.Overlaps(&out.Array, &other.Array):
		return array.OverlapError(out.role, &out.Array, other.role, &other.Array)
	}
	return out.CheckWritable(out.role)
}

// holds checks that the type of an output has room for the largest value.
func (o *operand) holds(largest int) error {
	if largest > 0 && uint64(largest) > o.Type.Highest() {
		return array.Errorf(array.ErrShape, "%s is of %s, which cannot hold %d; use a wider type", o.role, o.Type, largest)
	}
	return nil
}
