package shared

import (
	"io/fs"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// PathVariable is the environment variable that lists directories to search before any other.
const PathVariable = "SKIFF_CUDA_LIBS"

// Where the libraries lie. The forms of Linux and Windows share a list, since the files' names tell them apart.
var (
	// inPrefix is for the root of a toolkit, or of a conda environment.
	inPrefix = []string{"lib64", "lib", "targets/*/lib", "bin/x64", "bin", "Library/bin/x64", "Library/bin"}
	// inPackages is for a directory into which pip installs. CUDA 13 is in nvidia/cu13, and 12 in a folder for each library.
	inPackages = []string{"nvidia/*/lib", "nvidia/*/bin/x86_64", "nvidia/*/bin", "torch/lib"}
	// packagesInPrefix leads from the root of a Python, or of a user's own packages, to such directories.
	packagesInPrefix = []string{"lib*/python3*/*-packages", "local/lib/python3*/*-packages", "Lib/site-packages", "Python/Python3*/site-packages"}
)

// DriverCandidate returns what to pass to Load for the driver. It is no part of a toolkit, which may hold a stub of it.
func DriverCandidate(name string) string { return append(named(name), name)[0] }

// Candidates yields what to pass to Load for a library of the toolkit that goes by any of some file names.
// If the directories of PathVariable hold such files, those are all. Otherwise the bare names come first,
// for the system's loader to find, and then the files of other installations.
func Candidates(names ...string) iter.Seq[string] {
	if paths := named(names...); paths != nil {
		return slices.Values(paths)
	}
	return func(yield func(string) bool) {
		for _, name := range names {
			if !yield(name) {
				return
			}
		}
		slices.Values(filesIn(installations(), names))(yield)
	}
}

func named(names ...string) []string {
	return filesIn(filepath.SplitList(os.Getenv(PathVariable)), names)
}

// installations returns the directories that may hold the toolkit's libraries, those that the user chose first.
func installations() []string {
	var dirs []string
	addPrefixes := func(prefixes ...string) {
		for _, prefix := range prefixes {
			dirs = slices.Concat(dirs, below(inPrefix, prefix), below(inPackages, below(packagesInPrefix, prefix)...))
		}
	}
	addPrefixes(os.Getenv("CUDA_HOME"), os.Getenv("CUDA_PATH"), os.Getenv("VIRTUAL_ENV"), os.Getenv("CONDA_PREFIX"))
	dirs = append(dirs, below(inPackages, filepath.SplitList(os.Getenv("PYTHONPATH"))...)...)
	addPrefixes(os.Getenv("APPDATA"))
	addPrefixes(below([]string{".local"}, os.Getenv("HOME"))...)
	for _, name := range []string{"python3", "python"} {
		if python, err := exec.LookPath(name); err == nil {
			addPrefixes(prefixOf(python))
		}
	}
	if usual := "/usr/local/cuda"; filepath.IsAbs(usual) { // on Windows it is not, and any user could create it
		addPrefixes(usual)
	}
	return dirs
}

func prefixOf(python string) string {
	dir := filepath.Dir(python)
	if base := filepath.Base(dir); base == "bin" || base == "Scripts" {
		return filepath.Dir(dir)
	}
	return dir
}

// below returns what the patterns match in each root. An empty root has nothing.
func below(patterns []string, roots ...string) (paths []string) {
	for _, root := range roots {
		for _, pattern := range patterns {
			matches, _ := fs.Glob(os.DirFS(root), pattern) // only a malformed pattern fails
			for _, match := range matches {
				paths = append(paths, filepath.Join(root, match))
			}
		}
	}
	return paths
}

// filesIn returns the absolute path of each file of those names in the directories, once.
func filesIn(dirs, names []string) (paths []string) {
	var seen []fs.FileInfo
	for _, path := range below(names, dirs...) {
		path, _ = filepath.Abs(path) // if that fails, so does Stat
		file, err := os.Stat(path)
		if err == nil && !slices.ContainsFunc(seen, func(other fs.FileInfo) bool { return os.SameFile(file, other) }) {
			seen, paths = append(seen, file), append(paths, path)
		}
	}
	return paths
}
