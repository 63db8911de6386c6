package portable

import (
	"unsafe"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// scan adds the kernel's scan and its stores to s, the innermost parallel loop. Like a fold, it runs across or in turn.
func (c *compiler) scan(s *scope) {
	d := c.overRows(s)
	if c.takesTurns(d) {
		c.scanInTurn(s, d)
	} else {
		c.scanAcross(s, d)
	}
}

func (c *compiler) scanAcross(s *scope, d *fold) {
	totals, running := c.newSet(d.Reduction, 2*tileLength), c.newSet(d.Reduction, tileLength)
	identities, exclusive := c.startAtIdentities(s, d, totals), d.Running == kernel.Exclusive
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

func (c *compiler) scanInTurn(s *scope, d *fold) {
	c.ways = append(c.ways, "scans in turn")
	// earlier is the fold of the blocks of rows that have ended, and recent that of the rows since.
	earlier, recent, running := c.newSet(d.Reduction, tileLength), c.newSet(d.Reduction, tileLength), c.newSet(d.Reduction, tileLength)
	identities, combine := c.startAtIdentities(s, d, earlier), c.combiner(s, d.Reduction)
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
			recent.assign(f, identities, n)
			body.inTurn(f, first, min(first+nest.BlockLength, end))
			combine(f, earlier, earlier, recent, n)
		}
	})
}
