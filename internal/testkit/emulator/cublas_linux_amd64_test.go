package emulator_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	plain, transposed = 0, 1
	blasAllocFailed   = 3
	blasInvalidValue  = 7
	workspaceBytes    = 16 << 10
)

// product is the arguments of a gemm, in their order.
type product struct{ handle, opA, opB, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc uintptr }

func (p product) run(g gpu, function string) int {
	return g.call(function, p.handle, p.opA, p.opB, p.m, p.n, p.k, p.alpha, p.a, p.lda, p.b, p.ldb, p.beta, p.c, p.ldc)
}

// someProduct is 2·[1 2 3; 4 5 6]·[1; 10; 100], into memory that holds NaN.
func someProduct[T float32 | float64](g gpu) product {
	return product{
		handle: g.make("cublasCreate_v2"), opA: transposed, opB: plain, m: 2, n: 1, k: 3, alpha: addressOf[T](g, 2), beta: addressOf[T](g, 0),
		a: upload[T](g, 1, 2, 3, 4, 5, 6), lda: 3, b: upload[T](g, 1, 10, 100), ldb: 3, c: upload(g, T(math.NaN()), T(math.NaN())), ldc: 2,
	}
}

func TestGemm(t *testing.T) {
	g := openGPU(t)
	p := someProduct[float32](g)
	require.Equal(t, success, p.run(g, "cublasSgemm_v2"))
	require.Equal(t, []float32{642, 1308}, download[float32](g, p.c, 2))

	p = someProduct[float64](g)
	p.opA, p.lda, p.opB, p.ldb, p.beta, p.c = plain, 2, transposed, 1, addressOf(g, -1.0), upload(g, 1.0, 2.0)
	require.Equal(t, success, p.run(g, "cublasDgemm_v2"))
	require.Equal(t, []float64{2*531 - 1, 2*642 - 2}, download[float64](g, p.c, 2))
}

func TestGemmChecksItsArguments(t *testing.T) {
	g := openGPU(t)
	for name, spoil := range map[string]func(*product){
		"operation": func(p *product) { p.opB = 3 },
		"m":         func(p *product) { p.m = math.MaxUint32 },
		"lda":       func(p *product) { p.lda = 2 },
		"ldb":       func(p *product) { p.k, p.ldb = 0, 0 },
		"ldc":       func(p *product) { p.ldc = 1 },
		"alpha":     func(p *product) { p.alpha = 0 },
	} {
		p := someProduct[float32](g)
		spoil(&p)
		assert.Equal(t, blasInvalidValue, p.run(g, "cublasSgemm_v2"), name)
	}
}

func TestBugsAroundGemmFault(t *testing.T) {
	for _, c := range []struct {
		name   string
		status int
		cause  string
		spoil  func(gpu, *product)
	}{
		{"an overrun", illegalAddress, "outside live device memory", func(_ gpu, p *product) { p.lda = 4 }},
		{"an overlap", launchFailed, "race", func(_ gpu, p *product) { p.c = p.b }},
		{"the wrong stream", launchFailed, "by another stream", func(g gpu, p *product) {
			g.must("cublasSetStream_v2", p.handle, g.newStream())
			g.must("cuMemsetD8Async", p.b, 0, 4, 0)
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			g := openGPU(t)
			p := someProduct[float32](g)
			c.spoil(g, &p)
			require.Equal(t, success, p.run(g, "cublasSgemm_v2"))
			g.requireFault(c.status, c.cause)
		})
	}
}

func TestGemmChecksItsWorkspace(t *testing.T) {
	g := openGPU(t)
	p, workspace := someProduct[float32](g), g.make("cuMemAlloc_v2", workspaceBytes)
	require.Equal(t, blasInvalidValue, g.call("cublasSetWorkspace_v2", p.handle, workspace+128, workspaceBytes))
	g.must("cublasSetWorkspace_v2", p.handle, workspace, workspaceBytes-1)
	require.Equal(t, blasAllocFailed, p.run(g, "cublasSgemm_v2"))
	g.must("cublasSetWorkspace_v2", p.handle, workspace+256, workspaceBytes)
	require.Equal(t, success, p.run(g, "cublasSgemm_v2"))
	g.requireFault(illegalAddress, "outside live device memory")
}

func TestConcurrentProductsNeedAWorkspaceEach(t *testing.T) {
	const varying = "their bits may vary"
	for name, c := range map[string]struct {
		workspaces           int
		streamLast, oneAfter bool
		cause                string
	}{
		"none":                    {cause: varying},
		"none, but in order":      {oneAfter: true},
		"one for both":            {workspaces: 1, cause: "by another stream"},
		"one each":                {workspaces: 2},
		"dropped with the stream": {workspaces: 2, streamLast: true, cause: varying},
	} {
		t.Run(name, func(t *testing.T) {
			g := openGPU(t)
			products, streams := []product{someProduct[float32](g), someProduct[float32](g)}, []uintptr{g.newStream(), g.newStream()}
			handle, workspaces := products[0].handle, g.make("cuMemAlloc_v2", 2*workspaceBytes)
			g.must("cuCtxSynchronize")
			for i, p := range products {
				g.must("cublasSetStream_v2", handle, streams[i])
				if c.workspaces > 0 {
					g.must("cublasSetWorkspace_v2", handle, workspaces+uintptr(i%c.workspaces*workspaceBytes), workspaceBytes)
				}
				if c.streamLast {
					g.must("cublasSetStream_v2", handle, streams[i])
				}
				if c.oneAfter {
					g.follow(streams[i], streams[0])
				}
				p.handle = handle
				require.Equal(t, success, p.run(g, "cublasSgemm_v2"))
			}
			if c.cause == "" {
				g.must("cuCtxSynchronize")
			} else {
				g.requireFault(launchFailed, c.cause)
			}
		})
	}
}
