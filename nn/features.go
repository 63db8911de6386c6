package nn

import (
	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/compose/derived"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/sparse"
	"github.com/skiff/skiff/sparse/matrix"
)

// features is the input of a layer: a dense matrix, or a sparse one if it has a pattern.
type features[T constraints.Float] struct {
	values   mdspan.View[T]
	pattern  *sparse.Graph
	isSparse bool
}

func dense[T constraints.Float](x mdspan.View[T]) *features[T] { return &features[T]{values: x} }

func sparsely[T constraints.Float](x matrix.Matrix[T]) *features[T] {
	return &features[T]{x.Values, x.Pattern, true}
}

// times is x·w.
func (x *features[T]) times(t *Tape[T], w mdspan.View[T]) mdspan.View[T] {
	if x.isSparse {
		return t.SpMM(sparse.Edge(x.values).Mul(sparse.Src(w)), x.pattern, expr.Sum)
	}
	return t.Gemm(x.values, w)
}

// timesPlus is x·w, with any bias added to each row.
func (x *features[T]) timesPlus(t *Tape[T], w, bias mdspan.View[T]) mdspan.View[T] {
	if x.isSparse || !t.ok() {
		return t.addBias(x.times(t, w), bias)
	}
	return t.product(t.scratch(x.values.Extent(0), w.Extent(1)), x.values, w, 0, bias)
}

// addOwn adds to out any bias, and as many rows of x·w as it has: in a message flow graph, the destinations are the first sources.
func (x *features[T]) addOwn(t *Tape[T], out, w, bias mdspan.View[T]) mdspan.View[T] {
	if x.isSparse {
		return t.addBias(t.add(out, expr.Of(x.times(t, w).Slice(0, 0, out.Extent(0)))), bias)
	}
	return t.product(out, x.values.Slice(0, 0, out.Extent(0)), w, 1, bias)
}

// anyWidth is what a layer without weights of its own takes.
const anyWidth = -1

// rows fails the tape unless x is a matrix of some width.
func (x *features[T]) rows(t *Tape[T], width int) int {
	a := array.At(&x.values)
	t.fail(a.Check("x"))
	rows, cols := a.Extent[0], a.Extent[1]
	switch {
	case x.isSparse:
		rows, cols = x.pattern.NumDst(), x.pattern.NumSrc()
	case a.Rank != 2:
		t.refuse("", "x is %s, and must be a matrix with a row of features for each item", a.Shape())
	}
	if width != anyWidth && cols != width {
		t.refuse("", "x is [%d %d], but the layer takes rows of width %d", rows, cols, width)
	}
	return rows
}

// fits reports whether the tape is well, and x has a row of some width for each source of g.
func (x *features[T]) fits(t *Tape[T], g *sparse.Graph, width int) bool {
	t.fail(derived.Of(g).CheckFlow())
	if rows := x.rows(t, width); rows != g.NumSrc() {
		t.refuse("", "x has %d rows but the graph has %d sources; it needs a row for each", rows, g.NumSrc())
	}
	return t.ok()
}
