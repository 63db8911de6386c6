package grad

import (
	"slices"

	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/core/array"
)

// pair gives each leaf that reads a Wrt its gradient, with that leaf's axes. The tag tells which Wrt it is.
func (c Call) pair(wrt []Wrt) {
	for i, w := range wrt {
		read := false
		c.LeavesNear(w.View, func(slot plan.Slot, view array.Array) {
			leaf := &view
			if c.Failed() {
				return
			}
			if grad, matches := ArrangedLike(leaf, w.View, *w.Grad); matches {
				c.Pair(slot, tagOf(i, w.Accumulate), "grad", &grad)
				read = true
			} else if array.Overlaps(leaf, w.View) && !slices.ContainsFunc(wrt, func(other Wrt) bool { return other.readBy(leaf) }) {
				c.Fail(array.Errorf(array.ErrOverlap, "the formula reads a view of %s that shares memory with wrt, which is %s, but is not wrt with its axes in some order; "+
					"pass that view as wrt, and slice or reshape grad in the same way", leaf.Shape(), w.View.Shape()))
			}
		})
		if !read && !c.Failed() {
			c.Fail(array.Errorf(array.ErrShape, "the formula does not read wrt, which is %s; pass the very view that it was built from", w.View.Shape()))
		}
	}
}

func (w Wrt) readBy(leaf *array.Array) bool {
	_, matches := ArrangedLike(leaf, w.View, *w.Grad)
	return matches
}

func tagOf(position int, accumulate bool) int {
	if accumulate {
		return 2*position + 1
	}
	return 2 * position
}

func accumulates(tag int) bool { return tag%2 == 1 }

// ArrangedLike reports whether leaf is wrt, transposed or with axes of extent 1 added or dropped, as by
// expr.Row. It returns grad with its axes arranged in the same way.
func ArrangedLike(leaf, wrt *array.Array, grad array.Array) (array.Array, bool) {
	if leaf.Data.Address() != wrt.Data.Address() || leaf.Type != wrt.Type || leaf.Len() != wrt.Len() {
		return grad, false
	}
	strides, unused := grad.Stride, wrt.Extent
	grad.Layout = leaf.Layout
	for axis, extent := range leaf.Extents() {
		if extent == 1 {
			continue
		}
		from := 0
		for from < wrt.Rank && (unused[from] != extent || extent > 0 && wrt.Stride[from] != leaf.Stride[axis]) {
			from++
		}
		if from == wrt.Rank {
			return grad, false
		}
		grad.Stride[axis], unused[from] = strides[from], 1
	}
	return grad, true
}
