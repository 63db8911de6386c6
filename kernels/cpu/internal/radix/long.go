package radix

import (
	"math/bits"
	"slices"

	"github.com/skiff/skiff/kernels/cpu/internal/memory"
	"github.com/skiff/skiff/kernels/cpu/internal/workers"
)

// A line that is too long for the cache is first dealt into buckets that are not, by all threads. A bucket is a run
// of the bins of a wide first digit, so that buckets are of about one size even though floats crowd in few bins.
// No benchmark chose these sizes.
const (
	wideDigitBits = 16
	bucketLength  = 1 << 14
	mostBuckets   = 1 << 9 // unless bins are uneven; each is a stream of writes
)

// longLine is one such line.
type longLine[K, P word] struct {
	*job[K, P]
	values []K
	parts  int

	low, high K
	shift     uint
	bucketOf  []uint16 // for each bin
	buckets   []bucket[K]
	next      [][]P // for each part, where its next item of each bucket goes
}

type bucket[K word] struct {
	first, end int
	low, high  K
}

func (j *job[K, P]) sortLongLines() error {
	items, err := memory.TakeSlice[item[K, P]](j.Length)
	if err != nil {
		return err
	}
	defer memory.ReturnSlice(items)
	j.threads = min(j.threads, j.Length/bucketLength)
	for line := range j.Lines {
		l := longLine[K, P]{job: j, parts: min(j.threads, j.Length/cachedLine+1)}
		l.values, _ = j.line(line)
		l.findRange()
		if err := l.planBuckets(); err != nil {
			return err
		}
		l.eachPart(func(part, first int, values []K) { l.deal(items, l.next[part], first, values) })
		if err := l.sortBuckets(items, line); err != nil {
			return err
		}
		j.pad(line, min(j.Length, j.K))
	}
	return nil
}

func (l *longLine[K, _]) eachPart(do func(part, first int, values []K)) {
	length := (len(l.values) + l.parts - 1) / l.parts
	workers.Each(l.threads, l.parts, func(part int) {
		do(part, part*length, l.values[part*length:min((part+1)*length, len(l.values))])
	})
}

func (l *longLine[K, _]) findRange() {
	lows, highs := make([]K, l.parts), make([]K, l.parts)
	l.eachPart(func(part, _ int, values []K) { lows[part], highs[part] = rangeOf(l.coding, values) })
	l.low, l.high = slices.Min(lows), slices.Max(highs)
	digitBits := min(bits.Len(uint(len(l.values)))-5, wideDigitBits)
	l.shift = uint(max(bits.Len64(uint64(l.high-l.low))-digitBits, 0))
}

func rangeOf[K word](c coding[K], values []K) (low, high K) {
	low = ^K(0)
	for _, value := range values {
		key := c.key(value)
		low, high = min(low, key), max(high, key)
	}
	return low, high
}

func (l *longLine[K, P]) count(counts []P, values []K) {
	c, low, shift := l.coding, l.low, l.shift&63
	clear(counts)
	for _, value := range values {
		counts[uint64(c.key(value)-low)>>shift]++
	}
}

func (l *longLine[K, P]) planBuckets() error {
	bins := int((l.high-l.low)>>l.shift) + 1
	counts, err := memory.TakeSlice[P](l.parts * bins)
	if err != nil {
		return err
	}
	defer memory.ReturnSlice(counts)
	l.eachPart(func(part, _ int, values []K) { l.count(counts[part*bins:][:bins], values) })

	l.bucketOf, l.next = make([]uint16, bins), make([][]P, l.parts)
	most, end := max(bucketLength, len(l.values)/mostBuckets), 0
	for bin := range bins {
		total := 0
		for part := range l.parts {
			total += int(counts[part*bins+bin])
		}
		if total == 0 {
			continue
		}
		if len(l.buckets) == 0 || end+total-l.buckets[len(l.buckets)-1].first > most {
			l.buckets = append(l.buckets, bucket[K]{first: end, low: l.low + K(bin)<<l.shift})
			for part := range l.next {
				l.next[part] = append(l.next[part], 0)
			}
		}
		last := len(l.buckets) - 1
		end, l.bucketOf[bin] = end+total, uint16(last)
		l.buckets[last].end, l.buckets[last].high = end, l.low+min(K(bin+1)<<l.shift-1, l.high-l.low)
		for part := range l.parts {
			l.next[part][last] += counts[part*bins+bin]
		}
	}
	var place P
	for i := range l.buckets {
		for _, next := range l.next {
			next[i], place = place, place+next[i]
		}
	}
	return nil
}

func (l *longLine[K, P]) deal(items []item[K, P], next []P, first int, values []K) {
	c, low, shift, bucketOf := l.coding, l.low, l.shift&63, l.bucketOf
	for i, value := range values {
		key := c.key(value)
		items[Take(&next[bucketOf[uint64(key-low)>>shift]])] = item[K, P]{key, P(first + i)}
	}
}

// sortBuckets sorts and writes those that hold results. A worker's own scratch serves all but the crowded ones,
// which get their own, so that all of it together is never much longer than the line.
func (l *longLine[K, P]) sortBuckets(items []item[K, P], line int) (err error) {
	buckets := slices.DeleteFunc(l.buckets, func(b bucket[K]) bool { return b.first >= l.K })
	l.room = max(bucketLength, len(l.values)/max(mostBuckets, 4*l.threads))
	spares, total := make([]int, len(buckets)), 2*l.room*l.threads
	for i, b := range buckets {
		if b.end-b.first > 2*l.room && b.low != b.high {
			spares[i], total = total, total+b.end-b.first
		}
	}
	if l.scratch, err = memory.TakeSlice[item[K, P]](total); err != nil {
		return err
	}
	defer memory.ReturnSlice(l.scratch)
	l.hire()
	workers.Run(l.threads, len(buckets), jobFunc(func(tasks *workers.Tasks) {
		w, room := l.join()
		for i := range tasks.All {
			b, spare := buckets[i], room
			group := items[b.first:b.end]
			if spares[i] > 0 {
				spare = l.scratch[spares[i]:]
				b.low, b.high = keyRange(group)
			} else if b.low == b.high {
				spare = group
			}
			l.write(line, b.first, w.sorted(group, spare, l.K-b.first, b.low, b.high))
		}
	}))
	return nil
}

type jobFunc func(*workers.Tasks)

func (f jobFunc) Work(tasks *workers.Tasks) { f(tasks) }
