// Package onebit passes messages on features of one bit each, packed 64 to a word.
//
// A [Matrix] holds the bits, and a [Message] combines its rows along the edges of a graph. In the ±1 reading a
// set bit is +1 and a clear bit is −1, so that xnor is a product and a population count gives a dot product.
// Every operator is a composition of linalg over integer formulas, and so runs on each device.
//
// The bits of a row's last word that lie past its width are padding. Operators ignore it in their inputs,
// whatever it holds, and clear it in their outputs. Bit operators have no gradients: train in floats by the
// straight-through rule, and pack the result.
//
// It may import sparse and the layers below it, but neither a back end nor unsafe.
package onebit

import (
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

const wordBits = 64

// Matrix is rows of bits. Bit k of a row is bit k mod 64 of its word ⌊k/64⌋, least significant first.
// Like a view, it is a small value that owns nothing, and carries an error to the operator that receives it.
type Matrix struct {
	words mdspan.View[uint64]
	width int
}

// WordsFor is the number of words in a row of width bits: ⌈width/64⌉.
func WordsFor(width int) int { return (width + wordBits - 1) / wordBits }

// Of reads words, which is [rows, WordsFor(width)] with any strides, as rows of width bits.
func Of(words mdspan.View[uint64], width int) Matrix {
	a := array.From(words)
	if err := a.Check("the view of words"); err != nil {
		return failed(err)
	}
	if err := checkWidth(width); err != nil {
		return failed(err)
	}
	if a.Rank != 2 || a.Extent[1] != WordsFor(width) {
		return failed(array.Errorf(array.ErrShape, "the words are %s, and rows of %d bits need [rows %d]", a.Shape(), width, WordsFor(width)))
	}
	return Matrix{words, width}
}

// Alloc returns a matrix of clear bits on the device of res.
func Alloc(res *resources.Handle, rows, width int) Matrix {
	if err := checkWidth(width); err != nil {
		return failed(err)
	}
	return Of(resources.Alloc[uint64](res, rows, WordsFor(width)), width)
}

func checkWidth(width int) error {
	if width < 0 || width > maxCount {
		return array.Errorf(array.ErrShape, "a row cannot have %d bits; the limit is %d", width, maxCount)
	}
	return nil
}

func failed(err error) Matrix {
	return Matrix{words: array.As[mdspan.View[uint64]](array.Failed(dtype.Uint64, err))}
}

// Err returns the reason why the matrix could not be made, if there is one.
func (m Matrix) Err() error { return m.words.Err() }

// Words is the storage, [rows, WordsFor(width)].
func (m Matrix) Words() mdspan.View[uint64] { return m.words }

// Rows is the number of rows.
func (m Matrix) Rows() int { return array.From(m.words).Extent[0] }

// Width is the number of bits in a row.
func (m Matrix) Width() int { return m.width }

// unpadded clears the padding of rows of width bits, whose words run along axis.
func unpadded(words expr.Expr[uint64], axis, width int) expr.Expr[uint64] {
	if width%wordBits == 0 {
		return words
	}
	last := expr.Index(axis).Equal(expr.Const(int64(width / wordBits)))
	return expr.And(words, expr.Where(last, expr.Const(uint64(1)<<(width%wordBits)-1), expr.Not(literal[uint64](0))))
}

// literal is a constant that is compiled in, so that a shift by it is an immediate and a product with it linear.
func literal[T mdspan.Number](c T) expr.Expr[T] {
	return ir.As[expr.Expr[T]](ir.NewLiteral(dtype.Of[T](), dtype.Bits(c)))
}
