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

// This file declares arrays. It runs in every call, and is written for speed.

// argument is an array of a call.
type argument struct {
	role   string // unless it is a leaf
	memory array.Memory
	shape
	use        use
	firstValue size.Size // of those that are inputs
	endValue   size.Size
	first, end uint64 // the addresses that it lies between
	address    uint64 // of the element whose indices are all 0

	plain bool // whether it is row-major and contiguous
	twin  bool // whether it may be the very same view as an output
	pair  Slot // see Pair
	tag   int
}

func (a *argument) name() string {
	if a.use == leaf {
		return "an operand"
	}
	return a.role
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
	c.keepAlive(a.Data.Host)
	slot, word := NoSlot, uint64(0)
	if classes, length := classesIfPlain(a.Extents(), a.Stride[:]); length > 0 {
		slot, word = c.addPlain(u, shape{classes, a.Type, uint8(a.Rank)}, a.Data.Address(), length, a.Extents())
	}
	if slot == NoSlot {
		slot, word = c.add(u, a.Type, a.Data.Address(), a.Extents(), a.Stride[:], a.Memory)
	}
	added := &c.arguments[slot]
	if c.key, added.role = append(c.key, word), role; a.Memory != nil || !c.onHost || !added.plain {
		c.own(slot, a.Memory)
	}
	return slot
}

// OutputVector is Output for a vector, which may be absent.
func (c *Call) OutputVector(role string, v *array.Vector) Slot {
	a := v.Array()
	return c.Optional(role, &a, true)
}

// classesIfPlain returns the classes and the length of a row-major layout. The length of any other is 0.
func classesIfPlain(extents, strides []int) (classes uint32, length int) {
	length = 1
	for axis := len(extents) - 1; axis >= 0; axis-- { //nolint:modernize // every call runs this, so it does without an iterator
		class := uint32(extentOne)
		if extents[axis] != 1 {
			if class = strideDense<<extentBits | extentMore; strides[axis] != length {
				return 0, 0
			}
		}
		classes, length = classes<<axisBits|class, length*extents[axis]
	}
	return classes, length
}

// addPlain is add for the usual argument, which is row-major and not empty. It gives NoSlot unless that lies apart
// from the others.
//
// It finds every address before its first store: in many virtual machines, no load passes a store whose address is unknown.
func (c *Call) addPlain(u use, s shape, address uint64, length int, extents []int) (_ Slot, word uint64) {
	slot, next, end := len(c.arguments), len(c.values), address+uint64(length*s.t.Size())
	for i := range c.arguments {
		if other := &c.arguments[i]; other.first < end && address < other.end {
			return NoSlot, 0
		}
	}
	if slot >= cap(c.arguments) || next+array.MaxRank > cap(c.values) {
		return NoSlot, 0
	}
	all, values, operand := c.arguments[:slot+1], c.values[:next+array.MaxRank], &c.slots[slot]
	a := &all[slot]
	c.arguments, *operand = c.arguments[:slot+1], device.Operand{Address: address, Bytes: int(end - address)}
	a.shape, a.use, a.plain, a.twin, a.pair = s, u, true, false, NoSlot
	a.address, a.first, a.end, a.firstValue = address, address, end, size.Size(next)
	word = s.word(u, length-1)
	for axis := len(extents) - 1; axis >= 0; axis-- { //nolint:modernize // every call runs this, so it does without an iterator
		if extent := extents[axis]; extent > 1 {
			values[next] = extent
			next++
		}
	}
	a.endValue, c.values = size.Size(next), c.values[:next]
	return Slot(slot), word
}

// These tell the words of arguments from those of nodes and of choices. No argument has the rank that marks a twin.
const argumentWord, twinWord = 1 << 15, 1<<15 | (array.MaxRank+1)<<12

