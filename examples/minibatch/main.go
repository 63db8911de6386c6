// Minibatch trains GraphSAGE on sampled neighbourhoods, to find the communities of a made-up network.
// Each rank takes a share of every batch, and the ranks average their gradients. They are goroutines:
//
//	go run ./examples/minibatch [-ranks N] [-nodes N] [-epochs N] [-device NAME]
//
// With the build tag mpi they are the processes of mpirun:
//
//	go build -tags mpi ./examples/minibatch && mpirun -n 4 ./minibatch
//
// It may import Skiff's public packages, and those of examples.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/skiff/skiff/examples/internal/dataset"
	"github.com/skiff/skiff/examples/internal/launch"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/resources/comms"
	"github.com/skiff/skiff/sparse"
	"github.com/skiff/skiff/sparse/sample"
)

const communities, hidden, batchSize = 10, 64, 256

var fanouts = []int{10, 25}

type options struct {
	nodes, epochs int
	device        string
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("minibatch: ")
	var o options
	flag.IntVar(&o.nodes, "nodes", 50_000, "the `number` of nodes in the network")
	flag.IntVar(&o.epochs, "epochs", 3, "the `number` of epochs")
	flag.StringVar(&o.device, "device", "cpu", "the `name` of the device to run on, as resources.Device takes it")
	onRanks := launch.New(1)
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q; see -help", flag.Arg(0))
	}
	ctx := context.Background()
	if err := onRanks(ctx, func(c *comms.Communicator) error { return run(ctx, os.Stdout, c, o) }); err != nil {
		log.Fatal(err)
	}
}

// run is what each rank does. Rank 0 prints.
func run(ctx context.Context, w io.Writer, c *comms.Communicator, o options) error {
	if o.nodes <= 0 || o.nodes > 10_000_000 || o.nodes%communities != 0 || o.epochs < 1 {
		return fmt.Errorf("-nodes is %d and -epochs %d; both must be positive, and -nodes a multiple of %d up to ten million", o.nodes, o.epochs, communities)
	}
	if c.Rank() != 0 {
		w = io.Discard
	}
	res, err := resources.New(resources.Device(o.device))
	if err != nil {
		return err
	}
	defer res.Close()
	m, err := newModel(res, dataset.NewCommunities(o.nodes, communities, 10*o.nodes))
	if err := cmp.Or(err, comms.Attach(res, c)); err != nil {
		return err
	}
	fmt.Fprintf(w, "ranks: %d\ngraph: %d nodes, %d directed edges\n", c.Size(), o.nodes, m.graph.NumEdges())

	training := o.nodes / 2 // the first nodes; the rest are for the test
	order, shown := resources.Alloc[int64](res, training), time.Now()
	for epoch := 1; epoch <= o.epochs; epoch++ {
		if err := sample.Permutation(res, order, uint64(epoch)); err != nil {
			return err
		}
		for first := 0; first < training; first += batchSize {
			size := min(batchSize, training-first)
			loss, err := m.step(ctx, order.Slice(0, first+size*c.Rank()/c.Size(), first+size*(c.Rank()+1)/c.Size()))
			if err != nil {
				return err
			}
			if first+size == training || time.Since(shown) > 2*time.Second {
				fmt.Fprintf(w, "epoch %d of %d, %3d%%: loss %.3f\n", epoch, o.epochs, 100*(first+size)/training, loss)
				shown = time.Now()
			}
		}
	}
	accuracy, err := m.test(training)
	if err == nil {
		_, err = fmt.Fprintf(w, "test accuracy: %.3f\n", accuracy)
	}
	return err
}

type model struct {
	res      *resources.Handle
	graph    *sparse.Graph
	features mdspan.View[float32]
	labels   mdspan.View[int64]

	params       *nn.Params[float32]
	conv1, conv2 *nn.SAGE[float32]
	adam         *nn.Adam[float32]
}

func newModel(res *resources.Handle, data dataset.Communities) (*model, error) {
	p := nn.NewParams[float32](res, 1) // one seed, so that all ranks start alike
	m := &model{res: res, features: resources.Upload(res, data.Features), labels: resources.Upload(res, data.Labels), params: p}
	m.conv1 = nn.NewSAGE(p.Sub("conv1"), data.Features.Extent(1), hidden, nn.SAGEConfig{})
	m.conv2 = nn.NewSAGE(p.Sub("conv2"), hidden, communities, nn.SAGEConfig{})
	m.adam = nn.NewAdam(p, nn.AdamConfig{Rate: 0.01})

	oneWay, err := sparse.FromEdges(res, data.From, data.To, data.Labels.Len(), data.Labels.Len())
	if err != nil {
		return nil, err
	}
	defer oneWay.Close()
	m.graph, err = sparse.Undirected(res, oneWay)
	return m, err
}

// forward takes a graph for each layer: sampled blocks, or the whole graph twice.
func (m *model) forward(t *nn.Tape[float32], x mdspan.View[float32], first, second *sparse.Graph) mdspan.View[float32] {
	h := m.conv1.Forward(t, x, first)
	h = t.Map(t.Dropout(expr.ReLU(expr.Of(h)), 0.5))
	return m.conv2.Forward(t, h, second)
}

// step trains on this rank's share of a batch, which may be empty, and returns its loss.
func (m *model) step(ctx context.Context, seeds mdspan.View[int64]) (float32, error) {
	batch, err := sample.Neighbors(m.res, m.graph, seeds, fanouts, m.adam.Steps())
	if err != nil {
		return 0, err
	}
	defer batch.Close()
	t := nn.Train(m.res, m.params, m.adam.Steps())
	defer t.Close()

	x := t.Map(expr.Gather(m.features, expr.Of(batch.Inputs())))
	scores := m.forward(t, x, batch.Blocks[0].Graph, batch.Blocks[1].Graph)
	loss := nn.CrossEntropy(t, scores, expr.Gather(m.labels, expr.Of(seeds)))
	if err := cmp.Or(t.LeanBackward(loss), nn.AverageGrads(ctx, t, seeds.Len()), m.adam.Step(t)); err != nil {
		return 0, err
	}
	return resources.Item(m.res, loss)
}

// test returns the accuracy on the nodes from first on, with all of their neighbours.
func (m *model) test(first int) (float32, error) {
	t := nn.Infer(m.res, m.params)
	defer t.Close()
	scores, end := m.forward(t, m.features, m.graph, m.graph), m.labels.Len()
	return dataset.Accuracy(m.res, scores.Slice(0, first, end), expr.Of(m.labels.Slice(0, first, end)))
}
