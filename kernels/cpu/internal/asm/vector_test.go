package asm

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// vectorSyntax gives the operands as the manual lists them, apart from the encoder's table.
// Each is a field of Inst, with its kind if it is not a whole vector. A "/2" halves the size; a
// number is a size in bytes; for a scatter, the size of the index follows it.
var vectorSyntax = map[string][]VectorOp{
	"reg rm": {
		VMOVUPS, VMOVUPD, VMOVAPS, VSQRTPS, VSQRTPD, VPABSD, VPABSQ, VPOPCNTD, VPOPCNTQ, VCVTDQ2PS, VCVTTPS2DQ,
		VCVTUDQ2PS, VCVTTPS2UDQ, VCVTQQ2PD, VCVTUQQ2PD, VCVTTPD2QQ, VCVTTPD2UQQ,
	},
	"reg src rm": {
		VMASKMOVPS, VMASKMOVPD, VADDPS, VADDPD, VSUBPS, VSUBPD, VMULPS, VMULPD, VDIVPS, VDIVPD, VMINPS, VMINPD,
		VMAXPS, VMAXPD, VANDPS, VANDPD, VANDNPS, VANDNPD, VORPS, VORPD, VXORPS, VXORPD, VFMADD132PS, VFMADD132PD, VFMADD213PS, VFMADD213PD,
		VFMADD231PS, VFMADD231PD, VPCMPEQD, VPCMPEQQ, VPCMPGTD, VPCMPGTQ, VBLENDMPS, VBLENDMPD, VPADDB, VPADDD,
		VPADDQ, VPSUBD, VPSUBQ, VPMULLD, VPMULLQ, VPMULUDQ, VPMINSD, VPMINSQ, VPMINUD, VPMINUQ, VPMAXSD, VPMAXSQ,
		VPMAXUD, VPMAXUQ, VPSADBW, VPSLLVD, VPSLLVQ, VPSRLVD, VPSRLVQ, VPSRAVD, VPSRAVQ, VPACKUSDW, VPACKUSWB, VPSHUFB, VPERMW, VPERMPS,
	},
	"reg rm:/2": {
		VCVTDQ2PD, VCVTPS2PD, VCVTUDQ2PD, VCVTTPS2QQ, VCVTTPS2UQQ, VPMOVSXWD, VPMOVZXWD, VPMOVSXDQ, VPMOVZXDQ, VCVTPH2PS,
	},
	"rm reg":            {VMOVUPS_STORE, VMOVUPD_STORE, VMOVNTPS},
	"rm src reg":        {VMASKMOVPS_STORE, VMASKMOVPD_STORE},
	"reg general:4":     {VMOVD},
	"reg general:8":     {VMOVQ},
	"general:4 reg":     {VMOVD_STORE},
	"general:8 reg":     {VMOVQ_STORE},
	"reg rm imm":        {VROUNDPS, VROUNDPD, VPSHUFD, VPERMQ_IMM},
	"reg src rm imm":    {VCMPPS, VCMPPD, VPBLENDD, VPTERNLOGD, VSHUFPS, VPERM2F128, VSHUFF32X4, VALIGND},
	"reg:k src rm imm":  {VCMPPS_K, VCMPPD_K, VPCMPD_K, VPCMPUD_K, VPCMPQ_K, VPCMPUQ_K},
	"reg src rm is4":    {VBLENDVPS, VBLENDVPD},
	"reg rm:k":          {VPMOVM2D, VPMOVM2Q},
	"reg:k rm":          {VPMOVD2M, VPMOVQ2M},
	"src rm imm":        {VPSLLD_IMM, VPSLLQ_IMM, VPSRLD_IMM, VPSRLQ_IMM, VPSRAD_IMM, VPSRAQ_IMM},
	"reg:/2 rm":         {VCVTTPD2DQ, VCVTPD2PS, VCVTTPD2UDQ, VCVTQQ2PS, VCVTUQQ2PS},
	"reg rm:/4":         {VPMOVSXBD, VPMOVZXBD},
	"rm:/2 reg":         {VPMOVQD, VPMOVDW},
	"rm:/2 reg imm":     {VCVTPS2PH},
	"rm:/4 reg":         {VPMOVDB},
	"reg rm:4":          {VBROADCASTSS},
	"reg rm:8":          {VBROADCASTSD},
	"reg rm:16":         {VBROADCASTI128},
	"reg src rm:8":      {VMOVHPS},
	"reg src bcst:4":    {VFMADD231PS_BCST},
	"reg src bcst:8":    {VFMADD231PD_BCST},
	"reg src rm:16 imm": {VINSERTI128},
	"rm:16 reg imm":     {VEXTRACTI128},
	"rm:4:/1 reg":       {VSCATTERDPS},
	"rm:8:/2 reg":       {VSCATTERDPD},
	"rm:4:/1 reg:/2":    {VSCATTERQPS},
	"rm:8:/1 reg":       {VSCATTERQPD},
}

