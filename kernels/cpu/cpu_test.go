package cpu

import (
	"errors"
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
	"github.com/skiff/skiff/kernels/cpu/internal/portable"
)

func TestOpenNamesPathAndThreads(t *testing.T) {
	t.Setenv("SKIFF_CPU", "portable")
	for threads, want := range map[int]string{1: "cpu (portable, 1 thread)", 3: "cpu (portable, 3 threads)", 0: fmt.Sprint(runtime.GOMAXPROCS(0), " thread")} {
		d, err := Open(threads)
		require.NoError(t, err)
		assert.Contains(t, d.String(), want)
	}
}

func TestOpenRefusesImpossibleThreadCounts(t *testing.T) {
	for _, threads := range []int{-1, maxThreads + 1} {
		_, err := Open(threads)
		assert.ErrorIs(t, err, array.ErrDevice)
	}
}

func TestChoiceOfPath(t *testing.T) {
	all := paths
	t.Cleanup(func() { paths = all })
	missing, last := all[0], all[0]
	for _, path := range all {
		if path.name == "portable" {
			last = path
		}
	}
	missing.name, missing.open = "missing", func() (nest.Compiler, error) { return nil, errors.New("the processor lacks it") }
	paths = nil
	paths = append(paths, missing, last)

	for name, cause := range map[string]string{"missing": "the processor lacks it", "sse": "one of missing, portable"} {
		t.Setenv("SKIFF_CPU", name)
		_, err := Open(1)
		assert.ErrorIs(t, err, array.ErrDevice)
		assert.ErrorContains(t, err, cause)
	}
	t.Setenv("SKIFF_CPU", "")
	d, err := Open(1)
	require.NoError(t, err)
	assert.Equal(t, "cpu (portable, 1 thread)", d.String())

	for arch, want := range map[string]string{runtime.GOARCH: "the processor lacks it", "another": "no code is generated for " + runtime.GOARCH} {
		paths[0].arch = arch
		compiler, err := choosePath()
		require.NoError(t, err)
		assert.Equal(t, portable.Compiler{Reason: want}, compiler)
	}
}
