// Package cache is a bounded map whose look-ups take a byte key and allocate nothing.
//
// It may import internal/backend and internal/core.
package cache

import "sync"

// Cache keeps the entries used most recently. It is safe for concurrent use.
// Entries live in two generations: when the young one is full, the old one is dropped.
type Cache[V any] struct {
	mu         sync.RWMutex
	capacity   int
	young, old map[string]V
}

// New returns a cache of at most capacity entries.
func New[V any](capacity int) *Cache[V] { return &Cache[V]{capacity: capacity, young: map[string]V{}} }

// Get returns the entry for key, if there is one.
func (c *Cache[V]) Get(key []byte) (V, bool) {
	c.mu.RLock()
	value, young := c.young[string(key)]
	old := false
	if !young {
		value, old = c.old[string(key)]
	}
	c.mu.RUnlock()
	if old {
		c.Add(key, value)
	}
	return value, young || old
}

// Add stores value under key, unless another caller got there first. It returns what is stored.
func (c *Cache[V]) Add(key []byte, value V) V {
	c.mu.Lock()
	defer c.mu.Unlock()
	if first, found := c.young[string(key)]; found {
		return first
	}
	delete(c.old, string(key))
	if len(c.young) >= c.capacity/2 {
		c.old, c.young = c.young, map[string]V{}
	}
	c.young[string(key)] = value
	return value
}

// Len is the number of entries.
func (c *Cache[V]) Len() int {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return len(c.young) + len(c.old)
}

// Clear drops every entry.
func (c *Cache[V]) Clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.old, c.young = nil, map[string]V{}
}

func (c *Cache[V]) remove(key []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.young, string(key))
	delete(c.old, string(key))
}
