package comms_test

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/conformance"
	"github.com/skiff/skiff/internal/testkit/ranks"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/resources/comms"
)

func cpu(t *testing.T) *resources.Handle {
	res, err := resources.New()
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, res.Close()) })
	return res
}

func zeros(extents ...int) mdspan.View[int32] {
	return mdspan.Of(make([]int32, conformance.Count(extents)), extents...)
}

// In each case the ranks pass a view round a ring, except that rank 2 does something else.
func TestOneRankDiffers(t *testing.T) {
	ranks.Each(t, cpu(t), 4, func(ctx context.Context, res *resources.Handle, c *comms.Communicator) {
		x, target := mdspan.Of(series(1, 6), 2, 3), zeros(2, 3)
		send, recv := []message{{(c.Rank() + 1) % 4, x}}, []message{{(c.Rank() + 3) % 4, target}}
		exchange := func(send, recv []message) func() error {
			return func() error { return comms.Exchange(ctx, res, send, recv) }
		}
		floats := []comms.Message[float32]{{3, mdspan.Of(make([]float32, 6), 2, 3)}}
		for _, odd := range []struct {
			call func() error
			own  error // what rank 2 gets
			text string
		}{
			{exchange(nil, recv), comms.ErrMismatch, "rank 2 sends nothing to rank 3, which expects int32 [2 3] from it"},
			{exchange(send, nil), comms.ErrMismatch, "rank 1 sends int32 [2 3] to rank 2, which expects nothing from it"},
			{exchange([]message{{0, x}}, recv), comms.ErrMismatch, "rank 2 sends int32 [2 3] to rank 0, which expects nothing"},
			{exchange([]message{{3, x.Reshape(3, 2)}}, recv), comms.ErrMismatch, "sends int32 [3 2] to rank 3, which expects int32 [2 3]"},
			{func() error { return comms.Exchange(ctx, res, floats, nil) }, comms.ErrMismatch, "to rank 2, which expects nothing"},
			{func() error { return c.Barrier(ctx) }, comms.ErrMismatch, "rank 0 is at comms.Exchange, but rank 2 is at comms.Communicator.Barrier"},
			{exchange([]message{{4, x}}, recv), mdspan.ErrIndex, "sent to rank 4: the ranks are 0 to 3"},
			{exchange([]message{{3, x}, {3, x}}, recv), mdspan.ErrIndex, "two views are sent to rank 3"},
			{exchange([]message{{Peer: 3}}, recv), mdspan.ErrShape, "the zero View"},
			{exchange(send, []message{{0, target}, {1, target}}), mdspan.ErrOverlap, "received from rank 1"},
			{exchange([]message{{3, mdspan.Strided([]int32{0}, []int{1 << 50}, []int{0})}}, recv), mdspan.ErrMemory, "larger than"},
			{func() error { return comms.AllGather(ctx, res, zeros(3, 2, 3), x) }, mdspan.ErrShape, "out must be [4 2 3]"},
			{func() error { return comms.AllReduce(ctx, res, target, x, nil) }, mdspan.ErrShape, "no reducer"},
		} {
			call, want := odd.call, odd.own
			if c.Rank() != 2 {
				if call = exchange(send, recv); !errors.Is(want, comms.ErrMismatch) {
					want = comms.ErrPeer
				}
			}
			err := call()
			assert.ErrorIs(t, err, want)
			assert.ErrorContains(t, err, odd.text)
			assert.Equal(t, make([]int32, 6), conformance.Read(t, res, target), "a failed call wrote")
		}
		require.NoError(t, exchange(send, recv)())
		assert.Equal(t, series(1, 6), conformance.Read(t, res, target))
	})
}

// Each rank has a message for every other. Naming the odd one should cost no more than the call would have.
func TestTheMemoryOfADiagnosis(t *testing.T) {
	const size = 128
	res := cpu(t)
	allocated := func(odd func(send []message) []message) (bytes uint64, err error) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err = comms.Run(t.Context(), size, func(c *comms.Communicator) error {
			own, err := res.Fork()
			if err != nil {
				return err
			}
			defer own.Close()
			var send, recv []message
			for peer := range size {
				send, recv = append(send, message{peer, zeros(0)}), append(recv, message{peer, zeros(0)})
			}
			if c.Rank() == size-1 {
				send = odd(send)
			}
			return errors.Join(comms.Attach(own, c), comms.Exchange(t.Context(), own, send, recv))
		})
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc, err
	}
	agreed, err := allocated(func(send []message) []message { return send })
	require.NoError(t, err)
	for text, odd := range map[string]func([]message) []message{
		"rank 127 sends nothing to rank 127": func(send []message) []message { return send[:size-1] },
		"rank 127 sends nothing to rank 0,":  func([]message) []message { return nil },
		"two views are sent to rank 77":      func(send []message) []message { return append(send, send[77]) },
	} {
		bytes, err := allocated(odd)
		assert.ErrorContains(t, err, text)
		assert.Less(t, bytes, 2*agreed, text)
	}
}

