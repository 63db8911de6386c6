package portable

import (
	"unsafe"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// scan adds the kernel's scan and its stores to s, the innermost parallel loop. It has the three ways of a fold.
func (c *compiler) scan(s *scope) {
	d := c.overRows(s)
	earlier, start := c.newSet(d.Reduction, 2*tileLength), c.startOfScan()
	c.startAt(s, d, earlier, func(*kernel.Accumulator) *kernel.Node { return start })
	switch {
	case c.goesDown(d):
		c.scanDown(s, d, earlier)
	case c.takesTurns(d):
		c.scanInTurn(s, d, earlier)
	default:
		c.scanAcross(s, d, earlier)
	}
}

// startOfScan returns what a line's total begins as. Where the planner has cut a line, it combines every result with the
// total of the earlier parts. That is taken out of the store, since beginning with it costs nothing.
func (c *compiler) startOfScan() *kernel.Node {
	a, stored := c.Reduction.Accumulators[0], c.Stores[0].Value
	if len(c.Stores) > 1 || !a.Combine.IsPlain() || stored.Op != a.Combine.Op || !stored.Args[1].IsVar(kernel.Acc) ||
		stored.Args[0].Vars&kernel.SetOf(kernel.Row, kernel.Acc) != 0 {
		return a.Identity
	}
	c.Stores[0].Value = stored.Args[1]
	return stored.Args[0]
}

func (c *compiler) scanAcross(s *scope, d *fold, totals set) {
	running, identities := c.newSet(d.Reduction, tileLength), c.evalSet(s, d.Reduction, d.items, identityOf)
	exclusive := d.Running == kernel.Exclusive
	c.flatten(s, d.items, d.v, d.bounds, func(body *scope) {
		l := body.level
		terms := c.evalSet(body, d.Reduction, l, termOf)
		if loops := loopsOf(d.Reduction); loops != nil {
			c.ways = append(c.ways, "scans across")
			body.add(l, func(f *nest.Frame, _ int) {
				loops[0].scan(running[0].in(f), totals[0].in(f), terms[0].in(f), identities[0].in(f), l.runs(f), exclusive)
			})
		} else {
			c.ways = append(c.ways, "scans by doubling")
			m, work := c.newMerger(body, d.Reduction), totals.from(tileLength)
			body.add(l, func(f *nest.Frame, n int) {
				work.assign(f, terms, n)
				m.scan(f, totals, l.runs(f))
				handOut(running[0].in(f), totals[0].in(f), totals[0].size, l.runs(f), exclusive)
			})
		}
		body.bind(kernel.Acc, running.values(l)...)
		c.store(body)
	})
}

// handOut takes the work of merger.scan to the running totals, and leaves the last of each run as the total of its item.
func handOut(dst, work unsafe.Pointer, size int, r *runs, exclusive bool) {
	running, all := lanes[byte](dst, r.lanes()*size), lanes[byte](work, 2*tileLength*size)
	scanned := all[tileLength*size:]
	for k, length := range r.lengths() {
		total, bytes, skip := all[(r.firstItem+k)*size:][:size], int(length)*size, 0
		if exclusive {
			skip = copy(running, total)
		}
		copy(running[skip:bytes], scanned)
		copy(total, scanned[bytes-size:])
		running, scanned = running[bytes:], scanned[bytes:]
	}
}

func (c *compiler) scanInTurn(s *scope, d *fold, earlier set) {
	c.ways = append(c.ways, "scans in turn")
	running, combine := c.newSet(d.Reduction, tileLength), c.combiner(s, d.Reduction)
	recent, endBlock := c.blocksOf(s, d, earlier)
	body := c.turnScope(s, d.items, d.v)
	if d.Running == kernel.Inclusive {
		c.addRow(body, d.Reduction, recent)
	}
	body.add(d.items, func(f *nest.Frame, n int) { combine(f, running, earlier, recent, n) })
	if d.Running == kernel.Exclusive {
		c.addRow(body, d.Reduction, recent)
	}
	body.bind(kernel.Acc, running.values(d.items)...)
	c.store(body)
	s.add(d.items, func(f *nest.Frame, n int) {
		for first, end := d.bounds.at(f); first < end; first += nest.BlockLength {
			body.inTurn(f, first, min(first+nest.BlockLength, end))
			endBlock(f, n)
		}
	})
}
