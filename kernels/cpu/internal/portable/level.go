package portable

import (
	"math"
	"unsafe"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// level is a loop that is laid along the lanes.
type level struct {
	parent *level // whose lanes are its items
	v      kernel.Var
	state  slot // of its runs
}

func (l *level) isTop() bool { return l.parent == nil }

func (l *level) runs(f *nest.Frame) *runs { return (*runs)(l.state.in(f)) }

// runs describes the current tile of a level: a run for each of some consecutive items. An item's range is cut only
// at multiples of tileLength from its own start, so its runs do not depend on its neighbours, and nor does its fold.
type runs struct {
	total     [1]int32 // the length of all runs together
	abut      bool     // whether the variable of each run goes on from that of the one before
	firstItem int
	count     int
	length    [tileLength]int32
	start     [tileLength]int64 // the first value of the variable

	// Each load or store notes here where its runs begin in memory, or that they are joined into one.
	offset [tileLength]int64
	joined bool
}

func (r *runs) lanes() int { return int(r.total[0]) }

func (r *runs) lengths() []int32 { return r.length[:r.count] }

func (r *runs) setOne(item int, start int64, length int32) {
	r.total[0], r.abut, r.firstItem, r.count, r.start[0], r.length[0] = length, true, item, 1, start, length
}

// span is the range of a loop. It is ragged if it differs from item to item.
type span struct{ first, end value }

func (s span) ragged() bool { return !s.first.level.isTop() || !s.end.level.isTop() }

func (s span) at(f *nest.Frame) (first, end int64) { return *s.first.int64(f), *s.end.int64(f) }

// frameRange returns the range of v that the scheduler gives to a call. Its words follow the parameters.
func (c *compiler) frameRange(v kernel.Var) span {
	first, end := c.builder.Param(dtype.Int64, c.Range(v)), c.builder.Param(dtype.Int64, c.Range(v)+1)
	return span{c.eval(c.root, first), c.eval(c.root, end)}
}

func (c *compiler) newLevel(items *level, v kernel.Var) *level {
	return &level{parent: items, v: v, state: c.reserve(int(unsafe.Sizeof(runs{})))}
}

// levelScope opens the body of a loop over v, for each lane of items.
func (c *compiler) levelScope(s *scope, items *level, v kernel.Var) *scope {
	body := &scope{parent: s, level: c.newLevel(items, v)}
	body.bind(v, value{level: body.level})
	return body
}

// flatten adds to s a loop over v for each lane of items. fill adds the steps of its body.
func (c *compiler) flatten(s *scope, items *level, v kernel.Var, bounds span, fill func(body *scope)) {
	if bounds.ragged() {
		first, end := c.spread(s, bounds.first, c.root, dtype.Int64), c.spread(s, bounds.end, c.root, dtype.Int64)
		body := c.levelScope(s, items, v)
		body.guarded = true
		fill(body)
		s.add(items, func(f *nest.Frame, n int) {
			body.overRanges(f, 0, first.int64s(f)[:n], end.int64s(f)[:n], 0, math.MaxInt64)
		})
		return
	}
	body := c.levelScope(c.unlessEmpty(s, items, v), items, v)
	fill(body)
	s.add(items, func(f *nest.Frame, n int) {
		if first, end := bounds.at(f); first < end {
			if body.parent != s {
				body.parent.run(f)
			}
			body.overRange(f, n, first, end)
		}
	})
}

// unlessEmpty returns the scope for the loads that a loop over v need make only once, and may not make if it is empty.
func (c *compiler) unlessEmpty(s *scope, items *level, v kernel.Var) *scope {
	if v < kernel.Row {
		return s
	}
	return &scope{parent: s, level: items, guarded: true}
}

// overRange runs s, the body of a level, over one range for all items. The range is not empty.
func (s *scope) overRange(f *nest.Frame, items int, first, end int64) {
	r := s.level.runs(f)
	if items == 1 || end-first > tileLength/2 {
		for item := range items {
			for start := first; start < end; start += tileLength {
				r.setOne(item, start, int32(min(end-start, tileLength)))
				s.run(f)
			}
		}
		return
	}
	length := int32(end - first)
	most := min(int(tileLength/length), items)
	for k := range most {
		r.start[k], r.length[k] = first, length
	}
	for r.abut, r.firstItem = false, 0; r.firstItem < items; r.firstItem += most {
		r.count = min(most, items-r.firstItem)
		r.total[0] = int32(r.count) * length
		s.run(f)
	}
}

// overRanges runs s, the body of a level, over a range for each item from firstItem on. It skips some values
// at the start of each and takes only so many, and reports whether any are left.
func (s *scope) overRanges(f *nest.Frame, firstItem int, firsts, ends []int64, skip, most int64) (more bool) {
	r := s.level.runs(f)
	for item, done := 0, int64(0); item < len(firsts); {
		first := firsts[item] + skip + done
		left := ends[item] - first
		if r.firstItem = firstItem + item; min(left, most-done) > tileLength || done > 0 {
			taken := min(left, most-done, tileLength)
			r.setOne(r.firstItem, first, int32(taken))
			if done += taken; taken == left || done == most {
				item, done, more = item+1, 0, more || taken < left
			}
		} else {
			more = r.pack(firsts[item:], ends[item:], skip, most) || more
			item += r.count
		}
		if r.lanes() > 0 {
			s.run(f)
		}
	}
	return more
}

// pack takes as many whole ranges as fit a tile, with skip, most and the result as for overRanges.
func (r *runs) pack(firsts, ends []int64, skip, most int64) (more bool) {
	count, total, next, gaps := 0, int64(0), firsts[0]+skip, int64(0)
	for ends = ends[:len(firsts)]; count < len(firsts); count++ {
		first := firsts[count] + skip
		length := max(ends[count]-first, 0)
		if length > most {
			length, more = most, true
		}
		if total+length > tileLength {
			break
		}
		r.start[count], r.length[count] = first, int32(length)
		total, next, gaps = total+length, first+length, gaps|(first^next)
	}
	r.total[0], r.count, r.abut = int32(total), count, gaps == 0
	return more
}

// countUp writes the variable of a level.
func (r *runs) countUp(dst unsafe.Pointer) {
	lengths, lane := r.lengths(), int64(0)
	if r.abut {
		lengths = r.total[:]
	}
	for k, length := range lengths {
		for shift, end := r.start[k]-lane, lane+int64(length); lane < end; lane++ {
			*element[int64](dst, lane) = lane + shift
		}
	}
}

// spreadItems repeats the element of each item along its run.
func spreadItems[T any](dst, items unsafe.Pointer, r *runs) {
	values, lane := lanes[T](items, r.firstItem+r.count)[r.firstItem:], int64(0)
	for k, length := range r.length[:len(values)] {
		if length >= longRun {
			fill(lanes[T](unsafe.Pointer(element[T](dst, lane)), int(length)), values[k])
			lane += int64(length)
			continue
		}
		for v, end := values[k], lane+int64(length); lane < end; lane++ {
			*element[T](dst, lane) = v
		}
	}
}

// turnScope opens the body of a loop over v that runs in turn, on the lanes of a level.
func (c *compiler) turnScope(s *scope, l *level, v kernel.Var) *scope {
	body := &scope{parent: s, level: l, guarded: v < kernel.Row}
	counter := c.allocate(dtype.Int64, c.root.level)
	body.counter = counter.slot
	body.bind(v, counter)
	return body
}

// inTurn runs s, which turnScope opened, over a range.
func (s *scope) inTurn(f *nest.Frame, first, end int64) {
	for counter := s.counter.int64(f); first < end; first++ {
		*counter = first
		s.run(f)
	}
}