func TestCollectivesCompareTheirTerms(t *testing.T) {
	ranks.Each(t, cpu(t), 4, func(ctx context.Context, res *resources.Handle, c *comms.Communicator) {
		x, r := zeros(2, 3), expr.Sum
		if c.Rank() == 1 {
			x, r = zeros(3, 2), expr.Max
		}
		for text, err := range map[string]error{
			"AllReduce of int32 [3 2] by Sum": comms.AllReduce(ctx, res, x, x, expr.Sum),
			"AllReduce of int32 [1] by Max":   comms.AllReduce(ctx, res, zeros(1), zeros(1), r),
			"AllGather of int32 [3 2]":        comms.AllGather(ctx, res, zeros(4, x.Extent(0), x.Extent(1)), x),
		} {
			assert.ErrorIs(t, err, comms.ErrMismatch)
			assert.ErrorContains(t, err, "rank 1 is at comms."+text)
		}
	})
}

func TestOneRankStops(t *testing.T) {
	var nowhere *error
	for _, end := range []struct {
		text   string
		stop   func(context.Context, *comms.Communicator) error
		others error
	}{
		{"disk full", func(context.Context, *comms.Communicator) error { return errors.New("disk full") }, comms.ErrPeer},
		{"nil pointer dereference", func(context.Context, *comms.Communicator) error { return *nowhere }, comms.ErrPeer},
		{"context canceled", func(ctx context.Context, c *comms.Communicator) error {
			ctx, cancel := context.WithCancel(ctx)
			cancel()
			assert.ErrorIs(t, c.Barrier(ctx), context.Canceled)
			return nil
		}, comms.ErrPeer},
		{"rank 1 is at the end of Run", func(context.Context, *comms.Communicator) error { return nil }, nil},
	} {
		err := ranks.Run(t, cpu(t), 4, func(ctx context.Context, _ *resources.Handle, c *comms.Communicator) error {
			if c.Rank() == 1 {
				return end.stop(ctx, c)
			}
			err := c.Barrier(ctx)
			assert.ErrorContains(t, err, end.text)
			if end.others != nil {
				assert.ErrorIs(t, err, end.others)
				assert.ErrorIs(t, c.Barrier(ctx), end.others)
			}
			return err
		})
		assert.ErrorContains(t, err, end.text)
	}
}

func TestAWaitEndsWithItsContext(t *testing.T) {
	gaveUp := make(chan struct{})
	err := comms.Run(t.Context(), 2, func(c *comms.Communicator) error {
		if c.Rank() == 1 {
			<-gaveUp
			return nil
		}
		defer close(gaveUp)
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer cancel()
		return c.Barrier(ctx)
	})
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestAGoroutineExits(t *testing.T) {
	err := comms.Run(t.Context(), 3, func(c *comms.Communicator) error {
		if c.Rank() == 2 {
			runtime.Goexit()
		}
		return c.Barrier(t.Context())
	})
	assert.ErrorIs(t, err, comms.ErrPeer)
	assert.ErrorContains(t, err, "rank 2: its goroutine exited")
}

func TestRunReturnsTheCause(t *testing.T) {
	cause := errors.New("disk full")
	err := comms.Run(t.Context(), 3, func(c *comms.Communicator) error {
		if c.Rank() == 2 {
			return cause
		}
		return c.Barrier(t.Context())
	})
	assert.ErrorIs(t, err, cause)
	assert.EqualError(t, err, "comms.Run: rank 2: disk full")
}

func TestOneCallAtATime(t *testing.T) {
	refused := make(chan struct{})
	require.NoError(t, comms.Run(t.Context(), 2, func(c *comms.Communicator) error {
		if c.Rank() == 1 {
			<-refused
			return c.Barrier(t.Context())
		}
		results := make(chan error)
		for range 2 {
			go func() { results <- c.Barrier(t.Context()) }()
		}
		assert.ErrorContains(t, <-results, "one at a time")
		close(refused)
		return <-results
	}))
}

func TestWhatAHandleCarries(t *testing.T) {
	res := cpu(t)
	assert.ErrorContains(t, comms.AllReduce(t.Context(), res, zeros(1), zeros(1), expr.Sum), "comms.Attach")
	assert.ErrorIs(t, comms.Attach(res, nil), mdspan.ErrDevice)
	for _, size := range []int{-1, 0, 1<<16 + 1} {
		assert.ErrorIs(t, comms.Run(t.Context(), size, nil), mdspan.ErrShape)
	}
	require.NoError(t, comms.Run(t.Context(), 1, func(c *comms.Communicator) error {
		assert.ErrorIs(t, comms.Attach(nil, c), mdspan.ErrDevice)
		require.NoError(t, comms.Attach(res, c))
		fork, err := res.Fork()
		require.NoError(t, err)
		carried, err := comms.Of(fork)
		assert.Same(t, c, carried)
		return errors.Join(err, fork.Close())
	}))
	assert.ErrorContains(t, comms.AllReduce(t.Context(), res, zeros(1), zeros(1), expr.Sum), "Run has returned")
}
