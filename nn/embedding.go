package nn

import (
	"cmp"
	"strings"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/compose/indices"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
)

// Embedding is a table with a learnt row for each id, as in torch.nn.Embedding.
//
// A step costs in proportion to the rows that it read: optimisers update only those, as PyTorch's SparseAdam does.
// The gradient becomes dense if you ask for the Grad of Weight, or read Weight in another way too.
type Embedding[T constraints.Float] struct {
	Weight mdspan.View[T] // [rows, width]
	name   string
}

// NewEmbedding adds the parameter "weight" to p. It starts from the standard normal distribution.
func NewEmbedding[T constraints.Float](p *Params[T], rows, width int) *Embedding[T] {
	return &Embedding[T]{Weight: p.New("weight", normal[T], rows, width), name: p.layerName("Embedding")}
}

// Forward returns the row of each id: the extents of ids, and then the width. An id out of range is ErrIndex.
func (l *Embedding[T]) Forward(t *Tape[T], ids mdspan.View[int64]) mdspan.View[T] {
	name := cmp.Or(l.name, "nn.Embedding")
	defer enter(&t, name).leave()
	table := l.Weight
	if t.fail(cmp.Or(array.At(&ids).Check("ids"), array.At(&table).Check("Weight"))); table.Rank() != 2 {
		t.refuse(name, "Weight is %v, and must be a matrix", table.Extents())
	}
	out := t.scratch(append(ids.Extents(), table.Extent(1))...)
	if t.err != nil {
		return out
	}
	count := ids.Len()
	if ids.Rank() != 1 {
		packed := t.scratchOf(dtype.Int64, ids.Extents()...)
		t.assign(packed, ir.Leaf(array.From(ids), 0))
		ids = viewOf[int64](flat(packed))
	}
	// A device may defer the error until long after the call, so it names the layer itself.
	checked := indices.InRange("for "+strings.ReplaceAll(name, "%", "%%")+", the id", ir.Leaf(array.From(ids), 0), table.Extent(0))
	t.fail(linalg.Map(t.res, out.Reshape(count, table.Extent(1)), expr.Gather(table, ir.As[expr.Expr[int64]](checked))))
	if t.tracks(table) {
		t.record(out, func(gradOut mdspan.View[T]) error {
			return t.addRows(table, ids, gradOut.Reshape(count, table.Extent(1)))
		})
	}
	return t.result(out)
}

// someRows is a gradient that is 0 but for some distinct rows of a table.
type someRows struct {
	ids    mdspan.View[int64]
	values array.Array // [ids, width]
}

// addRows adds each row of values to the gradient of the table's row with that id.
func (t *Tape[T]) addRows(table mdspan.View[T], ids mdspan.View[int64], values mdspan.View[T]) error {
	a := array.At(&table)
	b := t.blockOf(a.Memory)
	if e := t.parameterAt(a.Memory); e == nil || !e.value.Same(a) || !a.IsRowMajor() || b.filled {
		return linalg.ReduceRowsByKey(t.res, viewOf[T](t.filledGrad(b, a)), expr.Of(values), ids, expr.Sum, linalg.Accumulate())
	}
	if t.reach(b); b.rows != nil {
		ids, values = stacked(t, b.rows.ids, ids), stacked(t, viewOf[T](b.rows.values), values)
	}
	return t.setRows(b, ids, values)
}

// stacked returns the rows of each part in turn.
func stacked[T constraints.Float, E mdspan.Number](t *Tape[T], parts ...mdspan.View[E]) mdspan.View[E] {
	if t.err != nil {
		return failedView[E](t.err)
	}
	extents := parts[0].Extents()
	for _, part := range parts[1:] {
		extents[0] += part.Extent(0)
	}
	all, start := t.scratchOf(dtype.Of[E](), extents...), 0
	for _, part := range parts {
		t.assign(all.Slice(0, start, start+part.Extent(0)), ir.From(expr.Of(part)))
		start += part.Extent(0)
	}
	return viewOf[E](all)
}

// setRows gives b the gradient that has the sum of the values for each distinct id.
func (t *Tape[T]) setRows(b *block, ids mdspan.View[int64], values mdspan.View[T]) error {
	ranks := viewOf[int64](t.scratchOf(dtype.Int64, ids.Len()))
	distinct, err := linalg.MakeMonotonic(t.res, ranks, ids)
	if err != nil {
		return err
	}
	sums := t.scratch(distinct, values.Extent(1))
	b.rows = &someRows{viewOf[int64](t.scratchOf(dtype.Int64, distinct)), array.From(sums)}
	return cmp.Or(linalg.Scatter(t.res, b.rows.ids, expr.Of(ids), ranks), linalg.ReduceRowsByKey(t.res, sums, expr.Of(values), ranks, expr.Sum))
}

// makeDense moves the rows of b into its gradient, which holds zeros.
func (t *Tape[T]) makeDense(b *block) {
	if rows := b.rows; b.length > 0 && t.err == nil {
		table := viewOf[T](b.grad).Reshape(-1, rows.values.Extent[1])
		t.failAs("nn.Tape", linalg.Scatter(t.res, table, expr.Of(viewOf[T](rows.values)), rows.ids))
	}
	b.rows = nil
}