// word is what the key holds of an argument whose elements reach some distance.
func (s shape) word(u use, reach int) uint64 {
	return uint64(s.classes)<<16 | argumentWord | uint64(s.rank)<<12 | uint64(s.t)<<4 | uint64(u)<<1 | bit(reach < math.MaxInt32)
}

// add adds an argument, and returns its word of the key. Leaves that are the same view share a slot, and the later has no word.
func (c *Call) add(u use, t dtype.Type, address uint64, extents, strides []int, memory array.Memory) (_ Slot, word uint64) {
	slot := len(c.arguments)
	if slot == cap(c.arguments) {
		c.arguments = slices.Grow(c.arguments, 1)
		c.needSlots(cap(c.arguments))
	}
	c.values = slices.Grow(c.values, 2*array.MaxRank) // so that addPlain has room the next time
	a := &c.arguments[:slot+1][slot]
	a.t, a.rank, a.use, a.address, a.twin, a.pair = t, uint8(len(extents)), u, address, false, NoSlot
	reach := c.measure(a, extents, strides)
	if shared := c.relate(a, memory); shared != NoSlot {
		return shared, 0
	}
	c.arguments = c.arguments[:slot+1]
	c.slots[slot] = device.Operand{Address: address, Bytes: int(a.end - a.first)}
	return Slot(slot), a.word(u, reach)
}

func (c *Call) needSlots(count int) {
	if count > len(c.slots) {
		c.slots = append(c.slots, make([]device.Operand, count-len(c.slots))...)
	}
}

// measure finds the classes and the addresses of a, adds its inputs, and returns how far its elements reach.
func (c *Call) measure(a *argument, extents, strides []int) int {
	classes, dense, low, high, empty := uint32(0), 1, 0, 0, false
	a.plain, a.firstValue = true, size.Size(len(c.values))
	for axis, extent := range slices.Backward(extents) {
		stride, class := strides[axis], uint32(strideDense)
		if extent <= 1 {
			classes, empty = classes<<axisBits|uint32(extent+1), empty || extent == 0
			continue
		}
		if c.input(extent); stride != dense || stride == 0 {
			if a.plain, class = false, uint32(stride+1); uint(stride+1) > strideOne {
				class = strideOther
				c.input(stride)
			}
		}
		reach := (extent - 1) * stride
		low, high, dense = low+min(reach, 0), high+max(reach, 0), extent*stride
		classes = classes<<axisBits | class<<extentBits | extentMore
	}
	a.classes, a.endValue = classes, size.Size(len(c.values))
	if a.first, a.end = a.address+uint64(low*a.t.Size()), a.address+uint64((high+1)*a.t.Size()); empty {
		a.end = a.first
	}
	return high - low
}

// own checks that the handle can use an argument, and notes its memory.
func (c *Call) own(slot Slot, memory array.Memory) {
	a, taken := &c.arguments[slot], true
	if memory != nil || !c.onHost {
		a.memory, c.holds, taken = memory, true, c.handle.Takes(memory)
	}
	if !taken || a.use >= written && !a.plain {
		c.admit(slot)
	}
}

// relate notes how a new argument lies among the others. If it is a leaf that is there already, it returns that slot.
func (c *Call) relate(a *argument, memory array.Memory) Slot {
	for i := range c.arguments {
		other := &c.arguments[i]
		switch {
		case other.first > a.end || a.first > other.end:
		case a.use == leaf && other.use == leaf && other.memory == memory && c.same(a, other):
			c.values = c.values[:a.firstValue]
			return Slot(i)
		case a.use >= written || other.use >= written:
			if c.touches = true; other.first == a.first && other.end == a.end && (a.use >= written) != (other.use >= written) {
				c.key, other.twin, a.twin = append(c.key, uint64(i)<<16|twinWord), true, true
			}
		}
	}
	return NoSlot
}

func (c *Call) admit(slot Slot) {
	a, whole := &c.arguments[slot], c.arrayOf(slot)
	if c.Fail(c.handle.Admit(a.name(), &whole)); a.use >= written {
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

func bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}
