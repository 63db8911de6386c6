package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestLargeRunsSkiffAndFailsWithoutPeers(t *testing.T) {
	out, err := compare(t, "-large", "-small")
	require.ErrorContains(t, err, "incomplete")
	assert.Contains(t, out, "| mini-batch | Skiff |")
	assert.Contains(t, out, "| full-inference | Skiff |")

	_, err = compare(t, "-large", "-json", "figures.json")
	assert.ErrorContains(t, err, "-large prints its table")
}

func TestWatchMemorySeesAPeakThatHasPassed(t *testing.T) {
	const size = 64 << 20
	spike := func(bytes int) {
		block, err := unix.Mmap(-1, 0, bytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_POPULATE)
		require.NoError(t, err)
		require.NoError(t, unix.Munmap(block))
	}
	spike(3 * size)
	releaseMemory()
	growth, err := watchMemory(os.Getpid())
	require.NoError(t, err)
	spike(size)
	peak, err := growth()
	require.NoError(t, err)
	assert.InDelta(t, size, peak, size/2)
}
