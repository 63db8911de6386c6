package grad

import (
	"github.com/skiff/skiff/internal/array"
	"github.com/skiff/skiff/internal/indices"
	"github.com/skiff/skiff/internal/ir"
)

// space is the points at which a formula is evaluated.
type space struct {
	rank   int
	extent [array.MaxRank]int
	rows   Rows // what axis 0 runs over, or nil
}

func spaceOf(l *array.Layout, rows Rows) space { return space{l.Rank, l.Extent, rows} }

func (at *space) extents() []int { return at.extent[:at.rank] }

func (at *space) points() int {
	count := 1
	for _, extent := range at.extents() {
		count, _ = array.Product(count, extent)
	}
	return count
}

func (at space) with(axis, extent int) space {
	at.extent[axis] = extent
	return at
}

// bind returns f as a formula that a plain loop over the space can evaluate.
func (at *space) bind(f *ir.Node) *ir.Node {
	if at.rows == nil {
		return f
	}
	return at.rows.Bind(f)
}

// fill gives f each extent of the space, but for the rows, which bind supplies.
func (at *space) fill(f *ir.Node) *ir.Node {
	for axis, extent := range at.extents() {
		if axis > 0 || at.rows == nil {
			f = stretch(f, axis, extent)
		}
	}
	return f
}

var ownRow = ir.NewIndex(0, ir.Missing)

// read returns the formula of an array with the extents of the space.
func (at *space) read(a array.Array) *ir.Node {
	if at.rows == nil {
		return ir.Leaf(a, 0)
	}
	return ir.NewTake(ir.Leaf(a, 0), 0, ownRow)
}

// stretch gives an axis of extent 1 the given extent, so that a sum along it has that many terms.
func stretch(f *ir.Node, axis, extent int) *ir.Node {
	return ir.NewRows(f, axis, extent, indices.Positions(extent), &ir.Bindings{})
}
