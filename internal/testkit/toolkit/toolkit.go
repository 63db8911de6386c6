// Package toolkit finds the parts of the CUDA toolkit that tests need: headers, NVRTC and cuobjdump.
// None of them needs a GPU. `.ci/run cuda_toolkits` installs them.
//
// Only tests use it, and it may import any package.
package toolkit

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/emulator"
)

// Versions lists one toolkit of each major version that Skiff supports.
var Versions = []string{"13.0", "12.9"}

// Toolkit names the directories of one version.
type Toolkit struct{ Version, Include, Lib, Bin string }

// Find returns a toolkit, or skips the test if it is not installed.
func Find(tb testing.TB, version string) Toolkit {
	tb.Helper()
	cache, err := emulator.CacheDir()
	require.NoError(tb, err)
	prefix := filepath.Join(cache, "cuda-"+version)
	if _, err := os.Stat(prefix); err != nil {
		tb.Skipf("CUDA %s is not in %s; `.ci/run cuda_toolkits` installs it", version, prefix)
	}
	return Toolkit{
		Version: version,
		Include: filepath.Join(prefix, "targets", "x86_64-linux", "include"),
		Lib:     filepath.Join(prefix, "lib"),
		Bin:     filepath.Join(prefix, "bin"),
	}
}

// Each runs test as a subtest with each toolkit.
func Each(t *testing.T, test func(*testing.T, Toolkit)) {
	for _, version := range Versions {
		t.Run(version, func(t *testing.T) { test(t, Find(t, version)) })
	}
}

// EmulatePTX makes the CUDA back end compile with the toolkit's NVRTC, and run the PTX on the emulator, until the test ends.
// The PTX is kept in a cache beside the toolkit.
func (k Toolkit) EmulatePTX(tb testing.TB) {
	tb.Helper()
	tb.Setenv("SKIFF_CUDA_LIBS", k.Lib+string(filepath.ListSeparator)+emulator.Use(tb))
	tb.Setenv("SKIFF_CUDA_CACHE", filepath.Dir(k.Lib)+"-ptx")
	tb.Setenv("CUDA_FORCE_PTX_JIT", "1")
}

// CheckCPP fails the test unless source compiles against the toolkit's headers.
func (k Toolkit) CheckCPP(tb testing.TB, source string) {
	tb.Helper()
	compile(tb, source, "-fsyntax-only", "-isystem", k.Include)
}

// BuildLibrary compiles source into a shared library at path, to stand in for one of NVIDIA's.
func BuildLibrary(tb testing.TB, path, source string, flags ...string) {
	tb.Helper()
	require.NoError(tb, os.MkdirAll(filepath.Dir(path), 0o755))
	compile(tb, source, append(flags, "-shared", "-fPIC", "-o", path, "-Wl,-soname,"+filepath.Base(path))...)
}

func compile(tb testing.TB, source string, flags ...string) {
	tb.Helper()
	if _, err := exec.LookPath("g++"); err != nil {
		tb.Skip(err)
	}
	command := exec.Command("g++", append([]string{"-std=c++17", "-x", "c++", "-", "-x", "none"}, flags...)...)
	command.Stdin = strings.NewReader(source)
	output, err := command.CombinedOutput()
	require.NoError(tb, err, "%s", output)
}
