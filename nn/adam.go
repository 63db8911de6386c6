package nn

import (
	"cmp"
	"math"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/linalg/expr"
)

// AdamConfig holds the settings of [Adam]. [NewAdam] replaces each 0 by PyTorch's default, and from then on 0 is 0.
type AdamConfig struct {
	Rate         float64 // 0.001
	Beta1, Beta2 float64 // 0.9 and 0.999
	Epsilon      float64 // 1e-8
	Decay        float64 // 0, or 0.01 if Decoupled
	// Decoupled makes it AdamW, which multiplies each weight by 1 − Rate·Decay. Otherwise the gradient gains Decay·weight.
	Decoupled bool
}

// Adam is the optimiser of Kingma and Ba (2015), with the formulas of torch.optim.Adam, AdamW and SparseAdam.
// Its settings may change between steps, which compiles nothing.
type Adam[T constraints.Float] struct {
	AdamConfig
	core *optimizer[T]
}

var adamRecipe = plan.NewRecipe("Adam")

// NewAdam returns an optimiser for the parameters under p.
func NewAdam[T constraints.Float](p *Params[T], cfg AdamConfig) *Adam[T] {
	cfg.Rate, cfg.Beta1, cfg.Beta2, cfg.Epsilon = cmp.Or(cfg.Rate, 0.001), cmp.Or(cfg.Beta1, 0.9), cmp.Or(cfg.Beta2, 0.999), cmp.Or(cfg.Epsilon, 1e-8)
	if cfg.Decoupled {
		cfg.Decay = cmp.Or(cfg.Decay, 0.01)
	}
	return &Adam[T]{cfg, &optimizer[T]{
		kind: "Adam", momentNames: []string{"exp_avg", "exp_avg_sq"},
		recipe: adamRecipe, rule: adamRule[T], params: p, states: map[*entry]*state{},
	}}
}

// Step updates the parameters, as [Optimizer] describes.
func (a *Adam[T]) Step(t *Tape[T]) error { return a.core.step("nn.Adam.Step", t, &a.AdamConfig) }

// Steps counts the calls of Step that have succeeded.
func (a *Adam[T]) Steps() uint64 { return a.core.count() }

//nolint:unused // the linter does not see calls through a generic interface
func (a *Adam[T]) parts() (*optimizer[T], settings) {
	if a == nil {
		return nil, nil
	}
	return a.core, &a.AdamConfig
}

func (c *AdamConfig) check() error {
	return cmp.Or(checkSetting("Rate", c.Rate, unbounded), checkSetting("Beta1", c.Beta1, 1), checkSetting("Beta2", c.Beta2, 1),
		checkSetting("Epsilon", c.Epsilon, unbounded), checkSetting("Decay", c.Decay, unbounded))
}

func (*AdamConfig) blank() settings { return new(AdamConfig) }

func (*AdamConfig) moments() int { return 2 }

func (c *AdamConfig) constants(step uint64, sparse bool) []float64 {
	shrink, decay := 1.0, c.Decay
	if c.Decoupled {
		shrink, decay = 1-c.Rate*c.Decay, 0
	}
	// The moments start at 0, and have had only this share of their weight since.
	share1, share2 := 1-math.Pow(c.Beta1, float64(step)), 1-math.Pow(c.Beta2, float64(step))
	epsilon := c.Epsilon
	if !sparse { // SparseAdam adds it before that correction
		epsilon *= math.Sqrt(share2)
	}
	return []float64{shrink, decay, c.Beta1, 1 - c.Beta1, c.Beta2, 1 - c.Beta2, c.Rate * math.Sqrt(share2) / share1, epsilon}
}

func adamRule[T constraints.Float](values []expr.Expr[T], grad expr.Expr[T], c []expr.Expr[T]) {
	shrink, decay, beta1, rest1, beta2, rest2, rate, epsilon := c[0], c[1], c[2], c[3], c[4], c[5], c[6], c[7]
	weight := values[0]
	grad = decayed(grad, weight, decay)
	mean := flushed(values[1].Mul(beta1).Add(grad.Mul(rest1)))
	square := flushed(values[2].Mul(beta2).Add(grad.Mul(rest2).Mul(grad)))
	values[0], values[1], values[2] = weight.Mul(shrink).Sub(rate.Mul(mean.Div(expr.Sqrt(square).Add(epsilon)))), mean, square
}
