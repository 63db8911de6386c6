// Package lir is the code between the loop generator and a target: the instructions of an ideal
// vector machine with any number of registers, and their allocation to real ones.
//
// It may import the rest of kernels/cpu, internal/backend and internal/core.
package lir

import (
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/expand"
)

// Value is a virtual register. A general one holds an integer, extended by its own signedness.
// It may be assigned many times, but a loop must not carry one that it was the first to assign.
type Value int32

// None stands for an argument or result that an instruction does not have.
const None Value = 0

// The instructions, besides the arithmetic that package expand leaves. In general registers the
// arithmetic is Add, Sub, Mul, And, Or, Min, Max and Clamp, and Imm stands for a second argument of None.
const (
	Move        ir.Op = iota + expand.FirstPrivate
	Constant          // Imm, in a general register
	Argument          // the address that Imm names
	LaneNumbers       // 0, 1, 2, …
	Raising           // what a ReadRaised of as many lanes needs
	ToVector          // a general register, in the first lane
	ToGeneral         // the lane that Lane names
	Signs             // in a general register, a bit for the sign of each lane; Lane is their number
	Splat             // the first lane, in every lane
	Upper             // the lanes from Imm to 2·Imm, in the first lanes
	Reverse           // the lanes in the opposite order
	Slide             // each lane moved up by Imm, a power of two; the first Imm are from Args[1], whose lanes are equal
	SplatLast         // the last lane, in every lane
	Unzip             // the even runs of Imm lanes, or the odd if Lane is 1, of Args[0] and then of Args[1]; see UnzipBytes

	// These address the element of type From at Args[0] + Args[1]·size + Imm. Args[1] may be None.
	// Args[2], unless it is None, is a mask of the lanes that take part. Args[3] is what to write.

	Advance       // the address itself
	Read          // consecutive elements; lanes that are left out get 0
	ReadRaised    // consecutive words, each in the upper half of a lane; it has no mask, at least 4 lanes, and a Raising in Args[3]
	ReadSplat     // one element, in every lane
	Gather        // Args[1] is a vector of type Index; Args[2] is no mask but a count of lanes, as is Lane if it is not 0
	GatherListed  // a Gather whose indices lie side by side in memory, at the address Args[1]
	GatherStrided // a Gather whose indices are 0, Args[1], 2·Args[1], …, for a general register; without that, its lanes lie Stride bytes apart
	ReadLane      // Args[3] with one element in the lane that Lane names; without Args[3], that is the first, and the rest are 0
	ReadPart      // Args[3] with consecutive elements in the part that Lane names, which is not the first; see UnzipBytes
	Write
	WriteLane // the lane that Lane names
	WritePart // the part that Lane names, which is not the first
	Stream    // a Write or a WritePart, of a whole aligned vector or part, that bypasses the cache
	Scatter   // Args[1] is a vector of type Index
	Prefetch
	PrefetchNear // as Prefetch, into the first level of the cache

	Fence  // orders Stream before later writes
	Label  // the place that Target names
	Branch // to Target, if Args[0] is to Args[1] or Imm as Cond says

	// FirstPrivate is where the generator starts to number operations of its own.
	FirstPrivate
)

// UnzipBytes is the size of the parts of a vector, of which Unzip takes one or two. A shorter run stays in its own part.
const UnzipBytes = 16

// The addresses that Argument gives.
const (
	Operands = iota // of Frame.Operands
	Words           // of Frame.Words
	Buffer          // of BufferBytes of aligned memory
)

// The sizes of scratch memory.
const (
	SlotBytes   = 64 // a spilled value: the widest vector
	BufferBytes = 2 * SlotBytes
)

// Cond compares two signed numbers.
type Cond uint8

// The conditions.
const (
	Always Cond = iota
	Less
	AtLeast
	AtMost
	Equal
	NotEqual
)

// Inst is an instruction.
type Inst struct {
	Imm    int64
	Args   [4]Value
	Dst    Value
	Target int32
	Stride int32 // see GatherStrided
	Op     ir.Op
	Type   dtype.Type // of the result, or of what is written
	From   dtype.Type // of the first argument, or of the elements in memory
	Index  dtype.Type
	Lanes  uint8 // 0 if the result, or what is written, is in a general register
	Lane   uint8
	Cond   Cond
	Cold   bool // it seldom runs, and so is the last to get a register
}

// Program is the body of a routine.
type Program struct {
	Code   []Inst
	Values int // one more than the greatest Value
	Labels int
}
