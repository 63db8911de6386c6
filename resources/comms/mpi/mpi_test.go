//go:build mpi

package mpi

import (
	"context"
	"errors"
	"log"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/resources/comms"
)

// These tests cover what is particular to MPI, on any number of ranks. scripts/test-mpi runs them, and
// those of package comms, under mpirun.
func TestMain(m *testing.M) {
	if m.Run() != 0 {
		return
	}
	if err := Finalize(); err != nil {
		log.Fatal(err)
	}
	if err := Run(context.Background(), nil); !errors.Is(err, mdspan.ErrDevice) {
		log.Fatalf("Run after Finalize gave %v", err)
	}
}

func TestMessagesPastTheLimitOfACount(t *testing.T) {
	defer func(count int) { maxCount = count }(maxCount)
	res, err := resources.New()
	require.NoError(t, err)
	defer res.Close()
	require.NoError(t, Run(t.Context(), func(c *comms.Communicator) error {
		require.NoError(t, comms.Attach(res, c))
		of := func(rank int) []int32 { return []int32{int32(rank), -1 << 20, 1<<30 + int32(rank)} }
		var want []int32
		for rank := range c.Size() {
			want = append(want, of(rank)...)
		}
		for _, maxCount = range []int{3, 12, 12 * c.Size()} { // below the input, the input, and the output
			got := make([]int32, len(want))
			require.NoError(t, comms.AllGather(t.Context(), res, mdspan.Of(got, c.Size(), 3), mdspan.Of(of(c.Rank()))))
			assert.Equal(t, want, got)
		}
		return nil
	}))
}

// The last rank waits in a Run of its own, so it cannot come to the barrier before the others have given up.
func TestAWaitEndsWithItsContext(t *testing.T) {
	meet := func() error { return Run(t.Context(), func(*comms.Communicator) error { return nil }) }
	meetOnce := sync.OnceValue(meet)
	err := Run(t.Context(), func(c *comms.Communicator) error {
		if c.Rank() == c.Size()-1 {
			assert.NoError(t, meetOnce())
			return errors.New("too late")
		}
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		err := c.Barrier(ctx)
		assert.ErrorContains(t, err, "deadline exceeded")
		assert.NoError(t, meetOnce())
		return err
	})
	assert.NoError(t, meetOnce()) // on a rank that heard of the end before its body began
	assert.Error(t, err)
	assert.NoError(t, meet(), "an abandoned wait reached the next Run")
}
