//go:build linux && amd64 && !nocuda

package cuda

import (
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/backend/driver"
	"github.com/skiff/skiff/internal/testkit/emulator"
	"github.com/skiff/skiff/kernels/cuda/internal/program"
)

func TestUnreachableModulesAreUnloadedBehindTheirLaunches(t *testing.T) {
	emulator.Use(t)
	d, first, err := Open(0, 0, nil)
	require.NoError(t, err)
	g, s := d.(*gpu), first.(*stream)
	defer func() { require.NoError(t, g.Close()) }()
	defer s.Close()
	cubin, err := g.compiler.Compile(`extern "C" __global__ void ` + program.Entry + `(unsigned long long p) { ++*(unsigned char*)p; }`)
	require.NoError(t, err)
	counter, err := s.Alloc(1, device.Kept)
	require.NoError(t, err)
	defer s.Free(counter, 1, device.Kept)
	launch := func(f *function, err error) *function {
		require.NoError(t, err)
		require.NoError(t, s.do(func(driver.Driver) error { return s.queue.Launch(f, 1, 1, []uint64{counter.Device}) }))
		return f
	}

	kept := launch(g.modules.load(cubin))
	for range unloadBatch {
		launch(g.modules.load(cubin))
	}
	require.Eventually(t, func() bool {
		runtime.GC()
		g.modules.mu.Lock()
		defer g.modules.mu.Unlock()
		return len(g.modules.retired) == unloadBatch
	}, time.Minute, time.Millisecond)
	launch(g.modules.load(cubin))
	require.Equal(t, 2, emulator.Count(t, "modules"))
	launch(kept, nil)

	launches := make([]byte, 1)
	require.NoError(t, s.Download(launches, counter))
	require.EqualValues(t, unloadBatch+3, launches[0])
}
