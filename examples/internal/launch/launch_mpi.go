//go:build mpi

package launch

import (
	"context"

	"github.com/skiff/skiff/resources/comms"
	"github.com/skiff/skiff/resources/comms/mpi"
)

// New leaves the number of ranks to mpirun.
func New(int) Launcher {
	return func(ctx context.Context, rank func(*comms.Communicator) error) error {
		if err := mpi.Run(ctx, rank); err != nil {
			return err
		}
		return mpi.Finalize()
	}
}
