package kernel

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/skiff/skiff/internal/core/ir"
)

// Class is the widths that share generated code. There are 25, so a formula has few kernels whatever it is run on.
// Widths up to 8 and multiples of 16 up to 128 have one each. So has each gap between those, and all that is wider.
type Class struct{ Least, Most int } // the zero Class is all that is wider

const (
	// WidestClass is the greatest width that has a class with a bound.
	WidestClass = 128
	// ClassBits is enough for the number of a class.
	ClassBits = 5
	// MaxWidths is the most that a kernel names, so that their classes fit a word.
	MaxWidths = 64 / ClassBits

	exactWidths, classStep = 8, 16
)

// ClassNumber is 0 for a width past WidestClass.
func ClassNumber(width uint64) uint64 {
	switch {
	case width <= exactWidths:
		return width
	case width > WidestClass:
		return 0
	}
	return exactWidths + (width+classStep-1)/classStep + width/classStep
}

// ClassOf returns the class of a width.
func ClassOf(width int) Class {
	switch below := width / classStep * classStep; {
	case width > WidestClass:
		return Class{}
	case width <= exactWidths || width == below:
		return Class{width, width}
	default:
		return Class{max(below, exactWidths) + 1, below + classStep - 1}
	}
}

// Bounded reports whether c has a Most.
func (c Class) Bounded() bool { return c.Most > 0 }

// Exact reports whether c is one width.
func (c Class) Exact() bool { return c.Bounded() && c.Least == c.Most }

// ClassAt returns what code may assume of an extent, in launches whose widths have the classes of params.
func (k *Kernel) ClassAt(extent *Node, params []uint64) Class {
	if extent.Op == ir.Literal || extent.Op == ir.Param && slices.Contains(k.Widths, int(extent.Bits)) {
		return ClassOf(extent.Count(params))
	}
	return Class{}
}

// Count is the value of an extent, which is a Param or a Literal.
func (n *Node) Count(params []uint64) int {
	if n.Op == ir.Param {
		return int(params[n.Bits])
	}
	return int(n.Bits)
}

// Variants holds what a back end has made of one kernel, for each class of its widths that has been launched.
// It is safe for concurrent use. Which variant a launch gets never depends on those before it.
type Variants[V any] struct {
	mu   sync.Mutex
	list atomic.Pointer[[]variant[V]]
}

type variant[V any] struct {
	classes uint64
	made    *V
}

// maxVariants bounds a kernel of several widths, whose classes multiply. The oldest is made again when needed.
const maxVariants = 64

// Find returns the variant for some parameters, or nil.
func (v *Variants[V]) Find(k *Kernel, params []uint64) *V {
	if list := v.list.Load(); list != nil {
		classes := k.classes(params)
		for _, known := range *list {
			if known.classes == classes {
				return known.made
			}
		}
	}
	return nil
}

// Add stores the variant for some parameters.
func (v *Variants[V]) Add(k *Kernel, params []uint64, made *V) {
	v.mu.Lock()
	defer v.mu.Unlock()
	list := []variant[V]{{k.classes(params), made}}
	if old := v.list.Load(); old != nil {
		list = append(list, (*old)[:min(len(*old), maxVariants-1)]...)
	}
	v.list.Store(&list)
}

func (k *Kernel) classes(params []uint64) (word uint64) {
	for _, p := range k.Widths {
		word = word<<ClassBits | ClassNumber(params[p])
	}
	return word
}
