package portable

import (
	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// scanner is a scan, ready to run. Of its fold, it uses the terms, the identities and the combination.
type scanner struct {
	fold
	exclusive bool
	total     set // what the stores read
	blocks    set // the fold of the blocks of rows that have ended
	recent    set // that of the rows since or, along the lanes, of each number of rows of a tile from 0 on

	plain, broadcast operation // plain is the combination, if that is one operation
}

// scan adds the kernel's scan and its stores to s, the innermost parallel loop.
func (c *compiler) scan(s *scope) {
	r, body := c.Reduction, c.loopScope(s, kernel.Row)
	a, t := r.Accumulators[0], r.Accumulators[0].Identity.Type
	d := &scanner{exclusive: r.Running == kernel.Exclusive, total: c.newSet(r, true), blocks: c.newSet(r, true), broadcast: byType[t].broadcast}
	d.recent = c.newSet(r, false)
	c.allocate(t, true) // which follows it, and so makes it one longer than a tile
	d.sizes, d.counter = []int{sizeOf(t)}, body.variable(kernel.Row).slot
	d.identities[0], d.terms[0] = c.evalAs(s, a.Identity, true), c.evalAs(body, a.Term, true)
	if d.combine = c.combiner(s, r, &d.fold); a.Combine.IsPlain() {
		d.plain = c.operation(a.Combine)
	}
	advance, stride := d.addRow, int64(1)
	if c.Lane == kernel.Row {
		advance, stride = d.addTile, tileLength
		if a.Combine.IsSum() {
			sum := runningSums[t]
			advance = func(f *nest.Frame, n int) {
				sum(tiles{dst: d.total[0].in(f), x: d.terms[0].in(f), y: d.blocks[0].in(f), n: n}, d.exclusive)
			}
		}
	}
	body.add(advance, true)
	body.bind(kernel.Acc, value{d.total[0], true})
	c.store(body)

	bounds, along := c.frameRange(kernel.Row), c.Lane == kernel.Row
	s.add(func(f *nest.Frame, n int) {
		d.copy(f, &d.blocks, &d.identities, n)
		d.copy(f, &d.recent, &d.identities, n)
		for row, end := bounds(f); row < end; row += stride {
			if *d.counter.int64(f) = row; along {
				n = int(min(stride, end-row))
			}
			body.steps.run(f, n)
		}
	}, !along)
}

// addRow advances n lines by one row.
func (d *scanner) addRow(f *nest.Frame, n int) {
	if !d.exclusive {
		d.combine(f, d.recent, d.terms, n)
	}
	d.copy(f, &d.total, &d.blocks, n)
	if d.combine(f, d.total, d.recent, n); d.exclusive {
		d.combine(f, d.recent, d.terms, n)
	}
	if (*d.counter.int64(f)+1)%nest.BlockLength == 0 {
		d.combine(f, d.blocks, d.recent, n)
		d.copy(f, &d.recent, &d.identities, n)
	}
}

// addTile advances one line by a block of n rows.
func (d *scanner) addTile(f *nest.Frame, n int) {
	after := func(rows int) set { return set{d.recent[0] + slot(rows*d.sizes[0])} }
	first := after(1)
	if d.plain != nil { // it goes through the lanes in order, so each reads the result of the one before
		d.plain(tiles{dst: first[0].in(f), x: d.recent[0].in(f), y: d.terms[0].in(f), n: n})
	} else {
		d.copy(f, &first, &d.terms, n)
		for distance := 1; distance < n; distance *= 2 {
			d.combine(f, after(1+distance), first, n-distance)
		}
	}
	if d.exclusive {
		first = d.recent
	}
	d.broadcast(tiles{dst: d.total[0].in(f), x: d.blocks[0].in(f), n: n})
	d.combine(f, d.total, first, n)
	d.combine(f, d.blocks, after(n), 1)
}

var runningSums = map[dtype.Type]func(tiles, bool){
	dtype.Int32: runningSum[int32], dtype.Uint32: runningSum[int32], dtype.Int64: runningSum[int64], dtype.Uint64: runningSum[int64],
	dtype.Float32: runningSum[float32], dtype.Float64: runningSum[float64],
}

// runningSum is addTile for the commonest reducer, with the sum in a register. y is the sum of the earlier blocks.
func runningSum[T dtype.Number](t tiles, exclusive bool) {
	dst, x := unary[T, T](t)
	blocks, recent := *(*T)(t.y), T(0)
	if exclusive {
		for i, term := range x {
			dst[i] = blocks + recent
			recent += term
		}
	} else {
		for i, term := range x {
			recent += term
			dst[i] = blocks + recent
		}
	}
	*(*T)(t.y) = blocks + recent
}
