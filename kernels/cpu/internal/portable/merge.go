package portable

import (
	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// merger evaluates any combination, for many pairs at once. The work that it is given has two tiles for each
// accumulator: the total of each item, and then the term of each lane.
type merger struct {
	body          *scope
	x, y, results set
	movers        []mover
	left, right   slot // of the runs that are paired, lane by lane
}

func (c *compiler) newMerger(s *scope, r *kernel.Reduction) *merger {
	l := c.newLevel(c.root.level, nest.NoLane)
	m := &merger{body: &scope{parent: s, level: l}, x: c.newSet(r, tileLength), y: c.newSet(r, tileLength)}
	m.left, m.right = l.state, c.newLevel(l, nest.NoLane).state
	m.body.bind(kernel.Left, m.x.values(l)...)
	m.body.bind(kernel.Right, m.y.values(l)...)
	m.results = c.evalSet(m.body, r, l, combineOf)
	for _, a := range r.Accumulators {
		m.movers = append(m.movers, moverFor(a.Identity.Type, a.Identity.Type))
	}
	return m
}

// pairing says which n lanes of the work are combined with which, for a run that has some lanes from first on.
type pairing func(item, first, length int64) (left, right, n int64)

// merge combines the pairs of all runs, and writes each result over its left or its right. It reports whether there were any.
func (m *merger) merge(f *nest.Frame, work set, r *runs, over slot, pairs pairing) bool {
	left, right := (*runs)(m.left.in(f)), (*runs)(m.right.in(f))
	count, total, first := 0, int64(0), int64(tileLength)
	for k, length := range r.lengths() {
		if x, y, n := pairs(int64(r.firstItem+k), first, int64(length)); n > 0 {
			left.offset[count], right.offset[count], left.length[count], right.length[count] = x, y, int32(n), int32(n)
			count, total = count+1, total+n
		}
		first += int64(length)
	}
	if count == 0 {
		return false
	}
	left.total[0], left.count, right.count, left.joined, right.joined = int32(total), count, count, false, false
	for i, mover := range m.movers {
		mover.load(m.x[i].in(f), places{work[i].in(f), nil, 1, left})
		mover.load(m.y[i].in(f), places{work[i].in(f), nil, 1, right})
	}
	m.body.run(f)
	for i, mover := range m.movers {
		mover.store(m.results[i].in(f), places{work[i].in(f), nil, 1, (*runs)(over.in(f))})
	}
	return true
}

// withTotal pairs the total of an item with the first lane of its run.
func withTotal(item, first, length int64) (left, right, n int64) { return item, first, min(length, 1) }

// fold adds each run to the total of its item. It halves all runs together, the upper half onto the lower.
func (m *merger) fold(f *nest.Frame, work set, r *runs) {
	round := 0
	halves := func(_, first, length int64) (left, right, n int64) {
		remaining := (length-1)>>round + 1
		return first, first + (remaining+1)/2, remaining / 2
	}
	for m.merge(f, work, r, m.left, halves) {
		round++
	}
	m.merge(f, work, r, m.left, withTotal)
}

// scan turns the terms into running totals, by doubling the distance that each covers.
func (m *merger) scan(f *nest.Frame, work set, r *runs) {
	m.merge(f, work, r, m.right, withTotal)
	distance := int64(1)
	shifted := func(_, first, length int64) (left, right, n int64) { return first, first + distance, length - distance }
	for m.merge(f, work, r, m.right, shifted) {
		distance *= 2
	}
}
