package nn

import (
	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
)

// sweeps is the state of Backward. Each call is one sweep over the nodes, from the last to the first.
type sweeps struct {
	sweep    int  // the number of the latest, from 1
	sweeping bool // whether it is running
	lean     bool // whether it frees the gradients of outputs
	swept    int  // how many nodes there were at its start
	visiting int  // the node that it has come to

	revisited []*block // the outputs that it has reached, and an earlier sweep did too
	shown     []*block // see reachShown
}

// Backward takes a loss of one element, and gives each tracked view that it depends on a gradient. It waits, so that a
// deferred error fails the tape. A further forward pass and Backward add to the gradients.
//
// There are no second derivatives: a loss that read a Grad is an error, as is one that read nothing tracked.
func (t *Tape[T]) Backward(loss mdspan.View[T]) error {
	return t.backward("nn.Tape.Backward", loss, false)
}

// LeanBackward is [Tape.Backward], but frees the gradient of each output once that has been passed on, as PyTorch does.
// So a step takes less memory, and more of it is still in the cache. No bit of a result changes.
//
// Parameters and watched views keep their gradients, and so does an output whose [Tape.Grad] has been asked for
// beforehand. Asking for one that was freed is an error.
func (t *Tape[T]) LeanBackward(loss mdspan.View[T]) error {
	return t.backward("nn.Tape.LeanBackward", loss, true)
}

func (t *Tape[T]) backward(operator string, loss mdspan.View[T], lean bool) error {
	a := array.At(&loss)
	if t.ok() {
		t.failAs(operator, a.Check("the loss"))
	}
	switch {
	case t.err != nil:
	case t.sweeping:
		t.refuse(operator, "it was called from the backward function of Custom")
	case a.Len() != 1:
		t.refuse(operator, "the loss is %s, and must hold one element; reduce it with MapReduce", a.Shape())
	case t.fromGrad[a.Memory]:
		t.failAs(operator, errSecondDerivative)
	case !t.tracks(loss):
		t.refuse(operator, "the loss depends on nothing that the tape tracks; use nn.Train, or Watch an input")
	}
	if t.blocks != nil && !t.sweeping {
		asked := sweepOf[T]{loss: loss, first: t.swept, end: len(t.nodes), lean: lean}
		t.noteSweep(asked)
		t.run(asked, 1)
	}
	t.wait(operator)
	return t.err
}

var errSecondDerivative = array.Errorf(array.ErrShape, "the loss depends on a Grad, and there are no second derivatives; use Detach to take it as a constant")

// wait takes any deferred error off the handle, where it would fail the next tape.
func (t *Tape[T]) wait(operator string) {
	err := t.engine().Check()
	if err == nil {
		err = t.engine().Stream().Sync()
	}
	t.failAs(operator, err)
}

// sweepOf is what a call of Backward asks for.
type sweepOf[T constraints.Float] struct {
	loss       mdspan.View[T]
	first, end int // it covers the nodes before end, and is the first to cover those from first on
	lean       bool
}

// run adds the gradients of weight · s.loss.
func (t *Tape[T]) run(s sweepOf[T], weight T) {
	t.sweep, t.sweeping, t.lean, t.swept, t.visiting = t.sweep+1, true, s.lean, s.end, s.end
	if t.wrt == nil {
		t.wrt = func(o *plan.Options) { o.Gradients, o.ForwardChecked = t.gradients, true }
	}
	if t.err == nil {
		t.fail(t.addFormula(s.loss, expr.Const(weight)))
	}
	outer := t.layer
	for i := s.end - 1; i >= 0 && !t.closed; i-- {
		n := &t.nodes[i]
		if due := n.collective && i >= s.first; !due && n.block.sweep != t.sweep || t.err != nil && !n.collective {
			continue
		}
		if t.layer, t.visiting = n.layer, i; t.fromGrad[n.out.Memory] {
			t.failAs("nn.Tape.Backward", errSecondDerivative)
		}
		t.fail(n.backward(viewOf[T](t.filledGrad(n.block, &n.out))))
		t.dropSpent()
	}
	t.layer = outer
	for _, b := range t.revisited {
		t.addEarlier(b)
	}
	t.sweeping, t.revisited, t.shown = false, nil, nil
}

// derivative calls a Bwd function, with t.wrt in place of its wrt and grad.
type derivative[T constraints.Float] func(none, gradOut mdspan.View[T], wrt linalg.Option) error

// recordFormula is recordPart for an output that a primitive has computed from a formula. One derivation serves all its reads.
func (t *Tape[T]) recordFormula(whole, part *array.Array, reads []read, bwd derivative[T]) {
	t.recordPart(whole, part, func(gradOut mdspan.View[T]) error {
		return bwd(mdspan.View[T]{}, gradOut, t.wrtEach(reads))
	})
}

// wrtEach returns the option that asks a Bwd function for the gradients of some reads.
func (t *Tape[T]) wrtEach(reads []read) linalg.Option {
	t.gradients = t.gradients[:0]
	for _, r := range reads {
		grad, accumulate := t.gradToWrite(r.block, r.leaf.Array(), r.shared)
		t.gradients = append(t.gradients, plan.LeafGradient{Leaf: r.leaf, Grad: grad, Accumulate: accumulate})
	}
	return t.wrt
}

// recordMap is recordFormula for a part that holds f, or has had it added.
func (t *Tape[T]) recordMap(whole, part *array.Array, f expr.Expr[T]) {
	if reads := t.readsOf(ir.From(f), whole.Memory); reads != nil {
		t.recordReadsOfMap(whole, part, f, reads)
	}
}

func (t *Tape[T]) recordReadsOfMap(whole, part *array.Array, f expr.Expr[T], reads []read) {
	t.recordPart(whole, part, func(gradOut mdspan.View[T]) error {
		if t.lean && len(reads) == 1 && isPointwise(ir.From(f)) {
			t.handDown(reads[0].block, reads[0].leaf.Array())
		}
		return linalg.MapBwd(t.res, mdspan.View[T]{}, mdspan.View[T]{}, gradOut, f, t.wrtEach(reads))
	})
}
