package plan

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/core/size"
)

// This file declares arrays and formulas. It runs in every call, and is written for speed.

// argument is an array of a call.
type argument struct {
	role   string
	memory array.Memory
	shape
	use        use
	firstValue size.Size // of those that are inputs
	endValue   size.Size
	first, end uint64 // the addresses that it lies between
	address    uint64 // of the element whose indices are all 0

	twin bool // whether it may be the very same view as an output
	pair Slot // see Pair
	tag  int
}

// shape is what a plan knows of an argument.
type shape struct {
	classes uint32 // of its extents and strides
	t       dtype.Type
	rank    uint8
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
func (c *Call) Input(role string, a *array.Array) Slot { return c.array(role, a, read) }

// Output declares an array that is written. Outputs precede formulas.
func (c *Call) Output(role string, a *array.Array) Slot { return c.array(role, a, written) }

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
	slot := c.array(role, a, paired)
	c.arguments[of].pair, c.arguments[of].tag = slot, tag
}

// SlotOf returns the slot of a leaf of the formulas so far.
func (c *Call) SlotOf(leaf *ir.Node) Slot { return c.nodes[c.numberOf(leaf)].slot }

// LeavesNear yields the distinct views that the formulas so far read, unless they lie apart from a.
func (c *Call) LeavesNear(a *array.Array, yield func(Slot, array.Array)) {
	low, high := a.Span()
	first, end := a.Data.Address()+uint64(low*a.Type.Size()), a.Data.Address()+uint64((high+1)*a.Type.Size())
	for slot := range Slot(len(c.arguments)) {
		if other := &c.arguments[slot]; other.use == leaf && (other.first < end && first < other.end || other.address == a.Data.Address()) {
			yield(slot, c.arrayOf(slot))
		}
	}
}

func (c *Call) array(role string, a *array.Array, u use) Slot {
	if a.Err != nil || a.Absent() {
		c.Fail(a.Check(role))
	}
	if c.err != nil {
		return NoSlot
	}
	return c.declare(role, u, a.Type, a.Extents(), a.Stride[:], a.Data, a.Memory)
}

// declare adds an argument. Leaves that are the same view share a slot.
func (c *Call) declare(role string, u use, t dtype.Type, extents, strides []int, data array.Pointer, memory array.Memory) Slot {
	var classes uint32
	values, dense, low, high, empty, plain := c.values, 1, 0, 0, false, true
	for i := range extents {
		axis := len(extents) - 1 - i
		extent, stride, class := extents[axis], strides[axis], uint32(strideDense)
		if extent <= 1 {
			classes, empty = classes<<axisBits|uint32(extent+1), empty || extent == 0
			continue
		}
		values = append(values, extent)
		if plain = plain && stride == dense; uint(stride+1) <= strideOne {
			class = uint32(stride + 1)
		} else if stride != dense {
			class, values = strideOther, append(values, stride)
		}
		reach := (extent - 1) * stride
		low, high, dense = low+min(reach, 0), high+max(reach, 0), extent*stride
		classes = classes<<axisBits | class<<extentBits | extentMore
	}
	slot := len(c.arguments)
	if slot == cap(c.arguments) || slot == cap(c.slots) {
		c.arguments, c.slots = slices.Grow(c.arguments, 1), slices.Grow(c.slots, 1)
	}
	a, bytes := &c.arguments[:slot+1][slot], t.Size()
	a.shape, a.use, a.twin, a.pair = shape{classes, t, uint8(len(extents))}, u, false, NoSlot
	a.firstValue, a.endValue, a.address = size.Size(len(c.values)), size.Size(len(values)), data.Address()
	if a.first, a.end = a.address+uint64(low*bytes), a.address+uint64((high+1)*bytes); empty {
		a.end = a.first
	}
	c.values = values
	for i := range c.arguments {
		other := &c.arguments[i]
		switch {
		case other.first > a.end || a.first > other.end:
		case u == leaf && other.use == leaf && other.memory == memory && c.same(a, other):
			c.values = values[:a.firstValue]
			return Slot(i)
		case u >= written || other.use >= written:
			if c.touches = true; other.first == a.first && other.end == a.end && (u >= written) != (other.use >= written) {
				c.key, other.twin, a.twin = append(c.key, uint64(i)), true, true
			}
		}
	}
	c.arguments, c.slots = c.arguments[:slot+1], c.slots[:slot+1]
	a.role, c.slots[slot] = role, device.Operand{Data: data, Bytes: int(a.end - a.first)}
	c.key = append(c.key, uint64(classes)<<16|uint64(a.rank)<<12|uint64(t)<<4|uint64(u)<<1|bit(high-low < math.MaxInt32))
	if memory != nil || !c.onHost {
		a.memory, c.holds = memory, true
	}
	if (memory != nil || !c.onHost) && !c.handle.Takes(memory) || u >= written && !plain {
		c.admit(Slot(slot))
	}
	return Slot(slot)
}

func (c *Call) admit(slot Slot) {
	a, whole := &c.arguments[slot], c.arrayOf(slot)
	if c.Fail(c.handle.Admit(a.role, &whole)); a.use >= written {
		c.Fail(whole.CheckWritable(a.role))
	}
}

// same reports whether two arguments are the very same elements in the same order.
func (c *Call) same(a, b *argument) bool {
	return a.address == b.address && a.shape == b.shape && slices.Equal(c.values[a.firstValue:a.endValue], c.values[b.firstValue:b.endValue])
}

// arrayOf puts an argument together again. Its Data serves only for comparisons.
func (c *Call) arrayOf(slot Slot) (whole array.Array) {
	a := &c.arguments[slot]
	whole.Type, whole.Rank, whole.Data.Device, whole.Memory = a.t, int(a.rank), a.address, a.memory
	next, dense := a.firstValue, 1
	for axis := whole.Rank - 1; axis >= 0; axis-- {
		class := a.classes >> (axisBits * axis) & (1<<axisBits - 1)
		if whole.Extent[axis] = int(class&(1<<extentBits-1)) - 1; whole.Extent[axis] != extentMore-1 {
			continue
		}
		whole.Extent[axis], next = c.values[next], next+1
		switch stride := class >> extentBits; stride {
		case strideDense:
			whole.Stride[axis] = dense
		case strideOther:
			whole.Stride[axis], next = c.values[next], next+1
		default:
			whole.Stride[axis] = int(stride) - 1
		}
		dense = whole.Extent[axis] * whole.Stride[axis]
	}
	return whole
}

// placeOf reads the classes of an argument back, in the order in which declare wrote them.
func (b *Builder) placeOf(slot Slot) Place {
	a := &b.call.arguments[slot]
	p := Place{Slot: slot, Type: a.t, Rank: int(a.rank)}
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
		extents, strides, data, memory := n.View()
		d.slot = c.declare("an operand", leaf, n.Type, extents, strides, data, memory)
		detail |= uint64(d.slot) << 1
		fallthrough
	case ir.Index, ir.Rows:
		class, d.size = c.extent(n.Extent)
	case ir.Require:
		c.Text(n.Label())
	default:
	}
	// Most nodes take one word, since comparing keys is a good part of a small call.
	const long = 1 << 31
	head := uint64(n.Op) | uint64(n.Type)<<8 | uint64(uint8(n.Axis()))<<16 | class<<24 | uint64(len(n.Args))<<26
	if len(n.Args) <= 2 && detail == 0 || len(n.Args) == 0 && detail <= math.MaxUint32 {
		c.key = append(c.key, (operands|detail)<<32|head)
	} else {
		c.key = append(c.key, long|head, operands, detail)
	}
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

func bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}
