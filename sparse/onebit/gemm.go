package onebit

import (
	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse/internal/chain"
)

// GemmT multiplies two matrices of ±1 by xnor and population count, and scales the result:
// out[i,j] = ⟨a[i], b[j]⟩ · rowScales[i] · colScales[j].
//
// a and b have equal widths, so b holds the columns of a weight matrix as its rows, and out is
// [rows of a, rows of b]. Either vector of scales may be the zero View.
func GemmT[T constraints.Float](res *resources.Handle, out mdspan.View[T], a, b Matrix, rowScales, colScales mdspan.View[T]) error {
	c := chain.Begin(res)
	words := WordsFor(a.width)
	expect(c, "a", a.words, "rows, words", a.Rows(), words)
	if c.Fail(b.Err()); given(b.words) && a.width != b.width {
		c.Refuse("a has %d bits a row and b has %d; their widths must be equal", a.width, b.width)
	}
	expect(c, "b", b.words, "rows, words", b.Rows(), words)
	expect(c, "out", out, "rows of a, rows of b", a.Rows(), b.Rows())
	separate(c, "out", out, ir.From(expr.Of(b.words)))

	// With b transposed, vectors run along a row of out, and each word of a is read once for all of them.
	columns := chain.Store(c, unpadded(expr.Of(b.words.Transpose()), 0, b.width), words, b.Rows())
	differ := expr.Xor(unpadded(expr.Of(a.words.Unsqueeze(2)), 1, a.width), expr.Of(columns.Unsqueeze(0)))
	product := expr.Cast[T](signedDot(onesAlong(differ, 1), a.width))
	if given(rowScales) {
		expect(c, "rowScales", rowScales, "rows of a", a.Rows())
		product = product.Mul(expr.Of(rowScales.Unsqueeze(1).Unsqueeze(2)))
	}
	if given(colScales) {
		expect(c, "colScales", colScales, "rows of b", b.Rows())
		product = product.Mul(expr.Of(colScales.Unsqueeze(0).Unsqueeze(0)))
	}
	chain.Assign(c, out.Unsqueeze(1), product)
	return c.End("onebit.GemmT")
}
