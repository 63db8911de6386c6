package nn

import (
	"cmp"
	"slices"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/runtime/engine"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// A Tape runs primitives at once, owns their outputs until Close or [Tape.Activate], and remembers them for Backward.
// It is for one goroutine, and tapes may share Params. Its work is queued on the handle that it was given.
//
// A view is tracked if it is a parameter, is watched, or was computed from a tracked one. So is any slice, reshaping
// or transpose of it. Views may be used any number of times, and may overlap, as in x[1:]·x[:-1].
// Do not write to what a tape has read, nor free it, before its Backward.
//
// An output has the least rank that fits its formula, and an extent that nothing supplies is ErrShape.
// Any error of a function that takes the tape fails it: later calls then do nothing, and carry that error.
type Tape[T constraints.Float] struct {
	res      *resources.Handle
	params   *Params[T]
	training bool
	step     uint64
	draws    uint64 // the calls of Dropout so far

	ledger[T]
	closed bool
	err    error
	layer  string   // that is running, for errors
	undo   []func() // see onFailure

	fromGrad map[array.Memory]bool // the gradients that Grad has shown, and what was computed from them
	sweeps
	ranks[T]

	gradients []plan.LeafGradient // of the node whose backward is running
	wrt       linalg.Option       // hands those to a Bwd function
}

// Train returns a tape that tracks the parameters under p. Its dropout depends on p's seed, on step, and on the
// rank if res carries a communicator.
func Train[T constraints.Float](res *resources.Handle, p *Params[T], step uint64) *Tape[T] {
	t := &Tape[T]{res: res, params: p, training: true, step: step}
	t.takeLedger()
	t.begin("nn.Train")
	return t
}

// Infer returns a tape that tracks only what is watched, and has no dropout. p may be nil.
func Infer[T constraints.Float](res *resources.Handle, p *Params[T]) *Tape[T] {
	t := &Tape[T]{res: res, params: p}
	t.begin("nn.Infer")
	return t
}

func (t *Tape[T]) begin(operator string) {
	if t.params == nil && !t.training {
		t.failAs(operator, t.engine().Check())
	} else if t.err = t.params.Err(); t.err == nil {
		t.failAs(operator, t.engine().Wait(t.params.h))
	}
}

func (t *Tape[T]) engine() *engine.Handle { return (*engine.Handle)(t.res) }

// Handle returns the handle that the tape was given.
func (t *Tape[T]) Handle() *resources.Handle { return t.res }

// Training reports whether the tape came from [Train].
func (t *Tape[T]) Training() bool { return t.training }

// Err returns the error that failed the tape, or nil. A device may defer one until Backward, or another wait.
func (t *Tape[T]) Err() error { return t.err }

// Close frees the outputs and the gradients, behind the work that uses them. Closing again does nothing.
func (t *Tape[T]) Close() error {
	for _, memory := range slices.Backward(t.owned) {
		engine.Free(memory)
	}
	t.leaveLedger()
	*t = Tape[T]{res: t.res, params: t.params, training: t.training, err: t.err, closed: true}
	return nil
}

// ok reports whether the tape may run anything.
func (t *Tape[T]) ok() bool {
	if t.closed && t.err == nil {
		t.fail(array.Errorf(array.ErrDevice, "the tape is closed"))
	}
	return t.err == nil
}

// fail fails the tape, unless err is nil. The error gets the name of the layer that is running.
func (t *Tape[T]) fail(err error) {
	if err == nil || t.err != nil {
		return
	}
	if t.err = err; t.layer != "" {
		t.err = array.Named(t.layer, err)
	}
	for _, undo := range slices.Backward(t.undo) {
		undo()
	}
	t.undo = nil
}

// failAs is fail for an error that names no operator yet. A layer's name takes the operator's place.
func (t *Tape[T]) failAs(operator string, err error) {
	if err != nil {
		defer enter(&t, cmp.Or(t.layer, operator)).leave()
		t.fail(err)
	}
}

// refuse is failAs with an ErrShape.
func (t *Tape[T]) refuse(operator, format string, args ...any) {
	t.failAs(operator, array.Errorf(array.ErrShape, format, args...))
}

// enter puts a layer's name before the errors of what runs until leave, and of its backward pass:
//
//	defer enter(&t, l.name).leave()
//
// Every function that is given a tape begins so. A nil one is replaced by one that has failed.
func enter[T constraints.Float](t **Tape[T], layer string) entered[T] {
	if *t == nil {
		*t = &Tape[T]{err: array.Named(layer, errNoTape)}
	}
	outer := (*t).layer
	(*t).layer = layer
	return entered[T]{*t, outer}
}

var errNoTape = array.Errorf(array.ErrShape, "there is no tape; make one with nn.Train or nn.Infer")

type entered[T constraints.Float] struct {
	tape  *Tape[T]
	outer string
}

func (e entered[T]) leave() { e.tape.layer = e.outer }

// onFailure has undo called if the tape fails before an optimiser has stepped. It is for a layer that writes to a buffer.
func (t *Tape[T]) onFailure(undo func()) { t.undo = append(t.undo, undo) }

// Alloc returns zeros, which are not tracked, and last until Close.
func (t *Tape[T]) Alloc(extents ...int) mdspan.View[T] {
	return viewOf[T](t.allocate(true, dtype.Of[T](), extents))
}

// scratch is Alloc for a caller who will write every element.
func (t *Tape[T]) scratch(extents ...int) mdspan.View[T] {
	return viewOf[T](t.scratchOf(dtype.Of[T](), extents...))
}

func (t *Tape[T]) scratchOf(element dtype.Type, extents ...int) array.Array {
	return t.allocate(false, element, extents)
}

func (t *Tape[T]) allocate(zeroed bool, element dtype.Type, extents []int) (a array.Array) {
	var err error
	switch {
	case !t.ok():
	case zeroed:
		a, err = t.engine().New(element, extents...)
	default:
		a, err = t.engine().NewShortLived(element, extents...)
	}
	if t.failAs("nn.Tape", err); t.err != nil {
		return array.Failed(element, t.err)
	}
	if t.owned == nil {
		t.owned = make([]array.Memory, 0, 8) // or it would grow four times in the smallest network
	}
	t.owned = append(t.owned, a.Memory)
	return a
}

// result is what an operator returns: out, or the tape's error.
func (t *Tape[T]) result(out mdspan.View[T]) mdspan.View[T] {
	if t.err != nil {
		return failedView[T](t.err)
	}
	return out
}
