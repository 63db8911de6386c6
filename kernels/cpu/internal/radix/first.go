package radix

import (
	"math"
	"math/bits"
	"unsafe"
)

// The top-k row of bench/compare chose these.
const (
	// A threshold is guessed for a stretch that is worth a sample, and stays in the cache.
	shortestStretch, longestStretch = 1 << 12, 1 << 16
	// sampledPart is the part of a stretch, as a denominator, from which a threshold for all of it is guessed.
	sampledPart = 16
	// A guess saves more than its sample costs from this k on, in a stretch of so many times k.
	leastGuessed, stretchPerGuessed = 8, 32
	// patience is how many lines go without a guess once one has failed. They are likely to be sorted or tied as well.
	patience = 15
)

// roomFor returns how many candidates for the first k are collected before they are sorted and cut back to k.
func roomFor(k int) int {
	return max(min(max(1<<bits.Len(uint(3*k)), 32), NetworkLength), 2*k)
}

// search finds the first k items of a line. Once it has k candidates, only a value that sorts before the last of
// them can take a place. Few do, so most of the line meets nothing but the filter.
type search[K, P word] struct {
	*job[K, P]
	w            *worker[K, P]
	line         []K
	k            int
	items, spare []item[K, P]
	count        int        // of candidates
	low          K          // none has a lesser key
	last         item[K, P] // a new one must sort before this
}

// firstOf returns the first K items, in sorted order, of the values of a line from start on.
func (j *job[K, P]) firstOf(w *worker[K, P], room []item[K, P], line []K, start int) []item[K, P] {
	s := search[K, P]{job: j, w: w, line: line, k: j.K, items: room[:j.room], spare: room[j.room:]}
	if end := min(len(line), start+longestStretch); s.mayGuess(end - start) {
		if s.guess(start, end) {
			s.scan(end, len(line), end-start)
			return s.best()
		}
		w.unguessed = patience + 1
	}
	w.unguessed = max(w.unguessed-1, 0)
	return s.from(start, len(line))
}

func (s *search[K, P]) mayGuess(stretch int) bool {
	return s.k >= leastGuessed && stretch >= max(shortestStretch, stretchPerGuessed*s.k) && s.w.unguessed == 0
}

// guess searches a stretch under the threshold of a sample, which few more than k values should pass. That spares
// the many candidates that only lead for a while. If too few pass, the stretch is still in the cache for another search.
func (s *search[K, P]) guess(start, end int) (found bool) {
	expected := float64(s.k) / sampledPart
	sample := *s
	sample.k = int(expected+2.5*math.Sqrt(expected)) + 2 // which fails in under 1% of shuffled lines
	sample.items = s.items[:min(roomFor(sample.k), len(s.items))]
	s.last = sample.from(start, start+(end-start)/sampledPart)[sample.k-1]
	s.low = s.last.key
	s.scan(start, end, end-start)
	return s.count >= s.k
}

// from returns the first k items of a stretch, with no guess.
func (s *search[K, P]) from(start, end int) []item[K, P] {
	next := min(start+NetworkLength, end)
	best := s.items[:min(s.k, next-start)]
	vectors := s.w.network != nil && unsafe.Sizeof(s.low) == 4 && (next == end || len(s.items) <= NetworkLength) && next-start > tinyLength
	if !vectors || !s.w.sortShort(s.coding, best, s.line[start:next], start) {
		next = min(start+len(s.items), end)
		low, high := encode(s.coding, s.items, s.line[start:next], start)
		best = s.w.sorted(s.items[:next-start], s.spare, s.k, low, high)
	}
	if next == end {
		return best
	}
	s.count, s.low, s.last = copy(s.items, best), best[0].key, best[s.k-1]
	if s.scan(next, end, next-start); s.count == s.k {
		return s.items[:s.k]
	}
	return s.best()
}

func (s *search[K, P]) best() []item[K, P] {
	return s.w.sorted(s.items[:s.count], s.spare, s.k, s.low, s.last.key)
}

// scan filters the values from next to end. The threshold is as good as that of seen values, and no run is longer,
// so about k pass in each.
func (s *search[K, P]) scan(next, end, seen int) {
	for start := next - seen; next < end; {
		length := min(end-next, (next-start+63)&^63, 64*filterMasks)
		masks := s.w.masks[:(length+63)/64]
		s.mark(masks, s.line[next:next+length], &s.line[s.last.position])
		s.admit(listMarked(s.w.marked[:], masks, next))
		next += length
	}
}

// admit makes candidates of the marked values that still sort early enough.
func (s *search[K, P]) admit(groups []group) {
	line, items, coding, count, low := s.line, s.items, s.coding, s.count, s.low
	for _, g := range groups {
		for mask := g.mask; mask != 0; mask &= mask - 1 {
			position := g.first + bits.TrailingZeros64(mask)
			key := coding.key(line[position])
			if items[count] = (item[K, P]{key, P(position)}); key < s.last.key {
				count++
			}
			if low = min(low, key); count == len(items) {
				count = copy(items, s.w.sorted(items, s.spare, s.k, low, s.last.key))
				s.last = items[count-1]
			}
		}
	}
	s.count, s.low = count, low
}
