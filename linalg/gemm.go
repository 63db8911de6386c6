package linalg

import (
	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/array"
	"github.com/skiff/skiff/internal/device"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/ir"
	"github.com/skiff/skiff/internal/plan"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// Gemm is the matrix product out = alpha·a·b + beta·out, where a is m×k, b is k×n and out is m×n.
//
// To transpose an operand, pass its Transpose. As in BLAS, out is not read if beta is 0, nor are a and b if
// alpha is 0. An operand whose rows or columns do not lie in ascending runs goes through a temporary copy.
func Gemm[T constraints.Float](res *resources.Handle, out, a, b mdspan.View[T], alpha, beta T) error {
	h := engineOf(res)
	operands := [...]operand{{"out", array.From(out)}, {"a", array.From(a)}, {"b", array.From(b)}}
	err := admitProduct(h, &operands)
	switch {
	case err != nil || out.Len() == 0:
	case alpha != 0 && a.Len() > 0:
		err = multiply(h, &operands, float64(alpha), float64(beta))
	case beta == 0:
		err = plan.Assign(h, array.From(out), ir.From(expr.Const[T](0)))
	default:
		err = plan.Assign(h, array.From(out), ir.From(expr.Of(out).Scale(beta)))
	}
	return array.Named("linalg.Gemm", err)
}

func admitProduct(h *engine.Handle, operands *[3]operand) error {
	if err := h.Check(); err != nil {
		return err
	}
	for i := range operands {
		o := &operands[i]
		if err := h.Admit(o.role, &o.Array); err != nil {
			return err
		}
		if o.Rank != 2 {
			return array.Errorf(array.ErrShape, "%s is %s, and must be a matrix; use Reshape or Unsqueeze", o.role, o.Shape())
		}
	}
	switch out, a, b := &operands[0], &operands[1], &operands[2]; {
	case a.Extent[1] != b.Extent[0]:
		return array.Errorf(array.ErrShape, "a is %s and b is %s; a needs a column for each row of b, perhaps through Transpose", a.Shape(), b.Shape())
	case out.Extent[0] != a.Extent[0] || out.Extent[1] != b.Extent[1]:
		return array.Errorf(array.ErrShape, "out is %s, but the product of a %s and b %s is [%d %d]", out.Shape(), a.Shape(), b.Shape(), a.Extent[0], b.Extent[1])
	}
	if err := disjoint(operands[0], operands[1]); err != nil {
		return err
	}
	return disjoint(operands[0], operands[2])
}

// multiply gives the back end its operands in the layouts of BLAS.
func multiply(h *engine.Handle, operands *[3]operand, alpha, beta float64) error {
	scratch := engine.Scratch{Handle: h}
	defer scratch.Release()
	out := operands[0].Array
	p := device.Product{Type: out.Type, M: out.Extent[0], N: out.Extent[1], K: operands[1].Extent[1], Alpha: alpha, Beta: beta}
	for i, m := range [...]*device.Matrix{&p.Out, &p.A, &p.B} {
		x := &operands[i].Array
		if _, fits := device.MatrixOf(x); !fits {
			dense := scratch.New(x.Type, x.Extent[0], x.Extent[1])
			if err := plan.Assign(h, dense, ir.Leaf(*x, 0)); err != nil {
				return err
			}
			*x = dense
		}
		if err := scratch.HoldAll(x); err != nil {
			return err
		}
		*m, _ = device.MatrixOf(x)
	}
	if err := h.Stream().Gemm(p); err != nil || p.Out.Data.Address() == out.Data.Address() {
		return err
	}
	return plan.Assign(h, out, ir.Leaf(operands[0].Array, 0))
}
