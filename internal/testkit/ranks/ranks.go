// Package ranks runs a test on several ranks. They are goroutines, unless the test binary has the build tag mpi
// and mpirun has started just that many copies of it. So the same tests serve both communicators.
//
// Only tests use it, and it may import any package.
package ranks

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/resources/comms"
)

// patience turns a hang into a failure.
const patience = 3 * time.Minute

// Run calls body on size ranks, each with a fork of res that carries its communicator.
func Run(t testing.TB, res *resources.Handle, size int, body func(ctx context.Context, res *resources.Handle, c *comms.Communicator) error) error {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	return launch(ctx, size, func(c *comms.Communicator) error {
		fork, err := res.Fork()
		if err != nil {
			return err
		}
		defer fork.Close()
		if err := comms.Attach(fork, c); err != nil {
			return err
		}
		return body(ctx, fork, c)
	})
}

// Each is Run for a body that makes its own assertions, and after which all ranks must be in step.
func Each(t testing.TB, res *resources.Handle, size int, body func(ctx context.Context, res *resources.Handle, c *comms.Communicator)) {
	t.Helper()
	require.NoError(t, Run(t, res, size, func(ctx context.Context, res *resources.Handle, c *comms.Communicator) error {
		body(ctx, res, c)
		return nil
	}))
}
