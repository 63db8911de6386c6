package shared

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const sought = "libsought.so.1"

func clearSearch(t *testing.T) {
	for _, name := range []string{PathVariable, "CUDA_HOME", "CUDA_PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "APPDATA", "HOME", "PATH"} {
		t.Setenv(name, "")
	}
}

func create(t *testing.T, parts ...string) string {
	path := filepath.Join(parts...)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, nil, 0o755))
	return path
}

// install puts the library in dir, below a new root that a variable names.
func install(t *testing.T, variable, dir string) string {
	root := filepath.Join(t.TempDir(), "no [pattern]")
	t.Setenv(variable, root)
	return create(t, root, dir, sought)
}

func TestEachKindOfInstallationIsFound(t *testing.T) {
	for variable, dirs := range map[string][]string{
		"CUDA_HOME":    {"lib64", "lib", "targets/sbsa-linux/lib"},
		"CUDA_PATH":    {"lib64", "bin", "bin/x64"},
		"CONDA_PREFIX": {"lib", "Library/bin", "Library/bin/x64", "lib/python3.13/site-packages/nvidia/cu13/lib"},
		"VIRTUAL_ENV": {
			"lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib", "lib64/python3.9/site-packages/nvidia/cublas/lib",
			"Lib/site-packages/nvidia/cu13/bin/x86_64", "Lib/site-packages/nvidia/cuda_nvrtc/bin", "Lib/site-packages/torch/lib",
		},
		"PYTHONPATH": {"nvidia/cu13/lib"},
		"HOME":       {".local/lib/python3.12/site-packages/nvidia/cu13/lib"},
		"APPDATA":    {"Python/Python312/site-packages/nvidia/cublas/bin"},
	} {
		for _, dir := range dirs {
			clearSearch(t)
			path := install(t, variable, dir)
			assert.Equal(t, []string{sought, path}, slices.Collect(Candidates(sought)))
			assert.Equal(t, sought, DriverCandidate(sought))
		}
	}
}

func TestThePackagesOfThePythonOnThePathAreFound(t *testing.T) {
	for bin, packages := range map[string]string{"bin": "local/lib/python3.11/dist-packages", "Scripts": "Lib/site-packages", ".": "Lib/site-packages"} {
		clearSearch(t)
		root := t.TempDir()
		create(t, root, bin, "python.exe")
		t.Setenv("PATH", filepath.Dir(create(t, root, bin, "python")))
		path := create(t, root, packages, "nvidia/cu13/lib", sought)
		assert.Equal(t, []string{sought, path}, slices.Collect(Candidates(sought)))
	}
}

func TestTheOrderOfTheSearch(t *testing.T) {
	clearSearch(t)
	t.Chdir(filepath.Dir(filepath.Dir(create(t, t.TempDir(), "lib", sought))))
	require.Equal(t, []string{sought}, slices.Collect(Candidates(sought)), "an empty variable is not the working directory")

	conda, home := install(t, "CONDA_PREFIX", "lib"), install(t, "CUDA_HOME", "lib64")
	t.Setenv("CUDA_PATH", os.Getenv("CUDA_HOME"))
	t.Setenv(PathVariable, t.TempDir())
	require.Equal(t, []string{sought, home, conda}, slices.Collect(Candidates(sought)))

	chosen := install(t, PathVariable, ".")
	require.Equal(t, []string{chosen}, slices.Collect(Candidates(sought)))
	require.Equal(t, chosen, DriverCandidate(sought))
}
