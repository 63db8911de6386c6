package portable

import (
	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// A fold takes one of three ways, by the classes of its widths alone, since each rounds differently:
//
//	across   its loop is a level, and each run is folded into its item; for long rows, and for segments of numbers
//	in turn  each row is added to all lanes; for columns, and for rows of a few elements
//	down     the rows are a level, and the last parallel loop another within it; for short rows, and for segments of rows

// bench/floor chose these.
const (
	mostTurns   = 4  // of a fold that runs in turn although its terms lie side by side
	fewestLanes = 24 // that repay a turn

	fewestColumns, mostColumns = 9, 64 // of rows that are taken down, unless they are in segments
)

// fold is a reduction or an ir.Loop, for each lane of items.
type fold struct {
	*kernel.Reduction
	items  *level
	v      kernel.Var
	bounds span
	count  kernel.Class
}

// reduction adds the kernel's reduction to s, the innermost parallel loop.
func (c *compiler) reduction(s *scope) []value {
	d := c.overRows(s)
	if segments := d.Segments; segments != nil {
		segment := c.builder.Var(dtype.Int64, kernel.Var(segments.Dim))
		first := c.builder.Load(dtype.Int64, segments.Offsets, segment)
		end := c.builder.Load(dtype.Int64, segments.Offsets, c.builder.Op(ir.Add, segment, c.builder.Int(dtype.Int64, 1)))
		d.bounds = span{c.eval(s, first), c.eval(s, end)}
	}
	if c.goesDown(d) {
		return c.foldDown(s, d).values(s.level)
	}
	return c.fold(s, d)
}

// goesDown reports whether the terms of the kernel's reduction are best taken several rows at a time.
func (c *compiler) goesDown(d *fold) bool {
	if c.Lane != d.items.v || c.Scalar || loopsOf(d.Reduction) == nil {
		return false
	}
	if d.Segments != nil {
		return d.bounds.first.level != d.items
	}
	return c.Class.Bounded() && fewestColumns <= c.Class.Most && c.Class.Most <= mostColumns &&
		d.walksColumns() && !kernel.Holds(kernel.IsLoop, d.Terms()...)
}

func (c *compiler) overRows(s *scope) *fold {
	d := &fold{Reduction: c.Reduction, items: s.level, v: kernel.Row, bounds: c.frameRange(kernel.Row)}
	if c.Lane == kernel.Row {
		d.count = c.Class
	}
	return d
}

// loop adds an ir.Loop to s, for each lane of l.
func (c *compiler) loop(s *scope, n *kernel.Node, l *level) value {
	r := &kernel.Reduction{Accumulators: []kernel.Accumulator{{Term: n.Args[0], Identity: n.Args[2], Combine: n.Args[3]}}}
	return c.fold(s, &fold{r, l, kernel.Var(n.Bits), span{c.zero(), c.eval(s, n.Args[1])}, nest.ClassOf(n.Args[1])})[0]
}

func (c *compiler) fold(s *scope, d *fold) []value {
	if c.takesTurns(d) {
		return c.foldInTurn(s, d).values(d.items)
	}
	return c.foldAcross(s, d).values(d.items)
}

// takesTurns reports whether a fold had better keep the lanes of its items.
func (c *compiler) takesTurns(d *fold) bool {
	switch {
	case d.bounds.ragged() || d.items.isTop():
		return false
	case d.count.Bounded() && d.count.Most <= mostTurns:
		return true
	case d.v == kernel.Row && c.Lane == kernel.Row || c.Lane == d.items.v && c.Class.Bounded() && c.Class.Most < fewestLanes:
		return false
	case d.v == kernel.Row && loopsOf(d.Reduction) == nil && !c.findsPosition(d.Reduction):
		return true
	}
	return d.walksColumns()
}

// walksColumns reports whether the terms read an operand in which the items lie side by side, and the rows do not.
func (d *fold) walksColumns() bool {
	return kernel.Holds(func(n *kernel.Node) bool {
		return n.Op == ir.Load && n.Args[0].AccessAlong(d.v) == kernel.Scattered && n.Args[0].AccessAlong(d.items.v) == kernel.Contiguous
	}, d.Terms()...)
}

// startAtIdentities adds to s the setting of some totals.
func (c *compiler) startAtIdentities(s *scope, d *fold, totals set) (identities set) {
	identities = c.evalSet(s, d.Reduction, d.items, identityOf)
	s.add(d.items, func(f *nest.Frame, n int) { totals.assign(f, identities, n) })
	return identities
}

func (c *compiler) foldAcross(s *scope, d *fold) (totals set) {
	totals = c.newSet(d.Reduction, 2*tileLength)
	c.startAtIdentities(s, d, totals)
	c.flatten(s, d.items, d.v, d.bounds, func(body *scope) {
		l := body.level
		terms := c.evalSet(body, d.Reduction, l, termOf)
		switch all := loopsOf(d.Reduction); {
		case all != nil:
			c.ways = append(c.ways, "folds across")
			for i, loops := range all {
				body.add(l, func(f *nest.Frame, _ int) { loops.fold(totals[i].in(f), terms[i].in(f), l.runs(f)) })
			}
		case c.findsPosition(d.Reduction):
			c.ways = append(c.ways, "finds positions across")
			best := d.Accumulators[0].Combine
			find := byType[best.Type].folds[best.Op].foldWithPosition[terms[1].size]
			body.add(l, func(f *nest.Frame, _ int) {
				find(totals[0].in(f), totals[1].in(f), terms[0].in(f), terms[1].in(f), l.runs(f))
			})
		default:
			c.ways = append(c.ways, "halves across")
			m, work := c.newMerger(body, d.Reduction), totals.from(tileLength)
			body.add(l, func(f *nest.Frame, n int) {
				work.assign(f, terms, n)
				m.fold(f, totals, l.runs(f))
			})
		}
	})
	return totals
}

func (c *compiler) foldInTurn(s *scope, d *fold) (recent set) {
	c.ways = append(c.ways, "folds in turn")
	recent, earlier := c.newSet(d.Reduction, tileLength), c.newSet(d.Reduction, tileLength)
	identities, combine, rounds := c.startAtIdentities(s, d, recent), c.combiner(s, d.Reduction), d.Rounds()
	body := c.turnScope(c.unlessEmpty(s, d.items, d.v), d.items, d.v)
	c.addRow(body, d.Reduction, recent)
	s.add(d.items, func(f *nest.Frame, n int) {
		first, end := d.bounds.at(f)
		if first >= end {
			return
		}
		if body.parent.run(f); !rounds || end-first <= nest.BlockLength {
			body.inTurn(f, first, end)
			return
		}
		earlier.assign(f, identities, n)
		for ; end-first > nest.BlockLength; first += nest.BlockLength {
			body.inTurn(f, first, first+nest.BlockLength)
			combine(f, earlier, earlier, recent, n)
			recent.assign(f, identities, n)
		}
		body.inTurn(f, first, end)
		combine(f, recent, earlier, recent, n)
	})
	return recent
}

// addRow adds to s, the body of a loop that runs in turn, the steps that combine its terms with some totals.
func (c *compiler) addRow(s *scope, r *kernel.Reduction, totals set) {
	l := s.level
	if isPlain(r) {
		for i, a := range r.Accumulators {
			if total := totals[i].slot; a.Combine.IsSum() && a.Term.Op == ir.Mul {
				factors := [3]slot{c.evalAt(s, a.Term.Args[0], l), c.evalAt(s, a.Term.Args[1], l), total}
				s.add(l, apply(byType[a.Term.Type].arithmetic[ir.FMA], total, factors))
			} else {
				s.add(l, apply(c.operation(a.Combine), total, [3]slot{total, c.evalAt(s, a.Term, l)}))
			}
		}
		return
	}
	step := &scope{parent: s, level: l}
	step.bind(kernel.Left, totals.values(l)...)
	step.bind(kernel.Right, c.evalSet(s, r, l, termOf).values(l)...)
	results := c.evalSet(step, r, l, (*kernel.Accumulator).Stepping)
	s.add(l, func(f *nest.Frame, n int) {
		step.run(f)
		totals.assign(f, results, n)
	})
}

// foldDown adds to s the fold for the segments and the columns that the tile of s covers.
// Where there are no segments, each item of s stands for one that holds all rows.
func (c *compiler) foldDown(s *scope, d *fold) (totals set) {
	c.ways = append(c.ways, "folds down")
	points, segments := s.level, s.level.parent
	outside := s.at(segments)
	first, end := c.spread(outside, d.bounds.first, c.root, dtype.Int64), c.spread(outside, d.bounds.end, c.root, dtype.Int64)
	rows := c.levelScope(outside, segments, kernel.Row)
	rows.guarded = true
	columns := c.levelScope(rows, rows.level, points.v)

	// The first block of a segment is added to its totals, and each later one to recent. They lie side by side.
	totals = c.newSet(d.Reduction, 2*tileLength)
	recent, origins, block := totals.from(tileLength), c.allocate(dtype.Int64, segments), c.allocate(dtype.Int64, c.root.level)
	at := &address{
		level: columns.level, uniform: block.slot, outer: c.spread(rows, origins, rows, dtype.Int64), hasOuter: true,
		stride: c.eval(c.root, c.builder.Int(dtype.Int64, 1)).slot,
	}
	terms := c.evalSet(columns, d.Reduction, columns.level, termOf)
	for i, loops := range loopsOf(d.Reduction) {
		columns.add(columns.level, func(f *nest.Frame, _ int) { loops.update(terms[i].in(f), at.locate(f, totals[i].in(f))) })
	}
	rows.add(rows.level, func(f *nest.Frame, n int) {
		r := points.runs(f) // whose runs are all alike
		columns.overRange(f, n, r.start[0], r.start[0]+int64(r.length[0]))
	})

	identities, combine := c.startAtIdentities(s, d, totals), c.combiner(s, d.Reduction)
	s.add(points, func(f *nest.Frame, n int) {
		r := points.runs(f)
		for k := range r.count {
			origins.int64s(f)[r.firstItem+k] = int64(k)*int64(r.length[0]) - r.start[0]
		}
		firsts, ends := first.int64s(f)[r.firstItem:][:r.count], end.int64s(f)[r.firstItem:][:r.count]
		*block.int64(f) = 0
		more := rows.overRanges(f, r.firstItem, firsts, ends, 0, nest.BlockLength)
		*block.int64(f) = tileLength
		for skip := int64(nest.BlockLength); more; skip += nest.BlockLength {
			recent.assign(f, identities, n)
			more = rows.overRanges(f, r.firstItem, firsts, ends, skip, nest.BlockLength)
			combine(f, totals, totals, recent, n)
		}
	})
	return totals
}
