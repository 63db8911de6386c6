// Package emulator builds a stand-in for libcuda, libnvrtc and libcublas, with which tests run the CUDA back end
// without a GPU. It runs a kernel in one of two ways. Its own NVRTC compiles the very same text with g++, to run with
// a fiber for each thread. Its driver also loads the PTX of a real NVRTC, and runs that a warp at a time. An opcode
// that it does not know fails the load.
//
// It is stricter than a GPU. These are errors, whichever order the work happens to run in:
//
//   - an access outside live device memory, even by one byte, or a misaligned one;
//   - two accesses, one a write, that no barrier, stream order or event separates, unless both are atomic;
//   - threads that wait for each other at different barriers or warp operations;
//   - products on concurrent streams that share a cuBLAS workspace, whose bits NVIDIA does not promise to repeat;
//   - a launch past a GPU's limits, or a call from a thread that has no context.
//
// Fresh memory holds NaN, the host cannot touch device memory, and queued work runs only once something waits for it.
// The emulator counts work, but says nothing about time. Through g++, exp, log and their kin are the host's. In PTX
// they are NVIDIA's, on approximate instructions that are as exact as they can be. It takes one-dimensional launches
// whose arguments are 64-bit words, and needs linux/amd64.
//
// With SKIFF_EMULATOR_RECORD=dir it writes each source that it compiles into dir.
//
// Only tests use it, and it may import any package.
package emulator

import (
	"errors"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// Use makes the CUDA back end load the emulator until the test ends, and returns the directory of its libraries.
// It skips the test where the emulator cannot be built.
func Use(tb testing.TB) string {
	tb.Helper()
	dir, err := Build()
	if errors.Is(err, ErrUnavailable) {
		tb.Skip(err)
	}
	require.NoError(tb, err)
	tb.Setenv("SKIFF_CUDA_LIBS", dir)
	tb.Setenv("CUDA_FORCE_PTX_JIT", "")
	tb.Setenv("SKIFF_CUDA_CACHE", "off") // The emulator has a cache of its own, and leaves the user's alone.
	return dir
}

// Switch is an environment variable that makes the emulator mimic another machine.
type Switch string

// The switches, which are read by each call that they affect.
const (
	NoDevice      Switch = "SKIFF_EMULATOR_NO_DEVICE"      // 1 makes cuInit find no device
	DriverVersion Switch = "SKIFF_EMULATOR_DRIVER_VERSION" // 12040 for CUDA 12.4; NVRTC stays at 13.0
	Arch          Switch = "SKIFF_EMULATOR_ARCH"           // 80 by default; NVRTC knows 75, 80, 86, 89 and 90
	Memory        Switch = "SKIFF_EMULATOR_MEMORY"         // the device's bytes, 4 GiB by default
	Traffic       Switch = "SKIFF_EMULATOR_TRAFFIC"        // 1 counts sectors, which is slow
)

// Set sets a switch until the test ends.
func Set(tb testing.TB, s Switch, value int) { tb.Setenv(string(s), strconv.Itoa(value)) }

// Count returns the number of the live "bytes", "modules", "streams", "events", "pools", "pinned" buffers or "cublas"
// handles, or of the "compiles", "launches", "products", "fills", "copies" or "waits" of the host so far.
//
// Of the PTX that has run, it counts the warps' "instructions" and the "busy lanes" in them. With [Traffic] on, it
// counts the 32-byte sectors "requested", once for each instruction, and the "sectors" moved, once for each block.
func Count(tb testing.TB, what string) int {
	tb.Helper()
	dir, err := Build()
	require.NoError(tb, err)
	count, err := readCount(dir, what)
	require.NoError(tb, err)
	require.GreaterOrEqual(tb, count, 0, "the emulator does not count %q", what)
	return count
}
