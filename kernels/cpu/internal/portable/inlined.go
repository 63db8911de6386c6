package portable

import (
	"unsafe"

	"github.com/skiff/skiff/internal/core/dtype"
)

// These types name the commonest operations, so that one loop is written for all. Go compiles a generic function
// once for each layout of its type arguments, and they differ in size: a switch on it leaves one operation in each loop,
// where a method would be a call.
type (
	sum        [1]byte
	difference [2]byte
	product    [3]byte
	least      [4]byte
	greatest   [5]byte

	combination interface {
		sum | difference | product | least | greatest
	}
)

func combine[C combination, T dtype.Number](a, b T) T {
	isFloat := T(1)/2 != 0
	switch unsafe.Sizeof(*new(C)) {
	case unsafe.Sizeof(sum{}):
		return a + b
	case unsafe.Sizeof(difference{}):
		return a - b
	case unsafe.Sizeof(product{}):
		return a * b
	case unsafe.Sizeof(least{}):
		if isFloat && a < b { // which is usual in a fold, and spares the slow handling of NaN
			return a
		}
		return min(a, b)
	}
	if isFloat && a > b {
		return a
	}
	return max(a, b)
}

type (
	less      [1]byte
	lessEqual [2]byte
	equal     [3]byte
	notEqual  [4]byte

	comparison interface {
		less | lessEqual | equal | notEqual
	}
)

func holds[C comparison, T dtype.Number](a, b T) bool {
	switch unsafe.Sizeof(*new(C)) {
	case unsafe.Sizeof(less{}):
		return a < b
	case unsafe.Sizeof(lessEqual{}):
		return a <= b
	case unsafe.Sizeof(equal{}):
		return a == b
	}
	return a != b
}
