package ir

import (
	"unsafe"

	"github.com/skiff/skiff/internal/core/array"
)

// Formulas are often built for one call, and the collector then charges them by the byte. So what only some nodes
// have lies behind them in the same allocation, and a view takes room for its own axes alone.

// leaf is a View node. Axes is an array of ints: the extents, and then the strides.
type leaf[Axes any] struct {
	Node
	data   array.Pointer
	memory array.Memory
	axes   Axes
}

func (n *Node) leaf() *leaf[[2]int] { return (*leaf[[2]int])(unsafe.Pointer(n)) }

// Leaf reads an array. A positive bound is a promise that each value lies in [0, bound).
func Leaf(a array.Array, bound int) *Node { return LeafAt(&a, bound) }

// LeafAt is Leaf without a copy.
func LeafAt(a *array.Array, bound int) *Node {
	if a.Err != nil || a.Absent() || a.Memory != nil && a.Memory.Freed() {
		return Failed(a.Check("an operand"))
	}
	var n *Node
	switch a.Rank {
	case 0, 1:
		n = &new(leaf[[2]int]).Node
	case 2:
		n = &new(leaf[[4]int]).Node
	default:
		n = &new(leaf[[2 * array.MaxRank]int]).Node
	}
	n.Op, n.Type, n.Extent, n.rank, n.minRank = View, a.Type, bound, int8(a.Rank), int8(a.Rank)
	if a.Rank == 0 {
		n.rank = AnyRank
	}
	l := n.leaf()
	if l.data = a.Data; a.Memory != nil {
		l.memory = a.Memory
	}
	extents, strides, _, _ := n.View()
	for axis := range extents {
		extents[axis], strides[axis] = a.Extent[axis], a.Stride[axis]
	}
	return n
}

// Ascending is Leaf with the promise that the values never fall. Bits is then 1.
func Ascending(a *array.Array, bound int) *Node {
	n := LeafAt(a, bound)
	n.Bits = 1
	return n
}

// View returns the parts of the array that a View node reads.
func (n *Node) View() (extents, strides []int, data array.Pointer, memory array.Memory) {
	l, rank := n.leaf(), int(n.minRank)
	axes := unsafe.Slice(&l.axes[0], 2*rank)
	return axes[:rank], axes[rank:], l.data, l.memory
}

// Array returns a copy of that array.
func (n *Node) Array() *array.Array {
	a := n.array()
	return &a
}

func (n *Node) array() (a array.Array) {
	extents, strides, data, memory := n.View()
	a.Type, a.Rank, a.Data, a.Memory = n.Type, copy(a.Extent[:], extents), data, memory
	copy(a.Stride[:], strides)
	return a
}

// Extents returns the extents of a View, and nothing for another node.
func (n *Node) Extents() (extents []int) {
	if n.Op == View {
		extents, _, _, _ = n.View()
	}
	return extents
}

// requirement is a Require node.
type requirement struct {
	Node
	label string
}

// NewRequire returns the integer vector x, and raises ErrIndex where bad holds.
// The message is format applied to the value, the position and any limits, which are Int64 constants.
func NewRequire(x, bad *Node, format string, limits ...*Node) *Node {
	r := &requirement{Node{Op: Require, Type: x.Type, Args: append([]*Node{x, bad}, limits...)}, format}
	return derive(&r.Node, 2)
}

// Label returns the format of a Require node.
func (n *Node) Label() string { return (*requirement)(unsafe.Pointer(n)).label }
