// Links learns to predict the friendships of a made-up network. A GCN gives each node a vector, and the score of
// a pair is the product of theirs. It is tested on friendships that it has never seen.
//
//	go run ./examples/links [-epochs N] [-device NAME]
//
// It may import Skiff's public packages, and those of examples.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/skiff/skiff/examples/internal/dataset"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
	"github.com/skiff/skiff/sparse/sample"
)

const nodes, communities, width = 2000, 10, 32

// The friendships are split in three. Those to be predicted are not in the graph, where they would give the answer away.
const known, training, held = 14_000, 4000, 2000

type (
	tape   = nn.Tape[float32]
	tensor = mdspan.View[float32]
	pairs  struct{ from, to mdspan.View[int64] }
)

func (p pairs) slice(first, count int) pairs {
	return pairs{p.from.Slice(0, first, first+count), p.to.Slice(0, first, first+count)}
}

// scores is a formula, so the vectors of the pairs are never gathered into memory.
func (p pairs) scores(h tensor) expr.Expr[float32] {
	return expr.Dot(expr.Gather(h, expr.Of(p.from)), expr.Gather(h, expr.Of(p.to)))
}

func (p pairs) undirected(res *resources.Handle) (*sparse.Graph, error) {
	oneWay, err := sparse.FromEdges(res, p.from, p.to, nodes, nodes)
	if err != nil {
		return nil, err
	}
	defer oneWay.Close()
	return sparse.Undirected(res, oneWay)
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("links: ")
	epochs := flag.Int("epochs", 100, "the `number` of epochs")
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
	data := dataset.NewCommunities(nodes, communities, known+training+held)
	x, friends := resources.Upload(res, data.Features), pairs{resources.Upload(res, data.From), resources.Upload(res, data.To)}
	g, err := friends.slice(0, known).undirected(res)
	if err != nil {
		return err
	}

	p := nn.NewParams[float32](res, 1)
	conv1, conv2 := nn.NewGCN(p.Sub("conv1"), communities, width, nn.GCNConfig{}), nn.NewGCN(p.Sub("conv2"), width, width, nn.GCNConfig{})
	adam := nn.NewAdam(p, nn.AdamConfig{Rate: 0.01})
	encode := func(t *tape) tensor {
		return conv2.Forward(t, t.Map(expr.ReLU(expr.Of(conv1.Forward(t, x, g)))), g)
	}

	strangers := pairs{resources.Alloc[int64](res, training), resources.Alloc[int64](res, training)}
	step := func() (float32, error) {
		t := nn.Train(res, p, adam.Steps())
		defer t.Close()
		drawn, h := sample.NonEdges(res, strangers.from, strangers.to, g, adam.Steps()), encode(t)
		yes := nn.BinaryCrossEntropy(t, friends.slice(known, training).scores(h), expr.Const[float32](1))
		no := nn.BinaryCrossEntropy(t, strangers.scores(h), expr.Const[float32](0))
		loss := t.Map(expr.Of(yes).Add(expr.Of(no)))
		if err := cmp.Or(drawn, t.Backward(loss), adam.Step(t)); err != nil {
			return 0, err
		}
		return resources.Item(res, loss)
	}
	for epoch := 1; epoch <= epochs; epoch++ {
		loss, err := step()
		if err != nil {
			return err
		}
		if epoch == 1 || epoch%max(1, epochs/10) == 0 {
			fmt.Fprintf(w, "epoch %3d of %d: loss %.3f\n", epoch, epochs, loss)
		}
	}

	// The area under the ROC curve is the chance that friends score higher than strangers.
	t := nn.Infer(res, p)
	defer t.Close()
	drawn, h := sample.NonEdges(res, strangers.from, strangers.to, g, adam.Steps()), encode(t)
	yes, no := t.Map(friends.slice(known+training, held).scores(h)), t.Map(strangers.scores(h))
	area, err := resources.Item(res, t.MapReduce(expr.Indicator[float32](expr.Of(yes).Greater(expr.Of(no.Transpose()))), expr.Mean))
	if err = cmp.Or(drawn, err); err == nil {
		_, err = fmt.Fprintf(w, "test AUC: %.3f\n", area)
	}
	return err
}
