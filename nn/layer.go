package nn

import (
	"cmp"
	"slices"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/compose/derived"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/runtime/engine"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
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

// addOwn adds to out as many rows of x·w as it has: in a message flow graph, the destinations are the first sources.
func (x *features[T]) addOwn(t *Tape[T], out, w mdspan.View[T]) mdspan.View[T] {
	if x.isSparse {
		return t.add(out, expr.Of(x.times(t, w).Slice(0, 0, out.Extent(0))))
	}
	return t.addGemm(out, x.values.Slice(0, 0, out.Extent(0)), w)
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

func present[T mdspan.Number](v mdspan.View[T]) bool { return !array.At(&v).Absent() }

// newBias adds the parameter "bias", which starts at 0, unless it is left out.
func newBias[T constraints.Float](p *Params[T], width int, leftOut bool) (bias mdspan.View[T]) {
	if leftOut {
		return bias
	}
	return p.New("bias", nil, width)
}

// addBias adds any bias to each row of out, under the rules of add.
func (t *Tape[T]) addBias(out, bias mdspan.View[T]) mdspan.View[T] {
	if !present(bias) {
		return t.result(out)
	}
	return t.add(out, expr.Row(bias))
}

// misconfigured keeps the error of a layer's constructor.
func (p *Params[T]) misconfigured(layer, format string, args ...any) {
	p.fail(array.Named(layer, array.Errorf(array.ErrShape, format, args...)))
}

// keptVector returns a vector that fill writes once for each graph and key, and that lasts as long as the graph.
func keptVector[E mdspan.Number, T constraints.Float](t *Tape[T], g *sparse.Graph, key string, length int,
	fill func(res *resources.Handle, v mdspan.View[E]) error,
) mdspan.View[E] {
	v, err := derived.Of(g).Vector(key, dtype.Of[E](), length, func(h *engine.Handle, v array.Array) error {
		return fill((*resources.Handle)(h), viewOf[E](v))
	})
	if t.fail(err); err != nil {
		return failedView[E](err)
	}
	return viewOf[E](v)
}

// isLoop holds for each edge of a message that ends where it starts.
var isLoop = sparse.SrcID().Equal(sparse.DstID())

// butLoops is msg, and 0 on loops.
func butLoops[T constraints.Float](msg expr.Expr[T]) expr.Expr[T] {
	return expr.Where(isLoop, expr.Const[T](0), msg)
}

// edgeRows fails the tape unless edge has a row of some width for each edge of g. A vector has rows of width 1.
func edgeRows[T constraints.Float](t *Tape[T], edge mdspan.View[T], g *sparse.Graph, width int) mdspan.View[T] {
	t.fail(cmp.Or(derived.Of(g).CheckFlow(), array.At(&edge).Check("edge")))
	rows := edge
	if edge.Rank() == 1 {
		rows = edge.Unsqueeze(1)
	}
	if rows.Rank() != 2 || rows.Extent(0) != g.NumEdges() || rows.Extent(1) != width {
		t.refuse("", "edge is %v, but the graph has %d edges and the layer takes a row of width %d for each", edge.Extents(), g.NumEdges(), width)
	}
	return t.result(rows)
}

// recordFrom is record for an output that was computed from some views, if any of them is tracked.
func (t *Tape[T]) recordFrom(out mdspan.View[T], inputs []mdspan.View[T], backward func(gradOut mdspan.View[T]) error) {
	for i := range inputs {
		t.inherit(array.At(&out).Memory, array.At(&inputs[i]).Memory)
	}
	if slices.ContainsFunc(inputs, t.tracks) {
		t.record(out, backward)
	}
}
