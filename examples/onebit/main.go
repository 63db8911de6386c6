// Onebit trains a binary graph convolutional network by the straight-through rule. It then runs the model on packed
// bits and on floats of ±1, and compares their predictions, memory and time.
//
// With no flags it uses Zachary's karate club:
//
//	go run ./examples/onebit [-data DIR] [-device NAME] [-seed N]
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
	"slices"
	"time"

	"github.com/skiff/skiff/examples/gnn"
	"github.com/skiff/skiff/examples/internal/dataset"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

type options struct {
	data, device string
	seed         uint64
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("onebit: ")
	var o options
	flag.StringVar(&o.data, "data", "", "a `folder` of data, as examples/train takes it (default: Zachary's karate club)")
	flag.StringVar(&o.device, "device", "cpu", "the `name` of the device to run on, as resources.Device takes it")
	flag.Uint64Var(&o.seed, "seed", 1, "the `number` that decides the first weights and the dropout")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q; name a data folder with -data", flag.Arg(0))
	}
	if err := run(os.Stdout, o); err != nil {
		log.Fatal(err)
	}
}

func run(w io.Writer, o options) error {
	res, err := resources.New(resources.Device(o.device))
	if err != nil {
		return err
	}
	defer res.Close()

	task, err := dataset.LoadTask(o.data)
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "device: %v\ndata: %s\nmodel: binary GCN of hidden width %d, seed %d\n", res, task.Name, hiddenWidth, o.seed)
	problem, err := task.Upload(res)
	if err != nil {
		return err
	}
	model, err := train(w, res, problem, o.seed)
	if err != nil {
		return err
	}
	floats, err := model.deploy(res, problem.Features, packedLayer.inFloats).measure(problem)
	if err != nil {
		return err
	}
	packed, err := model.deploy(res, problem.Features, packedLayer.onBits).measure(problem)
	if err != nil {
		return err
	}
	same := 0
	for node, class := range packed.classes {
		if class == floats.classes[node] {
			same++
		}
	}
	fmt.Fprintf(w, "float test accuracy: %.3f\npacked test accuracy: %.3f\n", floats.accuracy, packed.accuracy)
	fmt.Fprintf(w, "same prediction: %d of %d nodes\n", same, len(packed.classes))
	fmt.Fprintf(w, "features and weights: %d bytes packed, %d bytes in floats\n", packed.bytes, floats.bytes)
	_, err = fmt.Fprintf(w, "inference time: %.3f ms packed, %.3f ms in floats (medians)\n", 1000*packed.took.Seconds(), 1000*floats.took.Seconds())
	return err
}

// train returns the model as it was in its best epoch.
func train(w io.Writer, res *resources.Handle, p *gnn.Problem, seed uint64) (*binaryGCN, error) {
	looped, err := sparse.WithSelfLoops(res, p.Graph)
	if err != nil {
		return nil, err
	}
	model := &binaryGCN{graph: looped}
	trainer, err := gnn.NewTrainer(res, gnn.Model{Build: model.build, LearningRate: learningRate}, p, seed)
	if err != nil {
		return nil, err
	}
	best, err := trainer.Fit(epochs, func(e gnn.Epoch) {
		if e.Number == 1 || e.Number%(epochs/10) == 0 {
			fmt.Fprintf(w, "epoch %3d of %d: validation loss %.3f, accuracy %.3f\n", e.Number, epochs, e.Validation.Loss, e.Validation.Accuracy)
		}
	})
	if err != nil {
		return nil, err
	}
	_, err = fmt.Fprintf(w, "chosen: epoch %d, with validation accuracy %.3f\n", best.Number, best.Validation.Accuracy)
	return model, err
}

type measurement struct {
	classes  []int64 // by node
	accuracy float32
	bytes    int
	took     time.Duration
}

func (m inference) measure(p *gnn.Problem) (measurement, error) {
	res, times := m.net.Res, make([]time.Duration, 11)
	for i := range times {
		start := time.Now()
		if err := cmp.Or(m.net.Forward(false), res.Sync()); err != nil {
			return measurement{}, err
		}
		times[i] = time.Since(start)
	}
	slices.Sort(times)

	chosen := resources.Alloc[int64](res, p.Graph.NumDst())
	if err := linalg.Reduce(res, gnn.View{}, expr.Of(m.scores), linalg.PerRow, expr.Max, linalg.Arg(chosen)); err != nil {
		return measurement{}, err
	}
	classes, downloaded := resources.Download(res, chosen)
	score, judged := gnn.Judge(res, m.scores, p.Labels, p.Test)
	return measurement{classes, score.Accuracy, m.bytes, times[len(times)/2]}, cmp.Or(downloaded, judged)
}
