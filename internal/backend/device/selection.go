package device

import (
	"cmp"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
)

// Selection asks for the first K elements of each line in sorted order. The order is stable, −0 equals +0, and NaN
// comes last in both directions. A line with fewer than K is padded with the value 0 and the position −1.
// No count is 0. The zero Pointer stands for memory that is absent.
type Selection struct {
	Type         dtype.Type // of the values, which have 4 or 8 bytes
	PositionType dtype.Type // Int32 or Int64
	Descending   bool
	// Infinity, unless it is 0, is the bits that stand for +Inf in a float, so that any greater magnitude is a NaN.
	// A 16-bit float is sorted in the upper half of a Float32.
	Infinity uint64
	// Bound, unless it is 0, is a promise that the values are unsigned, wanted in ascending order, and none is greater.
	Bound uint64

	Lines, Length, K int
	// Line i has Length elements, from In[i·InLead] on.
	In     array.Pointer
	InLead int
	// Offsets, if present, are Int64, and cut the Length elements at In into the lines instead. Positions then count
	// from In. On a stream that defers errors they may be anything.
	Offsets array.Pointer
	// An element's position is its label, if there are Labels, which lie as In does. Otherwise they count from First.
	Labels array.Pointer
	First  int

	// The results of line i start at element i·OutLead. One of the two may be absent.
	Values, Positions array.Pointer
	OutLead           int
}

// Coding turns the bits of a value into a key: an unsigned number of the same size that ascends in sorted order.
//
// An integer's key is its bits xor Flip. A float first has its sign flipped by Flip. Its key is then the middle of the
// range plus or minus its magnitude, which gives both zeros one key. Every NaN has the key that follows +Inf.
type Coding struct {
	Flip     uint64
	Infinity uint64 // the bits of +Inf, or 0 for an integer
}

// Coding returns that of the values.
func (s *Selection) Coding() (c Coding) {
	sign := uint64(1) << (8*s.Type.Size() - 1)
	reversal := sign | (sign - 1)
	if s.Type.IsFloat() {
		c.Infinity, reversal = cmp.Or(s.Infinity, s.Type.Highest()), sign
	} else if s.Type.IsSigned() {
		c.Flip = sign
	}
	if s.Descending {
		c.Flip ^= reversal
	}
	return c
}
