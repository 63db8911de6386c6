//go:build linux && amd64 && !nocuda

package cublas

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/toolkit"
	"github.com/skiff/skiff/kernels/cuda/internal/shared"
)

// Like a DLL, this cuBLAS has no run path that would lead the system to its companion.
func TestTheCuBLASLtBesideCuBLASIsLoaded(t *testing.T) {
	dir := t.TempDir()
	companion := filepath.Join(dir, "libcublasLt.so.13")
	toolkit.BuildLibrary(t, companion, `int in_companion() { return 7; }`)
	toolkit.BuildLibrary(t, filepath.Join(dir, "libcublas.so.13"), `int in_companion(); extern "C" int relay() { return in_companion(); }`, companion)
	t.Setenv(shared.PathVariable, dir)
	library, err := (&Handle{DriverMajor: 13, Arch: 80}).load()
	require.NoError(t, err)
	require.Equal(t, 7, library.Proc("relay").Call())
}
