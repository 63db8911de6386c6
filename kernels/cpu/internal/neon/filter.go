package neon

import (
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/kernels/cpu/internal/a64"
	"github.com/skiff/skiff/kernels/cpu/internal/radix"
)

// SortingFilter implements radix.Generator.
func (Target) SortingFilter(element dtype.Type, descending bool) (radix.Filter, error) {
	return radix.LoadFilter(FilterCode(element, descending), element)
}

// FilterCode returns the code that radix.LoadFilter takes. No instruction collects a bit from each lane, so it
// narrows the comparisons to bytes, gives each byte the weight of its place among eight, and adds those up.
func FilterCode(element dtype.Type, descending bool) []byte {
	const (
		masks, pointer     a64.X = 6, 7
		threshold, weights a64.V = 30, 31
		powersOfTwo              = 0x8040201008040201
	)
	var a a64.Assembler
	size := element.Size()
	// collect leaves in dst what some values give. It may overwrite the registers after dst.
	var collect func(dst a64.V, first, count int)
	collect = func(dst a64.V, first, count int) {
		if count*size == vectorBytes {
			high, low := threshold, dst
			if descending {
				high, low = low, high
			}
			a.LoadVector(dst, vectorBytes, a64.At(sortData, first*size))
			a.Vector(greater.of(element), a64.Whole(size), dst, high, low)
			return
		}
		collect(dst, first, count/2)
		if collect(dst+1, first+count/2, count/2); count > vectorBytes {
			a.Vector(a64.ADDP, a64.B16, dst, dst, dst+1)
			return
		}
		if a.Vector(a64.UZP1, a64.Whole(vectorBytes/count), dst, dst, dst+1); count == vectorBytes {
			a.Vector(a64.VAND, a64.B16, dst, dst, weights)
		}
	}
	for i, r := range []a64.X{sortData, masks, pointer} {
		a.Load(r, 8, false, a64.At(operands, 8*i))
	}
	a.Load(sortCount, 8, false, word(0))
	a.LoadSplat(a64.Whole(size), threshold, a64.At(pointer, 0))
	a.Constant(weights, powersOfTwo, powersOfTwo)
	next := a.NewLabel()
	a.Bind(next)
	collect(0, 0, 64)
	a.Vector(a64.ADDP, a64.B16, 0, 0, 0)
	a.StoreVector(0, 8, a64.At(masks, 0))
	a.ScalarImm(a64.ADD, masks, masks, 8)
	a.ScalarImm(a64.ADD, sortData, sortData, int64(64*size))
	a.ScalarImm(a64.SUBS, sortCount, sortCount, 1)
	a.Jump(a64.NotEqual, next)
	a.Ret()
	return a.Code()
}
