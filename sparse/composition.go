package sparse

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse/internal/chain"
)

// composition is one call of a named operator: a chain that lists its operands, and then its equations.
// Since the operands come first, a refusal writes nothing.
type composition[T constraints.Float] struct {
	chain.Chain
	operator string
	operands []operand
}

type operand struct {
	array.Array
	role    string
	written bool
}

// anyExtent stands for an extent that the operand itself decides.
const anyExtent = -1

func composeOn[T constraints.Float](operator string, res *resources.Handle, g *Graph) *composition[T] {
	c := &composition[T]{Chain: *chain.Begin(res), operator: operator}
	c.Fail(g.check())
	return c
}

func (c *composition[T]) end() error { return c.End(c.operator) }

func (c *composition[T]) require(holds bool, format string, args ...any) {
	if !holds {
		c.Refuse(format, args...)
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
	if c.Failed() {
		return
	}
	c.Fail(c.Handle().Admit(o.role, &o.Array))
	if !slices.EqualFunc(o.Extents(), extents, func(got, want int) bool { return got == want || want == anyExtent }) {
		want := strings.ReplaceAll(fmt.Sprint(extents), fmt.Sprint(anyExtent), "any")
		c.Refuse("%s is %s, and must be %s (%s)", o.role, o.Shape(), want, axes)
	}
	if o.written {
		c.Fail(o.CheckWritable(o.role))
	}
	for _, other := range c.operands {
		if (o.written || other.written) && array.Overlaps(&o.Array, &other.Array) {
			c.Fail(array.OverlapError(o.role, &o.Array, other.role, &other.Array))
		}
	}
	c.operands = append(c.operands, o)
}

// requireOwnRows checks that g may be a square or message flow graph.
func (c *composition[T]) requireOwnRows(g *Graph, remedy string) {
	if err := g.checkFlow(); err != nil {
		c.Fail(fmt.Errorf("%w; %s", err, remedy))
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
	return chain.New[T](&c.Chain, extents...)
}
