package cache

import (
	"math/bits"
	"slices"
	"sync/atomic"
	"unsafe"
)

// ByWords is a Cache under keys of words, for look-ups that must take nanoseconds. In front of the Cache it
// keeps the last entry of each hash, which is found without a lock.
type ByWords[V any] struct {
	recent [256]atomic.Pointer[wordEntry[V]]
	all    *Cache[*wordEntry[V]]
}

type wordEntry[V any] struct {
	key   []uint64
	value V
}

// NewByWords returns a cache of about capacity entries.
func NewByWords[V any](capacity int) *ByWords[V] {
	return &ByWords[V]{all: New[*wordEntry[V]](capacity)}
}

// At returns the value under key. If there is none, it adds the zero V.
func (c *ByWords[V]) At(key []uint64) *V {
	var hash uint64
	for _, word := range key {
		hash = bits.RotateLeft64(hash, 9) + word
	}
	recent := &c.recent[(hash^hash>>29)*0x9e3779b97f4a7c15>>56]
	if e := recent.Load(); e != nil && slices.Equal(e.key, key) {
		return &e.value
	}
	text := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(key))), 8*len(key))
	e, found := c.all.Get(text)
	if !found {
		e = c.all.Add(text, &wordEntry[V]{key: slices.Clone(key)})
	}
	recent.Store(e)
	return &e.value
}

// Clear drops every entry.
func (c *ByWords[V]) Clear() {
	c.all.Clear()
	for i := range c.recent {
		c.recent[i].Store(nil)
	}
}
