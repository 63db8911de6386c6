package plan

import (
	"fmt"
	"math"
	"slices"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/core/size"
)

// Place is a view of a slot. Each extent is size.Zero, size.One or more in every call. The zero Place is absent.
type Place struct {
	Slot           Slot
	Type           dtype.Type
	Rank           int
	Extent, Stride [array.MaxRank]size.Size
	Offset         size.Size // of the first element, in the slot
}

// Absent reports whether p stands for an optional argument that was not given.
func (p *Place) Absent() bool { return p.Type == 0 }

// Extents returns those of the axes in use. The slice aliases p.
func (p *Place) Extents() []size.Size { return p.Extent[:p.Rank] }

// Unsqueeze adds an axis of extent 1. There must be room for it.
func (p Place) Unsqueeze(axis int) Place {
	copy(p.Extent[axis+1:], p.Extent[axis:])
	copy(p.Stride[axis+1:], p.Stride[axis:])
	p.Extent[axis], p.Stride[axis] = size.One, size.Zero
	p.Rank++
	return p
}

// Place returns an argument of the call.
func (b *Builder) Place(slot Slot) Place {
	if slot == NoSlot {
		return Place{}
	}
	return b.arguments[slot]
}

// PlaceOf returns what a leaf reads.
func (b *Builder) PlaceOf(leaf *ir.Node) Place { return b.places[leaf] }

// Paired returns what [Call.Pair] declared for a leaf, if anything.
func (b *Builder) Paired(leaf *ir.Node) (p Place, tag int) {
	if slot := b.places[leaf].Slot; int(slot) < len(b.arguments) && b.call.arguments[slot].pair != NoSlot {
		return b.Place(b.call.arguments[slot].pair), b.call.arguments[slot].tag
	}
	return Place{}, 0
}

// Slice returns the positions from first up to end along axis.
func (b *Builder) Slice(p Place, axis int, first, end size.Size) Place {
	p.Offset = b.Sizes.Add(p.Offset, b.Sizes.Mul(first, p.Stride[axis]))
	p.Extent[axis] = b.Sizes.Extent(b.Sizes.Sub(end, first))
	return p
}

// Shape prints the extents that p has in this call.
func (b *Builder) Shape(p Place) string { return fmt.Sprint(b.Shapes.Values(p.Extents())) }

// Temporary returns row-major memory that holds anything, and lasts for as long as steps use it.
func (b *Builder) Temporary(t dtype.Type, extents ...size.Size) Place {
	p := b.rowMajor(t, extents)
	b.temporaries[p.Slot] = temporary{p.Slot, t, b.Sizes.Mul(p.Extents()...)}
	return p
}

// Part returns one of the call's Parts, which has the given length unless it is absent.
func (b *Builder) Part(id int, length size.Size) Place {
	if p, found := b.parts[id]; found {
		return p
	}
	part, local, err := b.call.parts.Part(id)
	if b.Fail(err); err != nil {
		return b.Temporary(dtype.Int32, length)
	}
	need, p := neededPart{id, NoSlot, local}, Place{}
	if !part.Absent() {
		p = b.rowMajor(part.Type, []size.Size{length})
		need.slot, b.slots[p.Slot].local = p.Slot, local
	}
	b.parts[id], b.plan.parts = p, append(b.plan.parts, need)
	return p
}

func (b *Builder) rowMajor(t dtype.Type, extents []size.Size) Place {
	p, stride := Place{Slot: Slot(len(b.slots)), Type: t, Rank: len(extents)}, size.One
	for axis, extent := range slices.Backward(extents) {
		p.Extent[axis], p.Stride[axis] = b.Sizes.Extent(extent), stride
		stride = b.Sizes.Mul(p.Extent[axis], stride)
	}
	b.slots = append(b.slots, slotTraits{length: stride})
	return p
}

// isRowMajor reports whether the elements of p lie side by side in row-major order.
func (b *Builder) isRowMajor(p Place) bool {
	stride := size.One
	for axis, extent := range slices.Backward(p.Extents()) {
		if extent > size.One && !b.Sizes.Equal(p.Stride[axis], stride) {
			return false
		}
		stride = b.Sizes.Mul(extent, stride)
	}
	return true
}

// NarrowLimit is the largest value that an index of 32 bits is given. Tests lower it, to reach 64 bits with small inputs.
var NarrowLimit = math.MaxInt32

// IndexType returns the narrower of Int32 and Int64 that holds largest.
func (b *Builder) IndexType(largest size.Size) dtype.Type {
	if b.Sizes.AtMost(largest, NarrowLimit) {
		return dtype.Int32
	}
	return dtype.Int64
}

// The nodes that a recipe makes must get their extents and memory from the methods below.

// Leaf reads p. A bound other than size.Zero is a promise that each value lies in [0, bound).
func (b *Builder) Leaf(p Place, bound size.Size) *ir.Node {
	var a array.Array
	a.Type, a.Rank = p.Type, p.Rank
	copy(a.Extent[:], b.Shapes.Values(p.Extents()))
	n := ir.Leaf(a, b.Sizes.Value(bound))
	b.places[n], b.numbers[n] = p, bound
	return n
}

// Index is the position along axis, which gets the given extent.
func (b *Builder) Index(axis int, extent size.Size) *ir.Node {
	extent = b.Sizes.Extent(extent)
	n := ir.NewIndex(axis, b.Sizes.Value(extent))
	b.numbers[n] = extent
	return n
}

// Number is s as an Int64.
func (b *Builder) Number(s size.Size) *ir.Node {
	n := ir.NewConst(dtype.Int64, uint64(b.Sizes.Value(s)))
	b.numbers[n] = s
	return n
}

// Rows is ir.NewRows.
func (b *Builder) Rows(x *ir.Node, axis int, count size.Size, order *ir.Node, bindings *ir.Bindings) *ir.Node {
	count = b.Sizes.Extent(count)
	n := ir.NewRows(x, axis, b.Sizes.Value(count), order, bindings)
	b.numbers[n] = count
	return n
}

// Stretch gives an axis of extent 1 the given extent, so that a sum along it has that many terms.
func (b *Builder) Stretch(f *ir.Node, axis int, extent size.Size) *ir.Node {
	return b.Rows(f, axis, extent, b.Index(0, extent), &ir.Bindings{})
}

// SizeOf returns an extent of a View, or that of an Index or a Rows.
func (b *Builder) SizeOf(n *ir.Node, axis int) size.Size {
	switch {
	case n.Op == ir.View:
		return b.places[n].Extent[axis]
	case n.Extent == ir.Missing:
		return size.MinusOne
	}
	return b.numbers[n]
}

// LargestArgument is the number of elements of the call's largest array.
func (b *Builder) LargestArgument() size.Size {
	largest := size.Zero
	for _, p := range b.arguments {
		largest = b.Sizes.Max(largest, b.Sizes.Mul(p.Extents()...))
	}
	return largest
}
