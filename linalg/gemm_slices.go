package linalg

import (
	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/runtime/engine"
)

// Go slices on a CPU need neither admitting nor holding, which would take longer than a small product does.

// multiplySmall reports whether the product was a small one of row-major Go slices, and is done.
func multiplySmall(h *engine.Handle, out, a, b *array.Array, alpha, beta float64) bool {
	if array.Racing || h.Check() != nil || h.SmallMultiplier() == nil || a.Rank != 2 || b.Rank != out.Rank {
		return false
	}
	m, k, n, size := a.Extent[0], a.Extent[1], 1, out.Type.Size()
	if b.Rank == 2 {
		n = b.Extent[1]
	}
	if m == 0 || n == 0 || k == 0 || !isDenseSlice(out, m, n) || !isDenseSlice(a, m, k) || !isDenseSlice(b, k, n) {
		return false
	}
	return lieApart(out, m*n*size, a, m*k*size) && lieApart(out, m*n*size, b, k*n*size) &&
		h.SmallMultiplier().MultiplySmall(out.Type, out.Data.Host, a.Data.Host, b.Data.Host, m, n, k, alpha, beta)
}

// isDenseSlice reports whether x is a row-major matrix of those extents, or a vector that stands for one column.
func isDenseSlice(x *array.Array, rows, cols int) bool {
	return x.Memory == nil && x.Extent[0] == rows && x.Stride[0] == cols && (x.Rank == 2 && x.Extent[1] == cols && x.Stride[1] == 1 || x.Rank == 1)
}

// lieApart reports whether two Go slices, which reach so many bytes, have none in common.
func lieApart(x *array.Array, xBytes int, y *array.Array, yBytes int) bool {
	return uintptr(x.Data.Host)+uintptr(xBytes) <= uintptr(y.Data.Host) || uintptr(y.Data.Host)+uintptr(yBytes) <= uintptr(x.Data.Host)
}

// areSeparateSlices reports whether the operands can go to the back end as they are, and then describes them in p.
func (f *factors) areSeparateSlices(h *engine.Handle, p *device.Product) bool {
	out, a, b := f.out, f.a, f.b
	p.Type, p.M, p.N, p.K = out.Type, out.Extent[0], out.Extent[1], a.Extent[1]
	if h.Check() != nil || !h.OnHost() || a.Extent[0] != p.M || b.Extent[0] != p.K || b.Extent[1] != p.N || min(p.M, p.N, p.K) == 0 {
		return false
	}
	return isSlice(out) && isSlice(a) && isSlice(b) && describe(&p.Out, out) && describe(&p.A, a) && describe(&p.B, b) &&
		lieApart(out, reach(out), a, reach(a)) && lieApart(out, reach(out), b, reach(b))
}

// areSeparateVectors is areSeparateSlices for a b and an out that are vectors.
func (f *factors) areSeparateVectors(h *engine.Handle, p *device.Product) bool {
	if f.b.Rank != 1 || f.out.Rank != 1 {
		return false
	}
	f.addColumnAxes()
	if f.areSeparateSlices(h, p) {
		return true
	}
	for _, x := range [...]*array.Array{f.out, f.b} {
		x.Rank, x.Extent[1], x.Stride[1] = 1, 0, 0
	}
	return false
}

func isSlice(x *array.Array) bool { return x.Rank == 2 && x.Memory == nil && x.Err == nil }

// reach is the bytes that a matrix spreads over, if its strides ascend.
func reach(x *array.Array) int {
	return x.Type.Size() * ((x.Extent[0]-1)*x.Stride[0] + (x.Extent[1]-1)*x.Stride[1] + 1)
}
