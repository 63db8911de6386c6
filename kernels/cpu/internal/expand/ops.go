package expand

import (
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// Operations that vector units have, and kernels do not.
const (
	AndNot       ir.Op = iota + nest.FirstPrivate // a &^ b
	Greatest                                      // a > b ? a : b, so b if either is NaN
	Least                                         // a < b ? a : b, so b if either is NaN
	Unordered                                     // the mask of "a or b is NaN"
	Nearest                                       // the nearest whole number, ties to even
	Trunc                                         // the whole part
	MulLow32                                      // Uint64: the product of the low halves of a and b
	ShiftLeftBy                                   // a << Bits, with Bits below the width
	ShiftRightBy                                  // a >> Bits, arithmetic for a signed type
	Convert                                       // a Cast of a value that the result can hold, or of any if the target has Cast

	// FirstPrivate is where the next stage starts to number operations of its own.
	FirstPrivate
)
