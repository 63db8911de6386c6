//go:build llvm

package a64

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/llvm"
)

// listing collects instructions, and the text from which llvm-mc must make the same bytes.
type listing struct {
	Assembler
	text []string
}

// expect takes the instructions that have just been emitted, with semicolons between them.
func (l *listing) expect(format string, args ...any) {
	l.text = append(l.text, strings.Split(fmt.Sprintf(format, args...), "; ")...)
}

func (l *listing) check(t *testing.T) {
	t.Helper()
	got, want := l.Code(), llvm.Assemble(t, strings.Join(l.text, "\n"))
	for i := 0; i < min(len(got), len(want)); i += 4 {
		require.Equal(t, want[i:i+4], got[i:i+4], l.text[i/4])
	}
	require.Len(t, got, len(want))
	t.Logf("compared %d instructions", len(l.text))
}

// eachRegister puts each of the first registers in each of three places.
func eachRegister[R X | V](count int, body func(d, n, m R)) {
	for i := range count {
		body(R(i), R((i+11)%count), R((i+22)%count))
	}
}

var (
	shapeNames = map[Shape]string{B8: "8b", B16: "16b", H4: "4h", H8: "8h", S2: "2s", S4: "4s", D2: "2d"}
	sizeNames  = map[int]string{1: "b", 2: "h", 4: "s", 8: "d", 16: "q"}
)

// In these patterns D, N and M are the registers, T is the shape, W one of lanes twice as wide, and E the size of a lane.
var vectorSyntax = []struct {
	pattern string
	shapes  []Shape
	ops     map[VectorOp]string
}{
	{"vD.T, vN.T, vM.T", []Shape{B16, H8, S2, S4, D2}, map[VectorOp]string{
		VADD: "add", VSUB: "sub", SSHL: "sshl", USHL: "ushl", ADDP: "addp", CMEQ: "cmeq", CMGT: "cmgt", CMHI: "cmhi",
		UZP1: "uzp1", UZP2: "uzp2", TRN1: "trn1", TRN2: "trn2",
	}},
	{"vD.T, vN.T, vM.T", []Shape{S2, S4}, map[VectorOp]string{VMUL: "mul", SMAX: "smax", SMIN: "smin", UMAX: "umax", UMIN: "umin"}},
	{"vD.T, vN.T, vM.T", []Shape{S2, S4, D2}, map[VectorOp]string{
		FCMEQ: "fcmeq", FCMGE: "fcmge", FCMGT: "fcmgt", FADD: "fadd", FSUB: "fsub", FMUL: "fmul", FDIV: "fdiv",
		FMAX: "fmax", FMIN: "fmin", FADDP: "faddp", FMLA: "fmla",
	}},
	{"vD.T, vN.T, vM.T", []Shape{B8, B16}, map[VectorOp]string{
		VAND: "and", BIC: "bic", VORR: "orr", ORN: "orn", EOR: "eor", BSL: "bsl", BIT: "bit", BIF: "bif",
	}},
	{"vD.T, vN.T, vM.E[0]", []Shape{S2, S4, D2}, map[VectorOp]string{FMLAFirst: "fmla"}},
	{"vD.W, vN.T, vM.T", []Shape{S2}, map[VectorOp]string{UMLAL: "umlal"}},
	{"vD.T, vN.T, #C", []Shape{S2, S4, D2}, map[VectorOp]string{SHL: "shl", UQSHL: "uqshl", SSHR: "sshr", USHR: "ushr"}},
	{"vD.T, vN.T", []Shape{B8, B16}, map[VectorOp]string{NOT: "not", CNT: "cnt"}},
	{"vD.T, vN.T", []Shape{S2, S4}, map[VectorOp]string{CLZ: "clz", REV64: "rev64"}},
	{"vD.T, vN.T", []Shape{S2, S4, D2}, map[VectorOp]string{
		ABS: "abs", NEG: "neg", FSQRT: "fsqrt", FRINTN: "frintn", FRINTM: "frintm", FRINTZ: "frintz",
		FCVTZS: "fcvtzs", FCVTZU: "fcvtzu", SCVTF: "scvtf", UCVTF: "ucvtf",
	}},
	{"ED, vN.T", []Shape{S4}, map[VectorOp]string{UMAXV: "umaxv", UMINV: "uminv"}},
	{"vD.W, vN.T", []Shape{B16, H8, S4}, map[VectorOp]string{UADDLP: "uaddlp"}},
	{"vD.W, vN.T", []Shape{B8, H4, S2}, map[VectorOp]string{SXTL: "sxtl", UXTL: "uxtl"}},
	{"vD.T, vN.W", []Shape{B8, H4, S2}, map[VectorOp]string{XTN: "xtn", SQXTN: "sqxtn", UQXTN: "uqxtn"}},
	{"vD.W, vN.T", []Shape{H4, S2}, map[VectorOp]string{FCVTL: "fcvtl"}},
	{"vD.T, vN.W", []Shape{H4, S2}, map[VectorOp]string{FCVTN: "fcvtn"}},
}

