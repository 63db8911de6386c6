package plan

import (
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/runtime/engine"
)

// These run one loop, for operators that need no recipe of their own. Their errors name no operator.

var (
	mapRecipe      = NewRecipe("Map")
	scatterRecipe  = NewRecipe("Scatter")
	checkRecipe    = NewRecipe("Check")
	rangeRecipe    = NewRecipe("CheckRange")
	totalRecipe    = NewRecipe("MapReduce")
	linesRecipe    = NewRecipe("Reduce")
	segmentsRecipe = NewRecipe("ReduceSegments")
)

// Assign evaluates f into out.
func Assign(h *engine.Handle, out array.Array, f *ir.Node) error { return Begin(h, "").Map(&out, f) }

// Map ends the call as an evaluation of f into out.
func (c *Call) Map(out *array.Array, f *ir.Node) error {
	slot := c.Output("out", out)
	c.Formula(f)
	return c.Run(mapRecipe, func(b *Builder) { b.Map(Assignment{b.Place(slot), f}) })
}

// Scatter evaluates row i of f into row rows[i] of out. The rows must be distinct.
func Scatter(h *engine.Handle, out array.Array, rows, f *ir.Node) error {
	c := Begin(h, "")
	slot := c.Output("out", &out)
	c.Formula(rows)
	c.Formula(f)
	return c.Run(scatterRecipe, func(b *Builder) { b.Scatter(b.Place(slot), rows, f) })
}

// Check raises the index errors of f, which must have all its extents.
func Check(h *engine.Handle, f *ir.Node) error {
	c := Begin(h, "")
	c.Formula(f)
	return c.Run(checkRecipe, func(b *Builder) { b.Verify(f) })
}

// CheckRange raises ErrIndex unless every element of a vector lies in [0, limit). The noun says what an element is.
func CheckRange(h *engine.Handle, noun string, x array.Array, limit int) error {
	c := Begin(h, "")
	slot, count := c.Input(noun, &x), c.Count(limit)
	c.Text(noun)
	return c.Run(rangeRecipe, func(b *Builder) { b.CheckRange(noun, b.Place(slot), count) })
}

// Reducing starts a reduction without options.
func Reducing(h *engine.Handle, out array.Array, f *ir.Node, r *ir.Reducer) *Call {
	c := Begin(h, "")
	c.Reduction(&out, f.Type, f, r, nil)
	return c
}

// All ends a call that has declared a Reduction, as one of every axis.
func (c *Call) All() error {
	return c.Run(totalRecipe, func(b *Builder) { b.ReduceAll(b.Reduction()) })
}

// Lines ends it as one along an axis.
func (c *Call) Lines(axis int) error {
	c.Choice(axis)
	return c.Run(linesRecipe, func(b *Builder) { b.ReduceLines(b.Reduction(), axis) })
}

// Segments ends it as one of runs along an axis.
func (c *Call) Segments(axis int, offsets *array.Array, sound bool) error {
	c.Fail(array.CheckIndexType("offsets", offsets.Type))
	slot := c.Input("offsets", offsets)
	c.Choice(axis<<1 | int(bit(sound)))
	return c.Run(segmentsRecipe, func(b *Builder) { b.ReduceSegments(b.Reduction(), axis, b.Place(slot), sound) })
}
