package plan

import (
	"slices"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/core/size"
)

// The variables while planning. Those of inner reductions start at kernel.FirstLoop, and stay as they are.
// Emitting a kernel numbers the others as it has them.
const (
	firstAxis kernel.Var = 32
	rowVar               = firstAxis + array.MaxRank // along the axis that a reduction folds
	spareVar             = rowVar + 1                // and the next few: of a loop that the planner adds
)

// variable returns v as it runs over an extent. The node carries that extent, and whether it is a width.
func (b *Builder) variable(v kernel.Var, extent size.Size, width bool) *kernel.Node {
	return b.nodes.Make(kernel.Spec{Op: ir.Var, Type: dtype.Int64, Bits: uint64(b.Sizes.Canonical(extent))<<16 | bit(width)<<8 | uint64(v)})
}

// These three read a variable, or a Loop, which names its variable in the same way.

func idOf(v *kernel.Node) kernel.Var    { return kernel.Var(v.Bits) }
func isWidth(v *kernel.Node) bool       { return v.Bits>>8&1 != 0 }
func extentOf(v *kernel.Node) size.Size { return size.Size(v.Bits >> 16) }

// coordinate is variable, or 0 where that is its only value.
func (b *Builder) coordinate(v kernel.Var, extent size.Size, width bool) *kernel.Node {
	if extent == size.One {
		return b.nodes.Int(dtype.Int64, 0)
	}
	return b.variable(v, extent, width)
}

// points is the number of values that some variables take together.
func (b *Builder) points(vars []*kernel.Node) size.Size {
	extents := make([]size.Size, len(vars))
	for i, v := range vars {
		extents[i] = extentOf(v)
	}
	return b.Sizes.Mul(extents...)
}

// scope is the point at which a formula is evaluated.
type scope struct {
	rank     int
	coords   [array.MaxRank]*kernel.Node
	extents  [array.MaxRank]size.Size
	bindings [ir.NumRoles]*kernel.Node
	reduced  bool // whether it is under an inner reduction
	gathered bool // whether the point is not the output's own
}

// enter returns the scope of a loop with one variable for each axis. Axis 0 counts rows, and the others are widths.
func (b *Builder) enter(extents []size.Size) scope {
	s := scope{rank: len(extents)}
	b.empty = slices.Contains(extents, size.Zero)
	for axis, extent := range extents {
		s.extents[axis], s.coords[axis] = b.Sizes.Canonical(extent), b.coordinate(firstAxis+kernel.Var(axis), extent, axis > 0)
	}
	return s
}

// variables returns the coordinates that are variables.
func (s *scope) variables() (vars []*kernel.Node) {
	for _, coord := range s.coords[:s.rank] {
		if coord != nil && coord.Op == ir.Var {
			vars = append(vars, coord)
		}
	}
	return vars
}

// moved returns the scope at another position along axis, where what belonged to the old one is void.
func (s scope) moved(axis int, coord *kernel.Node, extent size.Size) scope {
	s.coords[axis] = coord
	if extent != size.MinusOne {
		s.extents[axis] = extent
	}
	s.bindings[ir.Result] = nil
	if axis == 0 {
		clear(s.bindings[ir.SrcID:])
	}
	return s
}

// readAt is moved for a gather. One that stays at its own position may still read the output.
func (s scope) readAt(axis int, coord *kernel.Node, extent size.Size) scope {
	s.gathered = s.gathered || coord != s.coords[axis]
	return s.moved(axis, coord, extent)
}

// vector returns the scope of a vector that runs along axis.
func (s scope) vector(axis int) scope {
	v := scope{rank: 1, bindings: s.bindings, reduced: s.reduced, gathered: s.gathered}
	v.coords[0], v.extents[0] = s.coords[axis], s.extents[axis]
	if s.rank > 1 {
		v.bindings[ir.Result] = nil
	}
	if axis != 0 {
		clear(v.bindings[ir.SrcID:])
	}
	return v
}

// unusedLoopVar returns the first variable of an inner reduction that nothing in s depends on.
func (s *scope) unusedLoopVar() kernel.Var {
	var used kernel.VarSet
	for _, n := range slices.Concat(s.coords[:], s.bindings[:]) {
		if n != nil {
			used |= n.Vars
		}
	}
	v := kernel.FirstLoop
	for used.Has(v) {
		v++
	}
	return v
}
