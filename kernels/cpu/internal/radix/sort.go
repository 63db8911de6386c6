package radix

import (
	"math"
	"math/bits"
	"slices"
	"unsafe"
)

// No benchmark chose these.
const (
	insertionLength = 20 // the longest leaf without a network
	tinyLength      = 5  // insertion beats a network up to here
	mostDigitBits   = 12 // the counts of a digit stay in the first-level cache
	passBits        = 11 // likewise, for a sort from the last digit
	positionBits    = 8  // number the items of a leaf
)

// worker is what one goroutine sorts with.
type worker[K, P word] struct {
	network *Network
	counts  []P // a stack, with the bins of each digit that is being worked on
	digits  [3][1 << passBits]P
	short   Short

	masks     [filterMasks]uint64
	marked    [filterMasks]group
	unguessed int // the lines to come that are searched without a guess
}

func (w *worker[_, _]) leafLength() int {
	if w.network == nil {
		return insertionLength
	}
	return NetworkLength
}

// sorted returns the first wanted of the items in sorted order, in their own place or in spare. Their keys lie
// from low to high.
func (w *worker[K, P]) sorted(items, spare []item[K, P], wanted int, low, high K) []item[K, P] {
	width := bits.Len64(uint64(high - low))
	passes := (width + passBits - 1) / passBits
	switch spare = spare[:len(items)]; {
	case low == high:
	case len(items) <= w.leafLength():
		w.sortLeaf(spare, items, low, high)
		items = spare
	case (passes <= 2 || passes == 3 && w.network == nil) && 1<<((width-1)/passes) <= len(items):
		items = w.sortFromLastDigit(items, spare, low, (width-1)/passes+1, passes)
	default:
		w.sortBins(items, spare, wanted, low, high)
	}
	return items[:min(wanted, len(items))]
}

// sortFromLastDigit is for keys of up to three digits, which that many passes sort faster than leaves would.
func (w *worker[K, P]) sortFromLastDigit(items, spare []item[K, P], low K, digitBits, passes int) []item[K, P] {
	for pass := range passes {
		clear(w.digits[pass][:1<<digitBits])
	}
	countDigits(&w.digits, items, low, uint(digitBits), passes)
	for pass := range passes {
		CountsToStarts(w.digits[pass][:1<<digitBits], 0)
		moveByDigit(spare, items, &w.digits[pass], low, uint(pass*digitBits), 1<<digitBits-1)
		items, spare = spare, items
	}
	return items
}

func countDigits[K, P word](counts *[3][1 << passBits]P, items []item[K, P], low K, digitBits uint, passes int) {
	mask := (uint64(1)<<(digitBits&63) - 1) % (1 << passBits)
	for i := range items {
		rest := uint64(items[i].key - low)
		if counts[0][rest&mask]++; passes > 1 {
			rest >>= digitBits & 63
			if counts[1][rest&mask]++; passes > 2 {
				counts[2][rest>>(digitBits&63)&mask]++
			}
		}
	}
}

func moveByDigit[K, P word](to, items []item[K, P], next *[1 << passBits]P, low K, shift uint, mask uint64) {
	mask %= 1 << passBits
	for _, it := range items {
		to[Take(&next[uint64(it.key-low)>>(shift&63)&mask])] = it
	}
}

// sortBins deals the items into spare by their first digit, and sorts the bins back.
func (w *worker[K, P]) sortBins(items, spare []item[K, P], wanted int, low, high K) {
	digitBits := min(bits.Len(uint(len(items)-1)), mostDigitBits)
	if w.network != nil {
		digitBits--
	}
	shift := uint(max(bits.Len64(uint64(high-low))-digitBits, 0)) & 63
	bins, below := int((high-low)>>shift)+1, len(w.counts)
	w.counts = slices.Grow(w.counts, bins)[:below+bins]
	ends := w.counts[below:]
	deal(spare, items, ends, low, shift)

	leaf, end := P(w.leafLength()), P(0)
	for bin := 0; int(end) < min(wanted, len(items)); {
		first := end
		for ends[bin] == first {
			bin++
		}
		firstBin := bin
		for bin++; bin < bins && ends[bin]-first <= leaf; {
			bin++
		}
		end = ends[bin-1]
		if group := spare[first:end]; end-first <= leaf {
			w.sortLeaf(items[first:end], group, low+K(firstBin)<<shift, low+min(K(bin)<<shift-1, high-low))
		} else {
			least, greatest := keyRange(group)
			copy(items[first:end], w.sorted(group, items[first:end], wanted-int(first), least, greatest))
		}
	}
	w.counts = w.counts[:below]
}

