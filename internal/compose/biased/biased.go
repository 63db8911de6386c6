// Package biased adds a bias to a matrix product in the same pass, on a device that can.
//
// It may import internal/compose, internal/compiler and the layers below them.
package biased

import (
	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/runtime/engine"
)

// Gemm is out = a·b + beta·out + bias, where each row gets the vector bias. All are of one type of float, and out overlaps
// none of the others. It reports whether that is done. If not, nothing is written, and separate calls give the same
// bits, or the error.
func Gemm(h *engine.Handle, out, a, b, bias *array.Array, beta float64) bool {
	multiplier, able := h.Device().(device.BiasMultiplier)
	if !able || out.Rank != 2 || a.Rank != 2 || b.Rank != 2 || bias.Rank != 1 || bias.Stride[0] != 1 || h.Check() != nil {
		return false
	}
	p := device.Product{Type: out.Type, M: out.Extent[0], N: out.Extent[1], K: a.Extent[1], Alpha: 1, Beta: beta}
	if a.Extent[0] != p.M || b.Extent[0] != p.K || b.Extent[1] != p.N || bias.Extent[0] != p.N || min(p.M, p.N, p.K) == 0 {
		return false
	}
	s := engine.Scratch{Handle: h}
	defer s.Release()
	hold := func(x *array.Array) (array.Pointer, bool) {
		if h.Admit("an operand", x) != nil {
			return array.Pointer{}, false
		}
		return s.HoldMemory(x.Memory, x.Data)
	}
	describe := func(m *device.Matrix, x *array.Array) (ok bool) {
		if *m, ok = device.MatrixOf(x); ok {
			m.Data, ok = hold(x)
		}
		return ok
	}
	row, held := hold(bias)
	return held && describe(&p.Out, out) && describe(&p.A, a) && describe(&p.B, b) && multiplier.MultiplyWithBias(p, row)
}
