package nn

import (
	"context"
	"fmt"
	"hash/fnv"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/compose/collective"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
)

// AverageGrads gives every rank the gradient of the whole batch, with the same bits: the mean of the ranks' gradients,
// each weighted by the number of terms in its loss. All ranks call it together, between Backward and Step.
//
// A rank with no terms adds zeros, and need not have called Backward. A tape that has failed still joins, to fail them
// all. A parameter counts as reached if any rank reached it. An embedding's gradient stays sparse. Buffers stay local.
//
// After [Exchange], a rank's gradient has parts of the other ranks' losses. So if the terms differ, the backward pass
// runs again with each loss weighted. To save that, weight the losses yourself, and give equal terms.
func AverageGrads[T constraints.Float](ctx context.Context, t *Tape[T], terms int) error {
	const operator = "nn.AverageGrads"
	defer enter(&t, operator).leave()
	switch {
	case !t.ok():
	case !t.training:
		t.fail(errNotTraining)
	case terms < 0 || terms > array.MaxLen:
		t.refuse(operator, "terms is %d, and must count those of this rank's loss", terms)
	case terms > 0:
		t.fail(t.checkGradients())
	}
	t.wait(operator)
	group, err := collective.Of(t.engine())
	if t.fail(err); err != nil {
		return t.err
	}
	t.told = false // so that the ranks are in step again, whatever went before
	a := averaging[T]{Tape: t, ctx: ctx, group: group, call: collective.Call{Name: operator}}
	if a.takeCensus(terms); !t.told {
		a.average(terms)
	}
	return t.err
}

// averaging is one call of AverageGrads.
type averaging[T constraints.Float] struct {
	*Tape[T]
	ctx   context.Context
	group *collective.Group
	call  collective.Call

	learnt []*entry
	// census has a row for each rank. A column holds the number of rows in the gradient of one of learnt, or else
	// unreached or allRows. The last holds the terms.
	census mdspan.View[int64]
	weight T // of this rank's gradients
}

const unreached, allRows = -1, -2

// join makes a collective call, which tells the others if this rank has failed.
func (a *averaging[T]) join(call func(collective.Call) error) {
	a.call.Err = a.err
	a.together(func() error { return call(a.call) })
}

func (a *averaging[T]) takeCensus(terms int) {
	var own []int64
	names := fnv.New32a()
	for name, e := range a.params.under() {
		if !e.isLearnt() {
			continue
		}
		rows := 0
		switch b := a.reached(e); {
		case b == nil:
			rows = unreached
		case b.rows == nil:
			rows = allRows
		case terms > 0 || a.crossed:
			rows = b.rows.ids.Len()
		}
		a.learnt, own = append(a.learnt, e), append(own, int64(rows))
		_, _ = fmt.Fprintln(names, name, e.value.Extents())
	}
	own = append(own, int64(terms))
	a.census = mdspan.Of(make([]int64, a.group.Size()*len(own)), a.group.Size(), len(own))
	a.join(func(call collective.Call) error {
		call.Terms = fmt.Sprintf("of %d parameters of %s, whose names and shapes have the hash %08x", len(a.learnt), dtype.Of[T](), names.Sum32())
		return a.group.AllGather(a.ctx, a.engine(), call, array.From(a.census), array.From(mdspan.Of(own)))
	})
}

// column returns the least and the greatest number in a column of the census, and their sum.
func (a *averaging[T]) column(i int) (least, most int64, sum float64) {
	least, most = a.census.At(0, i), a.census.At(0, i)
	for rank := range a.group.Size() {
		n := a.census.At(rank, i)
		least, most, sum = min(least, n), max(most, n), sum+float64(n)
	}
	return least, most, sum
}

