package indices

import (
	"unsafe"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/runtime/engine"
)

// Joined is a vector that is put together from many short ones, each of which takes less time to copy than a kernel
// does to launch. All must pass [CanJoin].
type Joined struct {
	scratch  *engine.Scratch
	elements []int32
}

// CanJoin reports whether vectors of some type, in the memory of h, can be or go into a [Joined].
func CanJoin(h *engine.Handle, t dtype.Type) bool { return h.OnHost() && t == dtype.Int32 }

// Join returns v as a Joined. s holds it and its parts.
func Join(s *engine.Scratch, v array.Vector) (Joined, error) {
	elements, err := held(s, v)
	return Joined{s, elements}, err
}

// Put writes part + shift, from some position on.
func (j Joined) Put(first int, part array.Vector, shift int) error {
	from, err := held(j.scratch, part)
	to := j.elements[first:][:len(from)]
	for i, v := range from {
		to[i] = v + int32(shift)
	}
	return err
}

// PutPositions sets count elements, from some position on, to their positions.
func (j Joined) PutPositions(first, count int) {
	for i := first; i < first+count; i++ {
		j.elements[i] = int32(i)
	}
}

func held(s *engine.Scratch, v array.Vector) ([]int32, error) {
	if v.Len == 0 {
		return nil, nil
	}
	data, ok := s.HoldMemory(v.Memory, v.Data)
	if !ok {
		return nil, array.Errorf(array.ErrDevice, "a vector of indices has been freed, or its handle closed")
	}
	return unsafe.Slice((*int32)(data.Host), v.Len), nil
}
