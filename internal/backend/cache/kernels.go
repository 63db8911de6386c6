package cache

import (
	"sync"
	"sync/atomic"
)

// kernelCapacity is many times what a model uses. A CPU kernel takes a page or two.
const kernelCapacity = 2048

// Kernels caches compiled code, and compiles each key once however many goroutines ask for it.
// An evicted kernel lives for as long as something refers to it.
type Kernels[V any] struct {
	entries  *Cache[func() (V, error)]
	compiled atomic.Int64
}

// NewKernels returns an empty cache.
func NewKernels[V any]() *Kernels[V] {
	return &Kernels[V]{entries: New[func() (V, error)](kernelCapacity)}
}

// Get returns the kernel for key, compiling it if need be. A failure is not remembered.
func (k *Kernels[V]) Get(key []byte, compile func() (V, error)) (V, error) {
	entry, found := k.entries.Get(key)
	if !found {
		entry = k.entries.Add(key, sync.OnceValues(func() (V, error) {
			k.compiled.Add(1)
			return compile()
		}))
	}
	code, err := entry()
	if err != nil {
		k.entries.remove(key)
	}
	return code, err
}

// Counts returns the number of kernels compiled so far, and the number in the cache.
func (k *Kernels[V]) Counts() (compiled, cached int) { return int(k.compiled.Load()), k.entries.Len() }

// Clear drops every kernel.
func (k *Kernels[V]) Clear() { k.entries.Clear() }

// Find returns code that has been compiled, or waits for code that is being. Unlike a call of Get, it allocates nothing.
func (k *Kernels[V]) Find(key []byte) (code V, found bool) {
	entry, found := k.entries.Get(key)
	if !found {
		return code, false
	}
	code, err := entry()
	return code, err == nil
}