var evexMnemonics = map[VectorOp]string{
	VROUNDPS: "vrndscaleps", VROUNDPD: "vrndscalepd", VINSERTI128: "vinserti32x4", VEXTRACTI128: "vextracti32x4", VBROADCASTI128: "vbroadcasti32x4",
}

const evexPrefix = 0x62

func sizeOfKind(kind string, vector int) int {
	n, err := strconv.Atoi(strings.TrimPrefix(kind, "/"))
	switch {
	case err != nil:
		return vector
	case kind[0] == '/':
		return vector / n
	}
	return n
}

func vectorName(r Reg, kind string, vector int) string {
	if kind == "k" {
		return "k" + strconv.Itoa(int(r))
	}
	return [...]string{"xmm", "ymm", "zmm"}[sizeOfKind(kind, vector)/32] + strconv.Itoa(int(r))
}

func operandText(in Inst, operand string) string {
	field, kind, _ := strings.Cut(operand, ":")
	kind, indexKind, isVSIB := strings.Cut(kind, ":")
	switch {
	case field == "imm":
		return fmt.Sprintf("%#x", in.Imm)
	case field == "bcst":
		return strings.Replace(generalText(in.RM, sizeOfKind(kind, in.Size)), "PTR", "BCST", 1)
	case isVSIB:
		return memoryText(in.RM, sizeOfKind(kind, in.Size), vectorName(in.RM.index, indexKind, in.Size))
	case field == "general", field == "rm" && in.RM.IsMemory():
		return generalText(in.RM, sizeOfKind(kind, in.Size))
	}
	registers := map[string]Reg{"reg": in.Reg, "src": in.Src, "mask": in.Src, "is4": in.Is4, "rm": in.RM.Reg()}
	return vectorName(registers[field], kind, in.Size)
}

// vector adds in to the listing, and reports whether the encoder took it.
func (l *listing) vector(in Inst, syntax string) bool {
	if refuses(in) {
		return false
	}
	start := len(l.code)
	l.Vector(in)
	isEVEX, mnemonic := l.code[start] == evexPrefix, in.Op.String()
	if renamed := evexMnemonics[in.Op]; isEVEX && renamed != "" {
		mnemonic = renamed
	}
	var operands []string
	for operand := range strings.FieldsSeq(syntax) {
		if !isEVEX || !strings.HasPrefix(operand, "mask") {
			operands = append(operands, operandText(in, operand))
		}
	}
	if in.Mask != 0 {
		operands[0] += fmt.Sprintf("{k%d}", in.Mask)
	}
	if in.Zero {
		operands[0] += "{z}"
	}
	l.expect("%s %s", mnemonic, strings.Join(operands, ","))
	return true
}

func refuses(in Inst) bool {
	t := vectorForms[in.Op].traits
	in.dropUnused(t)
	return in.problem(t) != ""
}

// variations changes each field of in through all its values, one field at a time.
func variations(in Inst) (all []Inst) {
	vary := func(change func(*Inst)) {
		all = append(all, in)
		change(&all[len(all)-1])
	}
	for r := range Reg(32) {
		vary(func(v *Inst) { v.Reg = r })
		vary(func(v *Inst) { v.Src = r })
		vary(func(v *Inst) { v.RM = R(r) })
		if in.Op == VBLENDVPS || in.Op == VBLENDVPD {
			vary(func(v *Inst) { v.Is4 = r })
		}
		if r < 16 {
			vary(func(v *Inst) { v.Mask, v.Zero = r%8, r >= 8 })
		}
	}
	for _, address := range someAddresses(32) {
		vary(func(v *Inst) { v.RM = address })
	}
	return all
}

// typical returns an instruction to vary. Its immediate is too large for objdump to name a comparison by it.
func typical(op VectorOp, size int, mask Reg) Inst {
	in := Inst{Op: op, Size: size, Reg: 1, Src: 2, RM: R(3), Imm: 0xA5, Mask: mask, Is4: 7}
	if vectorForms[op].has(memoryRM) {
		in.RM = Indexed(RSI, 3, 4, 64)
	}
	return in
}

func TestVectorAgreesWithObjdump(t *testing.T) {
	var l listing
	var encoded [vectorOps]bool
	for syntax, ops := range vectorSyntax {
		for _, op := range ops {
			for size := 16; size <= 64; size *= 2 {
				for _, in := range slices.Concat(variations(typical(op, size, 0)), variations(typical(op, size, 5))) {
					encoded[op] = l.vector(in, syntax) || encoded[op]
				}
			}
		}
	}
	for op := range vectorOps {
		assert.True(t, encoded[op], "%v was never compared", op)
	}
	l.check(t)
}

