//go:build linux && amd64 && !nocuda

package cuda_test

import (
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/emulator"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// The emulator runs work only when something waits for it, and reports accesses that nothing orders.
// So a missing wait fails these tests every time.

func TestAForkFollowsItsParentAndIsWaitedFor(t *testing.T) {
	emulate(t)
	res := open(t)
	x := upload(res, 1, 2)
	require.NoError(t, add(res, x, x, 10))
	forked := fork(t, res)
	require.NotEqual(t, res.Stream(), forked.Stream())
	require.NoError(t, add(forked, x, x, 100))
	require.NoError(t, res.Wait(forked))
	require.Equal(t, []int32{111, 112}, download(t, res, x))

	require.NoError(t, res.Close())
	requireUsable(t, forked)
}

func TestCallsQueueTheirWork(t *testing.T) {
	emulate(t)
	res := open(t)
	x, out := upload(res, 1, 2), resources.Alloc[int32](res, 2)
	require.NoError(t, add(res, out, x, 1))
	require.NoError(t, pick(res, x, upload(res, 2)), "the index has not been read yet")
	require.NoError(t, resources.Copy(res, x, mdspan.Of([]int32{7, 8})))
	require.ErrorIs(t, res.Sync(), mdspan.ErrIndex)
	require.Equal(t, []int32{2, 3}, download(t, res, out), "the copy came after the kernel")
}

func TestADeferredErrorBelongsToItsStream(t *testing.T) {
	emulate(t)
	res := open(t)
	x := upload(res, 1, 2, 3)
	for name, wait := range map[string]func(*resources.Handle) error{
		"Sync":  (*resources.Handle).Sync,
		"Close": (*resources.Handle).Close,
		"Download": func(h *resources.Handle) error {
			_, err := resources.Download(h, x)
			return err
		},
	} {
		forked := fork(t, res)
		require.NoError(t, pick(forked, x, upload(forked, 0, 71, 72)))
		require.NoError(t, pick(forked, x, upload(forked, 73)))
		require.NoError(t, res.Wait(forked))
		require.NoError(t, res.Sync(), name)
		err := wait(forked)
		require.ErrorIs(t, err, mdspan.ErrIndex, name)
		require.ErrorContains(t, err, "71", "%s returns the first", name)
		require.NoError(t, forked.Close(), "%s has cleared it", name)
	}
}

// Copies and index checks go through two pages of pinned memory, which this many of them turn over.
func TestADeferredErrorSurvivesMuchLaterWork(t *testing.T) {
	emulate(t)
	res := open(t)
	x := upload(res, 1, 2, 3)
	require.NoError(t, pick(res, x, upload(res, 71)))
	require.NoError(t, resources.Upload(res, mdspan.Of(make([]byte, 3<<20))).Err())
	require.ErrorContains(t, res.Sync(), "71")
	require.NoError(t, res.Sync())
}

// Nothing but the copy refers to its source, and the collector runs all the while.
func TestCopiesOfManyPages(t *testing.T) {
	emulate(t)
	defer debug.SetGCPercent(debug.SetGCPercent(1))
	res := open(t)
	const page = 1 << 18
	for _, n := range []int{1, page - 1, page, page + 1, 3*page + 5} {
		want := make([]int32, n)
		for i := range want {
			want[i] = int32(i + n)
		}
		host := slices.Clone(want)
		x := upload(res, host...)
		clear(host)
		require.True(t, slices.Equal(want, download(t, res, x)), "%d elements", n)
	}
}

func TestFreeWaitsForEveryStreamThatUsedTheMemory(t *testing.T) {
	emulate(t)
	res := open(t)
	x := upload(res, 1, 2)
	forked := fork(t, res)
	out := resources.Alloc[int32](forked, 2)
	require.NoError(t, add(forked, out, x, 1))
	require.NoError(t, resources.Free(res, x))
	require.NoError(t, res.Sync())
	require.Equal(t, []int32{2, 3}, download(t, forked, out))
}

func TestACallersStreamAndMemory(t *testing.T) {
	emulate(t)
	caller := open(t)
	x := upload(caller, 1, 2, 3, 4)
	address, err := resources.Pointer(caller, x)
	require.NoError(t, err)

	res := open(t, resources.Stream(caller.Stream()))
	require.Equal(t, caller.Stream(), res.Stream())
	even := resources.Wrap[int32](res, address, x, []int{2}, []int{2})
	require.NoError(t, add(res, even, even, 10))
	require.Equal(t, []int32{11, 2, 13, 4}, download(t, caller, x), "one stream orders both")

	require.NoError(t, resources.Free(res, even))
	require.NoError(t, res.Close())
	require.Equal(t, []int32{11, 2, 13, 4}, download(t, caller, x), "both are still the caller's")
}

func TestForksReusePinnedMemory(t *testing.T) {
	emulate(t)
	res := open(t)
	request := func() {
		forked := fork(t, res)
		requireUsable(t, forked)
		require.NoError(t, forked.Close())
	}
	request()
	before := holdings(t)
	for range 50 {
		request()
	}
	require.Equal(t, before, holdings(t))
}

func TestGoroutinesThatLockNoThreadShareAHandle(t *testing.T) {
	const goroutines, rounds = 64, 10
	emulate(t)
	res := open(t)
	compiles := emulator.Count(t, "compiles")
	var wg sync.WaitGroup
	for id := range int32(goroutines) {
		wg.Go(func() {
			h := res
			if id%4 == 0 {
				var err error
				if h, err = res.Fork(); !assert.NoError(t, err) {
					return
				}
				defer func() { assert.NoError(t, h.Close()) }()
			}
			for round := range int32(rounds) {
				x := upload(h, id, -id)
				runtime.Gosched() // to go on, perhaps, on another thread
				assert.NoError(t, add(h, x, x, round))
				got, err := resources.Download(h, x)
				assert.NoError(t, err)
				assert.Equal(t, []int32{round + id, round - id}, got)
			}
		})
	}
	wg.Go(runtime.GC)
	wg.Wait()
	require.Equal(t, compiles+1, emulator.Count(t, "compiles"))
}
