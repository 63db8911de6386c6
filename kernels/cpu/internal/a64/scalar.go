package a64

import "math/bits"

// ScalarOp is an instruction on three general registers of 64 bits.
type ScalarOp uint32

// The scalar instructions. SUBS sets the flags.
const (
	ADD  ScalarOp = 0x8B000000
	SUB  ScalarOp = 0xCB000000
	SUBS ScalarOp = 0xEB000000
	AND  ScalarOp = 0x8A000000
	ORR  ScalarOp = 0xAA000000
	MUL  ScalarOp = 0x9B007C00
)

// Scalar sets d = n op m.
func (a *Assembler) Scalar(op ScalarOp, d, n, m X) { a.emit(uint32(op) | registers(d, n, m)) }

// AddScaled sets d = n + m·scale, for a power of two.
func (a *Assembler) AddScaled(d, n, m X, scale int) {
	a.emit(uint32(ADD) | log2(scale)<<10 | registers(d, n, m))
}

func log2(n int) uint32 { return uint32(bits.TrailingZeros(uint(n))) }

// ScalarImm sets d = n op imm. n must not be Temp.
func (a *Assembler) ScalarImm(op ScalarOp, d, n X, imm int64) {
	const subtracts, withImmediate = 1 << 30, 0x0B000000 ^ 0x11000000
	low, magnitude := bits.TrailingZeros64(uint64(imm)), uint64(max(imm, -imm))
	switch run := uint64(imm) >> low; {
	case (op == ADD || op == SUB || op == SUBS) && magnitude < 1<<12:
		if imm < 0 {
			op ^= subtracts
		}
		a.emit(uint32(op) ^ withImmediate | uint32(magnitude)<<10 | registers(d, n, X(0)))
	case op == AND && imm > 0 && run&(run+1) == 0: // one run of ones, and its rotation
		a.emit(0x92400000 | uint32(-low&63)<<16 | uint32(bits.Len64(run)-1)<<10 | registers(d, n, X(0)))
	case op == MUL && imm > 0 && run == 1:
		a.AddScaled(d, Zero, n, int(imm))
	default:
		a.MovImm(Temp, uint64(imm))
		a.Scalar(op, d, n, Temp)
	}
}

// Mov copies a register, unless it is the same.
func (a *Assembler) Mov(d, n X) {
	if d != n {
		a.Scalar(ORR, d, Zero, n)
	}
}

// MovImm starts from all zeros or all ones, and sets each quarter that differs.
func (a *Assembler) MovImm(d X, imm uint64) {
	const movz, movn, movk = 0xD2800000, 0x92800000, 0xF2800000
	op, background := uint32(movz), uint16(0)
	if int64(imm) < 0 {
		op, background = movn, 0xFFFF
	}
	for i := range uint32(4) {
		quarter := uint16(imm >> (16 * i))
		if quarter == background && (i > 0 || imm != 0 && ^imm != 0) {
			continue
		}
		if op == movn {
			quarter = ^quarter
		}
		a.emit(op | i<<21 | uint32(quarter)<<5 | uint32(d))
		op = movk
	}
}

// Select sets d to n if a condition holds, and otherwise to m.
func (a *Assembler) Select(cond Cond, d, n, m X) {
	a.emit(0x9A800000 | uint32(cond)<<12 | registers(d, n, m))
}
