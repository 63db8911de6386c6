// Package nvrtc compiles CUDA C++ to a cubin with NVIDIA's run-time compiler.
package nvrtc

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"github.com/skiff/skiff/internal/array"
	"github.com/skiff/skiff/kernels/cuda/internal/shared"
)

// Compiler is a loaded NVRTC, set to one architecture. It is safe for concurrent use.
type Compiler struct {
	path         string
	major, minor int32
	options      []string

	createProgram, compileProgram, destroyProgram shared.Proc
	logSize, log, cubinSize, cubin                shared.Proc
}

// Open returns the newest NVRTC whose code runs on a GPU of that architecture (80 for sm_80) under a
// driver of that major version of CUDA. If there is none, it says why. Every source is compiled with options.
func Open(arch, driverMajor int, options []string) (*Compiler, error) {
	names := []string{"libnvrtc.so.13", "libnvrtc.so.12"}
	if runtime.GOOS == "windows" {
		names = []string{"nvrtc64_130_0.dll", "nvrtc64_120_0.dll"}
	}
	var absent, unfit []string
	for _, path := range shared.Candidates(names...) {
		library, err := shared.Load(path)
		if err != nil {
			absent = append(absent, err.Error())
			continue
		}
		c, err := fit(library, arch, driverMajor)
		if err == nil {
			c.options = append(c.options, options...)
			return c, nil
		}
		unfit = append(unfit, err.Error())
	}
	if unfit != nil {
		return nil, array.Errorf(array.ErrDevice, "%s", strings.Join(unfit, "; also, "))
	}
	return nil, array.Errorf(array.ErrDevice, "there is no NVRTC (%s); install version 12 or 13 (cuda-nvrtc), and name its directory in %s",
		strings.Join(absent, "; "), shared.PathVariable)
}

func fit(l *shared.Library, arch, driverMajor int) (*Compiler, error) {
	c := &Compiler{
		path:           l.Path,
		createProgram:  l.Proc("nvrtcCreateProgram"),
		compileProgram: l.Proc("nvrtcCompileProgram"),
		destroyProgram: l.Proc("nvrtcDestroyProgram"),
		logSize:        l.Proc("nvrtcGetProgramLogSize"),
		log:            l.Proc("nvrtcGetProgramLog"),
		cubinSize:      l.Proc("nvrtcGetCUBINSize"),
		cubin:          l.Proc("nvrtcGetCUBIN"),
	}
	version, countArchs, listArchs := l.Proc("nvrtcVersion"), l.Proc("nvrtcGetNumSupportedArchs"), l.Proc("nvrtcGetSupportedArchs")
	if err := l.Err(); err != nil {
		return nil, err
	}
	// These three fail only for a null pointer.
	version.CallWithPointers(uintptr(unsafe.Pointer(&c.major)), uintptr(unsafe.Pointer(&c.minor)))
	count, _ := countArchs.Get()
	supported := make([]int32, count+1)
	listArchs.CallWithPointers(uintptr(unsafe.Pointer(&supported[0])))

	if int(c.major) > driverMajor { // within a major version, any driver loads any cubin
		return nil, fmt.Errorf("%s is newer than the driver, which supports CUDA %d; update the driver, or install NVRTC %[2]d and name its directory in %s",
			c, driverMajor, shared.PathVariable)
	}
	target, found := targetFor(arch, supported)
	if !found {
		return nil, fmt.Errorf("%s cannot compile for sm_%d; install a version that can, and name its directory in %s", c, arch, shared.PathVariable)
	}
	c.options = []string{fmt.Sprintf("--gpu-architecture=sm_%d", target)}
	c.preloadBuiltins()
	return c, c.confine(l)
}

// confine keeps NVRTC from changing the process. Left alone, each compilation lifts the limit of the stack. The first
// also makes SIGINT and SIGTERM exit, and then puts Go's handlers back without SA_ONSTACK, so that a later signal
// can crash. No option stops that, and to repair the handlers afterwards would lose a signal that came meanwhile.
func (c *Compiler) confine(l *shared.Library) error {
	if runtime.GOOS == "linux" {
		c.options = append(c.options, "--modify-stack-limit=false")
	}
	return l.KeepSignalHandlers()
}

// targetFor returns the newest supported architecture whose code runs on arch: one of its major version, and no later.
func targetFor(arch int, supported []int32) (int, bool) {
	for target := arch; target >= arch/10*10; target-- {
		if slices.Contains(supported, int32(target)) {
			return target, true
		}
	}
	return 0, false
}

// preloadBuiltins loads the library beside NVRTC that it asks the system for by name, and might not find.
// If that fails and matters, the log of the first compilation says so.
func (c *Compiler) preloadBuiltins() {
	name := "libnvrtc-builtins.so.%d.%d"
	if runtime.GOOS == "windows" {
		name = "nvrtc-builtins64_%d%d.dll"
	}
	if filepath.IsAbs(c.path) {
		_, _ = shared.Load(filepath.Join(filepath.Dir(c.path), fmt.Sprintf(name, c.major, c.minor)))
	}
}

func (c *Compiler) String() string { return fmt.Sprintf("NVRTC %d.%d", c.major, c.minor) }

// Identity is everything but the source that shapes a cubin. The name of the library's file tells patch releases apart.
func (c *Compiler) Identity() string {
	file, err := filepath.EvalSymlinks(c.path)
	if err != nil {
		file = c.path
	}
	return fmt.Sprintf("%s %q %q", c, file, c.options)
}