func (a *averaging[T]) average(terms int) {
	least, most, total := a.column(len(a.learnt))
	if a.weight = T(float64(terms) / max(total, 1)); a.crossed && least != most {
		a.sweepAgain(a.weight)
		a.weight = 1
	}
	a.sweep = max(a.sweep, 1)
	var whole []*entry
	for i, e := range a.learnt {
		switch least, most, _ := a.column(i); {
		case least == allRows:
			whole = append(whole, e)
		case most != unreached:
			a.averageRows(e, i, int(most))
		}
	}
	a.averageDense(whole)
	a.wait(a.call.Name)
	a.join(func(call collective.Call) error { return a.group.Agree(a.ctx, call) }) // or one rank might not step
}

// sweepAgain replaces all gradients by those of the losses so far, times a weight.
func (t *Tape[T]) sweepAgain(weight T) {
	for _, b := range t.blocks {
		b.sweep, b.rows, b.filled = 0, nil, false
	}
	for _, s := range t.asked {
		t.run(s, weight)
	}
}

// weighted is this rank's share of a gradient. With no terms it is 0, even if the gradient is NaN.
func (a *averaging[T]) weighted(grad array.Array) *ir.Node {
	if a.weight == 0 || grad.Absent() {
		return ir.Zero(dtype.Of[T]())
	}
	return ir.From(expr.Of(viewOf[T](grad)).Scale(a.weight))
}

// averageDense adds up the gradients of some parameters as one message.
func (a *averaging[T]) averageDense(entries []*entry) {
	length := 0
	for _, e := range entries {
		length += e.value.Len()
	}
	all := a.scratchOf(dtype.Of[T](), length)
	defer release(viewOf[T](all))
	eachPart := func(do func(e *entry, part array.Array)) {
		start := 0
		for _, e := range entries {
			do(e, all.Slice(0, start, start+e.value.Len()))
			start += e.value.Len()
		}
	}
	eachPart(func(e *entry, part array.Array) {
		var grad array.Array
		if b := a.reached(e); b != nil {
			grad = flat(a.filledGrad(b, &e.value))
		}
		a.assign(part, a.weighted(grad))
	})
	a.join(func(call collective.Call) error {
		return a.group.AllReduce(a.ctx, a.engine(), call, all, all, ir.Sum.Reducer())
	})
	eachPart(func(e *entry, part array.Array) {
		b := a.blockOf(e.value.Memory)
		b.sweep = a.sweep
		grad, _ := a.gradToWrite(b, &e.value, false)
		a.assign(flat(grad), ir.LeafAt(&part, 0))
	})
}

// averageRows gathers the rows that each rank has of a sparse gradient, padded to the most that any has.
func (a *averaging[T]) averageRows(e *entry, column, most int) {
	element, size, width := dtype.Of[T](), a.group.Size(), e.value.Extent[1]
	ids, values := a.allocate(true, dtype.Int64, []int{most}), a.allocate(true, element, []int{most, width})
	b := a.blockOf(e.value.Memory)
	if own := b.rows; a.census.At(a.group.Rank(), column) > 0 && own != nil {
		a.assign(ids.Slice(0, 0, own.ids.Len()), ir.From(expr.Of(own.ids)))
		a.assign(values.Slice(0, 0, own.ids.Len()), a.weighted(own.values))
	}
	allIDs, allValues := a.scratchOf(dtype.Int64, size, most), a.scratchOf(element, size, most, width)
	a.join(func(call collective.Call) error { return a.group.AllGather(a.ctx, a.engine(), call, allIDs, ids) })
	a.join(func(call collective.Call) error { return a.group.AllGather(a.ctx, a.engine(), call, allValues, values) })

	idsOf, valuesOf := make([]mdspan.View[int64], size), make([]mdspan.View[T], size)
	for rank := range size {
		count := int(max(a.census.At(rank, column), 0))
		idsOf[rank], valuesOf[rank] = viewOf[int64](allIDs).Select(0, rank).Slice(0, 0, count), viewOf[T](allValues).Select(0, rank).Slice(0, 0, count)
	}
	if a.err == nil {
		b.sweep, b.filled = a.sweep, false
		a.fail(a.setRows(b, stacked(a.Tape, idsOf...), stacked(a.Tape, valuesOf...)))
	}
}
