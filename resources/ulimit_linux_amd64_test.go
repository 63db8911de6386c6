//go:build !race

package resources_test

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

const (
	ulimitRoom = 512 << 20
	smallView  = 2000
	inChild    = "SKIFF_TEST_IN_CHILD"
)

// Each limit is tried in a process of its own, which a failure would end. The race detector cannot run under one.
func TestAProcessLimitGivesErrMemory(t *testing.T) {
	for flag, limit := range map[string]struct{ resource, statmField int }{"v": {unix.RLIMIT_AS, 0}, "d": {unix.RLIMIT_DATA, 5}} {
		t.Run(flag, func(t *testing.T) {
			if os.Getenv(inChild) == "" {
				child := exec.Command(os.Args[0], fmt.Sprintf("-test.run=^%s$", t.Name()), "-test.v")
				child.Env = append(os.Environ(), inChild+"=1", "MALLOC_ARENA_MAX=1") // or glibc takes 64 MiB of the room for each new thread
				output, err := child.CombinedOutput()
				require.NoError(t, err, "%s", output)
				require.Contains(t, string(output), "--- PASS: "+t.Name())
				return
			}
			res := must(resources.New(resources.Threads(1)))
			pages := must(strconv.Atoi(strings.Fields(string(must(os.ReadFile("/proc/self/statm"))))[limit.statmField]))
			bytes := uint64(pages*os.Getpagesize() + ulimitRoom)
			require.NoError(t, unix.Setrlimit(limit.resource, &unix.Rlimit{Cur: bytes, Max: bytes}))
			held := make([]mdspan.View[byte], 0, ulimitRoom/smallView) // growing this later would end the process
			refusesWhatIsTooLarge(t, res)
			refusesKernelTemporaries(t, res)
			recoversFromExhaustion(t, res, held)
		})
	}
}

func refusesWhatIsTooLarge(t *testing.T, res *resources.Handle) {
	huge := mdspan.Strided([]float32{1}, []int{ulimitRoom / 2}, []int{0})
	require.ErrorIs(t, resources.Alloc[float32](res, huge.Len()).Err(), mdspan.ErrMemory)
	require.ErrorIs(t, resources.Upload(res, huge).Err(), mdspan.ErrMemory)
	_, err := resources.Download(res, huge)
	require.ErrorIs(t, err, mdspan.ErrMemory)
	const side = 1 << 14
	square, column := mdspan.Strided([]float32{1}, []int{side, side}, []int{0, 0}), resources.Alloc[float32](res, side, 1)
	require.ErrorIs(t, linalg.Gemm(res, column, square, resources.Alloc[float32](res, side, 1), 1, 0), mdspan.ErrMemory)
}

// The keys and the order fit, and the sort's own buffer does not.
func refusesKernelTemporaries(t *testing.T, res *resources.Handle) {
	fork := must(res.Fork())
	defer fork.Close()
	const n = ulimitRoom / 4 / 8
	keys, order := resources.Alloc[int32](fork, n), resources.Alloc[int32](fork, n)
	require.NoError(t, linalg.Map(fork, keys.Slice(0, 0, 1), expr.Const[int32](1)))
	for {
		filler := resources.Alloc[byte](fork, 8<<20)
		if filler.Err() != nil {
			break
		}
		defer func() { require.NoError(t, resources.Free(fork, filler)) }()
	}
	require.NoError(t, order.Err())
	require.ErrorIs(t, linalg.GroupByKey(fork, mdspan.Of(make([]int32, 3)), order, keys), mdspan.ErrMemory)
}

func recoversFromExhaustion(t *testing.T, res *resources.Handle, held []mdspan.View[byte]) {
	exhaust := func(size int) (got int) {
		fork := must(res.Fork())
		defer fork.Close()
		held = held[:0]
		v := resources.Alloc[byte](fork, size)
		for ; v.Err() == nil; v = resources.Alloc[byte](fork, size) {
			held = append(held, v)
		}
		require.ErrorIs(t, v.Err(), mdspan.ErrMemory)
		return len(held) * size
	}
	for range 100 {
		require.NoError(t, resources.Alloc[byte](res, ulimitRoom/32).Err(), "dropped views make room")
	}
	for _, size := range []int{16 << 20, 5 << 20, 100 << 10, smallView} {
		require.Greater(t, exhaust(size), ulimitRoom/16, "views of %d bytes", size)
		require.NoError(t, resources.Alloc[byte](res, 1).Err())
		exhaust(2 * size) // which may be refused at once
	}
	exhaust(5 << 20) // in a heap that small objects have cut up
}
