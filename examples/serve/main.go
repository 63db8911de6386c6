// Serve loads a GCN that PyTorch Geometric trained, and answers many goroutines at once, each request on a new graph.
// The model tells which nodes are marked or lie next to a marked one. export.py made it, and model.go serves it.
//
//	go run ./examples/serve [-clients N] [-requests N] [-weights FILE] [-device NAME]
//
// It may import Skiff's public packages, and those of examples.
package main

import (
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

//go:embed model.safetensors
var exported []byte

const nodes, mostClients = 25, 10_000

type options struct {
	clients, requests int
	weights, device   string
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("serve: ")
	var o options
	flag.IntVar(&o.clients, "clients", 32, "the `number` of goroutines that ask")
	flag.IntVar(&o.requests, "requests", 1000, "the `number` of requests from each")
	flag.StringVar(&o.weights, "weights", "", "a safetensors `file` that export.py wrote (default: the one beside it)")
	flag.StringVar(&o.device, "device", "cpu", "the `name` of the device to run on, as resources.Device takes it")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q; see -help", flag.Arg(0))
	}
	if err := run(os.Stdout, o); err != nil {
		log.Fatal(err)
	}
}

func run(w io.Writer, o options) error {
	if o.clients < 1 || o.clients > mostClients || o.requests < 1 {
		return fmt.Errorf("-clients is %d and -requests %d; both must be positive, and -clients at most %d", o.clients, o.requests, mostClients)
	}
	res, err := resources.New(resources.Device(o.device))
	if err != nil {
		return err
	}
	defer res.Close()
	m, err := open(res, o.weights)
	if err != nil {
		return err
	}

	var clients sync.WaitGroup
	var right atomic.Int64
	errs, start := make([]error, o.clients), time.Now()
	for i := range o.clients {
		clients.Go(func() { errs[i] = ask(m, rand.New(rand.NewPCG(uint64(i), 0)), o.requests, &right) })
	}
	clients.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}
	total := float64(o.clients * o.requests)
	_, err = fmt.Fprintf(w, "%.0f requests from %d goroutines, %.0f a second\naccuracy: %.3f\n",
		total, o.clients, total/time.Since(start).Seconds(), float64(right.Load())/total/nodes)
	return err
}

// open loads a file, or without one the weights that are built into the program.
func open(res *resources.Handle, path string) (*model, error) {
	if path != "" {
		return load(res, path)
	}
	dir, err := os.MkdirTemp("", "serve")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path = filepath.Join(dir, "model.safetensors")
	if err := os.WriteFile(path, exported, 0o600); err != nil {
		return nil, err
	}
	return load(res, path)
}

// ask makes requests, and counts the nodes whose answer is right.
func ask(m *model, rng *rand.Rand, requests int, right *atomic.Int64) error {
	for range requests {
		r, near := draw(rng)
		chances, err := m.predict(r)
		if err != nil {
			return err
		}
		for node, want := range near {
			if (chances[node*classes+1] > 0.5) == want {
				right.Add(1)
			}
		}
	}
	return nil
}

// draw returns a random graph like those of export.py, and the right answer for each node.
func draw(rng *rand.Rand) (r request, near [nodes]bool) {
	var marked [nodes]bool
	x := make([]float32, 0, nodes*features)
	for node := range marked {
		if marked[node] = rng.Float64() < 0.15; marked[node] {
			x = append(x, 0, 1)
		} else {
			x = append(x, 1, 0)
		}
	}
	near, r.x = marked, mdspan.Of(x, nodes, features)
	for range nodes {
		u, v := rng.Int32N(nodes), rng.Int32N(nodes)
		r.src, r.dst = append(r.src, u, v), append(r.dst, v, u)
		near[u], near[v] = near[u] || marked[v], near[v] || marked[u]
	}
	return r, near
}
