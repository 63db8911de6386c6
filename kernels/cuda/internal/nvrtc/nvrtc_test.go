//go:build linux && amd64 && !nocuda

package nvrtc

import (
	"bytes"
	"debug/elf"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/testkit/toolkit"
	"github.com/skiff/skiff/kernels/cuda/internal/libcuda"
	"github.com/skiff/skiff/kernels/cuda/internal/shared"
)

func open(t *testing.T, arch int, options ...string) *Compiler {
	t.Helper()
	c, err := Open(arch, 13000, options)
	require.NoError(t, err)
	return c
}

func TestCompile(t *testing.T) {
	toolkit.Each(t, func(t *testing.T, k toolkit.Toolkit) {
		t.Setenv(shared.PathVariable, k.Lib)
		c := open(t, 80, "-DVALUE=7")
		require.Equal(t, "NVRTC "+k.Version, c.String())

		cubin, err := c.Compile(`extern "C" __global__ void store(int* p) { static_assert(__CUDA_ARCH__ == 800, ""); *p = VALUE; }`)
		require.NoError(t, err)
		require.True(t, bytes.HasPrefix(cubin, []byte(elf.ELFMAG)), "a cubin is machine code, and PTX is text")
		require.True(t, bytes.Contains(cubin, []byte(".text.store")))

		_, err = c.Compile(`__global__ void broken() { nonesuch(); }`)
		require.ErrorIs(t, err, array.ErrDevice)
		require.ErrorContains(t, err, `"nonesuch" is undefined`, "the error holds the log")
	})
}

func TestTheChoiceOfVersionAndTarget(t *testing.T) {
	thirteen, twelve := toolkit.Find(t, "13.0").Lib, toolkit.Find(t, "12.9").Lib
	t.Setenv(shared.PathVariable, thirteen+string(filepath.ListSeparator)+twelve)
	for _, c := range []struct {
		arch            int
		driver          libcuda.Version
		version, target string
	}{
		{90, 13000, "NVRTC 13.0", "sm_90"},
		{90, 12010, "NVRTC 12.9", "sm_90"},
		{70, 13000, "NVRTC 12.9", "sm_70"}, // CUDA 13 dropped it
		{95, 13000, "NVRTC 13.0", "sm_90"}, // a GPU that came later
		{990, 14000, "NVRTC 13.0", "compute_121"},
		{990, 12090, "NVRTC 12.9", "compute_121"},
	} {
		compiler, err := Open(c.arch, c.driver, nil)
		require.NoError(t, err)
		require.Equal(t, c.version, compiler.String())
		require.Contains(t, compiler.options, "--gpu-architecture="+c.target)
	}
	for cause, arch := range map[string]int{"NVRTC 12.9 cannot compile for sm_35": 35, "its PTX is too new for the driver, which supports CUDA 12.8": 990} {
		_, err := Open(arch, 12080, nil)
		require.ErrorIs(t, err, array.ErrDevice)
		require.ErrorContains(t, err, cause)
	}

	t.Setenv(shared.PathVariable, twelve+string(filepath.ListSeparator)+thirteen)
	require.Contains(t, open(t, 110).options, "--gpu-architecture=sm_110", "a later library's cubin is better than PTX")
}

func TestAGPUNewerThanNVRTCGetsPTX(t *testing.T) {
	toolkit.Each(t, func(t *testing.T, k toolkit.Toolkit) {
		t.Setenv(shared.PathVariable, k.Lib)
		ptx, err := open(t, 990).Compile(`extern "C" __global__ void store(int* p) { *p = 7; }`)
		require.NoError(t, err)
		require.Contains(t, string(ptx), ".target sm_121\n")
		require.Contains(t, string(ptx), ".entry store")
		require.Zero(t, ptx[len(ptx)-1], "the driver reads up to a NUL")
	})
}

func TestTheSystemsNVRTCIsKnownByItsFile(t *testing.T) {
	t.Setenv(shared.PathVariable, toolkit.Find(t, "13.0").Lib)
	byPath := open(t, 80).Identity()
	t.Setenv(shared.PathVariable, "") // the loader now answers to the bare name
	require.Equal(t, byPath, open(t, 80).Identity())
}

func TestIdentityCoversWhatShapesACubin(t *testing.T) {
	var identities []string
	for _, version := range toolkit.Versions {
		t.Setenv(shared.PathVariable, toolkit.Find(t, version).Lib)
		identities = append(identities, open(t, 80).Identity(), open(t, 90).Identity(), open(t, 80, "--fmad=false").Identity())
	}
	require.Len(t, slices.Compact(slices.Sorted(slices.Values(identities))), len(identities))
}
