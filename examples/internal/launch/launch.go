//go:build !mpi

package launch

import (
	"context"
	"flag"

	"github.com/skiff/skiff/resources/comms"
)

// New adds the flag -ranks, with a default, and returns what runs so many goroutines.
func New(ranks int) Launcher {
	flag.IntVar(&ranks, "ranks", ranks, "the `number` of ranks")
	return func(ctx context.Context, rank func(*comms.Communicator) error) error {
		return comms.Run(ctx, ranks, rank)
	}
}
