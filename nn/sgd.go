package nn

import (
	"cmp"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/linalg/expr"
)

// SGDConfig holds the settings of [SGD]. [NewSGD] replaces a Rate of 0 by PyTorch's default, and from then on 0 is 0.
type SGDConfig struct {
	Rate     float64 // 0.001
	Momentum float64 // the share of each step that carries over to the next
	Decay    float64 // the gradient gains Decay·weight
}

// SGD is stochastic gradient descent, with the formulas of torch.optim.SGD. Its settings may change between steps.
type SGD[T constraints.Float] struct {
	SGDConfig
	core *optimizer[T]
}

var sgdRecipe = plan.NewRecipe("SGD")

// NewSGD returns an optimiser for the parameters under p.
func NewSGD[T constraints.Float](p *Params[T], cfg SGDConfig) *SGD[T] {
	cfg.Rate = cmp.Or(cfg.Rate, 0.001)
	return &SGD[T]{cfg, &optimizer[T]{
		kind: "SGD", momentNames: []string{"momentum_buffer"}, momentsOptional: true,
		recipe: sgdRecipe, rule: sgdRule[T], params: p, states: map[*entry]*state{},
	}}
}

// Step updates the parameters, as [Optimizer] describes.
func (s *SGD[T]) Step(t *Tape[T]) error { return s.core.step("nn.SGD.Step", t, &s.SGDConfig) }

// Steps counts the calls of Step that have succeeded.
func (s *SGD[T]) Steps() uint64 { return s.core.count() }

//nolint:unused // the linter does not see calls through a generic interface
func (s *SGD[T]) parts() (*optimizer[T], settings) {
	if s == nil {
		return nil, nil
	}
	return s.core, &s.SGDConfig
}

func (c *SGDConfig) check() error {
	return cmp.Or(checkSetting("Rate", c.Rate, unbounded), checkSetting("Momentum", c.Momentum, unbounded), checkSetting("Decay", c.Decay, unbounded))
}

func (*SGDConfig) blank() settings { return new(SGDConfig) }

func (c *SGDConfig) moments() int {
	if c.Momentum == 0 {
		return 0
	}
	return 1
}

func (c *SGDConfig) constants(uint64, bool) []float64 { return []float64{c.Rate, c.Momentum, c.Decay} }

func sgdRule[T constraints.Float](values []expr.Expr[T], grad expr.Expr[T], c []expr.Expr[T]) {
	rate, momentum, decay := c[0], c[1], c[2]
	step := decayed(grad, values[0], decay)
	if len(values) > 1 {
		step = flushed(values[1].Mul(momentum).Add(step))
		values[1] = step
	}
	values[0] = values[0].Sub(rate.Mul(step))
}
