package sparse

import (
	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// aggregation is a call of an Agg operator, whose output has a block of columns for each input.
type aggregation[T constraints.Float] struct {
	*composition[T]
	g       *Graph
	reducer expr.Reducer
	arg     array.Array
	options *plan.Options
	x       mdspan.View[T]

	blocks         []block[T]
	reduced, width int // the columns of the blocks with a message, which come first, and of all
}

type block[T constraints.Float] struct {
	gradRole   string
	input      mdspan.View[T]
	message    func(mdspan.View[T]) expr.Expr[T] // nil for the own rows
	first, end int
}

func aggregate[T constraints.Float](operator string, res *resources.Handle, g *Graph, r expr.Reducer, opts []linalg.Option) *aggregation[T] {
	o := plan.Collect(operator, opts)
	return &aggregation[T]{composition: composeOn[T](operator, res, g), g: g, reducer: r, arg: o.Arg, options: o}
}

func (a *aggregation[T]) nodes(x mdspan.View[T]) *aggregation[T] {
	a.reads("x", x, "sources, width", a.g.NumSrc(), anyExtent)
	a.x = x
	return a.with(block[T]{gradRole: "gradX", input: x, message: Src[T]}, x.Extent(1))
}

func (a *aggregation[T]) edges(edge mdspan.View[T]) *aggregation[T] {
	a.reads("edge", edge, "edges, width", a.g.NumEdges(), anyExtent)
	return a.with(block[T]{gradRole: "gradEdge", input: edge, message: Edge[T]}, edge.Extent(1))
}

func (a *aggregation[T]) concat(own mdspan.View[T]) *aggregation[T] {
	if given(own) || !given(a.x) {
		a.reads("own", own, "destinations, width", a.g.NumDst(), anyExtent)
	} else {
		a.requireOwnRows(a.g, "give their features as own")
	}
	return a.with(block[T]{gradRole: "gradOwn", input: own}, ownRows(own, a.x, a.g).Extent(1))
}

func (a *aggregation[T]) with(b block[T], width int) *aggregation[T] {
	b.first, b.end = a.width, a.width+width
	if a.blocks, a.width = append(a.blocks, b), b.end; b.message != nil {
		a.reduced = b.end
	}
	return a
}

// declareResult declares the output and Arg, or the gradient and Arg that come back.
func (a *aggregation[T]) declareResult(role string, v mdspan.View[T], written bool) {
	a.declare(operand{array.From(v), role, written}, "destinations, the inputs' widths together", []int{a.g.NumDst(), a.width})
	if !a.arg.Absent() {
		a.declare(operand{a.arg, "Arg", written}, "destinations, reduced columns", []int{a.g.NumDst(), a.reduced})
	}
}

// argOf is the option Arg for the columns of b.
func (a *aggregation[T]) argOf(b block[T]) linalg.Option {
	if a.arg.Absent() {
		return nil
	}
	return func(o *plan.Options) { o.Given, o.Arg = o.Given|plan.ArgOption, a.arg.Slice(1, b.first, b.end) }
}

func (a *aggregation[T]) forward(out mdspan.View[T]) error {
	a.Fail(a.options.Resolve(plan.ArgOption, dtype.Of[T]()))
	a.declareResult("out", out, true)
	for _, b := range a.blocks {
		if columns := out.Slice(1, b.first, b.end); b.message != nil {
			a.Do(func() error { return SpMM(a.Res, columns, b.message(b.input), a.g, a.reducer, a.argOf(b)) })
		} else {
			a.assign(columns, expr.Of(ownRows(b.input, a.x, a.g)))
		}
	}
	return a.end()
}

// backward takes a gradient for each block.
func (a *aggregation[T]) backward(gradOut mdspan.View[T], grads ...mdspan.View[T]) error {
	a.Fail(a.options.Resolve(plan.ArgOption|plan.AccumulateOption, dtype.Of[T]()))
	var accumulate linalg.Option
	if a.options.Accumulate {
		accumulate = linalg.Accumulate()
	}
	a.declareResult("gradOut", gradOut, false)
	for i, b := range a.blocks {
		a.differentiates(b.gradRole, grads[i], b.input)
	}
	for i, b := range a.blocks {
		switch columns := gradOut.Slice(1, b.first, b.end); {
		case b.message != nil:
			a.into(grads[i], func() error {
				return SpMMBwd(a.Res, grads[i], b.input, columns, b.message(b.input), a.g, a.reducer, a.argOf(b), accumulate)
			})
		case given(b.input) && a.options.Accumulate:
			a.addToFirstRows(grads[i], a.g.NumDst(), expr.Of(columns))
		case given(b.input):
			a.assign(grads[i], expr.Of(columns))
		default:
			a.addToFirstRows(grads[0], a.g.NumDst(), expr.Of(columns))
		}
	}
	return a.end()
}
