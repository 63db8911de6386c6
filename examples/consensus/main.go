// Consensus fits one linear model to data that is spread over ranks, each of which talks only to its neighbours.
// It prints the error by step for several topologies. The ranks are goroutines:
//
//	go run ./examples/consensus [-ranks N] [-steps N] [-device NAME]
//
// With the build tag mpi they are the processes of mpirun:
//
//	go build -tags mpi ./examples/consensus && mpirun -n 4 ./consensus
//
// It may import Skiff's public packages, and those of examples.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"text/tabwriter"

	"github.com/skiff/skiff/examples/internal/launch"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/resources/comms"
)

const printedRows = 8

func main() {
	log.SetFlags(0)
	log.SetPrefix("consensus: ")
	steps := flag.Int("steps", 200, "the `number` of steps")
	device := flag.String("device", "cpu", "the `name` of the device to run on, as resources.Device takes it")
	onRanks := launch.New(16)
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q; see -help", flag.Arg(0))
	}
	ctx := context.Background()
	if err := onRanks(ctx, func(c *comms.Communicator) error { return run(ctx, os.Stdout, c, *steps, *device) }); err != nil {
		log.Fatal(err)
	}
}

// run is what each rank does. Rank 0 prints.
func run(ctx context.Context, w io.Writer, c *comms.Communicator, steps int, device string) error {
	if steps < 1 {
		return fmt.Errorf("-steps is %d, and must be at least 1", steps)
	}
	res, err := resources.New(resources.Device(device))
	if err != nil {
		return err
	}
	defer res.Close()
	if err := comms.Attach(res, c); err != nil {
		return err
	}
	p, err := newProblem(ctx, res, c.Rank())
	if err != nil {
		return err
	}
	networks, err := networksOf(c.Size(), c.Rank())
	if err != nil {
		return err
	}
	var marks []int
	for row := range printedRows + 1 {
		marks = append(marks, steps/printedRows*row+steps%printedRows*row/printedRows)
	}
	marks = slices.Compact(marks)

	if c.Rank() != 0 {
		w = io.Discard
	}
	fmt.Fprintf(w, "%d ranks, each with %d equations in %d unknowns\n", c.Size(), equations, unknowns)
	fmt.Fprintf(w, "the greatest distance of a rank from the least-squares solution, by step:\n\n")
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "topology\tgap")
	for _, step := range marks {
		fmt.Fprintf(table, "\t%d", step)
	}
	for _, n := range networks {
		distances, err := p.solve(ctx, res, n.steps, marks)
		if err != nil {
			return err
		}
		fmt.Fprintf(table, "\n%s\t%s", n.name, n.gap)
		for _, distance := range distances {
			fmt.Fprintf(table, "\t%.1e", distance)
		}
	}
	fmt.Fprintln(table)
	return table.Flush()
}
