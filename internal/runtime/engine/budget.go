package engine

import (
	"sync/atomic"

	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/core/array"
)

// budget counts the bytes that a family holds.
type budget struct {
	limit      int64
	used, peak atomic.Int64
}

func (b *budget) reserve(bytes int64) error {
	used := b.used.Load()
	for ; bytes <= b.limit-used; used = b.used.Load() {
		if b.used.CompareAndSwap(used, used+bytes) {
			for peak := b.peak.Load(); peak < used+bytes && !b.peak.CompareAndSwap(peak, used+bytes); {
				peak = b.peak.Load()
			}
			return nil
		}
	}
	return array.Errorf(array.ErrMemory, "%d bytes are asked for, with %d of the limit of %d in use", bytes, used, b.limit)
}

// Usage returns the bytes that h and its forks hold, and the most that they have held.
func (h *Handle) Usage() (used, peak int64) {
	f := h.member.family
	f.mu.Lock()
	f.watchYoung() // so that a caller who polls sees the count fall for dropped views
	f.mu.Unlock()
	return f.budget.used.Load(), f.budget.peak.Load()
}

// allocate takes memory from the stream, and counts it.
func (m *member) allocate(bytes int, use device.Use) (array.Pointer, error) {
	data, err := m.tryAllocate(bytes, use)
	if err != nil && int64(bytes) <= m.family.budget.limit && m.family.madeRoom(err) {
		return m.tryAllocate(bytes, use)
	}
	return data, err
}

func (m *member) tryAllocate(bytes int, use device.Use) (array.Pointer, error) {
	if err := m.family.budget.reserve(int64(bytes)); err != nil {
		return array.Pointer{}, err
	}
	data, err := m.stream.Alloc(bytes, use)
	if err != nil {
		m.family.budget.refund(bytes)
	}
	return data, err
}

func (b *budget) refund(bytes int) { b.used.Add(-int64(bytes)) }
