package nn

import (
	"cmp"
	"math"
	"slices"
	"weak"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/core/size"
	"github.com/skiff/skiff/internal/runtime/engine"
	"github.com/skiff/skiff/linalg/expr"
)

// An Optimizer updates the parameters under the Params that it was made for, so Sub gives groups with settings of
// their own. Only this package implements it.
type Optimizer[T constraints.Float] interface {
	// Step moves each parameter by the gradient on t, and skips one that no loss reached.
	// If it or the tape has failed, the parameters and the optimiser are as they were.
	// Gradients add up on a tape, so each step takes a new one.
	Step(t *Tape[T]) error
	// Steps counts the calls of Step that have succeeded.
	Steps() uint64

	// parts returns nil for an optimiser that no constructor made.
	parts() (*optimizer[T], settings)
}

// settings is a pointer to the config of an optimiser.
type settings interface {
	check() error
	blank() settings // a new config of the same type
	// moments is how many arrays the rule keeps for each parameter.
	moments() int
	// constants returns the rule's numbers, for a parameter's step-th update from a sparse or a dense gradient.
	constants(step uint64, sparse bool) []float64
}

// rule is an update of one element. It replaces a weight, and then its moments, in values.
type rule[T constraints.Float] func(values []expr.Expr[T], grad expr.Expr[T], constants []expr.Expr[T])

// optimizer is what all kinds have in common.
type optimizer[T constraints.Float] struct {
	kind            string
	momentNames     []string // PyTorch's
	momentsOptional bool     // whether a step may have run without them
	recipe          *plan.Recipe
	rule            rule[T]

	params *Params[T]
	steps  uint64
	states map[*entry]*state
}

const maxMoments = 2

// state is what an optimiser keeps for one parameter.
type state struct {
	steps   uint64        // that have updated it
	moments []array.Array // with the parameter's layout
}

func (o *optimizer[T]) stateOf(e *entry) *state {
	if o.states[e] == nil {
		o.states[e] = new(state)
		e.states = slices.DeleteFunc(e.states, func(s weak.Pointer[state]) bool { return s.Value() == nil })
		e.states = append(e.states, weak.Make(o.states[e]))
	}
	return o.states[e]
}

func (o *optimizer[T]) count() uint64 {
	if o == nil {
		return 0
	}
	return o.steps
}

// update is the work of a step for one parameter.
type update struct {
	*entry
	state *state
	block *block
	kept  int           // the moments that the state had before
	rows  []array.Array // for a sparse gradient, a copy of its rows of each target
}

// target is the parameter, for 0, and then each of its moments.
func (u *update) target(i int) *array.Array {
	if i == 0 {
		return &u.value
	}
	return &u.state.moments[i-1]
}

// step does all that may fail before it writes anything.
func (o *optimizer[T]) step(operator string, t *Tape[T], s settings) error {
	defer enter(&t, operator).leave()
	if t.ok() {
		t.fail(cmp.Or(o.admit(t), s.check()))
	}
	if t.err != nil {
		return t.err
	}
	updates := make([]update, 0, len(o.states))
	for _, e := range o.params.under() {
		if b := t.reached(e); b != nil {
			if b.sweepsAtStep > 0 && b.sweep > b.sweepsAtStep {
				t.refuse(operator, "the gradient of %q still holds what an earlier Step has used; take a new tape for each step", e.name)
			}
			updates = append(updates, update{entry: e, state: o.stateOf(e), block: b})
			o.prepare(t, &updates[len(updates)-1], s.moments())
		}
	}
	if t.failAs(operator, cmp.Or(t.engine().Check(), t.engine().Stream().AwaitVerdicts())); t.err != nil {
		for _, u := range updates {
			freeAll(u.state.moments[u.kept:])
			u.state.moments = u.state.moments[:u.kept]
		}
		return t.err
	}

	var constants []*ir.Node
	for i := range updates {
		u := &updates[i]
		u.block.nodesAtStep, u.block.sweepsAtStep = len(t.nodes), t.sweep
		if u.state.steps++; i == 0 || u.state.steps != updates[i-1].state.steps || u.rows != nil || updates[i-1].rows != nil {
			constants = constants[:0]
			for _, c := range s.constants(u.state.steps, u.rows != nil) {
				constants = append(constants, ir.From(expr.Const(T(c))))
			}
		}
		t.fail(o.apply(t.engine(), u, 1+s.moments(), constants))
	}
	o.steps, t.undo = o.steps+1, nil
	t.fail(o.params.h.Wait(t.engine()))
	return t.err
}

func (o *optimizer[T]) admit(t *Tape[T]) error {
	switch {
	case o == nil:
		return errNoOptimizer
	case o.params.Err() != nil:
		return o.params.Err()
	}
	if err := t.checkGradients(); err != nil || t.params.model == o.params.model {
		return err
	}
	return array.Errorf(array.ErrShape, "the tape trains other parameters than the optimiser was made for")
}