func TestVectorAddressesAgreeWithObjdump(t *testing.T) {
	var l listing
	for op, syntax := range map[VectorOp]string{
		VADDPS: "reg src rm", VPSHUFB: "reg src rm", VSCATTERQPD: "rm:8:/1 reg",
	} {
		for i, address := range allAddresses(32) {
			l.vector(Inst{Op: op, Size: 32, Reg: Reg(i % 13), Src: 14, RM: address}, syntax)
			l.vector(Inst{Op: op, Size: 64, Reg: Reg(i % 31), Src: Reg(i % 29), RM: address, Mask: 1}, syntax)
		}
	}
	l.check(t)
}

// A processor without AVX-512 faults on an EVEX prefix, so these must keep to VEX.
func TestOnlyAVX512FormsUseEVEX(t *testing.T) {
	avx512 := []VectorOp{
		VCMPPS_K, VCMPPD_K, VPCMPD_K, VPCMPUD_K, VPCMPQ_K, VPCMPUQ_K, VBLENDMPS, VBLENDMPD, VPMOVM2D, VPMOVM2Q,
		VPMOVD2M, VPMOVQ2M, VPTERNLOGD, VPMULLQ, VPMINSQ, VPMINUQ, VPMAXSQ, VPMAXUQ, VPABSQ, VPOPCNTD, VPOPCNTQ,
		VPSRAVQ, VPSRAQ_IMM, VCVTUDQ2PS, VCVTUDQ2PD, VCVTTPS2UDQ, VCVTTPD2UDQ, VCVTQQ2PD, VCVTUQQ2PD, VCVTQQ2PS,
		VCVTUQQ2PS, VCVTTPD2QQ, VCVTTPD2UQQ, VCVTTPS2QQ, VCVTTPS2UQQ, VPMOVQD, VPMOVDW, VPMOVDB, VSHUFF32X4, VALIGND,
		VFMADD231PS_BCST, VFMADD231PD_BCST, VPERMW,
	}
	for op := range VSCATTERDPS {
		in := typical(op, 32, 0)
		if vectorForms[op].has(only16) {
			in.Size = 16
		}
		var a Assembler
		a.Vector(in)
		assert.Equal(t, slices.Contains(avx512, op), a.Code()[0] == evexPrefix, "%v", op)
	}
}

func TestImpossibleVectorFormsPanic(t *testing.T) {
	memory, indexed := At(RAX, 0), Indexed(RAX, 1, 4, 0)
	for name, in := range map[string]Inst{
		"no size":                    {Op: VADDPS},
		"a wide VMOVD":               {Op: VMOVD, Size: 32},
		"a narrow VPERMQ":            {Op: VPERMQ_IMM, Size: 16},
		"VEX alone, at 64 bytes":     {Op: VCMPPS, Size: 64},
		"VEX alone, in register 16":  {Op: VBLENDVPS, Size: 32, Is4: 16},
		"register 32":                {Op: VADDPS, Size: 64, Src: 32},
		"mask register 8":            {Op: VCMPPS_K, Size: 64, Reg: 8},
		"general register 16":        {Op: VMOVQ, Size: 16, RM: R(16)},
		"RSP as an index":            {Op: VADDPS, Size: 32, RM: Indexed(RAX, RSP, 1, 0)},
		"zeroing without a mask":     {Op: VADDPS, Size: 64, Zero: true},
		"zeroing memory":             {Op: VMOVUPS_STORE, Size: 64, RM: memory, Mask: 1, Zero: true},
		"zeroing a mask":             {Op: VCMPPS_K, Size: 64, Mask: 1, Zero: true},
		"a masked streaming store":   {Op: VMOVNTPS, Size: 64, RM: memory, Mask: 1},
		"streaming to a register":    {Op: VMOVNTPS, Size: 64},
		"a mask from memory":         {Op: VPMOVD2M, Size: 64, RM: memory},
		"a scatter without an index": {Op: VSCATTERDPS, Size: 64, RM: memory, Mask: 1},
		"a scatter without a mask":   {Op: VSCATTERDPS, Size: 64, RM: indexed},
	} {
		assert.Panics(t, func() { new(Assembler).Vector(in) }, name)
	}
}

func TestAVX2RefusesWhatNeedsAVX512(t *testing.T) {
	for name, in := range map[string]Inst{
		"a wide vector":     {Op: VADDPS, Size: 64},
		"a high register":   {Op: VADDPS, Size: 32, Reg: 16},
		"a mask":            {Op: VADDPS, Size: 32, Mask: 1},
		"a newer operation": {Op: VPMULLQ, Size: 32},
	} {
		assert.NotPanics(t, func() { new(Assembler).Vector(in) }, name)
		assert.Panics(t, func() { (&Assembler{AVX2: true}).Vector(in) }, name)
	}
}

func TestEncodingDoesNotAllocate(t *testing.T) {
	var a Assembler
	require.Zero(t, testing.AllocsPerRun(10, func() {
		a.code = a.code[:0]
		a.Vector(Inst{Op: VADDPS, Size: 64, RM: At(RAX, 64)})
		a.Scalar(ADD, RAX, R(RCX))
	}))
}
