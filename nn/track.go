package nn

import (
	"slices"
	"strings"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// node is one call that the tape remembers.
type node[T constraints.Float] struct {
	out      array.Array
	block    *block // that out lies in
	layer    string
	backward func(gradOut mdspan.View[T]) error
	// collective marks a node whose backward every rank must run, whether or not its own loss read the output.
	collective bool
	// rereads marks one whose backward may read the output itself.
	rereads bool
}

// blockOf returns the block of some memory, or nil if that is not tracked.
func (t *Tape[T]) blockOf(memory array.Memory) *block {
	if b := t.blocks[memory]; b != nil || t.blocks == nil {
		return b
	}
	if e := t.parameterAt(memory); e != nil {
		return t.track(&e.value)
	}
	return nil
}

// parameterAt returns the parameter in some memory, or nil unless the tape tracks one there.
func (t *Tape[T]) parameterAt(memory array.Memory) *entry {
	if !t.training || !t.params.made() {
		return nil
	}
	if e := t.params.byMemory[memory]; e != nil && e.isLearnt() && strings.HasPrefix(e.name, t.params.prefix) {
		return e
	}
	return nil
}

// track starts to track the block that whole fills.
func (t *Tape[T]) track(whole *array.Array) *block {
	b := t.newBlock()
	b.first, b.length = whole.Data.Address(), whole.Len()
	t.blocks[whole.Memory] = b
	return b
}

// tracks reports whether v has a gradient.
func (t *Tape[T]) tracks(v mdspan.View[T]) bool { return t.blockOf(array.At(&v).Memory) != nil }

// record tracks out, which is the whole of an output, and has Backward call backward with its gradient.
func (t *Tape[T]) record(out mdspan.View[T], backward func(gradOut mdspan.View[T]) error) {
	t.recordPart(array.At(&out), array.At(&out), backward)
}

// recordFrom is record for an output that was computed from some views, if any of them is tracked.
func (t *Tape[T]) recordFrom(out mdspan.View[T], inputs []mdspan.View[T], backward func(gradOut mdspan.View[T]) error) {
	for i := range inputs {
		t.inherit(array.At(&out).Memory, array.At(&inputs[i]).Memory)
	}
	if slices.ContainsFunc(inputs, t.tracks) {
		t.record(out, backward)
	}
}

func (t *Tape[T]) recordPart(whole, part *array.Array, backward func(gradOut mdspan.View[T]) error) {
	if t.err != nil || t.blocks == nil {
		return
	}
	b := t.blocks[whole.Memory]
	if b == nil {
		b = t.track(whole)
	}
	if !b.computed {
		b.computed, b.firstNode = true, len(t.nodes)
	}
	t.nodes = append(t.nodes, node[T]{out: *part, block: b, layer: t.layer, backward: backward})
}

// markRereads marks the node that has just been recorded for out as one that rereads it.
func (t *Tape[T]) markRereads(out mdspan.View[T]) {
	if n := t.latestNodeOf(array.At(&out).Memory); n != nil {
		n.rereads = true
	}
}

// latestNodeOf returns the tape's last node if that wrote to some memory, and otherwise nil.
func (t *Tape[T]) latestNodeOf(memory array.Memory) *node[T] {
	if last := len(t.nodes) - 1; last >= 0 && t.nodes[last].out.Memory == memory {
		return &t.nodes[last]
	}
	return nil
}

// read is a tracked view that a gradient can reach from the root of a formula.
type read struct {
	leaf   *ir.Node
	block  *block
	shared bool // whether the formula reads another view of the block
}

// readsOf lists the distinct reads of f, from which out is about to be computed.
func (t *Tape[T]) readsOf(f *ir.Node, out array.Memory) (reads []read) {
	if t.blocks == nil || t.err != nil {
		return nil
	}
	ir.Walk(f, func(n *ir.Node) bool {
		if n.Op == ir.View {
			reads = t.addRead(reads, n)
		}
		return n.Type.IsFloat() || n.Type.IsHalf()
	})
	if t.fromGrad != nil {
		ir.Walk(f, func(n *ir.Node) bool {
			if n.Op == ir.View {
				t.inherit(out, n.Array().Memory)
			}
			return true
		})
	}
	return reads
}

func (t *Tape[T]) addRead(reads []read, leaf *ir.Node) []read {
	memory := leaf.Memory()
	r := read{leaf: leaf, block: t.blockOf(memory)}
	if r.block == nil || slices.ContainsFunc(reads, func(other read) bool { return other.block == r.block && other.leaf.Array().Same(leaf.Array()) }) {
		return reads
	}
	for i := range reads {
		if reads[i].block == r.block {
			reads[i].shared, r.shared = true, true
		}
	}
	return append(reads, r)
}

// inherit notes that out comes from a gradient, if in does.
func (t *Tape[T]) inherit(out, in array.Memory) {
	if t.fromGrad[in] {
		t.fromGrad[out] = true
	}
}

// Watch returns a tracked copy of v, which may be on the host.
func (t *Tape[T]) Watch(v mdspan.View[T]) mdspan.View[T] {
	out := t.clone("nn.Tape.Watch", v)
	if t.err != nil {
		return out
	}
	if t.blocks == nil {
		t.blocks = map[array.Memory]*block{}
	}
	t.inherit(array.At(&out).Memory, array.At(&v).Memory)
	if t.track(array.At(&out)).wanted = true; t.tracks(v) {
		t.record(out, func(gradOut mdspan.View[T]) error { return t.addGrad(v, gradOut) })
	}
	return out
}

// Detach returns a copy of v that is not tracked. A loss may read that of a Grad.
func (t *Tape[T]) Detach(v mdspan.View[T]) mdspan.View[T] { return t.clone("nn.Tape.Detach", v) }

func (t *Tape[T]) clone(operator string, v mdspan.View[T]) mdspan.View[T] {
	a := array.At(&v)
	t.failAs(operator, a.Check("v"))
	out := t.scratch(a.Extents()...)
	if t.err == nil {
		t.failAs(operator, resources.Copy(t.res, out, v))
	}
	return t.result(out)
}

// Custom joins any pair of Fwd and Bwd to the tape. forward writes the output, which starts as zeros, and is tracked.
// backward adds to the [Tape.Grad] of each tracked view that forward read.
func (t *Tape[T]) Custom(extents []int, forward func(out mdspan.View[T]) error, backward func(gradOut mdspan.View[T]) error) mdspan.View[T] {
	const operator = "nn.Tape.Custom"
	if forward == nil {
		t.refuse(operator, "forward is nil")
	}
	out := t.Alloc(extents...)
	if t.err == nil {
		t.failAs(operator, forward(out))
	}
	t.record(out, func(gradOut mdspan.View[T]) error {
		if backward == nil {
			t.refuse(operator, "backward is nil, and the loss depends on the output")
		}
		if t.reachShown(); t.err == nil {
			t.failAs(operator, backward(gradOut))
		}
		return nil
	})
	t.markRereads(out)
	return t.result(out)
}
