package cpu_test

import (
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// denyExecutablePages makes mprotect fail for PROT_EXEC on this thread, as systemd's MemoryDenyWriteExecute does.
func denyExecutablePages(t *testing.T) {
	const call, thirdArgument = 0, 32 // in struct seccomp_data
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: call},
		{Code: unix.BPF_JMP | unix.BPF_JEQ, K: unix.SYS_MPROTECT, Jf: 3},
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: thirdArgument},
		{Code: unix.BPF_JMP | unix.BPF_JSET, K: unix.PROT_EXEC, Jf: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
	}
	runtime.LockOSThread()
	require.NoError(t, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(program)))
	require.Zero(t, errno)
}

func TestARefusalGivesThePortablePathAndItsReason(t *testing.T) {
	if os.Getenv("SKIFF_TEST_REFUSAL") == "" { // a process asks the system only once
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "SKIFF_TEST_REFUSAL=1", "SKIFF_CPU=")
		output, err := child.CombinedOutput()
		require.NoError(t, err, "%s", output)
		return
	}
	denyExecutablePages(t)
	var trace strings.Builder
	res, err := resources.New(resources.Trace(&trace))
	require.NoError(t, err)
	sum := []float32{0}
	require.NoError(t, linalg.MapReduce(res, mdspan.Of(sum), expr.Of(mdspan.Of([]float32{1, 2, 3})), expr.Sum))
	assert.Equal(t, []float32{6}, sum)
	assert.Regexp(t, "on portable: .*because this process may not map executable memory: operation not permitted", trace.String())

	t.Setenv("SKIFF_CPU", "avx2")
	_, err = resources.New()
	assert.ErrorContains(t, err, "may not map executable memory")
}
