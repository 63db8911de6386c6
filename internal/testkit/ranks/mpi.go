//go:build mpi

package ranks

import (
	"context"
	"log"
	"os"
	"strconv"
	"testing"

	"github.com/skiff/skiff/resources/comms"
	"github.com/skiff/skiff/resources/comms/mpi"
)

var (
	processes = os.Getenv("OMPI_COMM_WORLD_SIZE")
	realRuns  int
)

func launch(ctx context.Context, size int, body func(*comms.Communicator) error) error {
	if strconv.Itoa(size) != processes {
		return comms.Run(ctx, size, body)
	}
	realRuns++
	return mpi.Run(ctx, body)
}

// Main is the TestMain of a package that uses Run. Under mpirun it fails if no test used MPI.
func Main(m *testing.M) {
	if m.Run() != 0 || processes == "" {
		return
	}
	if realRuns == 0 {
		log.Fatalf("no test ran on %s ranks", processes)
	}
	if err := mpi.Finalize(); err != nil {
		log.Fatal(err)
	}
	log.Printf("%d runs on %s MPI ranks", realRuns, processes)
}
