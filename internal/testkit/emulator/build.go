package emulator

import (
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
)

// ErrUnavailable is returned by [Build] on a machine that cannot run the emulator.
var ErrUnavailable = errors.New("the CUDA emulator needs linux/amd64 and g++")

//go:embed src
var embedded embed.FS

// library is named unlike NVIDIA's, so that the loader never takes one for the other in a process that uses both.
const library = "libskiffemulator.so"

var (
	aliases = []string{"libcuda.so", "libcuda.so.1", "libnvrtc.so", "libnvrtc.so.13", "libcublas.so.13"}
	flags   = []string{
		"-std=c++17", "-O2", "-Wall", "-fPIC", "-fvisibility=hidden", "-fno-gnu-unique", "-shared",
		"-Wl,-Bsymbolic,-z,nodelete,--no-as-needed,-soname," + library,
	}
)

// Build returns a directory that holds the emulator under the names of NVIDIA's libraries. It is built on first use,
// in SKIFF_CACHE or else the user's cache, under a name that depends on its sources.
func Build() (dir string, err error) { return buildOnce() }

var buildOnce = sync.OnceValues(func() (string, error) {
	compiler, err := exec.Command("g++", "--version").Output()
	if err != nil || runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		return "", ErrUnavailable
	}
	dir, err := directory(compiler)
	if err != nil || exists(dir) {
		return dir, err
	}
	return dir, install(dir)
})

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// CacheDir returns the directory in which tests keep their tools.
func CacheDir() (string, error) {
	if dir := os.Getenv("SKIFF_CACHE"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "skiff"), err
}

func directory(compiler []byte) (string, error) {
	cache, err := CacheDir()
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	fmt.Fprintf(hash, "%v %v %v\n", compiler, flags, aliases)
	for _, name := range sourceNames("*") {
		text, err := embedded.ReadFile(name)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(hash, "%s %d %s", name, len(text), text)
	}
	return filepath.Join(cache, fmt.Sprintf("emulator-%x", hash.Sum(nil)[:8])), nil
}

func sourceNames(pattern string) []string {
	names, _ := fs.Glob(embedded, "src/"+pattern) // Only a malformed pattern fails.
	return names
}

// install builds beside dir and then renames, since several test processes may try at once.
func install(dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	draft, err := os.MkdirTemp(filepath.Dir(dir), "emulator-draft-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)

	if err := compile(draft, append(flags, "-o", library, "-ldl", "-lm")...); err != nil {
		return err
	}
	err = os.Mkdir(filepath.Join(draft, "kernels"), 0o755)
	for _, alias := range aliases {
		err = errors.Join(err, os.Symlink(library, filepath.Join(draft, alias)))
	}
	if err != nil {
		return err
	}
	if err := os.Rename(draft, dir); !exists(dir) {
		return err
	}
	return nil
}

// compile unpacks the sources into dir and gives them to g++ as one unit, which parses the standard headers once.
func compile(dir string, arguments ...string) error {
	sources, err := fs.Sub(embedded, "src")
	if err != nil {
		return err
	}
	if err := os.CopyFS(dir, sources); err != nil {
		return err
	}
	var unit strings.Builder
	for _, name := range sourceNames("*.cc") {
		fmt.Fprintf(&unit, "#include %q\n", filepath.Base(name))
	}
	command := exec.Command("g++", append([]string{"-x", "c++", "-"}, arguments...)...)
	command.Dir, command.Stdin = dir, strings.NewReader(unit.String())
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("compiling the emulator: %w\n%s", err, output)
	}
	return nil
}
