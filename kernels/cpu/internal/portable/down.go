package portable

import (
	"math"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// Rows that are not in segments are taken down at these widths, which bench/floor chose. Narrower ones go across,
// and wider ones in turn if one plain step then adds a row.
const fewestColumns, mostColumns = 9, 64

// goesDown reports whether the terms of the kernel's reduction are best taken several whole rows at a time.
func (c *compiler) goesDown(d *fold) bool {
	common := loopsOf(d.Reduction) != nil
	switch {
	case c.Lane != d.items.v || c.Scalar || !common && !c.findsPosition(d.Reduction):
		return false
	case d.Segments != nil:
		return d.bounds.first.level != d.items
	case !d.walksColumns() || kernel.Holds(kernel.IsLoop, d.Terms()...):
		return false
	case !c.Class.Bounded() || c.Class.Most > mostColumns:
		return !common || c.Scans()
	}
	return c.Class.Most >= fewestColumns
}

// descent is the loops over the rows of the segments that a tile of points covers, and within them over its columns.
// Where there are no segments, each item of the points stands for one that holds all rows.
type descent struct {
	points        *level
	rows, columns *scope
	first, end    slot     // of the rows of each segment
	origins       slot     // for each segment, the lane that its column 0 would have among the points
	point         *address // of each lane of the columns, among the points
}

// descend opens the loops of a fold. s is the innermost parallel loop.
func (c *compiler) descend(s *scope, d *fold) *descent {
	points, segments := s.level, s.level.parent
	outside, origins := s.at(segments), c.allocate(dtype.Int64, segments)
	rows := c.levelScope(outside, segments, kernel.Row)
	rows.guarded = true
	columns := c.levelScope(rows, rows.level, points.v)
	return &descent{
		points: points, rows: rows, columns: columns, origins: origins.slot,
		first: c.spread(outside, d.bounds.first, c.root, dtype.Int64), end: c.spread(outside, d.bounds.end, c.root, dtype.Int64),
		point: &address{
			level: columns.level, uniform: c.zero().slot, stride: c.eval(c.root, c.builder.Int(dtype.Int64, 1)).slot,
			outer: c.spread(rows, origins, rows, dtype.Int64), hasOuter: true,
		},
	}
}

// inBlocks ends the loops, and adds them to s. After each block of so many rows of every segment, it calls next.
func (d *descent) inBlocks(s *scope, length int64, next action) {
	if len(d.columns.steps) > 0 {
		d.rows.add(d.rows.level, func(f *nest.Frame, n int) {
			r := d.points.runs(f) // whose runs are all alike
			d.columns.overRange(f, n, r.start[0], r.start[0]+int64(r.length[0]))
		})
	}
	s.add(d.points, func(f *nest.Frame, n int) {
		r := d.points.runs(f)
		for k := range r.count {
			*element[int64](d.origins.in(f), int64(r.firstItem+k)) = int64(k)*int64(r.length[0]) - r.start[0]
		}
		firsts, ends := lanes[int64](d.first.in(f), r.firstItem+r.count)[r.firstItem:], lanes[int64](d.end.in(f), r.firstItem+r.count)[r.firstItem:]
		for skip := int64(0); d.rows.overRanges(f, r.firstItem, firsts, ends, skip, length); skip += length {
			next(f, n)
		}
	})
}

func (c *compiler) foldDown(s *scope, d *fold) (totals set) {
	down, totals := c.descend(s, d), c.newSet(d.Reduction, tileLength)
	c.startAt(s, d, totals, identityOf)
	columns, all := down.columns, loopsOf(d.Reduction)
	if all == nil {
		c.ways = append(c.ways, "finds positions down")
		terms, find := c.evalSet(columns, d.Reduction, columns.level, termOf), positionLoopsOf(d.Reduction).update
		columns.add(columns.level, func(f *nest.Frame, _ int) {
			find(totals[1].in(f), terms[0].in(f), terms[1].in(f), down.point.locate(f, totals[0].in(f)))
		})
		down.inBlocks(s, math.MaxInt64, nil)
		return totals
	}
	recent, endBlock := c.blocksOf(s, d, totals)
	if c.foldWholeRows(down, d.Reduction, recent) {
		c.ways = append(c.ways, "folds down by whole rows")
	} else {
		c.ways = append(c.ways, "folds down")
		terms := c.evalSet(columns, d.Reduction, columns.level, termOf)
		for i, loops := range all {
			columns.add(columns.level, func(f *nest.Frame, _ int) { loops.update(terms[i].in(f), down.point.locate(f, recent[i].in(f))) })
		}
	}
	down.inBlocks(s, nest.BlockLength, endBlock)
	s.add(d.items, endBlock)
	return totals
}

// blocksOf makes a set for the fold of the recent rows. The action adds those to the totals, and starts them afresh.
func (c *compiler) blocksOf(s *scope, d *fold, totals set) (recent set, endBlock action) {
	recent = c.newSet(d.Reduction, tileLength)
	identities, combine := c.startAt(s, d, recent, identityOf), c.combiner(s, d.Reduction)
	return recent, func(f *nest.Frame, n int) {
		combine(f, totals, totals, recent, n)
		recent.assign(f, identities, n)
	}
}

func (c *compiler) scanDown(s *scope, d *fold, earlier set) {
	c.ways = append(c.ways, "scans down")
	down, running := c.descend(s, d), c.newSet(d.Reduction, tileLength)
	recent, endBlock := c.blocksOf(s, d, earlier)
	columns, scan, exclusive := down.columns, loopsOf(d.Reduction)[0].scanDown, d.Running == kernel.Exclusive
	terms := c.evalSet(columns, d.Reduction, columns.level, termOf)
	columns.add(columns.level, func(f *nest.Frame, _ int) {
		scan(running[0].in(f), earlier[0].in(f), terms[0].in(f), down.point.locate(f, recent[0].in(f)), exclusive)
	})
	columns.bind(kernel.Acc, running.values(columns.level)...)
	c.store(columns)
	down.inBlocks(s, nest.BlockLength, endBlock)
}
