package nn

import (
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/runtime/engine"
)

// This file is how LeanBackward reuses the memory of gradients.

// spent reports whether the node that a lean sweep has come to is the last use of its output's gradient.
func (t *Tape[T]) spent() bool {
	b := t.nodes[t.visiting].block
	return t.lean && b.firstNode == t.visiting && !b.wanted
}

// dropSpent follows a node's backward function.
func (t *Tape[T]) dropSpent() {
	if t.closed || !t.spent() { // the function of a Custom may have closed the tape
		return
	}
	b := t.nodes[t.visiting].block
	engine.Free(b.grad.Memory)
	b.grad, b.filled, b.dropped = array.Array{}, false, true
}

// handDown makes a spent gradient the memory for that of v, a view of some block, if that has none yet and is laid out alike.
// The node's backward function then ends with a map from each element of the one to the same of the other.
func (t *Tape[T]) handDown(to *block, v *array.Array) {
	n := &t.nodes[t.visiting]
	shown := t.fromGrad[n.block.grad.Memory] // a view of it must not come to show another gradient
	if t.spent() && !shown && to != nil && to.grad.Absent() && to.rows == nil &&
		v.Layout == n.out.Layout && v.Len() == to.length && to.length == n.block.length {
		to.grad, n.block.grad = n.block.grad, array.Array{}
	}
}

// isPointwise reports whether f reads each view only at the point at hand.
func isPointwise(f *ir.Node) bool {
	pointwise := true
	ir.Walk(f, func(n *ir.Node) bool {
		isArithmetic, isLeaf := n.Op < ir.View, len(n.Args()) == 0
		pointwise = pointwise && (isArithmetic || isLeaf)
		return pointwise
	})
	return pointwise
}
