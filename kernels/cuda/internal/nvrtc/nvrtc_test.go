//go:build linux && amd64 && !nocuda

package nvrtc

import (
	"bytes"
	"debug/elf"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/array"
	"github.com/skiff/skiff/internal/toolkit"
	"github.com/skiff/skiff/kernels/cuda/internal/shared"
)

func open(t *testing.T, arch int, options ...string) *Compiler {
	t.Helper()
	c, err := Open(arch, 13, options)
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
		arch, driver    int
		version, target string
	}{
		{90, 13, "NVRTC 13.0", "sm_90"},
		{90, 12, "NVRTC 12.9", "sm_90"},
		{70, 13, "NVRTC 12.9", "sm_70"}, // CUDA 13 dropped it
		{95, 13, "NVRTC 13.0", "sm_90"}, // a GPU that came later
	} {
		compiler, err := Open(c.arch, c.driver, nil)
		require.NoError(t, err)
		require.Equal(t, c.version, compiler.String())
		require.Contains(t, compiler.options, "--gpu-architecture="+c.target)
	}
	_, err := Open(990, 13, nil)
	require.ErrorIs(t, err, array.ErrDevice)
	require.ErrorContains(t, err, "NVRTC 13.0 cannot compile for sm_990")
}

func TestIdentityCoversWhatShapesACubin(t *testing.T) {
	var identities []string
	for _, version := range toolkit.Versions {
		t.Setenv(shared.PathVariable, toolkit.Find(t, version).Lib)
		identities = append(identities, open(t, 80).Identity(), open(t, 90).Identity(), open(t, 80, "--fmad=false").Identity())
	}
	require.Len(t, slices.Compact(slices.Sorted(slices.Values(identities))), len(identities))
}
