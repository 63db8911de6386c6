package cublas

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/kernels/cuda/internal/shared"
)

func TestALibraryThatDoesNotLoadIsNamedWithTheRemedy(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"libcublas.so.12", "cublas64_12.dll"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	t.Setenv(shared.PathVariable, dir)
	for h, remedy := range map[*Handle]string{
		{DriverMajor: 12, Arch: 80}: "install version 12 (",
		{DriverMajor: 13, Arch: 70}: "install version 12 (",
		{DriverMajor: 13, Arch: 80}: "install version 12 or 13 (",
	} {
		err := h.Gemm(device.Product{Type: dtype.Float32, M: 1, N: 1, K: 1}, 0, nil, nil)
		assert.ErrorIs(t, err, array.ErrDevice)
		assert.ErrorContains(t, err, remedy)
		assert.NoError(t, h.Close())
	}
}

func TestAnExtentPast32BitsIsRefused(t *testing.T) {
	long := uint64(1 << 31)
	err := new(Handle).Gemm(device.Product{Type: dtype.Float32, M: 1, N: 1, K: int(long)}, 0, nil, nil)
	assert.ErrorIs(t, err, array.ErrShape)
	assert.ErrorContains(t, err, "an extent or stride is 2147483648")
}
