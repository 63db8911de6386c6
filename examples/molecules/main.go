// Molecules classifies whole graphs with GIN: it learns to see whether a made-up molecule has a certain bond.
//
//	go run ./examples/molecules [-epochs N] [-device NAME]
//
// It may import Skiff's public packages, and those of examples.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/skiff/skiff/examples/internal/dataset"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/resources"
)

const training, held, batchSize, width = 1024, 256, 32, 32

type (
	tape   = nn.Tape[float32]
	tensor = mdspan.View[float32]
)

type model struct {
	params       *nn.Params[float32]
	conv1, conv2 *nn.GIN[float32]
	head         *nn.Linear[float32]
	adam         *nn.Adam[float32]
}

func newModel(p *nn.Params[float32]) *model {
	m := &model{params: p, conv1: newGIN(p.Sub("conv1"), elements), conv2: newGIN(p.Sub("conv2"), width)}
	m.head = nn.NewLinear(p.Sub("head"), width, 2, nn.LinearConfig{})
	m.adam = nn.NewAdam(p, nn.AdamConfig{Rate: 0.005})
	return m
}

// newGIN has the names of GINConv(Sequential(Linear, BatchNorm1d, ReLU, Linear, ReLU)).
func newGIN(p *nn.Params[float32], in int) *nn.GIN[float32] {
	mlp := p.Sub("nn")
	first, norm := nn.NewLinear(mlp.Sub("0"), in, width, nn.LinearConfig{}), nn.NewBatchNorm(mlp.Sub("1"), width)
	second := nn.NewLinear(mlp.Sub("3"), width, width, nn.LinearConfig{})
	return nn.NewGIN(p, func(t *tape, h tensor) tensor {
		h = t.Activate(norm.Forward(t, first.Forward(t, h)), expr.ReLU)
		return t.Activate(second.Forward(t, h), expr.ReLU)
	}, nn.GINConfig{})
}

// scores has a row for each molecule.
func (m *model) scores(t *tape, b batch) tensor {
	h := t.Map(expr.Indicator[float32](expr.Col(b.atoms).Equal(expr.Iota(1, elements))))
	h = m.conv2.Forward(t, m.conv1.Forward(t, h, b.bonds), b.bonds)
	return m.head.Forward(t, t.Pool(expr.Of(h), b.offsets, expr.Max))
}

// step trains on some molecules, and returns their loss. Closing a fork frees all that was made through it.
func (m *model) step(res *resources.Handle, molecules []molecule) (float32, error) {
	fork, err := res.Fork()
	if err != nil {
		return 0, err
	}
	defer fork.Close()
	b, err := newBatch(fork, molecules)
	if err != nil {
		return 0, err
	}
	t := nn.Train(fork, m.params, m.adam.Steps())
	defer t.Close()
	loss := nn.CrossEntropy(t, m.scores(t, b), expr.Of(b.classes))
	if err := cmp.Or(t.LeanBackward(loss), m.adam.Step(t)); err != nil {
		return 0, err
	}
	return resources.Item(fork, loss)
}

func (m *model) test(res *resources.Handle, molecules []molecule) (float32, error) {
	b, err := newBatch(res, molecules)
	if err != nil {
		return 0, err
	}
	t := nn.Infer(res, m.params)
	defer t.Close()
	return dataset.Accuracy(res, m.scores(t, b), expr.Of(b.classes))
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("molecules: ")
	epochs := flag.Int("epochs", 10, "the `number` of epochs")
	device := flag.String("device", "cpu", "the `name` of the device to run on, as resources.Device takes it")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q; see -help", flag.Arg(0))
	}
	if err := run(os.Stdout, *epochs, *device); err != nil {
		log.Fatal(err)
	}
}

func run(w io.Writer, epochs int, device string) error {
	if epochs < 1 {
		return fmt.Errorf("-epochs is %d, and must be at least 1", epochs)
	}
	res, err := resources.New(resources.Device(device))
	if err != nil {
		return err
	}
	defer res.Close()
	rng, all := rand.New(rand.NewPCG(1, 0)), make([]molecule, training+held)
	for i := range all {
		if all[i], err = drawMolecule(res, rng, int64(i%2)); err != nil {
			return err
		}
	}

	m := newModel(nn.NewParams[float32](res, 1))
	for epoch := 1; epoch <= epochs; epoch++ {
		rng.Shuffle(training, func(i, j int) { all[i], all[j] = all[j], all[i] })
		var mean float32
		for molecules := range slices.Chunk(all[:training], batchSize) {
			loss, err := m.step(res, molecules)
			if err != nil {
				return err
			}
			mean += loss * batchSize / training
		}
		fmt.Fprintf(w, "epoch %2d of %d: loss %.3f\n", epoch, epochs, mean)
	}
	accuracy, err := m.test(res, all[training:])
	if err == nil {
		_, err = fmt.Fprintf(w, "test accuracy: %.3f\n", accuracy)
	}
	return err
}
