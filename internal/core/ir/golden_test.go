package ir_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/testkit/golden"
	"github.com/skiff/skiff/mdspan"
)

func matrix(rows, columns int) *ir.Node {
	return ir.Leaf(array.From(mdspan.Of(make([]float32, rows*columns), rows, columns)), 0)
}

func TestFormulasAndTheirShapes(t *testing.T) {
	x, row, two := matrix(3, 4), matrix(1, 4), ir.Float(dtype.Float32, 2)
	ids, result := ir.Leaf(array.From(mdspan.Of(make([]int32, 7))), 0), ir.NewPlaceholder(dtype.Float32, ir.Result)
	product := ir.NewFold(ir.Float(dtype.Float32, 1), func(a, b *ir.Node) *ir.Node { return ir.Apply(ir.Mul, a, b) })
	var text strings.Builder
	for _, f := range []*ir.Node{
		ir.Apply(ir.Mul, ir.Apply(ir.Add, x, row), two),
		ir.Apply(ir.Sub, x, ir.Apply(ir.Sub, row, two)),
		ir.Apply(ir.Where, ir.Apply(ir.Less, row, two), ir.Apply(ir.Exp, row), two),
		ir.Apply(ir.Add, row, ir.NewCast(dtype.Float32, ir.NewIndex(0, 5))),
		ir.Apply(ir.Add, row, ir.NewCast(dtype.Float32, ir.NewIndex(0, ir.Missing))),
		ir.NewReduce(x, -1, ir.Mean.Reducer()),
		ir.NewReduce(x, 0, product),
		ir.NewTake(x, 1, ids),
		ir.Bind(ir.Apply(ir.Sqrt, result), ir.Result, x),
		ir.Apply(ir.Add, x, matrix(3, 5)),
		ir.NewReduce(x, 2, ir.Sum.Reducer()),
		ir.NewReduce(two, 0, ir.Sum.Reducer()),
	} {
		if shape, err := ir.NewShapes().Of(f, 2); err != nil {
			fmt.Fprintf(&text, "%v\n  %v\n", f, err)
		} else {
			fmt.Fprintf(&text, "%v\n  %v%v\n", f, f.Type, shape)
		}
	}
	golden.Check(t, "formulas", text.String())
}

// Written out, this formula has 2⁶⁰ leaves.
func TestSharedNodesAreVisitedOnce(t *testing.T) {
	f := matrix(3, 4)
	for range 60 {
		f = ir.Apply(ir.Add, f, f)
	}
	visits := 0
	ir.Walk(f, func(*ir.Node) bool { visits++; return true })
	assert.Equal(t, 61, visits)
	shape, err := ir.NewShapes().Of(f, 2)
	assert.NoError(t, err)
	assert.Equal(t, "[3 4]", shape.String())
	assert.True(t, strings.HasSuffix(f.String(), "…"))
}
