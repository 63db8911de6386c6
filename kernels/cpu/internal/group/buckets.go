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
	keys, entries, keyCount, shift := s.keys[first:end], b.entries[first:end], s.keyCount, b.shift
	clear(b.boundsOf(block))
	next := b.boundsOf(block)[1:]
	countKeys(next, keys, keyCount, shift)
	radix.CountsToStarts(next, 0)
	warm(entries)
	placeInBuckets(entries, next, keys, keyCount, shift)
}

// placeInBuckets writes the entry of each key to the next place of its bucket.
func placeInBuckets[Key index](entries []entry, next []uint16, keys []Key, keyCount int, shift uint) {
	shift &= 63
	i, low := 0, 1<<shift-1
	for ; i < len(keys)-3; i += 4 {
		four := keys[i : i+4 : i+4]
		a, b, c, d := clamp(four[0], keyCount), clamp(four[1], keyCount), clamp(four[2], keyCount), clamp(four[3], keyCount)
		p, q, r, s := radix.Take(&next[a>>shift]), radix.Take(&next[b>>shift]), radix.Take(&next[c>>shift]), radix.Take(&next[d>>shift])
		entries[p], entries[q] = entry{uint16(i), uint16(a & low)}, entry{uint16(i + 1), uint16(b & low)}
		entries[r], entries[s] = entry{uint16(i + 2), uint16(c & low)}, entry{uint16(i + 3), uint16(d & low)}
	}
	for ; i < len(keys); i++ {
		key := clamp(keys[i], keyCount)
		entries[radix.Take(&next[key>>shift])] = entry{uint16(i), uint16(key & low)}
	}
}

// sortBucket writes the part of the order that a bucket covers, and where each of its keys ends.
func (s *sorter[Position, _]) sortBucket(b *blocks, bucket int) {
	next, order := s.offsets[1:][bucket<<b.shift:min((bucket+1)<<b.shift, s.keyCount)], s.order
	clear(next)
	var first Position
	for block := range b.count {
		first += Position(b.boundsOf(block)[bucket])
		countEntries(next, b.run(block, bucket))
	}
	warm(order[first:radix.CountsToStarts(next, first)])
	for block := range b.count {
		placeEntries(order, next, b.run(block, bucket), Position(block*blockLength))
	}
}

func countEntries[Position index](counts []Position, entries []entry) {
	for ; len(entries) >= 4; entries = entries[4:] {
		a, b, c, d := &counts[entries[0].low], &counts[entries[1].low], &counts[entries[2].low], &counts[entries[3].low]
		*a++
		*b++
		*c++
		*d++
	}
	for _, e := range entries {
		counts[e.low]++
	}
}

// placeEntries is placeKeys for a block that starts at some position.
func placeEntries[Position index](order, next []Position, entries []entry, start Position) {
	for ; len(entries) >= 4; entries = entries[4:] {
		a, b, c, d := entries[0], entries[1], entries[2], entries[3]
		p, q, r, s := radix.Take(&next[a.low]), radix.Take(&next[b.low]), radix.Take(&next[c.low]), radix.Take(&next[d.low])
		order[p], order[q] = start+Position(a.position), start+Position(b.position)
		order[r], order[s] = start+Position(c.position), start+Position(d.position)
	}
	for _, e := range entries {
		order[radix.Take(&next[e.low])] = start + Position(e.position)
	}
}

// warm brings memory into the cache in order, which is much faster than by scattered writes.
func warm[T any](s []T) { clear(s) }