var errNoOptimizer = array.Errorf(array.ErrShape, "there is no optimiser; make one with nn.NewAdam or nn.NewSGD")

// checkGradients returns the reason why the tape has none for its parameters, if there is one.
func (t *Tape[T]) checkGradients() error {
	switch {
	case !t.training:
		return errNotTraining
	case t.sweep == 0 || t.sweeping:
		return array.Errorf(array.ErrShape, "the tape has no gradients yet; call Backward first")
	}
	return nil
}

var errNotTraining = array.Errorf(array.ErrShape, "the tape tracks no parameters; make it with nn.Train")

// prepare takes the memory that u needs. Moments belong to the parameters' handle, which outlasts a fork for one step.
func (o *optimizer[T]) prepare(t *Tape[T], u *update, moments int) {
	values := u.block.values()
	t.fail(cmp.Or(t.engine().Admit("a parameter", &u.value), t.engine().Admit("a gradient", &values)))
	for u.kept = len(u.state.moments); len(u.state.moments) < moments && t.err == nil; {
		zeros, err := o.params.h.New(dtype.Of[T](), u.value.Len())
		if t.fail(err); err == nil {
			u.state.moments = append(u.state.moments, laidOut(zeros, &u.value))
			t.fail(t.engine().Wait(o.params.h))
		}
	}
	for i := 0; u.block.rows != nil && i <= moments && t.err == nil; i++ {
		u.rows = append(u.rows, t.scratchOf(dtype.Of[T](), u.block.rows.values.Extents()...))
		t.assign(u.rows[i], ir.NewTake(ir.LeafAt(u.target(i), 0), 0, ir.From(expr.Of(u.block.rows.ids))))
	}
}

// apply runs the rule in one pass. All arrays are taken as vectors, so one kernel serves every shape and layout.
func (o *optimizer[T]) apply(h *engine.Handle, u *update, targets int, constants []*ir.Node) error {
	c, grad := plan.Begin(h, ""), u.block.values()
	var slots [1 + maxMoments]plan.Slot
	for i := range targets {
		vector := flat(*u.target(i))
		if u.rows != nil {
			vector = flat(u.rows[i])
		}
		slots[i] = c.Output("a parameter", &vector)
	}
	gradSlot := c.Input("a gradient", &grad)
	for _, constant := range constants {
		c.Formula(constant)
	}
	err := c.Run(o.recipe, func(b *plan.Builder) { o.listLoop(b, slots[:targets], gradSlot, constants) })
	for i := range u.rows {
		ids := ir.Leaf(array.From(u.block.rows.ids), u.value.Extent[0])
		err = cmp.Or(err, plan.Scatter(h, *u.target(i), ids, ir.LeafAt(&u.rows[i], 0)))
	}
	return err
}

func (o *optimizer[T]) listLoop(b *plan.Builder, targets []plan.Slot, grad plan.Slot, constants []*ir.Node) {
	read := func(slot plan.Slot) expr.Expr[T] { return ir.As[expr.Expr[T]](b.Leaf(b.Place(slot), size.Zero)) }
	var values, numbers []expr.Expr[T]
	for _, slot := range targets {
		values = append(values, read(slot))
	}
	for _, c := range constants {
		numbers = append(numbers, ir.As[expr.Expr[T]](c))
	}
	o.rule(values, read(grad), numbers)
	var stores []plan.Assignment
	for i, slot := range targets {
		stores = append(stores, plan.Assignment{Out: b.Place(slot), Formula: ir.From(values[i])})
	}
	b.Map(stores...)
}

// decayed adds the gradient of decay/2 · weight². Without decay, an infinite weight spreads no NaN.
func decayed[T constraints.Float](grad, weight, decay expr.Expr[T]) expr.Expr[T] {
	return expr.Where(decay.Equal(literal[T](0)), grad, grad.Add(weight.Mul(decay)))
}

// flushed is 0 where a moment is subnormal. One whose gradient stays 0 would end there, and slow every later step.
func flushed[T constraints.Float](moment expr.Expr[T]) expr.Expr[T] {
	leastNormal := 0x1p-1022
	if dtype.Of[T]() == dtype.Float32 {
		leastNormal = 0x1p-126
	}
	return expr.Where(moment.Abs().Less(literal[T](leastNormal)), literal[T](0), moment)
}

// literal is a constant that is compiled in, as those of a recipe must be.
func literal[T constraints.Float](v float64) expr.Expr[T] {
	return ir.As[expr.Expr[T]](ir.Float(dtype.Of[T](), v))
}

var unbounded = math.Inf(1)

// checkSetting refuses a value outside [0, limit).
func checkSetting(name string, value, limit float64) error {
	if value >= 0 && value < limit {
		return nil
	}
	return array.Errorf(array.ErrShape, "%s is %v, and must lie in [0, %v)", name, value, limit)
}
