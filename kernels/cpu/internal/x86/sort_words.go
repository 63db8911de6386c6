package x86

import (
	"unsafe"

	"github.com/skiff/skiff/kernels/cpu/internal/asm"
	"github.com/skiff/skiff/kernels/cpu/internal/radix"
)

// makeWords emits what fills a radix.Short from values. It is a small part of a sort, so AVX2 serves both targets.
func makeWords(a *asm.Assembler) {
	const (
		ones, sign, eight, count, flip, infinity, nan, low, high, places, inside, key, x, y asm.Reg = 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13

		first, end, number = asm.R9, asm.R10, asm.R11
		keys               = int32(unsafe.Offsetof(radix.Short{}.Keys))
	)
	from := func(op asm.VectorOp, dst, src asm.Reg, rm asm.Operand) {
		a.Vector(asm.Inst{Op: op, Size: 32, Reg: dst, Src: src, RM: rm})
	}
	op := func(op asm.VectorOp, dst, x, y asm.Reg) { from(op, dst, x, asm.R(y)) }
	withImm := func(op asm.VectorOp, dst, x asm.Reg, imm uint8) { // a shift writes Src
		a.Vector(asm.Inst{Op: op, Size: 32, Reg: dst, Src: dst, RM: asm.R(x), Imm: imm})
	}
	eachVector := func(end asm.Reg, body func()) {
		next := a.NewLabel()
		a.MovImm(first, 0)
		from(asm.VMOVUPS, places, 0, asm.At(sortLanes, 0))
		a.Bind(next)
		op(asm.VPCMPGTD, inside, count, places)
		body()
		op(asm.VPADDD, places, places, eight)
		a.ScalarImm(asm.ADD, asm.R(first), 8)
		a.Scalar(asm.CMP, first, asm.R(end))
		a.Jump(asm.Less, next)
	}
	op(asm.VPCMPEQD, ones, ones, ones)
	withImm(asm.VPSLLD_IMM, sign, ones, 31)
	withImm(asm.VPSRLD_IMM, eight, sign, 28)
	for i, r := range []asm.Reg{count, flip, infinity} {
		from(asm.VBROADCASTSS, r, 0, asm.At(sortWords, int32(8*i)))
	}
	op(asm.VPSUBD, nan, infinity, ones)
	op(asm.VMOVAPS, low, 0, ones)
	op(asm.VXORPS, high, high, high)
	a.Scalar(asm.MOV, number, asm.At(sortWords, 16))

	eachVector(sortCount, func() {
		integer := a.NewLabel()
		from(asm.VMASKMOVPS, key, inside, asm.Indexed(sortValues, first, 4, 0))
		op(asm.VXORPS, key, key, flip)
		a.Scalar(asm.TEST, number, asm.R(number))
		a.Jump(asm.Equal, integer)
		op(asm.VANDNPS, x, sign, key) // the magnitude
		withImm(asm.VPSRAD_IMM, y, key, 31)
		op(asm.VXORPS, key, x, y)
		op(asm.VPSUBD, key, key, y)
		op(asm.VPCMPGTD, x, x, infinity)
		a.Vector(asm.Inst{Op: asm.VBLENDVPS, Size: 32, Reg: key, Src: key, RM: asm.R(nan), Is4: x})
		op(asm.VXORPS, key, key, sign)
		a.Bind(integer)
		from(asm.VMOVUPS_STORE, key, 0, asm.Indexed(sortData, first, 4, keys))
		op(asm.VANDPS, key, key, inside)
		op(asm.VPMAXUD, high, high, key)
		op(asm.VXORPS, inside, inside, ones)
		op(asm.VORPS, key, key, inside)
		op(asm.VPMINUD, low, low, key)
	})
	for _, shuffle := range []struct {
		op  asm.VectorOp
		imm uint8
	}{{asm.VPERMQ_IMM, 0x4E}, {asm.VPSHUFD, 0x4E}, {asm.VPSHUFD, 0xB1}} {
		withImm(shuffle.op, x, low, shuffle.imm)
		op(asm.VPMINUD, low, low, x)
		withImm(shuffle.op, y, high, shuffle.imm)
		op(asm.VPMAXUD, high, high, y)
	}

	// The bits to drop are as many as the range has above its 24th. As a float, that part has the exponent 126 + dropped.
	const dropped = high
	op(asm.VPSUBD, dropped, high, low)
	withImm(asm.VPSRLD_IMM, dropped, dropped, 24)
	op(asm.VCVTDQ2PS, dropped, 0, dropped)
	withImm(asm.VPSRLD_IMM, dropped, dropped, 23)
	withImm(asm.VPSRLD_IMM, x, ones, 26)
	op(asm.VPADDD, x, x, x) // 126
	op(asm.VPMAXUD, dropped, dropped, x)
	op(asm.VPSUBD, dropped, dropped, x)

	double := a.NewLabel()
	a.MovImm(end, 8)
	a.Bind(double)
	a.Scalar(asm.ADD, end, asm.R(end))
	a.Scalar(asm.CMP, end, asm.R(sortCount))
	a.Jump(asm.Less, double)
	eachVector(end, func() {
		from(asm.VMOVUPS, key, 0, asm.Indexed(sortData, first, 4, keys))
		op(asm.VPSUBD, key, key, low)
		op(asm.VPSRLVD, key, key, dropped)
		withImm(asm.VPSLLD_IMM, key, key, 8)
		op(asm.VORPS, key, key, places)
		op(asm.VXORPS, inside, inside, ones)
		op(asm.VORPS, key, key, inside)
		from(asm.VMOVUPS_STORE, key, 0, asm.Indexed(sortData, first, 4, 0))
	})
}
