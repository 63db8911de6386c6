package nn

import (
	"cmp"

	"github.com/skiff/skiff/internal/compose/biased"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
)

// Gemm is the matrix product a·b. As in linalg.Gemm, b may be a vector, and both may have a leading axis of products,
// along which an extent of 1 stretches.
func (t *Tape[T]) Gemm(a, b mdspan.View[T]) mdspan.View[T] {
	const operator = "nn.Tape.Gemm"
	x, y := array.At(&a), array.At(&b)
	t.failAs(operator, cmp.Or(x.Check("a"), y.Check("b")))
	rows := x.Rank - 2 // the axis of those
	if rows != 0 && rows != 1 || y.Rank != x.Rank && y.Rank != x.Rank-1 {
		t.refuse(operator, "a is %s and b is %s; a must be a matrix or a batch of them, and b have its rank, or one less for vectors", x.Shape(), y.Shape())
		return failedView[T](t.err)
	}
	extents := y.Extent
	if extents[rows] = x.Extent[rows]; rows == 1 && y.Extent[0] == 1 {
		extents[0] = x.Extent[0]
	}
	return t.product(t.scratch(extents[:y.Rank]...), a, b, 0, mdspan.View[T]{})
}

// product is out = a·b + beta·out, with any bias added to each row. With a beta of 1 it is under the rules of add.
func (t *Tape[T]) product(out, a, b mdspan.View[T], beta T, bias mdspan.View[T]) mdspan.View[T] {
	fused := t.ok() && present(bias) && biased.Gemm(t.engine(), array.At(&out), array.At(&a), array.At(&b), array.At(&bias), float64(beta))
	if t.ok() && !fused {
		t.fail(linalg.Gemm(t.res, out, a, b, 1, beta))
	}
	if t.blocks != nil && t.err == nil {
		if t.recordProduct(out, a, b); fused {
			t.recordMap(array.At(&out), array.At(&out), expr.Row(bias))
		}
	}
	if fused {
		return t.result(out)
	}
	return t.addBias(out, bias)
}

func (t *Tape[T]) recordProduct(out, a, b mdspan.View[T]) {
	factors := []mdspan.View[T]{a, b}
	t.recordFrom(out, factors, func(gradOut mdspan.View[T]) error {
		a, b := factors[0], factors[1]
		if b.Rank() < a.Rank() {
			b, gradOut = b.Unsqueeze(-1), gradOut.Unsqueeze(-1)
		}
		return cmp.Or(t.addProduct(a, gradOut, transposed(b)), t.addProduct(b, transposed(a), gradOut))
	})
}

// transposed swaps the rows and columns of a matrix, or of each in a batch.
func transposed[T mdspan.Number](v mdspan.View[T]) mdspan.View[T] {
	a := array.At(&v)
	i, j := a.Rank-2, a.Rank-1
	a.Extent[i], a.Extent[j], a.Stride[i], a.Stride[j] = a.Extent[j], a.Extent[i], a.Stride[j], a.Stride[i]
	return v
}

// addProduct adds a·b to the gradient of v, if it has one. Where v has stretched along a batch, the products add up.
func (t *Tape[T]) addProduct(v, a, b mdspan.View[T]) error {
	if !t.tracks(v) {
		return nil
	}
	if v.Rank() == 3 && v.Extent(0) == 1 && a.Extent(0) != 1 {
		each := t.scratch(a.Extent(0), v.Extent(1), v.Extent(2))
		defer release(each)
		return cmp.Or(linalg.Gemm(t.res, each, a, b, 1, 0), t.addFormula(v, expr.Reduce(expr.Of(each), 0, expr.Sum)))
	}
	var beta T
	grad, accumulate := t.gradFor(v)
	if accumulate {
		beta = 1
	}
	return linalg.Gemm(t.res, grad, a, b, 1, beta)
}
