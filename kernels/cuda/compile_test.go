//go:build linux && amd64 && !nocuda

package cuda_test

import (
	"os"
	"path/filepath"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/backend/driver"
	"github.com/skiff/skiff/internal/runtime/engine"
	"github.com/skiff/skiff/internal/testkit/emulator"
	"github.com/skiff/skiff/mdspan"
)

// watchedLaunches calls a function before each launch.
type watchedLaunches struct {
	driver.Driver
	before func()
}

func (d watchedLaunches) Launch(f driver.Function, blocks, threads int, args []unsafe.Pointer, s driver.Stream) error {
	d.before()
	return d.Driver.Launch(f, blocks, threads, args, s)
}

func TestAPlanCompilesAllItsKernelsBeforeTheFirstRuns(t *testing.T) {
	emulate(t)
	var compiled []int
	earlier := emulator.Count(t, "compiles")
	res := open(t, func(c *engine.Config) {
		c.Binding = func(base driver.Driver) driver.Driver {
			return watchedLaunches{base, func() { compiled = append(compiled, emulator.Count(t, "compiles")-earlier) }}
		}
	})
	require.NoError(t, pick(res, upload(res, 1, 2, 3), upload(res, 2, 0)))
	require.Equal(t, []int{2, 2}, compiled, "a check of the indices, and the map")
}

func TestSourcesAreKeptOnRequest(t *testing.T) {
	emulate(t)
	dir, res := t.TempDir(), open(t)
	x := upload(res, 1, 2, 3)
	t.Setenv("SKIFF_CUDA_SOURCES", filepath.Join(dir, "absent"))
	err := add(res, x, x, 1)
	require.ErrorIs(t, err, mdspan.ErrDevice)
	require.ErrorContains(t, err, "SKIFF_CUDA_SOURCES")

	t.Setenv("SKIFF_CUDA_SOURCES", dir)
	requireUsable(t, res)
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, files, 1)
}
