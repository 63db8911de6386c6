// Package launch starts the ranks of an example: as goroutines, or with the build tag mpi as the processes of mpirun.
//
// It may import Skiff's public packages, and those of examples.
package launch

import (
	"context"

	"github.com/skiff/skiff/resources/comms"
)

// A Launcher runs a function on every rank.
type Launcher func(ctx context.Context, rank func(*comms.Communicator) error) error