func (l *listing) vector(op VectorOp, name, pattern string, s Shape) {
	eachRegister(32, func(d, n, m V) {
		count := int(m)*int(s.bits()-2)/31 + 1
		switch {
		case strings.Contains(pattern, "M"):
			l.Vector(op, s, d, n, m)
		case strings.Contains(pattern, "C"):
			l.Shift(op, s, d, n, count)
		default:
			l.Unary(op, s, d, n)
		}
		l.expect("%s %s", name, strings.NewReplacer("D", fmt.Sprint(d), "N", fmt.Sprint(n), "M", fmt.Sprint(m), "C", fmt.Sprint(count),
			"T", shapeNames[s], "W", shapeNames[Whole(2<<s.log())], "E", sizeNames[1<<s.log()]).Replace(pattern))
	})
}

func TestEveryVectorInstruction(t *testing.T) {
	var l listing
	seen := map[VectorOp]bool{}
	for _, group := range vectorSyntax {
		for op, name := range group.ops {
			seen[op] = true
			for _, s := range group.shapes {
				l.vector(op, name, group.pattern, s)
			}
		}
	}
	assert.Len(t, seen, int(vectorOps)-1, "each instruction needs its syntax here")
	l.check(t)
}

func TestLanes(t *testing.T) {
	var l listing
	eachRegister(31, func(d, n, m V) {
		l.Clear(d)
		l.MovVector(d, n)
		l.MovVector(d, d)
		l.Shift(USHR, S4, d, m, 0)
		l.Extract(d, n, m, int(d%16))
		l.expect("movi v%d.2d, #0; mov v%[1]d.16b, v%[2]d.16b; mov v%[1]d.16b, v%[3]d.16b; ext v%[1]d.16b, v%[2]d.16b, v%[3]d.16b, #%[4]d", d, n, m, d%16)
		for bytes, x := range map[int]string{4: "w", 8: "x"} {
			e, lane := sizeNames[bytes], int(m)%(16/bytes)
			l.ToVector(d, bytes, X(n))
			l.SetLane(d, bytes, lane, X(n))
			l.CopyLane(d, bytes, lane, n)
			l.Splat(Whole(bytes), d, n, lane)
			l.FromLane(X(d), false, n, bytes, lane)
			l.FromLane(X(d), true, n, bytes, lane)
			l.LoadSplat(Whole(bytes), d, At(X(n), 0))
			l.expect("fmov %[3]s%[1]d, %[5]s%[2]d; ins v%[1]d.%[3]s[%[4]d], %[5]s%[2]d; ins v%[1]d.%[3]s[%[4]d], v%[2]d.%[3]s[0]; "+
				"dup v%[1]d.%[6]s, v%[2]d.%[3]s[%[4]d]; umov %[5]s%[1]d, v%[2]d.%[3]s[%[4]d]; %[7]s x%[1]d, v%[2]d.%[3]s[%[4]d]; ld1r {v%[1]d.%[6]s}, [x%[2]d]",
				d, n, e, lane, x, shapeNames[Whole(bytes)], map[int]string{4: "smov", 8: "umov"}[bytes])
		}
		for bytes := 1; bytes <= 8; bytes *= 2 {
			l.StoreLane(d, bytes, int(m)%(16/bytes), At(X(n), 0))
			l.expect("st1 {v%d.%s}[%d], [x%d]", d, sizeNames[bytes], int(m)%(16/bytes), n)
		}
	})
	l.Constant(3, 5, 1<<32)
	l.expect("mov x17, #5; fmov d3, x17; mov x17, #1<<32; ins v3.d[1], x17")
	l.check(t)
}

