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
	case loopsOf(d.Reduction) == nil && !c.findsPosition(d.Reduction) && d.count.Bounded():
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

// startAt adds to s the setting of some totals to a formula, and returns the values of that.
func (c *compiler) startAt(s *scope, d *fold, totals set, formula func(*kernel.Accumulator) *kernel.Node) (starts set) {
	starts = c.evalSet(s, d.Reduction, d.items, formula)
	s.add(d.items, func(f *nest.Frame, n int) { totals.assign(f, starts, n) })
	return starts
}

func (c *compiler) foldAcross(s *scope, d *fold) (totals set) {
	totals = c.newSet(d.Reduction, 2*tileLength)
	c.startAt(s, d, totals, identityOf)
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
			find := positionLoopsOf(d.Reduction).fold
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
	identities, combine, rounds := c.startAt(s, d, recent, identityOf), c.combiner(s, d.Reduction), d.Rounds()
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