// deal is a counting sort by one digit. It leaves where each bin ends.
func deal[K, P word](to, items []item[K, P], ends []P, low K, shift uint) {
	shift &= 63
	clear(ends)
	for i := range items {
		ends[uint64(items[i].key-low)>>shift]++
	}
	CountsToStarts(ends, 0)
	for _, it := range items {
		to[Take(&ends[uint64(it.key-low)>>shift])] = it
	}
}

// CountsToStarts lays runs of the given lengths side by side from place on, and returns their end.
func CountsToStarts[T word | int32 | int64 | uint16](counts []T, place T) T {
	for i, count := range counts {
		counts[i], place = place, place+count
	}
	return place
}

// Take returns the next place of a run, and moves on.
func Take[T word | int32 | int64 | uint16](next *T) T {
	place := *next
	*next = place + 1
	return place
}

// sortLeaf gives the network a word for each item: the first 24 bits of its key in the leaf's range, and its place.
// Items that those bits do not tell apart may then be out of order, and are sorted again in their narrower range.
func (w *worker[K, P]) sortLeaf(to, items []item[K, P], low, high K) {
	count := len(items)
	if w.network == nil || count <= tinyLength {
		insert(to, items)
		return
	}
	shift := uint(max(bits.Len64(uint64(high-low))-(32-positionBits), 0)) & 63
	pack(w.short.Words[:count], items, low, shift)
	padding := w.short.Words[count:max(1<<bits.Len(uint(count-1)), 16)]
	copy(padding, greatestWords)
	w.network.Sort(&w.short.Words, count)
	if inOrder := permute(to, items, w.short.Words[:count]); inOrder {
		return
	}
	for i := 1; i < count; i++ {
		if to[i].key >= to[i-1].key {
			continue
		}
		first, prefix := i-1, (to[i].key-low)>>shift
		for first > 0 && (to[first-1].key-low)>>shift == prefix {
			first--
		}
		for i+1 < count && (to[i+1].key-low)>>shift == prefix {
			i++
		}
		tied := items[:copy(items, to[first:i+1])]
		least, greatest := keyRange(tied)
		w.sortLeaf(to[first:i+1], tied, least, greatest)
	}
}

// sortShort is sortLeaf for 32-bit values that are no items yet, whose keys and words the vector code makes too.
// It writes the first len(to), and reports whether the words have sufficed to find those.
func (w *worker[K, P]) sortShort(c coding[K], to []item[K, P], values []K, first int) (inOrder bool) {
	s := &w.short
	w.network.SortValues(s, unsafe.Pointer(&values[0]), len(values), uint32(c.flip), uint32(c.infinity))
	var previous uint32
	for i, word := range s.Words[:len(to)] {
		key := s.Keys[uint8(word)]
		if key < previous {
			return false
		}
		to[i], previous = item[K, P]{K(key), P(first) + P(uint8(word))}, key
	}
	for _, word := range s.Words[len(to):len(values)] {
		if (word^s.Words[len(to)-1])>>positionBits != 0 {
			break
		}
		if s.Keys[uint8(word)] < previous {
			return false
		}
	}
	return true
}

var greatestWords = slices.Repeat([]uint32{math.MaxUint32}, NetworkLength)

func pack[K, P word](words []uint32, items []item[K, P], low K, shift uint) {
	words, shift = words[:len(items)], shift&63
	for i := range items {
		words[i] = uint32(uint64(items[i].key-low)>>shift)<<positionBits | uint32(i)
	}
}

// permute moves the items to the places of their words, and reports whether their keys then ascend.
func permute[K, P word](to, items []item[K, P], words []uint32) (inOrder bool) {
	to, inOrder = to[:len(words)], true
	var previous K
	for i, w := range words {
		it := items[uint8(w)]
		if it.key < previous {
			inOrder = false
		}
		to[i], previous = it, it.key
	}
	return inOrder
}

func insert[K, P word](to, items []item[K, P]) {
	to = to[:len(items)]
	for i, it := range items {
		for ; i > 0 && to[i-1].key > it.key; i-- {
			to[i] = to[i-1]
		}
		to[i] = it
	}
}
