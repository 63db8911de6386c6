package nn

import (
	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
)

// block is the memory of a parameter or of an output, and its gradient, which is as long. The gradient of a view
// has the same offset and strides there, so slices and transposes need no nodes.
type block struct {
	first     uint64 // the address
	length    int
	computed  bool // whether a node passes the gradient on
	firstNode int  // the earliest that does

	grad            array.Array // a vector, or absent
	filled          bool        // whether that holds numbers yet
	wanted, dropped bool        // whether LeanBackward must keep it, and whether it has ever freed it
	sweep           int         // the latest that has reached the block, or 0

	// When an optimiser last wrote to a parameter, the tape had so many nodes, and had made so many sweeps.
	nodesAtStep, sweepsAtStep int

	rows    *someRows    // an embedding's gradient, in place of grad
	earlier *array.Array // see reach
}

// Grad returns the gradient of a tracked view, with its extents. That is 0 until a Backward reaches it, and lasts until
// Close. If v is not tracked it returns the zero View, which a Bwd function takes for a gradient that is not needed.
// Asking for one that [Tape.LeanBackward] has freed fails the tape.
func (t *Tape[T]) Grad(v mdspan.View[T]) mdspan.View[T] {
	a := array.At(&v)
	if t.failAs("nn.Tape.Grad", a.Err); !t.ok() {
		return t.result(v)
	}
	b := t.blockOf(a.Memory)
	if b == nil {
		return mdspan.View[T]{}
	}
	stillToCome := t.sweeping && b.firstNode < t.visiting // so a Custom may add to it
	if b.dropped && !stillToCome {
		t.refuse("nn.Tape.Grad", "LeanBackward has freed the gradient of this output; to keep it, call Grad beforehand too, or use Backward")
		return t.result(v)
	}
	b.wanted = b.wanted || !t.sweeping
	if !t.sweeping && b.sweep == 0 {
		t.shown = append(t.shown, b)
	}
	grad := t.filledGrad(b, a)
	if t.fromGrad == nil {
		t.fromGrad = map[array.Memory]bool{}
	}
	if t.err == nil {
		t.fromGrad[grad.Memory] = true
	}
	return viewOf[T](grad)
}

// reachShown precedes the backward function of a Custom, which may add to any Grad that it was given beforehand.
func (t *Tape[T]) reachShown() {
	for _, b := range t.shown {
		t.reach(b)
	}
	t.shown = nil
}

// reach notes that the sweep, if one is running, gives b a gradient. What an earlier one gave an output has been
// passed on already, so it is set aside until this one ends.
func (t *Tape[T]) reach(b *block) {
	if t.sweeping && t.visiting < b.nodesAtStep {
		t.refuse("nn.Tape.Backward", "an optimiser has changed a parameter since the forward pass read it; call Backward before Step")
	}
	if !t.sweeping || b.sweep == t.sweep {
		return
	}
	switch {
	case !b.computed || b.sweep == 0 || !b.filled:
	case t.lean && !b.wanted: // the sum would be freed anyway
		b.filled = false
	default:
		earlier := t.scratchOf(dtype.Of[T](), b.length)
		t.assign(earlier, ir.LeafAt(&b.grad, 0))
		b.earlier, b.filled, t.revisited = &earlier, false, append(t.revisited, b)
	}
	b.sweep = t.sweep
}

func (t *Tape[T]) addEarlier(b *block) {
	t.assign(b.grad, ir.Apply(ir.Add, ir.LeafAt(b.earlier, 0), ir.LeafAt(&b.grad, 0)))
	b.earlier = nil
}

// assign is linalg.Map for the tape's own housekeeping.
func (t *Tape[T]) assign(out array.Array, f *ir.Node) {
	if t.err == nil {
		t.failAs("nn.Tape", plan.Assign(t.engine(), out, f))
	}
}

// gradToWrite returns the gradient of v, a view of b, to a caller who will write all of it. Unless accumulate is set,
// it holds no numbers and must be assigned. That is so for a first write that covers the block, and is not shared
// with another view.
func (t *Tape[T]) gradToWrite(b *block, v *array.Array, shared bool) (grad array.Array, accumulate bool) {
	t.reach(b)
	accumulate = b.filled || b.rows != nil || shared || v.Len() != b.length
	switch {
	case b.grad.Absent():
		b.grad = t.allocate(accumulate, dtype.Of[T](), []int{b.length})
	case accumulate && !b.filled:
		t.assign(b.grad, ir.Zero(dtype.Of[T]()))
	}
	if b.filled = true; b.rows != nil {
		t.makeDense(b)
	}
	if t.err != nil {
		return array.Failed(v.Type, t.err), accumulate
	}
	return array.Array{Layout: v.Layout, Data: b.grad.Data.Add(int(v.Data.Address() - b.first)), Memory: b.grad.Memory}, accumulate
}

// filledGrad returns the gradient of v, a view of b, to read or to add to.
func (t *Tape[T]) filledGrad(b *block, v *array.Array) array.Array {
	grad, _ := t.gradToWrite(b, v, true)
	return grad
}

// gradFor is gradToWrite for a layer's backward function. It returns the zero View if v is not tracked.
func (t *Tape[T]) gradFor(v mdspan.View[T]) (grad mdspan.View[T], accumulate bool) {
	b := t.blockOf(array.At(&v).Memory)
	if b == nil {
		return grad, false
	}
	a, accumulate := t.gradToWrite(b, array.At(&v), false)
	return viewOf[T](a), accumulate
}

// addFormula adds f to the gradient of v, if it has one.
func (t *Tape[T]) addFormula(v mdspan.View[T], f expr.Expr[T]) error {
	grad, accumulate := t.gradFor(v)
	if !present(grad) {
		return nil
	}
	if accumulate {
		f = expr.Of(grad).Add(f)
	}
	return linalg.Map(t.res, grad, f)
}

func (t *Tape[T]) addGrad(v, term mdspan.View[T]) error { return t.addFormula(v, expr.Of(term)) }

// addToGrad calls add with the gradient of v, if it has one.
func (t *Tape[T]) addToGrad(v mdspan.View[T], add func(grad mdspan.View[T]) error) error {
	if b := t.blockOf(array.At(&v).Memory); b != nil {
		return add(viewOf[T](t.filledGrad(b, array.At(&v))))
	}
	return nil
}

// gradToAssign is gradFor for a function that cannot accumulate. finish follows that function.
func (t *Tape[T]) gradToAssign(v mdspan.View[T]) (grad mdspan.View[T], finish func() error) {
	grad, accumulate := t.gradFor(v)
	if !accumulate {
		return grad, func() error { return nil }
	}
	term := t.scratch(v.Extents()...)
	return term, func() error {
		defer release(term)
		return t.addGrad(v, term)
	}
}

// reached returns the block of a parameter, or nil unless a loss has depended on it.
func (t *Tape[T]) reached(e *entry) *block {
	if b := t.blocks[e.value.Memory]; b != nil && b.sweep != 0 {
		return b
	}
	return nil
}

// values returns the numbers that the gradient of a reached block holds, as a vector.
func (b *block) values() array.Array {
	if b.rows != nil {
		return flat(b.rows.values)
	}
	return b.grad
}
