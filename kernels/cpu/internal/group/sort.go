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
	if len(keys)+len(offsets)-1 <= minPartLength {
		sortByCounting(offsets, order, keys) // which, unlike what threads share, allocates nothing
		return nil
	}
	s := sorter[Position, Key]{threads, offsets, order, keys, len(offsets) - 1}
	switch {
	case s.isSorted():
		s.keepOrder()
	case len(keys)+s.keyCount <= blockLength:
		sortByCounting(offsets, order, keys)
	default:
		return s.sortThroughBuckets()
	}
	return nil
}

// The loops that scatter take four keys at a time, and find all their addresses before the first store. Many
// virtual machines let no load pass a store whose address is unknown, so each key would wait for the one before.

// sortByCounting is for keys that are so few that all its writes hit the cache.
func sortByCounting[Position, Key index](offsets, order []Position, keys []Key) {
	clear(offsets)
	next := offsets[1:]
	countKeys(next, keys, len(next), 0)
	radix.CountsToStarts(next, 0)
	placeKeys(order, next, keys)
}

// countKeys counts the keys that agree but for their low bits.
func countKeys[Count index | uint16, Key index](counts []Count, keys []Key, keyCount int, lowBits uint) {
	lowBits &= 63
	for ; len(keys) >= 4; keys = keys[4:] {
		a, b := &counts[clamp(keys[0], keyCount)>>lowBits], &counts[clamp(keys[1], keyCount)>>lowBits]
		c, d := &counts[clamp(keys[2], keyCount)>>lowBits], &counts[clamp(keys[3], keyCount)>>lowBits]
		*a++
		*b++
		*c++
		*d++
	}
	for _, key := range keys {
		counts[clamp(key, keyCount)>>lowBits]++
	}
}

// placeKeys writes each position to the next place of its key.
func placeKeys[Position, Key index](order, next []Position, keys []Key) {
	i := 0
	for ; i < len(keys)-3; i += 4 {
		four := keys[i : i+4 : i+4]
		a, b := &next[clamp(four[0], len(next))], &next[clamp(four[1], len(next))]
		c, d := &next[clamp(four[2], len(next))], &next[clamp(four[3], len(next))]
		p, q, r, s := radix.Take(a), radix.Take(b), radix.Take(c), radix.Take(d)
		order[p], order[q], order[r], order[s] = Position(i), Position(i+1), Position(i+2), Position(i+3)
	}
	for ; i < len(keys); i++ {
		order[radix.Take(&next[clamp(keys[i], len(next))])] = Position(i)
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
