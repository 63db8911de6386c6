package cache

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// There are more keys than recent places, and each pair has one hash.
func TestKeysThatCollideKeepTheirOwnValues(t *testing.T) {
	c, key := NewByWords[uint64](4000), make([]uint64, 2)
	for round := range 2 {
		for i := range uint64(1000) {
			if key[0], key[1] = i%2, i/2+(1-i%2)<<9; round == 0 {
				require.Zero(t, *c.At(key))
				*c.At(key) = i + 1
			}
			require.Equal(t, i+1, *c.At(key))
		}
	}
	assert.Zero(t, *c.At(key[:1]), "a prefix is another key")
	assert.Zero(t, testing.AllocsPerRun(10, func() { c.At(key) }))
	c.Clear()
	assert.Zero(t, *c.At(key))
}

func TestOldKeysAreDropped(t *testing.T) {
	c := NewByWords[int](100)
	for i := range uint64(10_000) {
		*c.At([]uint64{i}) = 1
	}
	assert.LessOrEqual(t, c.all.Len(), 100)
	assert.Zero(t, *c.At([]uint64{0}))
	assert.Equal(t, 1, *c.At([]uint64{9999}))
}

func TestGoroutinesGetOneValueForAKey(t *testing.T) {
	const goroutines, keys = 8, 500
	c := NewByWords[atomic.Int64](4 * keys)
	var all sync.WaitGroup
	for range goroutines {
		all.Go(func() {
			for i := range uint64(keys) {
				c.At([]uint64{i}).Add(1)
			}
		})
	}
	all.Wait()
	for i := range uint64(keys) {
		require.EqualValues(t, goroutines, c.At([]uint64{i}).Load())
	}
}
