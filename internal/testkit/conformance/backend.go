// Package conformance holds the suite that every back end must pass, and the harness that other tests share with it.
//
// The suite uses the public API alone, and its references are plain loops that share no code with the library.
// It runs on the best CPU path that the machine has, and with SKIFF_BACKENDS=cpu on each of them.
// SKIFF_BACKENDS=avx2,cuda names the back ends instead, and makes a missing one a failure. A real GPU runs only
// when named, as does the driver of resources/gorgonia, which needs the build tag cuda.
// With -short, big sizes and cross products are thinned, as on the emulator.
//
// Only tests use it, and it may import any package.
package conformance

import (
	"errors"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/emulator"
	"github.com/skiff/skiff/internal/testkit/toolkit"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// T is what the harness needs of a test. Both *testing.T and *rapid.T provide it.
type T interface {
	require.TestingT
	Helper()
	Name() string
	Cleanup(func())
}

// Backend is a device together with the code path that runs on it.
type Backend struct {
	Name       string
	device     string
	cpuPath    string // the value of SKIFF_CPU
	emulated   bool
	nvrtc      string // the version whose PTX the emulator runs
	onlyByName bool
	driver     resources.Option
}

// backends has the CPU paths in the order of their speed, the best last.
var backends = []Backend{
	{Name: "portable", device: "cpu", cpuPath: "portable"},
	{Name: "avx2", device: "cpu", cpuPath: "avx2"},
	{Name: "avx512", device: "cpu", cpuPath: "avx512"},
	{Name: "neon", device: "cpu", cpuPath: "neon"},
	{Name: "avx2-plain", device: "cpu", cpuPath: "avx2-plain", onlyByName: true},
	{Name: "emulated", device: "cuda", emulated: true},
	{Name: "ptx-12.9", device: "cuda", emulated: true, nvrtc: "12.9"},
	{Name: "ptx-13.0", device: "cuda", emulated: true, nvrtc: "13.0"},
	{Name: "cuda", device: "cuda"},
}

// opened maps each handle that Open returned to its Backend.
var opened sync.Map

// EachBackend runs test as a subtest on each back end, with a handle of its own.
func EachBackend(t *testing.T, test func(t *testing.T, res *resources.Handle)) {
	t.Helper()
	for _, b := range selected(t) {
		t.Run(b.Name, func(t *testing.T) { test(t, b.Open(t)) })
	}
}

// selected returns the back ends that SKIFF_BACKENDS names. "cpu" is all the paths that this machine has, and the default is the best.
func selected(t *testing.T) []Backend {
	t.Helper()
	names := os.Getenv("SKIFF_BACKENDS")
	if names == "" || names == "cpu" {
		paths := slices.DeleteFunc(slices.Clone(backends), func(b Backend) bool {
			return b.device != "cpu" || b.onlyByName || b.missing(t)
		})
		if names == "" {
			return paths[len(paths)-1:]
		}
		return paths
	}
	var named []Backend
	for name := range strings.SplitSeq(names, ",") {
		i := slices.IndexFunc(backends, func(b Backend) bool { return b.Name == strings.TrimSpace(name) })
		require.NotEqual(t, -1, i, "SKIFF_BACKENDS names %q, which is not a back end", name)
		named = append(named, backends[i])
	}
	return named
}

// leftOut holds the names of the back ends that have been reported missing.
var leftOut sync.Map

func (b Backend) missing(t *testing.T) bool {
	t.Helper()
	res, err := b.newHandle(t)
	if b.cpuPath != "portable" && errors.Is(err, mdspan.ErrDevice) {
		if _, told := leftOut.LoadOrStore(b.Name, true); !told {
			t.Logf("leaving out %s: %v", b.Name, err)
		}
		return true
	}
	require.NoError(t, err)
	require.NoError(t, res.Close())
	return false
}

func (b Backend) newHandle(t *testing.T, opts ...resources.Option) (*resources.Handle, error) {
	t.Setenv("SKIFF_CPU", b.cpuPath)
	if b.emulated {
		if _, err := emulator.Build(); err != nil {
			return nil, err
		}
		emulator.Use(t)
	}
	if b.nvrtc != "" {
		toolkit.Find(t, b.nvrtc).EmulatePTX(t)
	}
	return resources.New(append([]resources.Option{resources.Device(b.device), b.driver}, opts...)...)
}

// Open returns a new handle on b, which is closed when the test ends.
func (b Backend) Open(t *testing.T, opts ...resources.Option) *resources.Handle {
	t.Helper()
	res, err := b.newHandle(t, opts...)
	require.NoError(t, err, "opening the back end %s", b.Name)
	opened.Store(res, b)
	t.Cleanup(func() {
		opened.Delete(res)
		_ = res.Close() // The test may have closed it already.
	})
	return res
}

// BackendOf returns the back end of a handle that came from EachBackend or Open.
func BackendOf(res *resources.Handle) Backend {
	b, _ := opened.Load(res)
	return b.(Backend)
}

// OnHost reports whether res takes host views as they are.
func OnHost(res *resources.Handle) bool { return BackendOf(res).device == "cpu" }

// Slow reports whether tests on res should use small sizes and few distinct kernels.
func Slow(res *resources.Handle) bool { return testing.Short() || BackendOf(res).emulated }

// Size returns full, or reduced on a slow back end.
func Size(res *resources.Handle, full, reduced int) int {
	if Slow(res) {
		return reduced
	}
	return full
}

// Thin returns a function that tells, case by case, whether to run it. A fast back end runs all.
// A slow one runs the first and about one in n of the rest, in a choice fixed by the test's name.
func Thin(t T, res *resources.Handle, n int) (keep func() bool) {
	name := fnv.New64a()
	_, _ = name.Write([]byte(t.Name()))
	rng, first := rand.New(rand.NewPCG(name.Sum64(), 0)), true
	return func() bool {
		kept := first || !Slow(res) || rng.IntN(n) == 0
		first = false
		return kept
	}
}

// Outcome returns the error of a call that has just been made on res, whether it was returned or deferred.
func Outcome(res *resources.Handle, returned error) error {
	if returned != nil {
		return returned
	}
	return res.Sync()
}
