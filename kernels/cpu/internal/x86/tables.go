package x86

import (
	"fmt"
	"math/bits"

	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/asm"
	"github.com/skiff/skiff/kernels/cpu/internal/expand"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
)

// bySize is an instruction for elements of 32 bits, and its twin for 64.
type bySize [2]asm.VectorOp

func (b bySize) of(t dtype.Type) asm.VectorOp { return b[t.Size()/8] }

// byType holds the instructions for each kind of element.
type byType struct{ float, signed, unsigned bySize }

func (b byType) of(t dtype.Type) asm.VectorOp {
	switch {
	case t.IsFloat():
		return b.float.of(t)
	case t.IsSigned():
		return b.signed.of(t)
	}
	return b.unsigned.of(t)
}

func anySign(float, integer bySize) byType { return byType{float, integer, integer} }

func bitwise(op asm.VectorOp) byType { return anySign(bySize{op, op}, bySize{op, op}) }

var rounding = byType{float: bySize{asm.VROUNDPS, asm.VROUNDPD}}

var arithmetic = map[ir.Op]byType{
	ir.Add:  anySign(bySize{asm.VADDPS, asm.VADDPD}, bySize{asm.VPADDD, asm.VPADDQ}),
	ir.Sub:  anySign(bySize{asm.VSUBPS, asm.VSUBPD}, bySize{asm.VPSUBD, asm.VPSUBQ}),
	ir.Mul:  anySign(bySize{asm.VMULPS, asm.VMULPD}, bySize{asm.VPMULLD, asm.VPMULLQ}),
	ir.Div:  {float: bySize{asm.VDIVPS, asm.VDIVPD}},
	ir.Sqrt: {float: bySize{asm.VSQRTPS, asm.VSQRTPD}},
	ir.Min:  {signed: bySize{asm.VPMINSD, asm.VPMINSQ}, unsigned: bySize{asm.VPMINUD, asm.VPMINUQ}},
	ir.Max:  {signed: bySize{asm.VPMAXSD, asm.VPMAXSQ}, unsigned: bySize{asm.VPMAXUD, asm.VPMAXUQ}},
	ir.Abs:  {signed: bySize{asm.VPABSD, asm.VPABSQ}},

	expand.Least:    {float: bySize{asm.VMINPS, asm.VMINPD}},
	expand.Greatest: {float: bySize{asm.VMAXPS, asm.VMAXPD}},
	expand.MulLow32: {unsigned: bySize{1: asm.VPMULUDQ}},
	ir.Floor:        rounding,
	expand.Nearest:  rounding,
	expand.Trunc:    rounding,

	ir.And:              bitwise(asm.VANDPS),
	ir.Or:               bitwise(asm.VORPS),
	ir.Xor:              bitwise(asm.VXORPS),
	expand.AndNot:       bitwise(asm.VANDNPS),
	ir.ShiftLeft:        anySign(bySize{}, bySize{asm.VPSLLVD, asm.VPSLLVQ}),
	expand.ShiftLeftBy:  anySign(bySize{}, bySize{asm.VPSLLD_IMM, asm.VPSLLQ_IMM}),
	ir.ShiftRight:       {signed: bySize{asm.VPSRAVD, asm.VPSRAVQ}, unsigned: bySize{asm.VPSRLVD, asm.VPSRLVQ}},
	expand.ShiftRightBy: {signed: bySize{asm.VPSRAD_IMM, asm.VPSRAQ_IMM}, unsigned: bySize{asm.VPSRLD_IMM, asm.VPSRLQ_IMM}},
}

func instructionFor(op ir.Op, t dtype.Type) asm.VectorOp {
	found := arithmetic[op].of(t)
	if found == 0 {
		panic(fmt.Sprintf("x86: no instruction for %v (%d) of %v", op, op, t))
	}
	return found
}

// The immediates of rounding, each without the inexact exception, and of comparison.
var (
	roundings  = map[ir.Op]uint8{expand.Nearest: 8, ir.Floor: 9, expand.Trunc: 11}
	predicates = map[ir.Op]uint8{ir.Equal: 0, ir.Less: 1, ir.LessEqual: 2, expand.Unordered: 3, ir.NotEqual: 4}
)

