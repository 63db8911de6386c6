package asm

import "math/bits"

// Reg is a general register (0–15), a vector register (0–31) or a mask register (0–7).
// Its place in an instruction says which.
type Reg uint8

// The general registers.
const (
	RAX Reg = iota
	RCX
	RDX
	RBX
	RSP
	RBP
	RSI
	RDI
	R8
	R9
	R10
	R11
	R12
	R13
	R14
	R15
)

func (r Reg) low() byte { return byte(r & 7) }

func (r Reg) bit(i int) byte { return byte(r >> i & 1) }

// Operand is a register or a place in memory.
type Operand struct {
	memory      bool
	base, index Reg
	scale       uint8 // 0 without an index
	disp        int32
}

// R returns a register as an operand.
func R(r Reg) Operand { return Operand{base: r} }

// At returns the memory at base + disp.
func At(base Reg, disp int32) Operand {
	if base > R15 {
		panic("asm: the base of an address must be a general register")
	}
	return Operand{memory: true, base: base, disp: disp}
}

// Indexed returns the memory at base + index·scale + disp. The index is a vector register in a
// scatter, and elsewhere a general register other than RSP.
func Indexed(base, index Reg, scale int, disp int32) Operand {
	if scale != 1 && scale != 2 && scale != 4 && scale != 8 {
		panic("asm: the scale of an index must be 1, 2, 4 or 8")
	}
	o := At(base, disp)
	o.index, o.scale = index, uint8(scale)
	return o
}

// IsMemory reports whether o is a place in memory.
func (o Operand) IsMemory() bool { return o.memory }

// Reg returns the register that o is or, for memory, its base.
func (o Operand) Reg() Reg { return o.base }

func (o Operand) hasIndex() bool { return o.scale != 0 }

// isGeneral reports whether o names general registers alone, each in a place that can hold it.
func (o Operand) isGeneral() bool { return o.base <= R15 && o.index <= R15 && o.index != RSP }

// modRM emits the bytes that name reg and rm. A one-byte displacement counts units of dispUnit bytes.
func (a *Assembler) modRM(reg Reg, rm Operand, dispUnit int32) {
	const (
		noDisp, disp8, disp32, register = 0x00, 0x40, 0x80, 0xC0
		// The number of RSP stands for "a SIB byte follows" and, in that byte, for "no index".
		escape = byte(RSP)
	)
	var mode byte
	switch {
	case !rm.memory:
		mode = register
	case rm.disp == 0 && rm.base.low() != RBP.low(): // that would mean "no base"
		mode = noDisp
	case rm.disp%dispUnit == 0 && fitsByte(rm.disp/dispUnit):
		mode = disp8
	default:
		mode = disp32
	}
	first := mode | reg.low()<<3
	switch {
	case rm.hasIndex():
		a.emit(first|escape, byte(bits.TrailingZeros8(rm.scale))<<6|rm.index.low()<<3|rm.base.low())
	case rm.memory && rm.base.low() == escape:
		a.emit(first|escape, escape<<3|escape)
	default:
		a.emit(first | rm.base.low())
	}
	switch mode {
	case disp8:
		a.emit(byte(rm.disp / dispUnit))
	case disp32:
		a.emit32(rm.disp)
	}
}

// highBits returns the R, X and B bits of a prefix: bit 3 of reg, of the index and of the base.
func highBits(reg Reg, rm Operand) byte { return reg.bit(3)<<2 | rm.index.bit(3)<<1 | rm.base.bit(3) }

func fitsByte(v int32) bool { return v == int32(int8(v)) }
