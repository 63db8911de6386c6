package contest

import (
	"cmp"
	"maps"
	"slices"

	"github.com/skiff/skiff/bench/internal/inputs"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/resources"
)

// Networks returns the cases that train and serve models of package nn. None has a peer in Go.
func Networks(sizes inputs.Sizes) []Case {
	return onGraph(slices.Concat(epochs(sizes), miniBatches(sizes), smallGraphs()))
}

type (
	tape   = nn.Tape[float32]
	params = nn.Params[float32]
	tensor = mdspan.View[float32]
)

// A pass is a forward pass on the data of the tape's step.
type pass func(t *tape, step uint64) (scores tensor, labels expr.Expr[int64])

// shareWeights gives the peers a state_dict.
func (s *site) shareWeights(p *params) {
	s.note(p.Err())
	for name, w := range p.All() {
		values, err := resources.Download(s.res, w)
		s.note(err)
		s.inputs["weights."+name] = Input{Floats: values, Extents: append([]int{1}, w.Extents()...)} // so that a scalar has an extent
	}
}

// training is the contest of a step under Adam. build makes a model, with or without its dropout, and returns its
// pass and its optimisers. Random draws differ between contenders, so what is compared is step 0 without dropout:
// the scores, and the gradient of the first weights.
func (s *site) training(first string, rows, classes int, build func(p *params, dropout bool) (pass, []*nn.Adam[float32])) Contest {
	timed, fresh := nn.NewParams[float32](s.res, 1), nn.NewParams[float32](s.res, 1)
	forward, optimizers := build(timed, true)
	plain, _ := build(fresh, false)
	if s.shareWeights(fresh); s.err != nil {
		return Contest{}
	}
	weights := maps.Collect(fresh.All())[first]
	scores, grad := s.signedOutput(rows, classes), s.signedOutput(weights.Extents()...)
	return Contest{
		Skiff: func() error {
			return s.backward(timed, forward, optimizers[0].Steps(), func(t *tape, _ tensor) (err error) {
				for _, adam := range optimizers {
					err = cmp.Or(err, adam.Step(t))
				}
				return err
			})
		},
		readOut: &Contest{Skiff: func() error {
			return s.backward(fresh, plain, 0, func(t *tape, out tensor) error {
				return cmp.Or(resources.Copy(t.Handle(), scores.view, out), resources.Copy(t.Handle(), grad.view, t.Grad(weights)))
			})
		}},
	}
}

// backward runs both passes on a fork, which frees whatever they have built, and then calls use.
func (s *site) backward(p *params, forward pass, step uint64, use func(t *tape, scores tensor) error) error {
	fork, err := s.res.Fork()
	if err != nil {
		return err
	}
	defer fork.Close()
	t := nn.Train(fork, p, step)
	defer t.Close()
	scores, labels := forward(t, step)
	return cmp.Or(t.LeanBackward(nn.CrossEntropy(t, scores, labels)), use(t, scores))
}

// failed is what a pass returns if it cannot get its data. It fails the tape.
func failed(t *tape, err error) (tensor, expr.Expr[int64]) {
	return t.Custom(nil, func(tensor) error { return err }, nil), expr.Const[int64](0)
}

func rateIf(dropout bool, rate float64) float64 {
	if dropout {
		return rate
	}
	return 0
}

func (s *site) ids(name string, data []int32) mdspan.View[int64] {
	wide := resources.Alloc[int64](s.res, len(data))
	s.note(linalg.Map(s.res, wide, expr.Cast[int64](s.indices(name, data).leaf())))
	return wide
}
