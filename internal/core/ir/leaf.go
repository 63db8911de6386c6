package ir

import (
	"unsafe"

	"github.com/skiff/skiff/internal/core/array"
)

// leaf is the tail of a View node. Axes is an array of ints: the extents, and then the strides.
type leaf[Axes any] struct {
	data   array.Pointer
	memory array.Memory
	axes   Axes
}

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
		both := new(withTail[leaf[[2]int]])
		n, both.tail.axes[0], both.tail.axes[1] = &both.Node, a.Extent[0], a.Stride[0]
	case 2:
		both := new(withTail[leaf[[4]int]])
		axes := &both.tail.axes // an array assigned whole would pass through the stack
		n, axes[0], axes[1], axes[2], axes[3] = &both.Node, a.Extent[0], a.Extent[1], a.Stride[0], a.Stride[1]
	case 3:
		both := new(withTail[leaf[[6]int]])
		n, both.tail.axes = &both.Node, [6]int{a.Extent[0], a.Extent[1], a.Extent[2], a.Stride[0], a.Stride[1], a.Stride[2]}
	default:
		both := new(withTail[leaf[[2 * array.MaxRank]int]])
		n = &both.Node
		copy(both.tail.axes[copy(both.tail.axes[:], a.Extents()):], a.Stride[:a.Rank])
	}
	n.Op, n.Type, n.Extent, n.rank, n.minRank = View, a.Type, bound, int8(a.Rank), int8(a.Rank)
	if a.Rank == 0 {
		n.rank = AnyRank
	}
	l := tailOf[leaf[int]](n)
	if l.data = a.Data; a.Memory != nil {
		l.memory = a.Memory
	}
	return n
}

// Ascending is Leaf with the promise that the values never fall. Bits is then 1.
func Ascending(a array.Array, bound int) *Node {
	n := LeafAt(&a, bound)
	n.Bits = 1
	return n
}

// Axes returns the extents and the strides of a View.
func (n *Node) Axes() (extents, strides []int) {
	rank := uint8(n.minRank) % 8 // so that nothing below needs a check
	axes := (*[16]int)(unsafe.Add(n.tail(), unsafe.Offsetof(leaf[int]{}.axes)))[: 2*rank : 2*rank]
	return axes[:rank], axes[rank:]
}

// Address returns that of the element of a View whose indices are all 0.
func (n *Node) Address() uint64 { return (*leaf[int])(n.tail()).data.Address() }

// Memory returns that of a View.
func (n *Node) Memory() array.Memory { return (*leaf[int])(n.tail()).memory }

// Array returns a copy of that array.
func (n *Node) Array() *array.Array {
	a := n.array()
	return &a
}

func (n *Node) array() (a array.Array) {
	extents, strides := n.Axes()
	a.Type, a.Rank, a.Data, a.Memory = n.Type, copy(a.Extent[:], extents), tailOf[leaf[int]](n).data, n.Memory()
	copy(a.Stride[:], strides)
	return a
}

// Extents returns the extents of a View, and nothing for another node.
func (n *Node) Extents() (extents []int) {
	if n.Op == View {
		extents, _ = n.Axes()
	}
	return extents
}
