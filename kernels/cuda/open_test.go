//go:build linux && amd64 && !nocuda

package cuda_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/emulator"
	"github.com/skiff/skiff/internal/testkit/toolkit"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// replace selects the emulator's libraries, with target in place of the one of that name.
func replace(t *testing.T, name, target string) {
	dir := t.TempDir()
	require.NoError(t, os.Symlink(target, filepath.Join(dir, name)))
	for _, kept := range []string{"libcuda.so.1", "libnvrtc.so.13"} {
		if kept != name {
			require.NoError(t, os.Symlink(filepath.Join(emulator.Use(t), kept), filepath.Join(dir, kept)))
		}
	}
	t.Setenv("SKIFF_CUDA_LIBS", dir)
}

func TestWhatIsMissingIsNamedWithARemedy(t *testing.T) {
	set := func(s emulator.Switch, value int) func(*testing.T) {
		return func(t *testing.T) { emulator.Set(t, s, value) }
	}
	// Were the file absent, the system's library might be found.
	unloadable := func(name string) func(*testing.T) {
		return func(t *testing.T) { replace(t, name, os.DevNull) }
	}
	fromToolkit := func(path string) func(*testing.T) {
		return func(t *testing.T) { replace(t, "libcuda.so.1", filepath.Join(toolkit.Find(t, "13.0").Lib, path)) }
	}
	for name, c := range map[string]struct {
		arrange       func(*testing.T)
		cause, remedy string
	}{
		"no driver":          {unloadable("libcuda.so.1"), "there is no NVIDIA driver", "install one"},
		"the toolkit's stub": {fromToolkit("stubs/libcuda.so"), "is the toolkit's stub", "off the library path"},
		"missing functions":  {fromToolkit("libnvrtc.so"), "lacks cuInit", "install one for CUDA 12.1 or later"},
		"an old driver":      {set(emulator.DriverVersion, 11080), "it supports CUDA 11.8", "install one for CUDA 12.1 or later"},
		"no device":          {set(emulator.NoDevice, 1), "finds no GPU", "CUDA_VISIBLE_DEVICES"},
		"an old GPU":         {set(emulator.Arch, 61), "is sm_61", "sm_70 or later"},
		"no NVRTC":           {unloadable("libnvrtc.so.13"), "there is no NVRTC", "SKIFF_CUDA_LIBS"},
		"too new an NVRTC":   {set(emulator.DriverVersion, 12040), "NVRTC 13.0 is newer than the driver", "install NVRTC 12"},
	} {
		t.Run(name, func(t *testing.T) {
			emulate(t)
			c.arrange(t)
			_, err := resources.New(resources.Device("cuda"))
			assert.ErrorIs(t, err, mdspan.ErrDevice)
			assert.ErrorContains(t, err, c.cause)
			assert.ErrorContains(t, err, c.remedy)

			res, err := resources.New(resources.Device("auto"))
			require.NoError(t, err)
			defer res.Close()
			assert.True(t, strings.HasPrefix(res.String(), "cpu"), res.String())
			assert.ErrorContains(t, res.Fallback(), c.cause)
			requireUsable(t, res)

			_, err = resources.New(resources.Device("auto"), resources.Stream(1))
			assert.ErrorContains(t, err, c.cause, "the CPU cannot honour a stream")
		})
	}
}

func TestEachNameOfTheFirstGPU(t *testing.T) {
	emulate(t)
	for _, name := range []string{"auto", "cuda", "cuda:0"} {
		res, err := resources.New(resources.Device(name))
		require.NoError(t, err)
		require.Equal(t, "cuda:0 (Skiff emulator, sm_80, NVRTC 13.0, purego)", res.String())
		require.NoError(t, res.Fallback())
		require.NoError(t, res.Close())
	}
}

func TestAGPUNewerThanNVRTCIsUsable(t *testing.T) {
	emulate(t)
	emulator.Set(t, emulator.Arch, 120)
	requireUsable(t, open(t))
}

func TestWhatCannotBeOpened(t *testing.T) {
	emulate(t)
	for message, opts := range map[string][]resources.Option{
		"there is no cuda:1; the last GPU is cuda:0": {resources.Device("cuda:1")},
		`"cuda:-1" is no device`:                     {resources.Device("cuda:-1")},
		`"gpu" is no device`:                         {resources.Device("gpu")},
		"the per-thread stream cannot be used":       {resources.Device("cuda"), resources.Stream(2)},
		"cuStreamGetCtx failed":                      {resources.Device("cuda"), resources.Stream(0xbad0)},
	} {
		_, err := resources.New(opts...)
		assert.ErrorIs(t, err, mdspan.ErrDevice)
		assert.ErrorContains(t, err, message)
	}
}

func TestKernelsComeFromDiskInALaterRun(t *testing.T) {
	emulate(t)
	dir := t.TempDir()
	compiles := func() int {
		before := emulator.Count(t, "compiles")
		t.Setenv("SKIFF_CUDA_CACHE", dir)
		requireUsable(t, open(t))
		return emulator.Count(t, "compiles") - before
	}
	require.Equal(t, 1, compiles())
	require.Zero(t, compiles())

	entries, err := filepath.Glob(filepath.Join(dir, "*"))
	require.NoError(t, err)
	require.Len(t, entries, 1)
	require.NoError(t, os.Truncate(entries[0], 1000))
	require.Equal(t, 1, compiles(), "a truncated file is not loaded")
	require.Zero(t, compiles())

	emulator.Set(t, emulator.Arch, 90)
	require.Equal(t, 1, compiles(), "another architecture has its own entry")
	dir = filepath.Join(entries[0], "below a file")
	require.Equal(t, 1, compiles(), "a cache that cannot be written is no error")
}
