// Package asm encodes the x86-64 instructions that the generator uses.
//
// An instruction that cannot be encoded is a bug in the caller, and panics.
//
// It may import the rest of kernels/cpu, internal/backend and internal/core.
package asm

import "encoding/binary"

// Assembler collects machine code. The zero Assembler is ready to use.
type Assembler struct {
	// AVX2 refuses whatever needs AVX-512, so that such a fault shows on a processor that has it too.
	AVX2 bool

	code   []byte
	labels []int // the position of each label
	jumps  []jump
}

// Label is a position in the code, which need not be known yet.
type Label int

const unbound = -1

type jump struct {
	end    int // of the instruction, whose last four bytes are the distance from there
	target Label
}

// Cond is a condition on the flags. Below and AboveEqual compare unsigned numbers.
type Cond uint8

// The conditions, with the numbers that they have in an opcode.
const (
	Below        Cond = 0x2
	AboveEqual   Cond = 0x3
	Equal        Cond = 0x4
	NotEqual     Cond = 0x5
	Less         Cond = 0xC
	GreaterEqual Cond = 0xD
	LessEqual    Cond = 0xE
	Greater      Cond = 0xF
	Always       Cond = 0x10
)

// Code returns the machine code so far. Every label that a jump names must be bound.
func (a *Assembler) Code() []byte {
	for _, j := range a.jumps {
		target := a.labels[j.target]
		if target == unbound {
			panic("asm: a jump to a label that was never bound")
		}
		binary.LittleEndian.PutUint32(a.code[j.end-4:], uint32(target-j.end))
	}
	return a.code
}

// NewLabel returns a label that is not bound yet.
func (a *Assembler) NewLabel() Label {
	a.labels = append(a.labels, unbound)
	return Label(len(a.labels) - 1)
}

// Bind puts l before the next instruction.
func (a *Assembler) Bind(l Label) {
	if a.labels[l] != unbound {
		panic("asm: a label is bound twice")
	}
	a.labels[l] = len(a.code)
}

// Jump goes to target if cond holds.
func (a *Assembler) Jump(cond Cond, target Label) {
	if cond == Always {
		a.emit(0xE9)
	} else {
		a.emit(0x0F, 0x80|byte(cond))
	}
	a.emit32(0)
	a.jumps = append(a.jumps, jump{len(a.code), target})
}

// nops holds the instruction of each length that does nothing.
var nops = [...][]byte{
	1: {0x90},
	2: {0x66, 0x90},
	3: {0x0F, 0x1F, 0x00},
	4: {0x0F, 0x1F, 0x40, 0},
	5: {0x0F, 0x1F, 0x44, 0, 0},
	6: {0x66, 0x0F, 0x1F, 0x44, 0, 0},
	7: {0x0F, 0x1F, 0x80, 0, 0, 0, 0},
	8: {0x0F, 0x1F, 0x84, 0, 0, 0, 0, 0},
	9: {0x66, 0x0F, 0x1F, 0x84, 0, 0, 0, 0, 0},
}

// Align pads the code to a multiple of n bytes.
func (a *Assembler) Align(n int) {
	for len(a.code)%n != 0 {
		a.emit(nops[min(n-len(a.code)%n, len(nops)-1)]...)
	}
}

// Ret returns to the caller.
func (a *Assembler) Ret() { a.emit(0xC3) }

// VZeroUpper clears all but the low 16 bytes of the first 16 vector registers.
func (a *Assembler) VZeroUpper() { a.emit(0xC5, 0xF8, 0x77) }

// SFence orders non-temporal stores before later ones.
func (a *Assembler) SFence() { a.emit(0x0F, 0xAE, 0xF8) }

func (a *Assembler) emit(code ...byte) { a.code = append(a.code, code...) }

func (a *Assembler) emit32(v int32) { a.code = binary.LittleEndian.AppendUint32(a.code, uint32(v)) }
