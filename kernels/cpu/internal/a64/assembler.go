// Package a64 encodes the instructions of arm64 that generated code needs.
//
// An offset or a constant may have any size. Where it does not fit its instruction, the assembler builds it in [Temp].
//
// It may import the rest of kernels/cpu, internal/backend and internal/core.
package a64

import "encoding/binary"

// X is a general register.
type X uint8

// V is a vector register.
type V uint8

const (
	// Temp belongs to the assembler.
	Temp X = 17
	// Zero reads as 0, but not as the base of an address or beside a constant, where it would be the stack pointer.
	Zero X = 31
)

// Reach is the length of code within which every conditional jump reaches its label.
const Reach = 1 << 20

// Assembler collects code. The zero Assembler is ready to use.
type Assembler struct {
	// Far makes each conditional jump two instructions, for code that is longer than Reach.
	Far    bool
	words  []uint32
	labels []int
	jumps  []jump
}

// Label is a place in the code.
type Label int

// jump is an instruction that holds a distance in some bits from shift on.
type jump struct {
	at, shift, bits int
	to              Label
}

// Cond is a condition on the flags that a comparison has set.
type Cond uint8

// The conditions. Below compares unsigned numbers.
const (
	Equal    Cond = 0
	NotEqual Cond = 1
	Below    Cond = 3
	AtLeast  Cond = 10
	Less     Cond = 11
	Greater  Cond = 12
	AtMost   Cond = 13
	Always   Cond = 14
)

func (a *Assembler) emit(word uint32) { a.words = append(a.words, word) }

// registers places the fields that nearly all instructions share.
func registers[D, N, M X | V](d D, n N, m M) uint32 { return uint32(d) | uint32(n)<<5 | uint32(m)<<16 }

// Len is the number of bytes so far.
func (a *Assembler) Len() int { return 4 * len(a.words) }

// NewLabel returns a label that is still to be bound. They count from 0.
func (a *Assembler) NewLabel() Label {
	a.labels = append(a.labels, -1)
	return Label(len(a.labels) - 1)
}

// Bind puts a label before the next instruction.
func (a *Assembler) Bind(l Label) { a.labels[l] = len(a.words) }

// Jump goes to a label if a condition holds.
func (a *Assembler) Jump(cond Cond, to Label) {
	if cond == Always {
		a.jumps = append(a.jumps, jump{len(a.words), 0, 26, to})
		a.emit(0x14000000)
		return
	}
	a.jumpIf(0x54000000|uint32(cond), 1, to)
}

// JumpIfZero goes to a label if x is 0. It keeps the flags.
func (a *Assembler) JumpIfZero(x X, to Label) { a.jumpIf(0xB4000000|uint32(x), 1<<24, to) }

// jumpIf takes an instruction, and the bit that turns its condition into the opposite.
func (a *Assembler) jumpIf(word, opposite uint32, to Label) {
	if a.Far {
		a.emit(word ^ opposite | 2<<5)
		a.Jump(Always, to)
		return
	}
	a.jumps = append(a.jumps, jump{len(a.words), 5, 19, to})
	a.emit(word)
}

// Ret returns to the caller.
func (a *Assembler) Ret() { a.emit(0xD65F03C0) }

// Code returns the machine code.
func (a *Assembler) Code() []byte {
	for _, j := range a.jumps {
		distance := a.labels[j.to] - j.at
		if a.labels[j.to] < 0 || distance < -1<<(j.bits-1) || distance >= 1<<(j.bits-1) {
			panic("a64: a label is unbound or out of reach")
		}
		a.words[j.at] |= uint32(distance&(1<<j.bits-1)) << j.shift
	}
	code := make([]byte, 0, a.Len())
	for _, word := range a.words {
		code = binary.LittleEndian.AppendUint32(code, word)
	}
	return code
}
