package grad

import (
	"cmp"

	"github.com/skiff/skiff/internal/array"
	"github.com/skiff/skiff/internal/dtype"
	"github.com/skiff/skiff/internal/indices"
	"github.com/skiff/skiff/internal/ir"
	"github.com/skiff/skiff/internal/plan"
)

// Segments differentiates a reduction of the formula over runs of its rows.
func (c *Call) Segments(offsets array.Array, r *ir.Reducer) error {
	return c.run(reductionOptions, func(s *sweep) error {
		if err := cmp.Or(offsets.CheckVector("offsets"), c.Handle.Admit("offsets", &offsets)); err != nil {
			return err
		}
		groups := offsets.Len() - 1
		if c.GradOut.Rank == 0 || c.GradOut.Extent[0] != groups {
			return array.Errorf(array.ErrShape, "offsets is %s but gradOut is %s; it must be a vector of one more than gradOut has rows", offsets.Shape(), c.GradOut.Shape())
		}
		s.operands = append(s.operands, &offsets)
		count, err := s.rowsUnder(offsets)
		if err != nil {
			return err
		}
		rows := segmentedRows{offsets, s.scratch.New(indices.Type(groups), count)}
		if rows.ids.Err != nil {
			return rows.ids.Err
		}
		counting := rows.Runs(ir.Int(dtype.Int64, 1), ir.Segment) // which also checks the offsets
		counting.Out, counting.Reducer = s.scratch.New(dtype.Int64, groups), ir.Sum.Reducer()
		if s.request(counting); groups == 0 {
			return nil
		}
		s.steps = append(s.steps, func() error { return indices.SegmentIDs(c.Handle, rows.ids, offsets) })
		offset := func(i int) *ir.Node { return indices.Wide(ir.Leaf(offsets.Select(0, i), 0)) }
		within := ir.Apply(ir.And, ir.Apply(ir.LessEqual, offset(0), ownRow), ir.Apply(ir.Less, ownRow, offset(groups)))
		return s.aggregate(rows, ir.Leaf(counting.Out, 0), within, r)
	})
}

// rowsUnder returns the rows of the formula. If they stretch, it waits to read how far the offsets go.
func (s *sweep) rowsUnder(offsets array.Array) (int, error) {
	if f := s.Formula; f.Op == ir.Rows && !f.IsMessage() { // which only fixes their number, as for pooling
		s.Formula = f.Args[0]
		return f.Extent, nil
	}
	shape, err := s.shapes.Of(s.Formula, max(s.GradOut.Rank, s.Formula.MinRank))
	if err != nil || !shape.Stretches(0) {
		return shape.Extent[0], err
	}
	last, err := indices.Total(s.Handle, indices.Wide(ir.Leaf(offsets, 0)), ir.Maximum)
	return int(max(last, 0)), err
}

// segmentedRows is rows with the segment of each.
type segmentedRows struct{ offsets, ids array.Array }

func (r segmentedRows) Count() int { return r.ids.Len() }

func (r segmentedRows) Bind(f *ir.Node) *ir.Node {
	return ir.NewRows(f, 0, r.Count(), indices.Positions(r.Count()), &ir.Bindings{ir.Segment: ir.Leaf(r.ids, r.offsets.Len()-1)})
}

func (r segmentedRows) Runs(f *ir.Node, key ir.Role) *plan.Request {
	if key != ir.Segment {
		return nil
	}
	return &plan.Request{Kind: plan.Segments, Formula: stretch(f, 0, r.Count()), Offsets: r.offsets}
}
