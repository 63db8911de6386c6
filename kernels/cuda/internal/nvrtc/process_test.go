//go:build linux && amd64 && !nocuda

package nvrtc

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/skiff/skiff/internal/testkit/toolkit"
	"github.com/skiff/skiff/kernels/cuda/internal/shared"
)

// action is the kernel's struct sigaction.
type action struct{ handler, flags, restorer, mask uint64 }

type processState struct {
	actions [65]action
	limits  [unix.RLIMIT_RTTIME + 1]unix.Rlimit
}

func readProcessState(t *testing.T) (s processState) {
	for number := 1; number < len(s.actions); number++ {
		a := &s.actions[number]
		_, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(number), 0, uintptr(unsafe.Pointer(a)), unsafe.Sizeof(a.mask), 0, 0)
		require.Zero(t, errno)
	}
	for resource := range s.limits {
		require.NoError(t, unix.Getrlimit(resource, &s.limits[resource]))
	}
	return s
}

// NVRTC touches the handlers only in a process's first compilation, so each version gets a process of its own.
func TestCompilingLeavesHandlersAndLimitsAlone(t *testing.T) {
	const inChild = "SKIFF_TEST_CHILD"
	toolkit.Each(t, func(t *testing.T, k toolkit.Toolkit) {
		if os.Getenv(inChild) != "" {
			compileAmidSignals(t)
			return
		}
		child := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), inChild+"=1", shared.PathVariable+"="+k.Lib)
		output, err := child.CombinedOutput()
		require.NoError(t, err, "%s", output)
		require.Contains(t, string(output), "--- PASS: "+t.Name(), "the child has exited in silence")
	})
}

func compileAmidSignals(t *testing.T) {
	signals, received := []unix.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGXFSZ}, make(chan os.Signal, 1)
	for _, s := range signals {
		signal.Notify(received, s)
	}
	stack := readProcessState(t).limits[unix.RLIMIT_STACK]
	stack.Cur = min(stack.Cur, stack.Max/2) // so that there is a limit to lift
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_STACK, &stack))
	before := readProcessState(t)
	check := func() {
		require.Equal(t, before, readProcessState(t))
		for _, s := range signals {
			require.NoError(t, unix.Kill(os.Getpid(), s))
			select {
			case got := <-received:
				require.Equal(t, s, got)
			case <-time.After(time.Minute):
				require.FailNow(t, "a signal was lost", s)
			}
		}
	}

	var compilers sync.WaitGroup
	for i := range 4 {
		compilers.Go(func() {
			c, err := Open(80, 13000, nil)
			if !assert.NoError(t, err) {
				return
			}
			_, err = c.Compile(fmt.Sprintf(`__global__ void power(float* p) { *p = powf(*p, %d.5f); }`, i))
			assert.NoError(t, err)
			_, err = c.Compile(`__global__ void broken() { nonesuch(); }`)
			assert.ErrorContains(t, err, "nonesuch")
		})
	}
	done := make(chan struct{})
	go func() {
		compilers.Wait()
		close(done)
	}()
	for {
		select {
		case <-done:
			check()
			return
		default:
			check()
		}
	}
}
