package onebit

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/runtime/engine"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

// maxCount bounds what is counted in 32 bits: the bits of a row, and the edges into a node.
const maxCount = math.MaxInt32

// call is one use of an operator. It keeps the first error, and skips the steps after it.
type call struct {
	operator string
	res      *resources.Handle
	scratch  engine.Scratch
	err      error
}

func begin(operator string, res *resources.Handle) *call {
	h := (*engine.Handle)(res)
	return &call{operator: operator, res: res, scratch: engine.Scratch{Handle: h}, err: h.Check()}
}

// end releases the temporaries, and returns the outcome.
func (c *call) end() error {
	c.scratch.Release()
	return array.Named(c.operator, c.err)
}

func (c *call) fail(err error) { c.err = cmp.Or(c.err, err) }

// step calls a public operator, whose name in an error gives way to that of c.
func (c *call) step(operator func() error) {
	if c.err == nil {
		err := operator()
		c.err = cmp.Or(errors.Unwrap(err), err)
	}
}

// expect checks that the device can use a view, and that it has the given extents, which axes names.
func expect[T mdspan.Number](c *call, role string, v mdspan.View[T], axes string, extents ...int) {
	a := array.From(v)
	if c.err == nil {
		c.err = c.scratch.Handle.Admit(role, &a)
	}
	if c.err == nil && !slices.Equal(a.Extents(), extents) {
		c.err = array.Errorf(array.ErrShape, "%s is %s, and must be %v (%s)", role, a.Shape(), extents, axes)
	}
}

// expectBits is expect for an output of bits. noun names its rows.
func (c *call) expectBits(out Matrix, rows int, noun string, width int) {
	a := array.From(out.words)
	if c.fail(a.Check("out")); out.Rows() != rows || out.width != width {
		c.fail(array.Errorf(array.ErrShape, "out has %d rows of %d bits, and must have %d (%s) of %d", out.Rows(), out.width, rows, noun, width))
	}
	expect(c, "out", out.words, "rows, words", rows, WordsFor(width))
}

// separate checks that out can be written without touching what the formulas read. An operator of several steps
// does so first, since no step sees all of its operands.
func separate[T mdspan.Number](c *call, role string, out mdspan.View[T], formulas ...*ir.Node) {
	written := array.From(out)
	c.fail(written.CheckWritable(role))
	for _, f := range formulas {
		c.fail(f.Err)
		ir.Walk(f, func(n *ir.Node) bool {
			if c.err == nil && n.Op == ir.View && array.Overlaps(&written, n.Array()) {
				c.err = array.OverlapError(role, &written, "an operand", n.Array())
			}
			return c.err == nil
		})
	}
}

// expectGraph tells a missing graph from an empty one, before its sizes are held against an output.
func (c *call) expectGraph(g *sparse.Graph) {
	if g.NumDst() == 0 {
		c.fail(ir.From(g.InDegrees()).Err)
	}
}

func temporary[T mdspan.Number](c *call, extents ...int) mdspan.View[T] {
	a := array.Failed(dtype.Of[T](), c.err)
	if c.err == nil {
		a = c.scratch.New(a.Type, extents...)
		c.err = a.Err
	}
	return array.As[mdspan.View[T]](a)
}

// stored returns a temporary that holds f.
func stored[T mdspan.Number](c *call, f expr.Expr[T], extents ...int) mdspan.View[T] {
	v := temporary[T](c, extents...)
	c.step(func() error { return linalg.Map(c.res, v, f) })
	return v
}

func given[T mdspan.Number](v mdspan.View[T]) bool {
	a := array.From(v)
	return !a.Absent()
}
