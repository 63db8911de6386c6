package grad

import (
	"slices"

	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/core/size"
)

// space is the points at which a formula is evaluated.
type space struct {
	rank   int
	extent [array.MaxRank]size.Size
	rows   Rows // what axis 0 runs over, or nil
}

func spaceOf(p plan.Place, rows Rows) space { return space{p.Rank, p.Extent, rows} }

func (at *space) extents() []size.Size { return at.extent[:at.rank] }

func (at space) with(axis int, extent size.Size) space {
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

func (s *sweep) sameSpace(a, b space) bool {
	return a.rows == b.rows && slices.EqualFunc(a.extents(), b.extents(), func(x, y size.Size) bool {
		return s.Sizes.Canonical(x) == s.Sizes.Canonical(y)
	})
}

func (s *sweep) points(at space) size.Size { return s.Sizes.Mul(at.extents()...) }

// fill gives f each extent of a space, but for the rows, which bind supplies.
func (s *sweep) fill(at space, f *ir.Node) *ir.Node {
	for axis, extent := range at.extents() {
		if axis > 0 || at.rows == nil {
			f = s.Stretch(f, axis, extent)
		}
	}
	return f
}

var ownRow = ir.NewIndex(0, ir.Missing)

// read returns the formula of a place with the extents of a space.
func (s *sweep) read(at space, p plan.Place) *ir.Node {
	if at.rows == nil {
		return s.Leaf(p, size.Zero)
	}
	return ir.NewTake(s.Leaf(p, size.Zero), 0, ownRow)
}
