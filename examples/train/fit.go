package main

import (
	"cmp"
	"time"

	"github.com/skiff/skiff/examples/internal/dataset"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/resources"
)

// step trains for one epoch: a forward pass with dropout, a backward pass and an update.
func (n *network) step(res *resources.Handle) error {
	t := nn.Train(res, n.params, n.adam1.Steps())
	defer t.Close()
	loss := nn.CrossEntropy(t, n.scores(t, n.Train), expr.Gather(n.Labels, expr.Of(n.Train)))
	return cmp.Or(t.Backward(loss), n.adam1.Step(t), n.adam2.Step(t))
}

// A verdict says how well some nodes are classified.
type verdict struct{ loss, accuracy float32 }

// beats goes by accuracy, and in a tie by loss.
func (v verdict) beats(other verdict) bool {
	return v.accuracy > other.accuracy || v.accuracy == other.accuracy && v.loss < other.loss
}

func (n *network) judge(res *resources.Handle, nodes mdspan.View[int64]) (verdict, error) {
	t := nn.Infer(res, n.params)
	defer t.Close()
	scores, labels := n.scores(t, nodes), expr.Gather(n.Labels, expr.Of(nodes))
	loss, err := resources.Item(res, nn.CrossEntropy(t, scores, labels))
	accuracy, judged := dataset.Accuracy(res, scores, labels)
	return verdict{loss, accuracy}, cmp.Or(err, judged)
}

// An epoch is the state of training after so many steps.
type epoch struct {
	number     int
	validation verdict
	took       time.Duration // the step alone
}

// fit trains for some epochs, and reports each. It leaves the network as it was in the one that did best on
// the validation nodes, which it returns. Epoch 0 is the weights that it starts from.
func (n *network) fit(res *resources.Handle, epochs int, report func(epoch)) (best epoch, err error) {
	kept := map[string]tensor{}
	for name, w := range n.params.All() {
		kept[name] = resources.Alloc[float32](res, w.Extents()...)
	}
	for number := range epochs + 1 {
		e, start := epoch{number: number}, time.Now()
		if number > 0 {
			err = cmp.Or(n.step(res), res.Sync())
		}
		if e.took = time.Since(start); err == nil {
			e.validation, err = n.judge(res, n.Validation)
		}
		if number == 0 || e.validation.beats(best.validation) {
			best = e
			for name, w := range n.params.All() {
				err = cmp.Or(err, resources.Copy(res, kept[name], w))
			}
		}
		if err != nil {
			return best, err
		}
		if number > 0 {
			report(e)
		}
	}
	for name, w := range n.params.All() {
		err = cmp.Or(err, resources.Copy(res, w, kept[name]))
	}
	return best, err
}
