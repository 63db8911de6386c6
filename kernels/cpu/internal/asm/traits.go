package asm

// traits describe the encoding of a vector instruction, apart from its opcode.
type traits uint32

// The fields of traits that hold numbers.
const (
	p66, pF3, pF2    traits = 1, 2, 3                // the implied prefix
	map38, map3A     traits = 1 << 2, 2 << 2         // the opcode map, if it is not 0F
	ext2, ext4, ext6 traits = 2 << 4, 4 << 4, 6 << 4 // ModRM.reg extends the opcode
)

const (
	w1       traits = 1 << (7 + iota) // the W bit is set
	evexW1                            // the W bit is set under EVEX alone
	vexOnly                           // AVX-512 has no such form
	evexOnly                          // AVX2 has no such form
	only16                            // Size is 16
	not16                             // Size is 32 or 64
	noMask                            // Mask is 0

	src      // Src is used
	imm8     // Imm is used
	is4      // Is4 is used
	maskReg  // Reg is a mask register
	writesRM // RM is the destination

	memoryRM   // RM is never a register
	registerRM // RM is never memory
	generalRM  // a register in RM is a general one
	maskRM     // a register in RM is a mask
	vsib       // the index is a vector
	toAllLanes // the element in memory is broadcast

	half    // memory holds half a vector
	quarter // memory holds a quarter of a vector
	single  // memory holds one element, or one for each index
	lane    // memory holds 16 bytes
)

// has reports whether t has any of the given flags.
func (t traits) has(flags traits) bool { return t&flags != 0 }

func (t traits) prefix() byte { return byte(t & 3) }

func (t traits) opcodeMap() byte { return byte(t>>2&3) + 1 }

func (t traits) extension() Reg { return Reg(t >> 4 & 7) }

// memorySize is the size of a memory operand, which is the unit of a short EVEX displacement.
func (t traits) memorySize(vector int) int {
	switch {
	case t.has(half):
		return vector / 2
	case t.has(quarter):
		return vector / 4
	case t.has(single):
		return 4 << bit(t.has(w1|evexW1))
	case t.has(lane):
		return 16
	}
	return vector
}
