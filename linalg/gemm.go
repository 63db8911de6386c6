package linalg

import (
	"cmp"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/runtime/engine"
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
	f := factors{array.At(&out), array.At(&a), array.At(&b)}
	var p device.Product
	p.Alpha, p.Beta = float64(alpha), float64(beta)
	var err error
	if alpha != 0 && f.areSeparateSlices(h, &p) {
		err = h.Stream().Gemm(p)
	} else {
		err = admitAndMultiply[T](h, &f, &p)
	}
	if err != nil {
		return array.Named("linalg.Gemm", err)
	}
	return nil
}

func admitAndMultiply[T constraints.Float](h *engine.Handle, f *factors, p *device.Product) error {
	switch err := f.admit(h); {
	case err != nil || f.out.Len() == 0:
		return err
	case p.Alpha != 0 && f.a.Len() > 0:
		return f.multiply(h, p)
	case p.Beta == 0:
		return plan.Assign(h, *f.out, ir.From(expr.Const[T](0)))
	default:
		return plan.Assign(h, *f.out, ir.From(expr.Of(array.As[mdspan.View[T]](*f.out)).Scale(T(p.Beta))))
	}
}

// factors are the operands of a product. A tiny product takes about as long as copying them, so they go by pointer.
type factors struct{ out, a, b *array.Array }

// areSeparateSlices reports whether the operands can go to the back end as they are, and then describes them in p.
// Go slices on a CPU need neither admitting nor holding, which would take longer than a tiny product does.
func (f *factors) areSeparateSlices(h *engine.Handle, p *device.Product) bool {
	out, a, b := f.out, f.a, f.b
	p.Type, p.M, p.N, p.K = out.Type, out.Extent[0], out.Extent[1], a.Extent[1]
	if h.Check() != nil || h.Space() != "" || a.Extent[0] != p.M || b.Extent[0] != p.K || b.Extent[1] != p.N || min(p.M, p.N, p.K) == 0 {
		return false
	}
	if !isSlice(out) || !isSlice(a) || !isSlice(b) {
		return false
	}
	if !describeRows(&p.Out, out) && !describe(&p.Out, out) || !describeRows(&p.A, a) && !describe(&p.A, a) || !describeRows(&p.B, b) && !describe(&p.B, b) {
		return false
	}
	size := out.Type.Size()
	first, last := addresses(out, size)
	aFirst, aLast := addresses(a, size)
	bFirst, bLast := addresses(b, size)
	return (last < aFirst || aLast < first) && (last < bFirst || bLast < first)
}

func isSlice(x *array.Array) bool { return x.Rank == 2 && x.Memory == nil && x.Err == nil }

// addresses returns those of the first and the last element of a matrix whose strides ascend.
func addresses(x *array.Array, size int) (first, last uint64) {
	first = x.Data.Address()
	return first, first + uint64(size*((x.Extent[0]-1)*x.Stride[0]+(x.Extent[1]-1)*x.Stride[1]))
}

// describeRows is describe for the usual layout, and is short enough to be inlined.
func describeRows(m *device.Matrix, x *array.Array) bool {
	m.Data, m.Lead, m.ColMajor = x.Data, x.Stride[0], false
	return x.Stride[1] == 1 && x.Stride[0] >= x.Extent[1]
}

// describe sets m to x, if x has a layout of BLAS. It goes field by field, since a load of several that were just stored stalls.
func describe(m *device.Matrix, x *array.Array) bool {
	described, fits := device.MatrixOf(x)
	m.Data, m.Lead, m.ColMajor = x.Data, described.Lead, described.ColMajor
	return fits
}

func (f *factors) admit(h *engine.Handle) error {
	if err := h.Check(); err != nil {
		return err
	}
	out, a, b := f.out, f.a, f.b
	if err := cmp.Or(admitMatrix(h, "out", out), admitMatrix(h, "a", a), admitMatrix(h, "b", b)); err != nil {
		return err
	}
	switch {
	case a.Extent[1] != b.Extent[0]:
		return array.Errorf(array.ErrShape, "a is %s and b is %s; a needs a column for each row of b, perhaps through Transpose", a.Shape(), b.Shape())
	case out.Extent[0] != a.Extent[0] || out.Extent[1] != b.Extent[1]:
		return array.Errorf(array.ErrShape, "out is %s, but the product of a %s and b %s is [%d %d]", out.Shape(), a.Shape(), b.Shape(), a.Extent[0], b.Extent[1])
	case array.Overlaps(out, a):
		return array.OverlapError("out", out, "a", a)
	case array.Overlaps(out, b):
		return array.OverlapError("out", out, "b", b)
	}
	if _, fits := device.MatrixOf(out); fits {
		return nil // its lines do not run into each other
	}
	return out.CheckWritable("out")
}

func admitMatrix(h *engine.Handle, role string, x *array.Array) error {
	if err := h.Admit(role, x); err != nil || x.Rank == 2 {
		return err
	}
	return array.Errorf(array.ErrShape, "%s is %s, and must be a matrix; use Reshape or Unsqueeze", role, x.Shape())
}

// multiply gives the back end its operands in the layouts of BLAS.
func (f *factors) multiply(h *engine.Handle, p *device.Product) (err error) {
	scratch := engine.Scratch{Handle: h}
	defer scratch.Release()
	p.Type, p.M, p.N, p.K = f.out.Type, f.out.Extent[0], f.out.Extent[1], f.a.Extent[1]
	matrices := [...]*device.Matrix{&p.Out, &p.A, &p.B}
	for i, x := range [...]*array.Array{f.out, f.a, f.b} {
		if !describe(matrices[i], x) {
			return f.multiplyThroughCopy(&scratch, x, p)
		}
		if matrices[i].Data, err = scratch.Hold("an operand", x); err != nil {
			return err
		}
	}
	return h.Stream().Gemm(*p)
}

// multiplyThroughCopy puts a row-major copy in place of x, which is one of f.
func (f *factors) multiplyThroughCopy(scratch *engine.Scratch, x *array.Array, p *device.Product) error {
	h, original := scratch.Handle, *x
	*x = scratch.New(x.Type, x.Extent[0], x.Extent[1])
	if err := plan.Assign(h, *x, ir.Leaf(original, 0)); err != nil {
		return err
	}
	if err := f.multiply(h, p); err != nil || x != f.out {
		return err
	}
	return plan.Assign(h, original, ir.Leaf(*x, 0))
}
