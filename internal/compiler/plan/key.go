package plan

import (
	"math"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/core/size"
)

// This file declares arrays and formulas. It runs in every call, and is written for speed.

// argument is an array of a call.
type argument struct {
	array      *array.Array
	role       string
	use        use
	classes    uint64    // of its extents and strides
	firstValue size.Size // of those that are inputs
	first, end uint64    // the addresses that it lies between

	twin bool // whether it may be the very same view as an output
	pair Slot // see Pair
	tag  int
}

type use uint8

const (
	read use = iota
	leaf
	written
	paired // written, and free to overlap others of its kind
)

// The classes of an extent, and of a stride. The last of each is an input.
const (
	extentMissing, extentZero, extentOne, extentMore = 0, 1, 2, 3

	strideMinusOne, strideZero, strideOne, strideDense, strideOther = 0, 1, 2, 3, 4

	extentBits, axisBits = 2, 5
)

// extent returns the class of n, which may be ir.Missing, and the size that stands for it.
func (c *Call) extent(n int) (class uint64, s size.Size) {
	if n <= 1 {
		return uint64(n + 1), [...]size.Size{size.MinusOne, size.Zero, size.One}[n+1]
	}
	return extentMore, c.input(n)
}

func (c *Call) input(n int) size.Size {
	c.values = append(c.values, n)
	return size.Size(len(c.values) - 1)
}

// Input declares an array that is read.
func (c *Call) Input(role string, a *array.Array) Slot { return c.declare(role, c.copyOf(a), read) }

// Output declares an array that is written. Outputs precede formulas.
func (c *Call) Output(role string, a *array.Array) Slot { return c.declare(role, c.copyOf(a), written) }

// Optional is Input or Output for an array that may be absent.
func (c *Call) Optional(role string, a *array.Array, isOutput bool) Slot {
	switch {
	case a.Absent():
		c.Choice(0)
		return NoSlot
	case isOutput:
		return c.Output(role, a)
	}
	return c.Input(role, a)
}

// Pair declares an output that goes with a leaf, such as its gradient. Such outputs may overlap each other.
func (c *Call) Pair(of Slot, tag int, role string, a *array.Array) {
	c.key = append(c.key, uint64(of)<<32|uint64(tag))
	c.arguments[of].pair, c.arguments[of].tag = c.declare(role, c.copyOf(a), paired), tag
}

// Leaves yields the distinct views that the formulas so far read.
func (c *Call) Leaves(yield func(Slot, *array.Array) bool) {
	for slot := range len(c.arguments) {
		if a := &c.arguments[slot]; a.use == leaf && !yield(Slot(slot), a.array) {
			return
		}
	}
}

func (c *Call) copyOf(a *array.Array) *array.Array {
	c.copies = append(c.copies, *a)
	return &c.copies[len(c.copies)-1]
}

func (c *Call) declare(role string, a *array.Array, u use) Slot {
	if c.err == nil {
		c.err = c.handle.Admit(role, a)
	}
	if c.err != nil {
		return NoSlot
	}
	var classes uint64
	firstValue, dense, low, high, empty, plain := size.Size(len(c.values)), 1, 0, 0, false, true
	for axis := a.Rank - 1; axis >= 0; axis-- {
		extent, stride, class := a.Extent[axis], a.Stride[axis], uint64(strideDense)
		if extent <= 1 {
			classes, empty = classes<<axisBits|uint64(extent+1), empty || extent == 0
			continue
		}
		c.values = append(c.values, extent)
		if plain = plain && stride == dense; uint(stride+1) <= strideOne {
			class = uint64(stride + 1)
		} else if stride != dense {
			class, c.values = strideOther, append(c.values, stride)
		}
		reach := (extent - 1) * stride
		low, high, dense = low+min(reach, 0), high+max(reach, 0), extent*stride
		classes = classes<<axisBits | class<<extentBits | extentMore
	}
	if u >= written && !plain {
		c.err = a.CheckWritable(role)
	}
	bytes, address := a.Type.Size(), a.Data.Address()
	first, end := address+uint64(low*bytes), address+uint64((high+1)*bytes)
	if empty {
		end = first
	}
	twin := false
	for i := range c.arguments {
		if other := &c.arguments[i]; other.first == first && other.end == end && (u >= written) != (other.use >= written) {
			c.key, other.twin, twin = append(c.key, uint64(i)), true, true
		}
	}
	c.key = append(c.key, classes<<16|uint64(a.Rank)<<12|uint64(a.Type)<<4|uint64(u)<<1|bit(high-low < math.MaxInt32))
	c.arguments = append(c.arguments, argument{a, role, u, classes, firstValue, first, end, twin, NoSlot, 0})
	return Slot(len(c.arguments) - 1)
}

