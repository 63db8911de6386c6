package grad

import (
	"slices"

	"github.com/skiff/skiff/internal/array"
	"github.com/skiff/skiff/internal/ir"
)

// findWrt finds the leaves that read wrt, and the nodes through which a gradient reaches them.
func (s *sweep) findWrt() (err error) {
	s.targets, s.depends = map[*ir.Node]array.Array{}, map[*ir.Node]bool{}
	count := 0
	ir.Walk(s.Formula, func(n *ir.Node) bool {
		if count++; count > ir.MaxNodes {
			err = ir.ErrTooLarge
		}
		if err == nil && n.Op == ir.View {
			err = s.classify(n)
		}
		return err == nil
	})
	if err == nil && len(s.targets) == 0 {
		err = array.Errorf(array.ErrShape, "the formula does not read wrt, which is %s; pass the very view that it was built from", s.Wrt.Shape())
	}
	return err
}

func (s *sweep) classify(leaf *ir.Node) error {
	if err := s.Handle.Admit("an operand", leaf.Array); err != nil {
		return err
	}
	s.operands = append(s.operands, leaf.Array)
	if target, matches := ArrangedLike(leaf.Array, &s.Wrt, s.Grad); matches {
		s.targets[leaf] = target
	} else if array.Overlaps(leaf.Array, &s.Wrt) {
		return array.Errorf(array.ErrOverlap, "the formula reads a view of %s that shares memory with wrt, which is %s, but is not wrt with its axes in some order; "+
			"pass that view as wrt, and slice or reshape grad in the same way", leaf.Array.Shape(), s.Wrt.Shape())
	}
	return nil
}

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
		for from < wrt.Rank && (unused[from] != extent || wrt.Stride[from] != leaf.Stride[axis]) {
			from++
		}
		if from == wrt.Rank {
			return grad, false
		}
		grad.Stride[axis], unused[from] = strides[from], 1
	}
	return grad, true
}

// dependsOnWrt reports whether a gradient flows from n to wrt. None does through an integer or a condition.
func (s *sweep) dependsOnWrt(n *ir.Node) bool {
	depends, known := s.depends[n]
	if !known {
		_, depends = s.targets[n]
		depends = depends || n.Type.IsFloat() && slices.ContainsFunc(n.Args, s.dependsOnWrt)
		s.depends[n] = depends
	}
	return depends
}

// sameRead reports whether two nodes plainly read the same elements, so that one pass can serve both.
func sameRead(a, b *ir.Node) bool {
	switch {
	case a == b:
		return true
	case a.Op != b.Op:
		return false
	case a.Op == ir.View:
		return a.Array.Same(b.Array)
	case a.Op == ir.Take:
		return a.Axis == b.Axis && sameRead(a.Args[0], b.Args[0]) && sameRead(a.Args[1], b.Args[1])
	}
	return a.Op == ir.Placeholder && a.Bits == b.Bits
}