var conditionNames = map[Cond]string{Equal: "eq", NotEqual: "ne", Below: "lo", AtLeast: "ge", Less: "lt", Greater: "gt", AtMost: "le"}

func TestScalarInstructions(t *testing.T) {
	var l listing
	eachRegister(31, func(d, n, m X) {
		for op, name := range map[ScalarOp]string{ADD: "add", SUB: "sub", SUBS: "subs", AND: "and", ORR: "orr", MUL: "mul"} {
			l.Scalar(op, d, n, m)
			l.expect("%s x%d, x%d, x%d", name, d, n, m)
		}
		for cond, name := range conditionNames {
			l.Select(cond, d, n, m)
			l.expect("csel x%d, x%d, x%d, %s", d, n, m, name)
		}
		l.Mov(d, n)
		l.Mov(d, d)
		l.AddScaled(d, n, m, 1<<d)
		l.ScalarImm(MUL, d, n, 1<<m)
		l.ScalarImm(AND, d, n, (2<<d-1)<<m)
		l.expect("mov x%d, x%d; add x%[1]d, x%[2]d, x%[3]d, lsl #%[1]d; add x%[1]d, xzr, x%[2]d, lsl #%[3]d; and x%[1]d, x%[2]d, #%[4]d", d, n, m, int64(2<<d-1)<<m)
	})
	for op, name := range map[ScalarOp]string{ADD: "add", SUB: "sub", SUBS: "subs"} {
		for _, imm := range []int64{0, 1, -1, 4095, -4095} {
			l.ScalarImm(op, 1, 2, imm)
			l.expect("%s x1, x2, #%d", name, imm)
		}
		for _, imm := range []int64{4096, -4096} {
			l.ScalarImm(op, 1, 2, imm)
			l.expect("mov x17, #%d; %s x1, x2, x17", imm, name)
		}
	}
	for _, imm := range []int64{0, -1, 5} {
		l.ScalarImm(AND, 1, 2, imm)
		l.ScalarImm(MUL, 1, 2, imm)
		l.expect("mov x17, #%d; and x1, x2, x17; mov x17, #%[1]d; mul x1, x2, x17", imm)
	}
	l.ScalarImm(SUBS, Zero, 4, 9)
	l.MovImm(1, 0x1234_0000_5678_9abc)
	l.MovImm(2, 0xffff_1234_ffff_0000)
	l.Ret()
	l.expect("cmp x4, #9; movz x1, #0x9abc; movk x1, #0x5678, lsl #16; movk x1, #0x1234, lsl #48; movn x2, #0xffff; movk x2, #0x1234, lsl #32; ret")
	l.check(t)
}

func TestConstantsHaveTheirValues(t *testing.T) {
	rng, quarters := rand.New(rand.NewPCG(1, 2)), []uint64{0, 0xffff, 0x8000, 0x1234}
	for range 2000 {
		var want, got uint64
		for range 4 {
			want = want<<16 | quarters[rng.IntN(4)]
		}
		var a Assembler
		a.MovImm(0, want)
		require.NotEmpty(t, a.words)
		for _, word := range a.words {
			shift := word >> 21 & 3 * 16
			part := uint64(word>>5&math.MaxUint16) << shift
			got = [...]uint64{0: ^part, 2: part, 3: got&^(math.MaxUint16<<shift) | part}[word>>29&3]
		}
		require.Equal(t, want, got)
	}
}