// placeOf reads the classes of an argument back, in the order in which declare wrote them.
func (b *Builder) placeOf(slot Slot) Place {
	a := &b.call.arguments[slot]
	p := Place{Slot: slot, Type: a.array.Type, Rank: a.array.Rank}
	next, dense := a.firstValue, size.One
	for axis := p.Rank - 1; axis >= 0; axis-- {
		class := a.classes >> (axisBits * axis) & (1<<axisBits - 1)
		if extent := class & (1<<extentBits - 1); extent != extentMore {
			p.Extent[axis] = b.Sizes.Const(int(extent) - 1)
			continue
		}
		b.Sizes.Assume(next, 2)
		p.Extent[axis], next = next, next+1
		switch stride := class >> extentBits; stride {
		case strideDense:
			p.Stride[axis] = dense
		case strideOther:
			p.Stride[axis], next = next, next+1
		default:
			p.Stride[axis] = b.Sizes.Const(int(stride) - 1)
		}
		dense = b.Sizes.Mul(p.Extent[axis], p.Stride[axis])
	}
	return p
}

// described is a node of the call, or without one a Count.
type described struct {
	node *ir.Node
	size size.Size // its extent, its bound, or the bits of a constant
	slot Slot      // of a view
}

// searchedNodes is the size up to which a linear search beats a map.
const searchedNodes = 32

// Formula declares a formula, which may be nil.
func (c *Call) Formula(n *ir.Node) {
	switch {
	case n == nil:
		c.Choice(0)
	case n.Err != nil:
		c.Fail(n.Err)
	case c.err == nil:
		c.Choice(c.visit(n) + 1)
	}
}

// visit declares the nodes under n that are new, and returns its number.
func (c *Call) visit(n *ir.Node) int {
	if i := c.numberOf(n); i >= 0 || c.err != nil {
		return i
	}
	var operands uint64
	for i, arg := range n.Args {
		if operands = operands<<16 | uint64(uint16(c.visit(arg))); i%4 == 3 {
			c.key = append(c.key, operands)
		}
	}
	d, class, detail := described{node: n}, uint64(0), n.Bits
	switch n.Op {
	case ir.Const:
		d.size, detail = c.input(int(n.Bits)), 0
	case ir.View:
		d.slot = c.leafSlot(n.Array)
		detail |= uint64(d.slot) << 1
		fallthrough
	case ir.Index, ir.Rows:
		class, d.size = c.extent(n.Extent)
	case ir.Require:
		c.Text(n.Label)
	default:
	}
	c.key = append(c.key, operands, detail, uint64(n.Op)|uint64(n.Type)<<8|uint64(len(n.Args))<<16|uint64(uint8(n.Axis))<<24|class<<32)
	return c.add(d)
}

func (c *Call) add(d described) int {
	if c.nodes = append(c.nodes, d); len(c.nodes) > searchedNodes {
		c.index()
	}
	return len(c.nodes) - 1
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
			c.number = map[*ir.Node]int{}
		}
	}
	for i := first; i < len(c.nodes); i++ {
		c.number[c.nodes[i].node] = i
	}
}

// numberOf returns the position of n in c.nodes, or −1.
func (c *Call) numberOf(n *ir.Node) int {
	if c.number != nil {
		if i, found := c.number[n]; found {
			return i
		}
		return -1
	}
	for i := range c.nodes {
		if c.nodes[i].node == n {
			return i
		}
	}
	return -1
}

// leafSlot returns the slot of a leaf. Leaves that are the same view share one.
func (c *Call) leafSlot(a *array.Array) Slot {
	for slot := range c.arguments {
		if known := &c.arguments[slot]; known.use == leaf && known.array.Data == a.Data && known.array.Memory == a.Memory && known.array.Same(a) {
			return Slot(slot)
		}
	}
	return c.declare("an operand", a, leaf)
}

func bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}
