package linalg

import (
	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// Order is the direction of a sort. In both, equal elements keep their order, −0 equals +0, and NaN comes last.
// It is the same at every length and on every device.
type Order int

// The directions of a sort.
const (
	Ascending  Order = 1
	Descending Order = 2
)

var (
	selectLinesRecipe    = plan.NewRecipe("SelectK")
	selectSegmentsRecipe = plan.NewRecipe("SelectKSegments")
)

// Sort sorts each line of f along axis: values[i,j] = f[i,positions[i,j]] for PerRow. A value keeps its own bits.
//
// The outputs have the extents of f, and either may be absent. They may leave out a last axis of extent 1, as a
// distance has; a negative axis then counts from their end. I must hold the last position. No output may overlap
// an operand, so there is no sorting in place.
func Sort[T mdspan.Number, I constraints.Signed](res *resources.Handle, values mdspan.View[T], positions mdspan.View[I], f expr.Expr[T], axis int, order Order) error {
	return selectLines(plan.Begin(engineOf(res), "linalg.Sort"), array.At(&values), array.At(&positions), ir.From(f), axis, order, true)
}

// SelectK gives the first k of what [Sort] would, where k is the extent of the outputs along axis.
// More than f has there is ErrShape.
//
// With PerRow and outputs of [rows], k is 1.
// f is evaluated a block at a time, so the nearest points by a distance formula need no matrix of distances.
func SelectK[T mdspan.Number, I constraints.Signed](res *resources.Handle, values mdspan.View[T], positions mdspan.View[I], f expr.Expr[T], axis int, order Order) error {
	return selectLines(plan.Begin(engineOf(res), "linalg.SelectK"), array.At(&values), array.At(&positions), ir.From(f), axis, order, false)
}

// SelectKSegments is [SelectK] of each run f[offsets[s]:offsets[s+1]] of a vector, or of one column.
//
// The outputs are [segments, k], and positions count from the start of f. A short segment is padded with the
// position −1 and the value 0. The offsets are as in [ReduceSegments], and in f, expr.Segment is s.
func SelectKSegments[T mdspan.Number, I constraints.Signed, O constraints.Integer](res *resources.Handle, values mdspan.View[T], positions mdspan.View[I], f expr.Expr[T], offsets mdspan.View[O], order Order) error {
	c := plan.Begin(engineOf(res), "linalg.SelectKSegments")
	s := declareSelection(c, array.At(&values), array.At(&positions), ir.From(f), order)
	c.Fail(array.At(&offsets).CheckIndices("offsets"))
	slot := c.Input("offsets", array.At(&offsets))
	return c.Run(selectSegmentsRecipe, func(b *plan.Builder) { b.SelectSegments(s.in(b), b.Place(slot)) })
}

func selectLines(c *plan.Call, values, positions *array.Array, f *ir.Node, axis int, order Order, whole bool) error {
	s := declareSelection(c, values, positions, f, order)
	c.Choice(axis)
	c.Flag(whole)
	return c.Run(selectLinesRecipe, func(b *plan.Builder) { b.SelectLines(s.in(b), axis, whole) })
}

// selection is the arguments that every sort has.
type selection struct {
	values, positions plan.Slot
	formula           *ir.Node
	order             Order
}

func declareSelection(c *plan.Call, values, positions *array.Array, f *ir.Node, order Order) selection {
	if order != Ascending && order != Descending {
		c.Fail(array.Errorf(array.ErrShape, "the order is %d, and must be Ascending or Descending", order))
	}
	s := selection{c.Optional("values", values, true), c.Optional("positions", positions, true), f, order}
	c.Formula(f)
	c.Choice(int(order))
	return s
}

func (s selection) in(b *plan.Builder) plan.Selection {
	return plan.Selection{Values: b.Place(s.values), Positions: b.Place(s.positions), Formula: s.formula, Descending: s.order == Descending}
}
