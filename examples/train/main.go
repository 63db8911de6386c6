// Train fits a graph neural network of two layers to the labelled nodes of a graph, and tests it on others.
//
// With no flags it trains a GCN on Zachary's karate club:
//
//	go run ./examples/train [-model gcn|sage|gat] [-data DIR] [-device NAME] [-seed N] [-epochs N] [-save FILE] [-load FILE]
//
// The networks are in models.go, and the loop that trains them is in fit.go.
//
// It may import Skiff's public packages, and those of examples.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/skiff/skiff/examples/internal/dataset"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/resources"
)

type options struct {
	model, data, device string
	save, load          string
	seed                uint64
	epochs              int
}

var modelNames = strings.Join(slices.Sorted(maps.Keys(models)), ", ")

func main() {
	log.SetFlags(0)
	log.SetPrefix("train: ")
	var o options
	flag.StringVar(&o.model, "model", "gcn", "the `name` of the network: one of "+modelNames)
	flag.StringVar(&o.data, "data", "", "a `folder` with graph.mtx (its weights are not used), features.mtx, labels.npy, "+
		"train.npy, val.npy and test.npy (default: Zachary's karate club)")
	flag.StringVar(&o.device, "device", "cpu", "the `name` of the device to run on, as resources.Device takes it")
	flag.Uint64Var(&o.seed, "seed", 1, "the `number` that decides the first weights and the dropout")
	flag.IntVar(&o.epochs, "epochs", 0, "the `number` of epochs (default: the model's own, or none with -load)")
	flag.StringVar(&o.save, "save", "", "write the chosen weights to this safetensors `file`, which PyTorch loads too")
	flag.StringVar(&o.load, "load", "", "start from the weights in this safetensors `file`")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q; name a data folder with -data", flag.Arg(0))
	}
	if err := run(os.Stdout, o); err != nil {
		log.Fatal(err)
	}
}

func run(w io.Writer, o options) error {
	model, found := models[strings.ToLower(o.model)]
	switch {
	case !found:
		return fmt.Errorf("-model is %q, and must be one of %s", o.model, modelNames)
	case o.epochs < 0:
		return fmt.Errorf("-epochs is %d, and must be positive, or 0 for the model's own number", o.epochs)
	}
	if _, err := os.Stat(filepath.Dir(o.save)); err != nil { // now, and not after the training
		return fmt.Errorf("-save: %w", err)
	}
	res, err := resources.New(resources.Device(o.device))
	if err != nil {
		return err
	}
	defer res.Close()

	task, err := dataset.LoadTask(o.data)
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "device: %v\n", res)
	fmt.Fprintf(w, "data: %s\n", task.Name)
	fmt.Fprintf(w, "graph: %d nodes, %d directed edges, %d features, %d classes\n",
		task.NumNodes(), len(task.Edges.Src), task.Features.NumDst, task.NumClasses())
	fmt.Fprintf(w, "nodes: %d training, %d validation, %d test\n", len(task.Train), len(task.Validation), len(task.Test))
	fmt.Fprintf(w, "model: %s, seed %d\n", o.model, o.seed)

	problem, err := task.Problem(res)
	if err != nil {
		return err
	}
	return train(w, res, model.build(nn.NewParams[float32](res, o.seed), problem), o)
}

func train(w io.Writer, res *resources.Handle, n *network, o options) error {
	progress := progress{w: w, epochs: cmp.Or(o.epochs, n.epochs), shown: time.Now()}
	if o.load != "" {
		if err := nn.Load(o.load, n.params); err != nil {
			return err
		}
		progress.epochs = o.epochs
	}
	best, err := n.fit(res, progress.epochs, progress.report)
	if err != nil {
		return err
	}
	test, err := n.judge(res, n.Test)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "chosen: epoch %d, with validation accuracy %.3f\ntest accuracy: %.3f\n", best.number, best.validation.accuracy, test.accuracy)
	if progress.epochs > 0 {
		_, err = fmt.Fprintf(w, "epoch time: %.3f ms (median, without validation)\n", 1000*progress.median().Seconds())
	}
	if o.save != "" {
		return nn.Save(o.save, n.params)
	}
	return err
}

// progress shows the first epoch and each tenth of the run, and is never silent for long.
type progress struct {
	w      io.Writer
	epochs int
	shown  time.Time
	times  []time.Duration
}

func (p *progress) report(e epoch) {
	p.times = append(p.times, e.took)
	if e.number == 1 || e.number%max(1, p.epochs/10) == 0 || time.Since(p.shown) > 2*time.Second {
		fmt.Fprintf(p.w, "epoch %4d of %d: validation loss %.3f, accuracy %.3f\n", e.number, p.epochs, e.validation.loss, e.validation.accuracy)
		p.shown = time.Now()
	}
}

func (p *progress) median() time.Duration {
	slices.Sort(p.times)
	return p.times[(len(p.times)-1)/2]
}
