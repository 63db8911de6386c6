package plan

import (
	"math"
	"slices"
	"unsafe"

	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/core/size"
)

// This file declares formulas. It runs in every call, and is written for speed.

// described is a node of the call, or without one a Count.
type described struct {
	node uintptr
	size size.Size // its extent, its bound, or the bits of a constant
	slot Slot      // of a view
}

// searchedNodes is the size up to which a linear search beats a map.
const searchedNodes = 32

// Formula declares a formula, which may be nil.
func (c *Call) Formula(n *ir.Node) {
	if n == nil {
		c.Choice(0)
	} else {
		c.formula(n)
	}
}

func (c *Call) formula(n *ir.Node) {
	switch {
	case n.Err() != nil:
		c.Fail(n.Err())
	case c.err == nil:
		c.keepAlive(unsafe.Pointer(n))
		c.Choice(c.visit(n) + 1)
	}
}

// Most nodes take one word of the key: the head, the class of the extent, and 32 bits of operands or detail.
const (
	classShift = ir.HeadBits
	alsoNode   = 1 << 3  // in the word of an argument
	longNode   = 1 << 31 // the operands and the detail follow in words of their own
)

// visit declares the nodes under n that are new, and returns its number.
func (c *Call) visit(n *ir.Node) int {
	if c.met&bitOf(n) != 0 || c.err != nil {
		if i := c.numberOf(n); i >= 0 || c.err != nil {
			return i
		}
	}
	c.met |= bitOf(n)
	var word uint64
	value, slot := size.Zero, NoSlot
	switch args := n.Args(); {
	case n.Op == ir.View:
		word, value, slot = c.visitView(n)
	case n.Op == ir.Const:
		word, value = uint64(n.Head()), c.input(int(n.Bits))
	case n.Bits != 0 || len(args) > 2 || n.Op == ir.Index || n.Op == ir.Rows || n.Op == ir.Require:
		word, value = c.visitOther(n)
	case len(args) == 2:
		word = uint64(uint16(c.visit(args[0])))<<48 | uint64(uint16(c.visit(args[1])))<<32 | uint64(n.Head())
	case len(args) == 1:
		word = uint64(uint16(c.visit(args[0])))<<32 | uint64(n.Head())
	default:
		word = uint64(n.Head())
	}
	number, words := len(c.nodes), len(c.key)
	if number >= cap(c.nodes) || words >= cap(c.key) {
		c.nodes, c.key = slices.Grow(c.nodes, 1), slices.Grow(c.key, 1)
	}
	node, last := &c.nodes[:number+1][number], &c.key[:words+1][words] // before any store, as in addPlain
	c.nodes = c.nodes[:number+1]
	c.key = c.key[:words+1]
	if *node, *last = (described{addressOf(n), value, slot}), word; number >= searchedNodes {
		c.index()
	}
	return number
}

// visitView declares all of a View but its last word, which it returns.
func (c *Call) visitView(n *ir.Node) (word uint64, bound size.Size, slot Slot) {
	extents, strides := n.Axes()
	classes, length := classesIfPlain(extents, strides)
	if slot = NoSlot; length > 0 {
		slot, word = c.addPlain(leaf, shape{classes, n.Type, uint8(len(extents))}, n.Address(), length, extents)
	}
	if slot == NoSlot {
		extents, strides = n.Axes()
		slot, word = c.add(leaf, n.Type, n.Address(), extents, strides, n.Memory())
	}
	if n.Memory() != nil || !c.onHost {
		c.own(slot, n.Memory())
	}
	if word != 0 && n.Bits == 0 && n.Extent == 0 { // one word serves the argument and the node
		return word | alsoNode, size.Zero, slot
	}
	if word != 0 {
		c.key = append(c.key, word)
	}
	word, bound = c.withExtent(uint64(n.Head())|(uint64(slot)<<1|n.Bits)<<32, n)
	return word, bound, slot
}

// withExtent declares the Extent of n. It adds its class to a word.
func (c *Call) withExtent(word uint64, n *ir.Node) (uint64, size.Size) {
	class, extent := c.extent(n.Extent)
	return word | class<<classShift, extent
}

// visitOther declares all of an unusual node but its last word, which it returns.
func (c *Call) visitOther(n *ir.Node) (word uint64, extent size.Size) {
	var operands uint64
	for i, arg := range n.Args() {
		if operands = operands<<16 | uint64(uint16(c.visit(arg))); i%4 == 3 {
			c.key = append(c.key, operands)
		}
	}
	head := uint64(n.Head())
	switch n.Op {
	case ir.Index, ir.Rows:
		head, extent = c.withExtent(head, n)
	case ir.Require:
		c.Text(n.Label())
	default:
	}
	if len(n.Args()) == 0 && n.Bits <= math.MaxUint32 {
		return n.Bits<<32 | head, extent
	}
	c.key = append(c.key, longNode|head, operands)
	return n.Bits, extent
}

// index brings the map of a large formula up to date. The map is kept for the next such call.
func (c *Call) index() {
	if len(c.nodes) > ir.MaxNodes {
		c.Fail(ir.ErrTooLarge)
	}
	first := len(c.nodes) - 1
	if c.number == nil {
		c.number, first = c.spareNumber, 0
		if c.number == nil {
			c.number = map[uintptr]int{}
		}
	}
	for i := first; i < len(c.nodes); i++ {
		c.number[c.nodes[i].node] = i
	}
}

// numberOf returns the position of n in c.nodes, or −1.
func (c *Call) numberOf(n *ir.Node) int {
	if c.number != nil {
		if i, found := c.number[addressOf(n)]; found {
			return i
		}
		return -1
	}
	for i := range c.nodes {
		if c.nodes[i].node == addressOf(n) {
			return i
		}
	}
	return -1
}

func addressOf(n *ir.Node) uintptr { return uintptr(unsafe.Pointer(n)) }

// bitOf hashes a node to one bit of Call.met. If that is clear the node is new, and needs no search.
// Nodes that were built together lie side by side, and so get different bits.
func bitOf(n *ir.Node) uint64 { return 1 << (addressOf(n) / 16 % 64) }
