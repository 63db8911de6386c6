package neon

import (
	"math"
	"unsafe"

	"github.com/skiff/skiff/kernels/cpu/internal/a64"
	"github.com/skiff/skiff/kernels/cpu/internal/radix"
)

// makeWords emits what fills a radix.Short from values, of which there are at least four.
func makeWords(a *a64.Assembler) {
	const (
		flip, infinity, nan, sign, low, high, key, x, y, places, step, count a64.V = 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11

		keys, at, last, scalar a64.X = 6, 7, 8, 9 // at and last count bytes
	)
	op := func(op a64.VectorOp, dst, x, y a64.V) { a.Vector(op, a64.S4, dst, x, y) }
	onBits := func(op a64.VectorOp, dst, x, y a64.V) { a.Vector(op, a64.B16, dst, x, y) }
	fill := func(dst a64.V, value uint64) { a.Constant(dst, value<<32|value, value<<32|value) }
	// eachVector ends with the vector at last, which may overlap the one before.
	eachVector := func(body func()) {
		next := a.NewLabel()
		a.MovImm(scalar, 0)
		a.Bind(next)
		a.Scalar(a64.SUBS, a64.Zero, scalar, last)
		a.Select(a64.Less, at, scalar, last)
		body()
		a.ScalarImm(a64.ADD, scalar, scalar, vectorBytes)
		a.Jump(a64.Less, next)
	}
	makeKeys := func(ofFloats bool) {
		eachVector(func() {
			a.LoadVector(key, vectorBytes, a64.Indexed(sortValues, at))
			if onBits(a64.EOR, key, key, flip); ofFloats {
				onBits(a64.BIC, x, key, sign) // the magnitude
				a.Shift(a64.SSHR, a64.S4, y, key, 31)
				onBits(a64.EOR, key, x, y)
				op(a64.VSUB, key, key, y)
				op(a64.CMHI, x, x, infinity)
				onBits(a64.BIT, key, nan, x)
				onBits(a64.EOR, key, key, sign)
			}
			a.StoreVector(key, vectorBytes, a64.Indexed(keys, at))
			op(a64.UMIN, low, low, key)
			op(a64.UMAX, high, high, key)
		})
	}
	for i, r := range []a64.V{count, flip, infinity} {
		a.LoadSplat(a64.S4, r, word(i))
	}
	fill(sign, 1<<31)
	fill(low, math.MaxUint32)
	a.Clear(high)
	op(a64.VSUB, nan, infinity, low)
	a.Lea(keys, a64.At(sortData, int(unsafe.Offsetof(radix.Short{}.Keys))))
	a.ScalarImm(a64.MUL, last, sortCount, 4)
	a.ScalarImm(a64.SUB, last, last, vectorBytes)

	integers, haveKeys := a.NewLabel(), a.NewLabel()
	a.Load(scalar, 8, false, word(2))
	a.JumpIfZero(scalar, integers)
	makeKeys(true)
	a.Jump(a64.Always, haveKeys)
	a.Bind(integers)
	makeKeys(false)
	a.Bind(haveKeys)

	// The bits to drop are as many as the range has above its 24th. A negative count shifts to the right.
	const shift = high
	a.Unary(a64.UMINV, a64.S4, low, low)
	a.Unary(a64.UMAXV, a64.S4, high, high)
	op(a64.VSUB, shift, high, low)
	a.Shift(a64.USHR, a64.S4, shift, shift, 24)
	a.Unary(a64.CLZ, a64.S4, shift, shift)
	fill(x, 32)
	op(a64.VSUB, shift, shift, x)
	a.Splat(a64.S4, shift, shift, 0)
	a.Splat(a64.S4, low, low, 0)

	double := a.NewLabel()
	a.MovImm(last, 8)
	a.Bind(double)
	a.Scalar(a64.ADD, last, last, last)
	a.Scalar(a64.SUBS, a64.Zero, last, sortCount)
	a.Jump(a64.Less, double)
	a.ScalarImm(a64.MUL, last, last, 4)
	a.ScalarImm(a64.SUB, last, last, vectorBytes)
	a.Constant(places, 1<<32, 3<<32|2)
	fill(step, wordLanes)
	eachVector(func() {
		a.LoadVector(key, vectorBytes, a64.Indexed(keys, at))
		op(a64.VSUB, key, key, low)
		op(a64.USHL, key, key, shift)
		a.Shift(a64.SHL, a64.S4, key, key, 8)
		onBits(a64.VORR, key, key, places)
		op(a64.CMHI, x, count, places)
		onBits(a64.ORN, key, key, x) // the greatest word follows the last
		a.StoreVector(key, vectorBytes, a64.Indexed(sortData, at))
		op(a64.VADD, places, places, step)
	})
}
