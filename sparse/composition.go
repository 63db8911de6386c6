package sparse

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/compose/indices"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/runtime/engine"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// composition is one call of a named operator. It keeps the first error and skips every step after it, so an
// operator lists its operands and then its equations. Since the operands come first, a refusal writes nothing.
type composition[T constraints.Float] struct {
	operator string
	res      *resources.Handle
	scratch  engine.Scratch
	operands []operand
	err      error
}

type operand struct {
	array.Array
	role    string
	written bool
}

// anyExtent stands for an extent that the operand itself decides.
const anyExtent = -1

func compose[T constraints.Float](operator string, res *resources.Handle) *composition[T] {
	h := (*engine.Handle)(res)
	return &composition[T]{operator: operator, res: res, scratch: engine.Scratch{Handle: h}, err: h.Check()}
}

func composeOn[T constraints.Float](operator string, res *resources.Handle, g *Graph) *composition[T] {
	c := compose[T](operator, res)
	c.fail(g.check())
	return c
}

// end releases the temporaries, and returns the outcome.
func (c *composition[T]) end() error {
	c.scratch.Release()
	return array.Named(c.operator, c.err)
}

// refused reports whether an operand was refused, so that nothing may be derived from its extents.
func (c *composition[T]) refused() bool { return c.err != nil }

func (c *composition[T]) fail(err error) { c.err = cmp.Or(c.err, err) }

func (c *composition[T]) require(holds bool, format string, args ...any) {
	if !holds {
		c.fail(array.Errorf(array.ErrShape, format, args...))
	}
}

func given[T mdspan.Number](v mdspan.View[T]) bool {
	a := array.From(v)
	return !a.Absent()
}

// reads declares an input. axes names its extents, for the error.
func (c *composition[T]) reads(role string, v mdspan.View[T], axes string, extents ...int) {
	c.declare(operand{array.From(v), role, false}, axes, extents)
}

func (c *composition[T]) mayRead(role string, v mdspan.View[T], axes string, extents ...int) {
	if given(v) {
		c.reads(role, v, axes, extents...)
	}
}

func (c *composition[T]) writes(role string, v mdspan.View[T], axes string, extents ...int) {
	c.declare(operand{array.From(v), role, true}, axes, extents)
}

// differentiates declares the gradient of an input, if it is asked for.
func (c *composition[T]) differentiates(role string, grad, input mdspan.View[T]) {
	if given(grad) {
		c.require(given(input), "%s is asked for, but its input is the zero View", role)
		c.writes(role, grad, "as its input", input.Extents()...)
	}
}

func (c *composition[T]) declare(o operand, axes string, extents []int) {
	if c.err != nil {
		return
	}
	c.fail(c.scratch.Handle.Admit(o.role, &o.Array))
	if !slices.EqualFunc(o.Extents(), extents, func(got, want int) bool { return got == want || want == anyExtent }) {
		want := strings.ReplaceAll(fmt.Sprint(extents), fmt.Sprint(anyExtent), "any")
		c.fail(array.Errorf(array.ErrShape, "%s is %s, and must be %s (%s)", o.role, o.Shape(), want, axes))
	}
	if o.written {
		c.fail(o.CheckWritable(o.role))
	}
	for _, other := range c.operands {
		if (o.written || other.written) && array.Overlaps(&o.Array, &other.Array) {
			c.fail(array.OverlapError(o.role, &o.Array, other.role, &other.Array))
		}
	}
	c.operands = append(c.operands, o)
}

// requireOwnRows checks that g may be a square or message flow graph.
func (c *composition[T]) requireOwnRows(g *Graph, remedy string) {
	if err := g.checkFlow(); err != nil {
		c.fail(fmt.Errorf("%w; %s", err, remedy))
	}
}

// ownRows returns own, or without it the rows of x that belong to the destinations.
func ownRows[T mdspan.Number](own, x mdspan.View[T], g *Graph) mdspan.View[T] {
	if given(own) {
		return own
	}
	return x.Slice(0, 0, g.NumDst())
}

func (c *composition[T]) temporary(extents ...int) mdspan.View[T] {
	return temporaryOf[T](c, extents...)
}

func temporaryOf[E mdspan.Number, T constraints.Float](c *composition[T], extents ...int) mdspan.View[E] {
	a := array.Failed(dtype.Of[E](), c.err)
	if c.err == nil {
		a = c.scratch.New(a.Type, extents...)
		c.err = a.Err
	}
	return array.As[mdspan.View[E]](a)
}

// step calls a public operator, whose name in an error gives way to that of the composition.
func (c *composition[T]) step(call func() error) {
	if c.err == nil {
		err := call()
		c.err = cmp.Or(errors.Unwrap(err), err)
	}
}

// The steps that follow are skipped if their output is absent.

func (c *composition[T]) into(out mdspan.View[T], call func() error) {
	if given(out) {
		c.step(call)
	}
}

func (c *composition[T]) assign(out mdspan.View[T], f expr.Expr[T]) {
	c.into(out, func() error { return linalg.Map(c.res, out, f) })
}

// addToFirstRows adds f to as many rows of out.
func (c *composition[T]) addToFirstRows(out mdspan.View[T], rows int, f expr.Expr[T]) {
	first := out.Slice(0, 0, rows)
	c.into(out, func() error { return linalg.Map(c.res, first, expr.Of(first).Add(f)) })
}

func (c *composition[T]) sumAlong(out mdspan.View[T], f expr.Expr[T], axis int) {
	c.into(out, func() error { return linalg.Reduce(c.res, out, f, axis, expr.Sum) })
}

func (c *composition[T]) sumMessages(out mdspan.View[T], msg expr.Expr[T], g *Graph, opts ...linalg.Option) {
	c.into(out, func() error { return SpMM(c.res, out, msg, g, expr.Sum, opts...) })
}

func (c *composition[T]) storeMessages(out mdspan.View[T], msg expr.Expr[T], g *Graph) {
	c.into(out, func() error { return SDDMM(c.res, out, msg, g) })
}

// storeBySource is storeMessages for a message that reads far more of its source than of anything else.
// It walks the edges source by source, so that each of those rows is fetched once.
func (c *composition[T]) storeBySource(out mdspan.View[T], msg expr.Expr[T], g *Graph) {
	outgoing, err := g.Reverse().incoming()
	if c.fail(err); c.refused() {
		return
	}
	ids, src := outgoing.edgeIDs(), c.scratch.New(outgoing.offsets.Type, g.NumEdges())
	if c.fail(indices.SegmentIDs(c.scratch.Handle, src, outgoing.offsets)); c.refused() {
		return
	}
	edges := edgeOrder{id: ids, src: ir.Leaf(src, g.NumSrc()), dst: ir.Leaf(outgoing.neighbors, g.NumDst())}
	c.fail(plan.Scatter(c.scratch.Handle, array.From(out), ids, g.binder().bind(ir.From(msg), edges)))
}
