package cpu_test

import (
	"io"
	"runtime"
	"runtime/pprof"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// The collector and the profiler stop a thread wherever it is: by a signal, or on Windows by suspending it.
// They then read the registers that Go reserves, at an address that Go does not know.
func TestKernelsSurviveTheCollectorAndTheProfiler(t *testing.T) {
	if err := pprof.StartCPUProfile(io.Discard); err != nil {
		t.Log(err) // go test -cpuprofile has started it already
	} else {
		defer pprof.StopCPUProfile()
	}
	res, err := resources.New(resources.Threads(2))
	require.NoError(t, err)
	defer res.Close()

	var collector sync.WaitGroup
	var collections atomic.Int32
	defer collector.Wait()
	const wanted = 30
	collector.Go(func() {
		for ; collections.Load() < wanted; collections.Add(1) {
			runtime.GC()
		}
	})
	const n = 96
	ones, sum := mdspan.Of(slices.Repeat([]float32{1}, n*n), n, n), []float32{0}
	product := resources.Alloc[float32](res, n, n)
	for turn := 0; turn < 100 || collections.Load() < wanted; turn++ {
		require.NoError(t, linalg.Gemm(res, product, ones, ones, 1, 0))
		require.NoError(t, linalg.MapReduce(res, mdspan.Of(sum), expr.Of(product).Mul(expr.Exp(expr.Of(ones).AddConst(-1))), expr.Sum))
		require.Equal(t, float32(n*n*n), sum[0])
	}
}
