//go:build !race

package npy_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/skiff/skiff/internal/core/heap"
	"github.com/skiff/skiff/internal/testkit/files"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/mdspan/npy"
)

// zeros returns the path of an array of so many bytes, which take no room on the disk.
func zeros(t *testing.T, n int64) string {
	header := describing("|u1", fmt.Sprintf("(%d,)", n))
	path := files.Holding(t, header)
	require.NoError(t, os.Truncate(path, int64(len(header))+n))
	return path
}

func TestAnArrayLargerThanTheMachine(t *testing.T) {
	path := zeros(t, heap.Capacity()/8+1)
	files.RefusesCheaply(t, mdspan.ErrMemory, "this process can have", func() error { return errorOf(npy.ReadFile[int64](path)) })
}

// The limit is set in a process of its own. The race detector cannot run under one.
func TestAProcessLimitGivesErrMemory(t *testing.T) {
	const inChild, limit = "SKIFF_TEST_IN_CHILD", 512 << 20
	if os.Getenv(inChild) == "" {
		t.Setenv(inChild, "1")
		output, err := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run="+t.Name()).CombinedOutput()
		require.True(t, err == nil && strings.Contains(string(output), "--- PASS"), "%v: %s", err, output)
		return
	}
	path := zeros(t, limit/8)
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_DATA, &unix.Rlimit{Cur: limit, Max: limit}))
	require.ErrorIs(t, errorOf(npy.ReadFile[int64](path)), mdspan.ErrMemory)
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	require.ErrorIs(t, errorOf(npy.Read[int64](file)), mdspan.ErrMemory)
}