var (
	multiplyByMemory   = bySize{asm.VFMADD132PS, asm.VFMADD132PD}
	multiplyIntoFactor = bySize{asm.VFMADD213PS, asm.VFMADD213PD}
	multiplyIntoSum    = bySize{asm.VFMADD231PS, asm.VFMADD231PD}
	populationCount    = bySize{asm.VPOPCNTD, asm.VPOPCNTQ}

	compareFloats   = bySize{asm.VCMPPS, asm.VCMPPD}
	equalIntegers   = bySize{asm.VPCMPEQD, asm.VPCMPEQQ}
	greaterIntegers = bySize{asm.VPCMPGTD, asm.VPCMPGTQ}
	compareToMask   = byType{bySize{asm.VCMPPS_K, asm.VCMPPD_K}, bySize{asm.VPCMPD_K, asm.VPCMPQ_K}, bySize{asm.VPCMPUD_K, asm.VPCMPUQ_K}}
	maskToVector    = bySize{asm.VPMOVM2D, asm.VPMOVM2Q}
	vectorToMask    = bySize{asm.VPMOVD2M, asm.VPMOVQ2M}
	maskedBlend     = bySize{asm.VBLENDMPS, asm.VBLENDMPD}

	broadcast  = bySize{asm.VBROADCASTSS, asm.VBROADCASTSD}
	readFirst  = bySize{asm.VMOVD, asm.VMOVQ}
	readLanes  = bySize{asm.VMOVUPS, asm.VMOVUPD}
	readMasked = bySize{asm.VMASKMOVPS, asm.VMASKMOVPD}
	writeFirst = bySize{asm.VMOVD_STORE, asm.VMOVQ_STORE}
	writeLanes = bySize{asm.VMOVUPS_STORE, asm.VMOVUPD_STORE}

	// By the size of an index.
	scatters = [...]bySize{4: {asm.VSCATTERDPS, asm.VSCATTERDPD}, 8: {asm.VSCATTERQPS, asm.VSCATTERQPD}}

	extensions = [...]asm.VectorOp{
		dtype.Int8: asm.VPMOVSXBD, dtype.Int16: asm.VPMOVSXWD, dtype.Uint8: asm.VPMOVZXBD, dtype.Uint16: asm.VPMOVZXWD,
		dtype.Float16: asm.VCVTPH2PS,
	}
)

// conversions are those from or to a float.
var conversions = map[[2]dtype.Type]asm.VectorOp{
	{dtype.Float32, dtype.Float64}: asm.VCVTPS2PD, {dtype.Float64, dtype.Float32}: asm.VCVTPD2PS,
	{dtype.Int32, dtype.Float32}: asm.VCVTDQ2PS, {dtype.Float32, dtype.Int32}: asm.VCVTTPS2DQ,
	{dtype.Int32, dtype.Float64}: asm.VCVTDQ2PD, {dtype.Float64, dtype.Int32}: asm.VCVTTPD2DQ,
	{dtype.Uint32, dtype.Float32}: asm.VCVTUDQ2PS, {dtype.Float32, dtype.Uint32}: asm.VCVTTPS2UDQ,
	{dtype.Uint32, dtype.Float64}: asm.VCVTUDQ2PD, {dtype.Float64, dtype.Uint32}: asm.VCVTTPD2UDQ,
	{dtype.Int64, dtype.Float32}: asm.VCVTQQ2PS, {dtype.Float32, dtype.Int64}: asm.VCVTTPS2QQ,
	{dtype.Int64, dtype.Float64}: asm.VCVTQQ2PD, {dtype.Float64, dtype.Int64}: asm.VCVTTPD2QQ,
	{dtype.Uint64, dtype.Float32}: asm.VCVTUQQ2PS, {dtype.Float32, dtype.Uint64}: asm.VCVTTPS2UQQ,
	{dtype.Uint64, dtype.Float64}: asm.VCVTUQQ2PD, {dtype.Float64, dtype.Uint64}: asm.VCVTTPD2UQQ,
}

// The data that generated code reads.
var (
	laneNumbers32 = [...]int32{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}
	laneNumbers64 = [...]int64{0, 1, 2, 3, 4, 5, 6, 7}
	reversals     = [2][16]int32{{15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0}, {14, 15, 12, 13, 10, 11, 8, 9, 6, 7, 4, 5, 2, 3, 0, 1}}
	// raisings send word i to the upper half of lane i: by its bytes, where 0x80 gives 0, or as a word of a vector whose last is 0.
	raisings = func() (tables [2][16]uint32) {
		for i := range uint32(16) {
			tables[0][i], tables[1][i] = (2*i+1)<<24|2*i<<16|0x8080, i<<16|31
		}
		return tables
	}()
	// nibbleTables is a mask of the low half of each byte, and the number of ones in each such half.
	nibbleTables = func() (tables [2][lir.SlotBytes]byte) {
		for i := range lir.SlotBytes {
			tables[0][i], tables[1][i] = 0x0f, byte(bits.OnesCount(uint(i%16)))
		}
		return tables
	}()
)
