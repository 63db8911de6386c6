//go:build linux && amd64 && !nocuda

package cuda_test

import (
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/emulator"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

const room = 1 << 20

// crowded returns a handle on a large device of which others have left little, so that it is the driver that refuses.
func crowded(t *testing.T) *resources.Handle {
	emulate(t)
	res := open(t)
	emulator.Set(t, emulator.Memory, room)
	percent := debug.SetGCPercent(-1)
	t.Cleanup(func() { debug.SetGCPercent(percent) })
	return res
}

func TestExhaustionLeavesTheHandleUsable(t *testing.T) {
	res := crowded(t)
	held := resources.Alloc[byte](res, room*3/4)
	require.NoError(t, held.Err())
	err := resources.Alloc[byte](res, room/2).Err()
	require.ErrorIs(t, err, mdspan.ErrMemory)
	require.ErrorContains(t, err, "cuda:0 has no room for 524288 more bytes")
	require.EqualValues(t, room*3/4, res.Stats().BytesInUse)
	requireUsable(t, res)

	require.NoError(t, resources.Free(res, held))
	require.NoError(t, resources.Alloc[byte](res, room/2).Err())
}

func TestMoreThanTheDeviceHasIsRefused(t *testing.T) {
	emulate(t)
	emulator.Set(t, emulator.Memory, room)
	err := resources.Alloc[byte](open(t, resources.MemoryLimit(4*room)), room+1).Err()
	require.ErrorIs(t, err, mdspan.ErrMemory)
	require.ErrorContains(t, err, "the limit of 1048576")
}

func TestMemoryFreedOnAnotherStreamIsWaitedFor(t *testing.T) {
	res := crowded(t)
	forked := fork(t, res)
	require.NoError(t, resources.Free(forked, resources.Alloc[byte](forked, room*3/4)))
	require.NoError(t, resources.Alloc[byte](res, room*3/4).Err())
}

func TestUnreachableMemoryIsCollectedForAView(t *testing.T) {
	res := crowded(t)
	for range 5 {
		require.NoError(t, resources.Alloc[byte](res, room*3/4).Err())
	}
}

func TestUnreachableMemoryIsCollectedForPartialSums(t *testing.T) {
	const n = 1 << 16
	res := crowded(t)
	x, sum := resources.Alloc[int32](res, n), upload(res, 5)
	accumulate := func() error {
		return linalg.Reduce(res, sum, expr.Of(x).AddConst(1), 0, expr.Sum, linalg.Accumulate())
	}
	filler := resources.Alloc[byte](res, room-emulator.Count(t, "bytes"))
	require.NoError(t, filler.Err())
	require.ErrorIs(t, accumulate(), mdspan.ErrMemory)
	runtime.KeepAlive(filler)

	require.NoError(t, accumulate())
	require.Equal(t, []int32{5 + n}, download(t, res, sum))
}
