//go:build linux && amd64 && !nocuda

package cuda_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/emulator"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// squareOn prepares a product on res. The first function queues it, and the second waits and checks it.
func squareOn(t *testing.T, res *resources.Handle) (multiply func() error, check func()) {
	x, out := resources.Upload(res, mdspan.Of([]float32{1, 2, 3, 4}, 2, 2)), resources.Alloc[float32](res, 2, 2)
	return func() error { return linalg.Gemm(res, out, x, x, 1, 0) }, func() {
		got, err := resources.Download(res, out)
		require.NoError(t, err)
		require.Equal(t, []float32{7, 10, 15, 22}, got)
	}
}

// The emulator faults where cuBLAS's bits could vary.
func TestForksMultiplyAtOnceWithOneCuBLASHandle(t *testing.T) {
	emulate(t)
	before := emulator.Count(t, "cublas")
	res := open(t)
	var checks []func()
	for _, stream := range []*resources.Handle{res, fork(t, res), fork(t, res)} {
		multiply, check := squareOn(t, stream)
		require.NoError(t, multiply())
		checks = append(checks, check)
	}
	for _, check := range checks {
		check()
	}
	require.Equal(t, before+1, emulator.Count(t, "cublas"))
}

func TestAForkHoldsAWorkspaceFromItsFirstProductUntilItCloses(t *testing.T) {
	emulate(t)
	for arch, workspace := range map[int]int{80: 4 << 20, 90: 32 << 20} {
		emulator.Set(t, emulator.Arch, arch)
		res, before := open(t), emulator.Count(t, "bytes")
		step := fork(t, res)
		require.Equal(t, before, emulator.Count(t, "bytes"))
		multiply, check := squareOn(t, step)
		withOperands := emulator.Count(t, "bytes")
		for range 2 {
			require.NoError(t, multiply())
			check()
			require.Equal(t, withOperands+workspace, emulator.Count(t, "bytes"))
		}
		require.NoError(t, step.Close())
		require.NoError(t, res.Sync())
		require.Equal(t, before, emulator.Count(t, "bytes"))
	}
}

func TestNoRoomForAWorkspaceLeavesTheHandleUsable(t *testing.T) {
	emulate(t)
	multiply, check := squareOn(t, open(t))
	emulator.Set(t, emulator.Memory, 1<<20)
	require.ErrorIs(t, multiply(), mdspan.ErrMemory)
	emulator.Set(t, emulator.Memory, 1<<30)
	require.NoError(t, multiply())
	check()
}
