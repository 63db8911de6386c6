package engine

import (
	"cmp"
	"slices"

	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
)

// Scratch holds the memory of one operator until Release: its temporaries, which are not zeroed, and its operands.
type Scratch struct {
	Handle *Handle
	blocks []block

	entered   bool
	pins      int
	firstPins [3]*buffer // so that a Scratch on the stack allocates nothing for a matrix product
	laterPins []*buffer
}

type block struct {
	data  array.Pointer
	bytes int
}

// space is the array.Memory of temporaries, which no view outlives.
type space string

func (s *space) Space() string { return string(*s) }

func (*space) Freed() bool { return false }

// Hold returns the address by which a stream knows an operand, which must be admitted or on the host.
// The memory stays the operand's until Release, whoever frees it. Until then Close may wait, so the caller
// must neither run code of the user's nor wait for other ranks.
func (s *Scratch) Hold(role string, a *array.Array) (array.Pointer, error) {
	data, held := s.HoldMemory(a.Memory, a.Data)
	if !held {
		return data, cmp.Or(a.Check(role), errClosed)
	}
	return data, nil
}

// HoldMemory is Hold for the parts of an array. It fails if the memory has been freed, or the handle closed.
func (s *Scratch) HoldMemory(memory array.Memory, data array.Pointer) (_ array.Pointer, held bool) {
	m := s.Handle.member
	if !s.entered && !m.onHost() {
		if s.entered = m.enter(); !s.entered {
			return array.Pointer{}, false
		}
	}
	b, allocated := memory.(*buffer)
	if !allocated {
		return data, true
	}
	if !b.small {
		if !s.pin(b) {
			return array.Pointer{}, false
		}
		if !b.owner.onHost() {
			b.noteUser(m)
			return data, true
		}
	}
	host := b.Locate(data.Address())
	return array.Pointer{Host: host}, host != nil
}

// Idle reports whether Release has nothing to do.
func (s *Scratch) Idle() bool { return len(s.blocks) == 0 && s.pins == 0 && !s.entered }

// HoldAll is Hold for arrays that go to a stream whole. It puts each address in its array.
func (s *Scratch) HoldAll(arrays ...*array.Array) (err error) {
	for _, a := range arrays {
		if a.Data, err = s.Hold("an operand", a); err != nil {
			return err
		}
	}
	return nil
}

// pin skips a buffer that it has just pinned, as the arrays of a graph come one after another and share theirs.
func (s *Scratch) pin(b *buffer) bool {
	switch {
	case s.pins > 0 && s.firstPins[s.pins-1] == b:
	case !b.pin():
		return false
	case s.pins < len(s.firstPins):
		s.firstPins[s.pins] = b
		s.pins++
	default:
		s.laterPins = append(s.laterPins, b)
	}
	return true
}

// Bytes returns raw memory.
func (s *Scratch) Bytes(bytes int) (array.Pointer, error) {
	m, bytes := s.Handle.member, max(bytes, 1)
	if !m.enter() {
		return array.Pointer{}, errClosed
	}
	defer m.leave()
	data, err := m.allocate(bytes, device.Scratch)
	if err != nil {
		return data, err
	}
	s.blocks = append(s.blocks, block{data, bytes})
	if !m.onHost() {
		m.family.mu.Lock()
		defer m.family.mu.Unlock()
		m.temporaries[data] = bytes
	}
	return data, nil
}

// New returns a row-major array, or one that carries the reason why there is none.
func (s *Scratch) New(t dtype.Type, extents ...int) array.Array {
	if err := s.Handle.Check(); err != nil {
		return array.Failed(t, err)
	}
	layout, err := array.RowMajor(t, extents...)
	if err != nil {
		return array.Failed(t, err)
	}
	data, err := s.Bytes(layout.Len() * t.Size())
	if err != nil {
		return array.Failed(t, err)
	}
	return array.Array{Layout: layout, Data: data, Memory: &s.Handle.member.family.space}
}

// Return gives one temporary back early, behind the work queued so far.
func (s *Scratch) Return(data array.Pointer) {
	i, last := slices.IndexFunc(s.blocks, func(b block) bool { return b.data == data }), len(s.blocks)-1
	s.Handle.member.freeTemporary(s.blocks[i])
	s.blocks[i], s.blocks[last] = s.blocks[last], block{}
	s.blocks = s.blocks[:last]
}

// Release gives every temporary back, behind the work queued so far, and lets go of the operands.
func (s *Scratch) Release() {
	for i, b := range s.blocks {
		s.Handle.member.freeTemporary(b)
		s.blocks[i] = block{}
	}
	s.unpin(s.firstPins[:s.pins])
	s.unpin(s.laterPins)
	if s.entered {
		s.Handle.member.leave()
	}
	s.blocks = s.blocks[:0]
	s.laterPins = s.laterPins[:0]
	s.pins, s.entered = 0, false
}

func (s *Scratch) unpin(pins []*buffer) {
	for i, b := range pins {
		b.unpin(s.Handle.member)
		pins[i] = nil
	}
}

func (m *member) freeTemporary(b block) {
	if !m.enter() {
		return // close frees it
	}
	defer m.leave()
	if !m.onHost() {
		m.family.mu.Lock()
		delete(m.temporaries, b.data)
		m.family.mu.Unlock()
	}
	m.stream.Free(b.data, b.bytes, device.Scratch)
	m.family.budget.refund(b.bytes)
}
