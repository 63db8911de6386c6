package plan

import (
	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/core/size"
)

// searchSteps is how many steps a binary search gains at a time as its vector grows, so that it has few kernels.
// A step that is not needed moves by 0.
const searchSteps = 4

// Search writes how many elements of an ascending vector come before f. NaN comes after every number.
//
// The search is a formula with no branch, so each lane makes its own. The answer lies from low to low + span, and
// every step halves the span, whatever it finds.
func (b *Builder) Search(out, sorted Place, f *ir.Node) {
	span := sorted.Extent[0]
	b.mustHold("out", out.Type, span)
	if b.Fail(b.Shapes.Fit("the formula", f, "out", out.Extents()...)); b.Failed() {
		return
	}
	k, s, t := &b.nodes, b.enter(out.Extents()), b.IndexType(span)
	number := func(stored *kernel.Node) *kernel.Node {
		if sorted.Type.IsHalf() {
			return b.widened(sorted.Type, stored)
		}
		return stored
	}
	x, low := number(b.checked(b.lower(f, s))), k.Int(t, 0)
	// advance moves low to next if the element at a position comes before x.
	advance := func(position, next *kernel.Node) {
		element := number(b.load(sorted, []*kernel.Node{k.Cast(dtype.Int64, position)}))
		before := k.Op(ir.Less, element, x)
		if x.Type.IsFloat() {
			before = k.Op(ir.And, k.Op(ir.Equal, element, element), k.Op(ir.Not, k.Op(ir.LessEqual, x, element)))
		}
		low = k.Op(ir.Where, before, next, low)
	}
	for reach, length := 1, span; !b.Sizes.AtMost(length, reach); reach = min(reach, array.MaxLen>>searchSteps+1) << searchSteps {
		for range searchSteps {
			rest := b.Sizes.CeilDiv(span, 2)
			middle := k.Op(ir.Add, low, b.known(t, b.Sizes.Sub(span, rest)))
			advance(middle, middle)
			span = rest
		}
	}
	if span != size.Zero {
		advance(low, k.Op(ir.Add, low, k.Int(t, 1)))
	}
	l := loop{dims: s.variables(), stores: []store{b.storeAt(out, s.coords[:], k.Cast(out.Type.Arithmetic(), low))}}
	b.gathered[sorted.Slot] = true
	b.allowInPlace(&l, out)
	b.write(l)
}
