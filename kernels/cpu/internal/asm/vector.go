package asm

import "fmt"

// Inst is a vector instruction. Fields that its Op does not use are ignored, except Mask and Zero.
type Inst struct {
	Op   VectorOp
	Size int // the vector length in the encoding: 16, 32 or 64 bytes
	Reg  Reg // ModRM.reg: the destination, or the source of a store
	Src  Reg // vvvv: the first of two sources
	RM   Operand
	Imm  uint8
	Mask Reg  // k1 to k7, or 0 for none
	Zero bool // clear the lanes that Mask leaves out
	Is4  Reg  // the mask of a VBLENDV
}

// Vector emits in with a VEX prefix if it can, and otherwise with an EVEX prefix, which needs AVX-512.
func (a *Assembler) Vector(in Inst) {
	form := &vectorForms[in.Op]
	in.dropUnused(form.traits)
	if problem := in.problem(form.traits); problem != "" {
		panic(fmt.Sprintf("asm: %v %s: %+v", in.Op, problem, in))
	}
	dispUnit := 1
	switch {
	case in.fitsVEX(form.traits):
		a.vex(form.traits, &in)
	case a.AVX2:
		panic(fmt.Sprintf("asm: %v needs AVX-512, and the target is AVX2: %+v", in.Op, in))
	default:
		a.evex(form.traits, &in)
		dispUnit = form.memorySize(in.Size)
	}
	a.emit(form.opcode)
	a.modRM(in.Reg, in.RM, int32(dispUnit))
	switch {
	case form.has(imm8):
		a.emit(in.Imm)
	case form.has(is4):
		a.emit(byte(in.Is4) << 4)
	}
}

// dropUnused gives each field that the instruction does not use the value that the encoding wants.
func (in *Inst) dropUnused(t traits) {
	if extension := t.extension(); extension != 0 {
		in.Reg = extension
	}
	if !t.has(src) {
		in.Src = 0
	}
	if !t.has(is4) {
		in.Is4 = 0
	}
}

func (in *Inst) highestRegister() Reg { return max(in.Reg, in.Src, in.Is4, in.RM.base, in.RM.index) }

func (in *Inst) fitsVEX(t traits) bool {
	if t.extension() != 0 && in.RM.memory { // only EVEX shifts memory by a constant
		return false
	}
	return !t.has(evexOnly) && in.Size <= 32 && in.Mask == 0 && in.highestRegister() < 16
}

// problem says why the processor would refuse or misread the instruction, if it would.
func (in *Inst) problem(t traits) string {
	switch {
	case in.Size != 16 && in.Size != 32 && in.Size != 64, t.has(only16) && in.Size != 16, t.has(not16) && in.Size == 16:
		return "has no form of this size"
	case t.has(vexOnly) && !in.fitsVEX(t):
		return "has no EVEX form"
	case in.Mask != 0 && t.has(noMask):
		return "takes no mask"
	case in.Zero && (in.Mask == 0 || t.has(maskReg|vsib) || t.has(writesRM) && in.RM.memory):
		return "cannot zero here"
	case in.highestRegister() > 31 || in.Mask > 7 || t.has(maskReg) && in.Reg > 7 || t.has(maskRM) && in.RM.base > 7:
		return "names a register that does not exist"
	}
	return in.operandProblem(t)
}

func (in *Inst) operandProblem(t traits) string {
	rm := in.RM
	switch {
	case rm.memory && t.has(registerRM), !rm.memory && t.has(memoryRM):
		return "has no form with this kind of operand"
	case !t.has(vsib):
		if (rm.memory || t.has(generalRM)) && !rm.isGeneral() {
			return "takes general registers up to R15, and no RSP as an index"
		}
	case !rm.hasIndex():
		return "needs an index"
	case in.Mask == 0:
		return "needs a mask register"
	}
	return ""
}

// Both prefixes store register numbers inverted, which each byte's final XOR does.

func (a *Assembler) vex(t traits, in *Inst) {
	high := highBits(in.Reg, in.RM)
	last := (byte(in.Src)<<3 | byte(in.Size/32)<<2 | t.prefix()) ^ 0x78
	if high&3 == 0 && t.opcodeMap() == 1 && !t.has(w1) {
		a.emit(0xC5, (high<<5|last)^0x80)
	} else {
		a.emit(0xC4, (high<<5|t.opcodeMap())^0xE0, bit(t.has(w1))<<7|last)
	}
}

func (a *Assembler) evex(t traits, in *Inst) {
	// Bit 4 of a register in RM goes where bit 3 of an index would, and that of an index where Src's would.
	high := highBits(in.Reg, in.RM) | in.RM.base.bit(4)<<1
	a.emit(0x62,
		(high<<5|in.Reg.bit(4)<<4|t.opcodeMap())^0xF0,
		(bit(t.has(w1|evexW1))<<7|byte(in.Src&15)<<3|1<<2|t.prefix())^0x78,
		(bit(in.Zero)<<7|byte(in.Size/32)<<5|bit(t.has(toAllLanes))<<4|(in.Src|in.RM.index).bit(4)<<3|byte(in.Mask))^0x08)
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}
