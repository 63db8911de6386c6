package group

import (
	"sync/atomic"

	"github.com/skiff/skiff/kernels/cpu/internal/radix"
)

// sorter is one stable sort of positions by key.
type sorter[Position, Key index] struct {
	threads        int
	offsets, order []Position
	keys           []Key
	keyCount       int
}

func byKey[Position, Key index](threads int, offsets, order []Position, keys []Key) error {
	if few := (sorter[Position, Key]{1, offsets, order, keys, len(offsets) - 1}); len(keys)+few.keyCount <= minPartLength {
		few.sortByCounting() // which, unlike what threads share, allocates nothing
		return nil
	}
	s := sorter[Position, Key]{threads, offsets, order, keys, len(offsets) - 1}
	switch {
	case s.isSorted():
		s.keepOrder()
	case len(keys)+s.keyCount <= blockLength:
		s.sortByCounting()
	default:
		return s.sortThroughBuckets()
	}
	return nil
}

// sortByCounting is for keys that are so few that all its writes hit the cache.
func (s *sorter[Position, _]) sortByCounting() {
	clear(s.offsets)
	next, order := s.offsets[1:], s.order
	for _, key := range s.keys {
		next[clamp(key, len(next))]++
	}
	radix.CountsToStarts(next, 0)
	for i, key := range s.keys {
		order[radix.Take(&next[clamp(key, len(next))])] = Position(i)
	}
}

// clamp turns a key out of range into 0.
func clamp[Key index](key Key, keyCount int) int {
	if uint64(key) >= uint64(keyCount) {
		return 0
	}
	return int(key)
}

// keyBefore returns the key that precedes a position, or −1.
func (s *sorter[_, _]) keyBefore(position int) int {
	if position == 0 {
		return -1
	}
	return clamp(s.keys[position-1], s.keyCount)
}

func (s *sorter[_, _]) isSorted() bool {
	var descends atomic.Bool
	cut(s.threads, len(s.keys)).each(func(first, end int) {
		previous, keyCount := s.keyBefore(first), s.keyCount
		for _, raw := range s.keys[first:end] {
			key := clamp(raw, keyCount)
			if key < previous {
				descends.Store(true)
				return
			}
			previous = key
		}
	})
	return !descends.Load()
}

// keepOrder groups keys that are sorted already.
func (s *sorter[Position, _]) keepOrder() {
	cut(s.threads, len(s.keys)).each(func(first, end int) {
		previous, keyCount, offsets, order := s.keyBefore(first), s.keyCount, s.offsets, s.order[first:end]
		for i, raw := range s.keys[first:end] {
			order[i] = Position(first + i)
			for key := clamp(raw, keyCount); previous < key; previous++ {
				offsets[previous+1] = Position(first + i)
			}
		}
	})
	for key := s.keyBefore(len(s.keys)) + 1; key <= s.keyCount; key++ {
		s.offsets[key] = Position(len(s.keys))
	}
}
