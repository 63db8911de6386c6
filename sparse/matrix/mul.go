package matrix

import (
	"cmp"

	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

const mulName = "matrix.Mul"

var asMul linalg.Option = plan.As(mulName)

// Mul writes the product of a and x: out[i,…] = Σ a[i,j]·x[j,…].
//
// If a is m×n, x is a vector of n and out one of m, or x is n×k and out m×k. An empty row gives 0.
// The options are those of sparse.SpMM: linalg.Accumulate adds to out, and linalg.Final fuses what follows.
func Mul[T mdspan.Number](res *resources.Handle, out mdspan.View[T], a Matrix[T], x mdspan.View[T], opts ...linalg.Option) error {
	if err := a.checkProduct(array.At(&out), array.At(&x)); err != nil {
		return array.Named(mulName, err)
	}
	return sparse.SpMM(res, out, sparse.Src(x).Mul(sparse.Edge(a.Values)), a.Pattern, expr.Sum, append([]linalg.Option{asMul}, opts...)...)
}

func (a *Matrix[T]) checkProduct(out, x *array.Array) error {
	if err := cmp.Or(a.check(), x.Check("x"), out.Check("out")); err != nil {
		return err
	}
	rows, cols := a.Dims()
	if x.Rank < 1 || x.Rank > 2 || x.Extent[0] != cols {
		return array.Errorf(array.ErrShape, "the matrix is [%d %d] but x is %s; it must be [%[2]d] or [%[2]d k]", rows, cols, x.Shape())
	}
	product := x.Layout
	if product.Extent[0] = rows; out.Rank != product.Rank || out.Extent != product.Extent {
		return array.Errorf(array.ErrShape, "out is %s, and must be %s for a matrix of [%d %d] times x of %s", out.Shape(), product.Shape(), rows, cols, x.Shape())
	}
	return nil
}
