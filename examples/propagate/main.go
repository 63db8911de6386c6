// Propagate classifies the nodes of a graph by spreading a few known labels along its edges.
//
// With no flags it runs on Zachary's karate club, where only the two leaders are labelled:
//
//	go run ./examples/propagate [-data DIR] [-device NAME]
//
// It may import Skiff's public packages, and those of examples.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/skiff/skiff/examples/internal/dataset"
	"github.com/skiff/skiff/resources"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("propagate: ")
	dir := flag.String("data", "", "a `folder` with graph.mtx, labels.npy, train.npy and test.npy (default: Zachary's karate club)")
	device := flag.String("device", "cpu", "the `name` of the device to run on, as resources.Device takes it")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q; name a data folder with -data", flag.Arg(0))
	}
	if err := run(os.Stdout, *dir, *device); err != nil {
		log.Fatal(err)
	}
}

func run(w io.Writer, dir, device string) error {
	res, err := resources.New(resources.Device(device))
	if err != nil {
		return err
	}
	defer res.Close()

	data, err := dataset.Load(dir)
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "device: %v\n", res)
	fmt.Fprintf(w, "data: %s\n", data.Name)
	fmt.Fprintf(w, "graph: %d nodes, %d directed edges, %d classes, %d training and %d test nodes\n",
		data.NumNodes(), len(data.Edges.Src), data.NumClasses(), len(data.Train), len(data.Test))

	scores, err := propagate(res, data)
	if err != nil {
		return err
	}
	accuracy, err := testAccuracy(res, scores, data)
	if err != nil {
		return err
	}
	total, err := sum(res, scores)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "test accuracy: %.3f\nscore sum: %.2f\n", accuracy, total)
	return err
}