// addressed checks an access of some bytes with each kind of address. llvm-mc picks the unscaled form by itself, except of a prefetch.
func (l *listing) addressed(instruction string, bytes int, emit func(Address)) {
	for _, offset := range []int{0, bytes, 4095 * bytes, -256, 255, -1} {
		emit(At(28, offset))
		if offset < 0 || offset%bytes != 0 {
			l.expect("%s, [x28, #%d]", strings.Replace(instruction, "prfm", "prfum", 1), offset)
		} else {
			l.expect("%s, [x28, #%d]", instruction, offset)
		}
	}
	emit(Indexed(3, 30))
	emit(At(3, -257))
	emit(At(3, 4096*bytes))
	emit(Address{3, 4, 32, int64(bytes)})
	emit(Address{3, 4, 4, -300})
	l.expect("%s, [x3, x30]; sub x17, x3, #257; %[1]s, [x17]; mov x17, #%[3]d; add x17, x3, x17; %[1]s, [x17]; "+
		"add x17, x3, x4, lsl #5; %[1]s, [x17, #%[2]d]; sub x17, x3, #300; add x17, x17, x4, lsl #2; %[1]s, [x17]",
		instruction, bytes, 4096*bytes)
	if bytes > 1 {
		emit(Address{29, 5, bytes, 0})
		l.expect("%s, [x29, x5, lsl #%d]", instruction, log2(bytes))
	}
}

func TestAccesses(t *testing.T) {
	var l listing
	for bytes, name := range sizeNames {
		l.addressed("ldr "+name+"21", bytes, func(at Address) { l.LoadVector(21, bytes, at) })
		l.addressed("str "+name+"10", bytes, func(at Address) { l.StoreVector(10, bytes, at) })
	}
	for bytes, names := range map[int][3]string{
		1: {"ldrb w", "ldrsb x", "strb w"}, 2: {"ldrh w", "ldrsh x", "strh w"}, 4: {"ldr w", "ldrsw x", "str w"}, 8: {"ldr x", "ldr x", "str x"},
	} {
		l.addressed(names[0]+"21", bytes, func(at Address) { l.Load(21, bytes, false, at) })
		l.addressed(names[1]+"10", bytes, func(at Address) { l.Load(10, bytes, true, at) })
		l.addressed(names[2]+"7", bytes, func(at Address) { l.Store(7, bytes, at) })
	}
	l.addressed("prfm pldl1keep", 8, func(at Address) { l.Prefetch(1, at) })
	l.addressed("prfm pldl2keep", 8, func(at Address) { l.Prefetch(2, at) })
	l.check(t)
}

func TestJumps(t *testing.T) {
	var l listing
	back, ahead := l.NewLabel(), l.NewLabel()
	l.Bind(back)
	total := 4*(len(conditionNames)+2) + 8
	to := func(label Label) int { return map[Label]int{ahead: 2 * total}[label] - 4*len(l.text) }
	for _, label := range []Label{back, ahead} {
		for cond, name := range conditionNames {
			l.Jump(cond, label)
			l.expect("b.%s #%d", name, to(label))
		}
		l.Jump(Always, label)
		l.expect("b #%d", to(label))
		l.JumpIfZero(21, label)
		l.expect("cbz x21, #%d", to(label))
	}
	l.Far = true
	l.Jump(Less, back)
	l.expect("b.ge #8; b #%d", to(back)-4)
	l.JumpIfZero(2, ahead)
	l.expect("cbnz x2, #8; b #4")
	l.Bind(ahead)
	l.check(t)
}

func TestAJumpOutOfReachIsRefused(t *testing.T) {
	for _, far := range []bool{false, true} {
		a := Assembler{Far: far}
		end := a.NewLabel()
		for a.Jump(Equal, end); a.Len() < Reach; {
			a.Ret()
		}
		if a.Bind(end); far {
			assert.Len(t, a.Code(), Reach)
		} else {
			assert.Panics(t, func() { a.Code() })
		}
	}
}
