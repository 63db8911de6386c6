package emulator_test

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/emulator"
)

// Values of CUresult.
const (
	success            = 0
	invalidValue       = 1
	outOfMemory        = 2
	invalidContext     = 201
	noBinaryForGPU     = 209
	invalidPTX         = 218
	invalidHandle      = 400
	illegalAddress     = 700
	illegalInstruction = 715
	misalignedAddress  = 716
	launchFailed       = 719
)

// The grid of the kernels in bugs.cu, and the size of their array.
const (
	blocks, threads = 2, 64
	arrayBytes      = 4 * blocks * threads
)

// gpu calls the emulator directly, as a C program would, in a context that ends with the test.
type gpu struct {
	*testing.T
	library, module uintptr
}

func openGPU(t *testing.T) gpu {
	library, err := purego.Dlopen(filepath.Join(emulator.Use(t), "libcuda.so.1"), purego.RTLD_NOW)
	require.NoError(t, err)
	g := gpu{T: t, library: library}
	runtime.LockOSThread()
	g.must("cuInit", 0)
	g.must("cuCtxSetCurrent", g.make("cuDevicePrimaryCtxRetain", 0))
	t.Cleanup(func() {
		g.must("cuCtxSetCurrent", 0)
		g.must("cuDevicePrimaryCtxRelease_v2", 0)
		runtime.UnlockOSThread()
	})

	source, err := os.ReadFile("testdata/bugs.cu")
	require.NoError(t, err)
	image, log := g.compile(string(source))
	require.NotEmpty(t, image, log)
	g.module = g.make("cuModuleLoadData", uintptr(unsafe.Pointer(&image[0])))
	return g
}

//go:uintptrescapes
func (g gpu) call(name string, args ...uintptr) (status int) {
	function, err := purego.Dlsym(g.library, name)
	require.NoError(g, err)
	result, _, _ := purego.SyscallN(function, args...)
	return int(int32(result))
}

//go:uintptrescapes
func (g gpu) must(name string, args ...uintptr) {
	g.Helper()
	require.Equal(g, success, g.call(name, args...), name)
}

// make calls a function whose first parameter points to its result.
//
//go:uintptrescapes
func (g gpu) make(name string, args ...uintptr) uintptr {
	g.Helper()
	result := new(uintptr)
	g.must(name, append([]uintptr{g.pin(unsafe.Pointer(result))}, args...)...)
	return *result
}

// pin returns an address that stays valid until the test ends.
func (g gpu) pin(p unsafe.Pointer) uintptr {
	g.Cleanup(func() { runtime.KeepAlive(p) })
	return uintptr(p)
}

func addressOf[T any](g gpu, values ...T) uintptr { return g.pin(unsafe.Pointer(&values[0])) }

func (g gpu) text(s string) uintptr { return addressOf(g, []byte(s+"\x00")...) }

func (g gpu) compile(source string) (image []byte, log string) {
	program := g.make("nvrtcCreateProgram", g.text(source), 0, 0, 0, 0)
	defer g.must("nvrtcDestroyProgram", addressOf(g, program))
	output := func(name string) []byte {
		size := []int{0}
		g.must(name+"Size", program, addressOf(g, size...))
		data := make([]byte, size[0])
		g.must(name, program, addressOf(g, data...))
		return data
	}
	if g.call("nvrtcCompileProgram", program, 0, 0) != success {
		return nil, string(output("nvrtcGetProgramLog"))
	}
	return output("nvrtcGetCUBIN"), ""
}

func (g gpu) newStream() uintptr {
	const nonBlocking = 1
	return g.make("cuStreamCreate", nonBlocking)
}

// follow makes the later work of one stream wait for what another has queued.
func (g gpu) follow(stream, other uintptr) {
	event := g.make("cuEventCreate", 0)
	g.must("cuEventRecord", event, other)
	g.must("cuStreamWaitEvent", stream, event, 0)
}

func (g gpu) newPool() uintptr {
	const pinned, onDevice = 1, 1
	properties := [22]int32{0: pinned, 2: onDevice}
	return g.make("cuMemPoolCreate", addressOf(g, properties))
}

func upload[T any](g gpu, values ...T) uintptr {
	bytes := uintptr(len(values)) * unsafe.Sizeof(values[0])
	x := g.make("cuMemAlloc_v2", bytes)
	g.must("cuMemcpyHtoD_v2", x, addressOf(g, values...), bytes)
	return x
}

func download[T any](g gpu, x uintptr, count int) []T {
	values := make([]T, count)
	g.must("cuMemcpyDtoH_v2", addressOf(g, values...), x, uintptr(count)*unsafe.Sizeof(values[0]))
	return values
}

func (g gpu) zeros() uintptr { return upload(g, make([]byte, arrayBytes)...) }

func (g gpu) launchGrid(kernel string, blocks, threads, stream, x, bug uintptr) (status int) {
	function := g.make("cuModuleGetFunction", g.module, g.text(kernel))
	return g.call("cuLaunchKernel", function, blocks, 1, 1, threads, 1, 1, 0, stream, addressOf(g, addressOf(g, x), addressOf(g, bug)), 0)
}

func (g gpu) launch(kernel string, stream, x, bug uintptr) {
	g.Helper()
	require.Equal(g, success, g.launchGrid(kernel, blocks, threads, stream, x, bug))
}

// requireFault waits for all work, which must fail with that status and a message that holds cause.
func (g gpu) requireFault(status int, cause string) {
	g.Helper()
	require.Equal(g, status, g.call("cuCtxSynchronize"))
	require.Contains(g, g.lastFault(), cause)
}

func (g gpu) lastFault() string {
	var read func() string
	purego.RegisterLibFunc(&read, g.library, "emulator_last_fault")
	return read()
}
