// Package nvrtc compiles CUDA C++ to a cubin, or else to PTX, with NVIDIA's run-time compiler.
//
// It may import the rest of kernels/cuda, internal/backend and internal/core.
package nvrtc

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/kernels/cuda/internal/libcuda"
	"github.com/skiff/skiff/kernels/cuda/internal/shared"
)

// forcePTX is NVIDIA's variable that has the driver ignore machine code, and compile PTX itself.
const forcePTX = "CUDA_FORCE_PTX_JIT"

// Compiler is a loaded NVRTC, set to one architecture. It is safe for concurrent use.
type Compiler struct {
	library      *shared.Library
	major, minor int32
	makesPTX     bool // it has no machine code for the GPU, and leaves the last step to the driver
	options      []string

	createProgram, compileProgram, destroyProgram shared.Proc
	logSize, log, codeSize, code                  shared.Proc
}

// Open returns an NVRTC whose code runs on a GPU of that architecture (80 for sm_80) under that driver: the first that
// makes a cubin, or else the first that makes PTX. If there is none, it says why. Every source is compiled with options.
func Open(arch int, driver libcuda.Version, options []string) (*Compiler, error) {
	c, err := choose(arch, driver)
	if err != nil {
		return nil, err
	}
	if err := c.confine(); err != nil {
		return nil, array.Errorf(array.ErrDevice, "%w", err)
	}
	builtins := "libnvrtc-builtins.so.%d.%d"
	if runtime.GOOS == "windows" {
		builtins = "nvrtc-builtins64_%d%d.dll"
	}
	shared.Preload(c.library.Path, fmt.Sprintf(builtins, c.major, c.minor))
	c.options = append(c.options, options...)
	return c, nil
}

func choose(arch int, driver libcuda.Version) (*Compiler, error) {
	names := []string{"libnvrtc.so.13", "libnvrtc.so.12"}
	if runtime.GOOS == "windows" {
		names = []string{"nvrtc64_130_0.dll", "nvrtc64_120_0.dll"}
	}
	var absent, unfit []string
	var throughPTX *Compiler
	for path := range shared.Candidates(names...) {
		library, err := shared.Load(path)
		if err != nil {
			absent = append(absent, err.Error())
			continue
		}
		switch c, err := fit(library, arch, driver); {
		case err != nil:
			unfit = append(unfit, err.Error())
		case c.makesPTX:
			throughPTX = cmp.Or(throughPTX, c)
		default:
			return c, nil
		}
	}
	switch {
	case throughPTX != nil:
		return throughPTX, nil
	case unfit != nil:
		return nil, array.Errorf(array.ErrDevice, "%s", strings.Join(slices.Compact(unfit), "; also, "))
	}
	return nil, array.Errorf(array.ErrDevice, "there is no NVRTC (%s); install version 12 or 13 (cuda-nvrtc), and name its directory in %s",
		strings.Join(absent, "; "), shared.PathVariable)
}

func fit(l *shared.Library, arch int, driver libcuda.Version) (*Compiler, error) {
	c := &Compiler{
		library:        l,
		createProgram:  l.Proc("nvrtcCreateProgram"),
		compileProgram: l.Proc("nvrtcCompileProgram"),
		destroyProgram: l.Proc("nvrtcDestroyProgram"),
		logSize:        l.Proc("nvrtcGetProgramLogSize"),
		log:            l.Proc("nvrtcGetProgramLog"),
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

	// A cubin runs on later GPUs of its major version, under any driver of NVRTC's major version.
	// PTX runs on all later GPUs, but only under a driver that is as new as NVRTC.
	target := newestUpTo(arch, supported)
	c.makesPTX = target/10 != arch/10 || os.Getenv(forcePTX) == "1"
	switch {
	case int(c.major) > driver.Major():
		return nil, fmt.Errorf("%s is newer than the driver, which supports CUDA %d; update the driver, or install NVRTC %[2]d and name its directory in %s",
			c, driver.Major(), shared.PathVariable)
	case target == 0:
		return nil, fmt.Errorf("%s cannot compile for sm_%d; install a version that can, and name its directory in %s", c, arch, shared.PathVariable)
	case c.makesPTX && libcuda.Version(1000*c.major+10*c.minor) > driver:
		return nil, fmt.Errorf("%s has no machine code for sm_%d, and its PTX is too new for the driver, which supports CUDA %s; "+
			"update the driver, or install NVRTC %[3]s and name its directory in %s", c, arch, driver, shared.PathVariable)
	}
	kind, getCode := "sm", "nvrtcGetCUBIN"
	if c.makesPTX {
		kind, getCode = "compute", "nvrtcGetPTX"
	}
	c.options = []string{fmt.Sprintf("--gpu-architecture=%s_%d", kind, target)}
	c.codeSize, c.code = l.Proc(getCode+"Size"), l.Proc(getCode)
	return c, l.Err()
}

// newestUpTo returns the newest supported architecture that is no later than arch, or 0.
func newestUpTo(arch int, supported []int32) (newest int) {
	for _, target := range supported {
		if int(target) <= arch {
			newest = max(newest, int(target))
		}
	}
	return newest
}

// confine keeps NVRTC from changing the process. Left alone, each compilation lifts the limit of the stack. The first
// also makes SIGINT and SIGTERM exit, and then puts Go's handlers back without SA_ONSTACK, so that a later signal
// can crash. No option stops that, and to repair the handlers afterwards would lose a signal that came meanwhile.
func (c *Compiler) confine() error {
	if runtime.GOOS == "linux" {
		c.options = append(c.options, "--modify-stack-limit=false")
	}
	return c.library.KeepSignalHandlers()
}

func (c *Compiler) String() string { return fmt.Sprintf("NVRTC %d.%d", c.major, c.minor) }

// Identity is everything but the source that shapes the code. The name of the library's file tells patch releases apart.
func (c *Compiler) Identity() string {
	file, err := filepath.EvalSymlinks(c.library.Path)
	if err != nil {
		file = c.library.Path
	}
	return fmt.Sprintf("%s %q %q", c, file, c.options)
}
