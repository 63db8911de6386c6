package group

import (
	"math/bits"

	"github.com/skiff/skiff/kernels/cpu/internal/memory"
	"github.com/skiff/skiff/kernels/cpu/internal/radix"
	"github.com/skiff/skiff/kernels/cpu/internal/workers"
)

// A plain counting sort spends its time on scattered writes that miss the cache. So each block of
// positions is first sorted, in its own place, into buckets of neighbouring keys. Each bucket then
// collects its entries from the blocks, and sorts them. Both steps scatter within the cache.
// No benchmark chose these sizes.
const (
	blockLength = 1 << 15 // fits the second-level cache
	bucketBits  = 8       // there are at most 2⁸ buckets,
	maxLowBits  = 16      // unless each would then hold more than 2¹⁶ keys
)

// entry is a position within its block, and the bits of its key that the bucket does not tell.
type entry struct{ position, low uint16 }

// blocks is the keys after the first step.
type blocks struct {
	count, buckets int
	shift          uint // from a key to its bucket
	entries        []entry
	bounds         []uint16 // for each block, 0 and then where each bucket ends
}

func (b *blocks) boundsOf(block int) []uint16 { return b.bounds[block*(b.buckets+1):][:b.buckets+1] }

func (b *blocks) run(block, bucket int) []entry {
	bounds := b.boundsOf(block)
	return b.entries[block*blockLength:][bounds[bucket]:bounds[bucket+1]]
}

func (s *sorter[_, _]) sortThroughBuckets() (err error) {
	b := blocks{count: (len(s.keys) + blockLength - 1) / blockLength}
	b.shift = uint(min(max(bits.Len(uint(s.keyCount-1))-bucketBits, 0), maxLowBits))
	b.buckets = (s.keyCount-1)>>b.shift + 1
	if b.entries, err = memory.TakeSlice[entry](len(s.keys)); err != nil {
		return err
	}
	defer memory.ReturnSlice(b.entries)
	if b.bounds, err = memory.TakeSlice[uint16](b.count * (b.buckets + 1)); err != nil {
		return err
	}
	defer memory.ReturnSlice(b.bounds)

	workers.Each(s.threads, b.count, func(block int) { s.sortBlock(&b, block) })
	s.offsets[0] = 0
	workers.Each(cut(s.threads, len(s.keys)+s.keyCount).threads, b.buckets, func(bucket int) { s.sortBucket(&b, bucket) })
	return nil
}

func (s *sorter[_, _]) sortBlock(b *blocks, block int) {
	first, end := block*blockLength, min((block+1)*blockLength, len(s.keys))
	keys, entries, keyCount, shift := s.keys[first:end], b.entries[first:end], s.keyCount, b.shift&63
	clear(b.boundsOf(block))
	next := b.boundsOf(block)[1:]
	for _, raw := range keys {
		next[clamp(raw, keyCount)>>shift]++
	}
	radix.CountsToStarts(next, 0)
	warm(entries)
	for i, raw := range keys {
		key := clamp(raw, keyCount)
		entries[radix.Take(&next[key>>shift])] = entry{uint16(i), uint16(key & (1<<shift - 1))}
	}
}

// sortBucket writes the part of the order that a bucket covers, and where each of its keys ends.
func (s *sorter[Position, _]) sortBucket(b *blocks, bucket int) {
	next, order := s.offsets[1:][bucket<<b.shift:min((bucket+1)<<b.shift, s.keyCount)], s.order
	clear(next)
	var first Position
	for block := range b.count {
		first += Position(b.boundsOf(block)[bucket])
		for _, e := range b.run(block, bucket) {
			next[e.low]++
		}
	}
	warm(order[first:radix.CountsToStarts(next, first)])
	for block := range b.count {
		for _, e := range b.run(block, bucket) {
			order[radix.Take(&next[e.low])] = Position(block*blockLength + int(e.position))
		}
	}
}

// warm brings memory into the cache in order, which is much faster than by scattered writes.
func warm[T any](s []T) { clear(s) }
