//go:build amd64

package gemm_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/kernels/cpu/internal/gemm"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
	"github.com/skiff/skiff/kernels/cpu/internal/x86"
)

// skipping is a code path whose Skipper has another LeastGain, or with 0 its own, and counts the calls of each Multiply.
type skipping struct {
	nest.Compiler
	leastGain float64
	calls     []atomic.Int64
}

func (s *skipping) GemmKernels(t dtype.Type) (*gemm.Kernels, error) {
	kernels, err := s.Compiler.(gemm.Generator).GemmKernels(t)
	if err != nil {
		return nil, err
	}
	skipper, err := kernels.Skipper()
	if err != nil {
		return nil, err
	}
	if s.leastGain != 0 {
		skipper.LeastGain = s.leastGain
	}
	s.calls = make([]atomic.Int64, len(skipper.Multiply))
	for i, multiply := range skipper.Multiply {
		skipper.Multiply[i] = func(c, a, b gemm.Operand, size gemm.Extents, alpha, beta float64) {
			s.calls[i].Add(1)
			multiply(c, a, b, size, alpha, beta)
		}
	}
	return kernels, nil
}

func (s *skipping) total() (sum int64) {
	for i := range s.calls {
		sum += s.calls[i].Load()
	}
	return sum
}

func eachPath(t *testing.T, test func(*testing.T, nest.Compiler)) {
	path, err := x86.AVX2()
	require.NoError(t, err)
	t.Run("avx2", func(t *testing.T) { test(t, path) })
	if path, err := x86.AVX512(); err == nil {
		t.Run("avx512", func(t *testing.T) { test(t, path) })
	}
}

// sample is a product whose factors are stored by rows or by columns.
type sample[T float32 | float64] struct {
	m, n, k                int
	a, b, out              []T
	aByColumns, bByColumns bool
}

// draw repeats a run of a prime length, since drawing each element would take most of the time.
func draw[T float32 | float64](n int, density float64) []T {
	rng, run := rand.New(rand.NewPCG(uint64(n), 0)), make([]T, 1009)
	for i := range run {
		if rng.Float64() < density {
			run[i] = T(rng.NormFloat64())
		}
	}
	return slices.Repeat(run, n/len(run)+1)[:n]
}

func newSample[T float32 | float64](m, n, k int, densityOfA, densityOfB float64) *sample[T] {
	return &sample[T]{m: m, n: n, k: k, a: draw[T](m*k, densityOfA), b: draw[T](k*n, densityOfB), out: draw[T](m*n, 1)}
}

func pointer[T any](s []T) array.Pointer { return array.Pointer{Host: unsafe.Pointer(&s[0])} }

// multiply returns the bytes of the result, so that NaN equals itself.
func (s *sample[T]) multiply(t *testing.T, by *gemm.Multiplier, alpha, beta float64, bias []T) []byte {
	matrix := func(data []T, rows, cols int, byColumns bool) device.Matrix {
		if byColumns {
			cols = rows
		}
		return device.Matrix{Data: pointer(data), Lead: cols, ColMajor: byColumns}
	}
	out := slices.Clone(s.out)
	p := device.Product{Type: dtype.Of[T](), M: s.m, N: s.n, K: s.k, Alpha: alpha, Beta: beta}
	p.Out, p.A, p.B = matrix(out, s.m, s.n, false), matrix(s.a, s.m, s.k, s.aByColumns), matrix(s.b, s.k, s.n, s.bByColumns)
	if bias == nil || !by.MultiplyWithBias(p, pointer(bias)) {
		require.NoError(t, by.Run(&p))
	}
	return unsafe.Slice((*byte)(p.Out.Data.Host), len(out)*p.Type.Size())
}

func TestLeavingOutZerosChangesNoBit(t *testing.T) {
	eachPath(t, func(t *testing.T, path nest.Compiler) {
		t.Run("float32", func(t *testing.T) { testSameBits[float32](t, path) })
		t.Run("float64", func(t *testing.T) { testSameBits[float64](t, path) })
	})
}

func testSameBits[T float32 | float64](t *testing.T, path nest.Compiler) {
	always, never := &skipping{Compiler: path, leastGain: 1e-9}, &skipping{Compiler: path, leastGain: math.Inf(1)}
	skips, dense := gemm.New(always, 3), gemm.New(never, 1)
	depths, step := []int{64, 65, 31, 32, 33, 300, 1, 127, 49, 256, 7}, 1
	if testing.Short() {
		step = 13
	}
	for i, n := 0, 4; n <= 280; i, n = i+1, n+step {
		k := depths[i%len(depths)]
		s := newSample[T](max(900_000/(n*k), k)+i%9, n, k, 0.3, 1)
		s.aByColumns, s.bByColumns = i%2 == 1, i%3 == 1
		var bias []T
		alpha, beta := []float64{1, 0.3, 1, 1}[i%4], []float64{0, 0, 1, 0.7, 0}[i%5]
		if i%4 == 2 {
			bias = draw[T](n, 1)
		}
		if i%7 == 3 { // one part of the product must then take all of its terms
			s.b[i*31%len(s.b)] = T(math.Inf(1))
		}
		require.True(t, slices.Equal(s.multiply(t, dense, alpha, beta, bias), s.multiply(t, skips, alpha, beta, bias)), "case %d: %d×%d×%d", i, s.m, n, k)
	}
	assert.Zero(t, never.total())
	assert.Positive(t, always.total())
	for i := range always.calls {
		assert.True(t, testing.Short() || always.calls[i].Load() > 0, "no panel had %d vectors", i+1)
	}
}

func TestZerosAreLeftOutWhereThatPays(t *testing.T) {
	eachPath(t, func(t *testing.T, path nest.Compiler) {
		for _, c := range []struct {
			m, n, k                int
			densityOfA, densityOfB float64
			aByColumns, want       bool
		}{
			{400, 128, 128, 0.2, 1, false, true},
			{400, 128, 128, 0.9, 1, false, false},
			{400, 128, 128, 1, 0.2, false, false},
			{128, 128, 2000, 0.2, 1, true, true},
			{128, 128, 2000, 1, 0.2, true, true},
			{128, 128, 2000, 1, 1, true, false},
			{2000, 64, 64, 0.25, 1, false, true},
			{2000, 64, 64, 0.45, 1, false, true},
			{4000, 8, 128, 0.2, 1, false, false},
			{10, 64, 64, 0.2, 1, false, false},
		} {
			t.Run(fmt.Sprint(c), func(t *testing.T) {
				counted, s := &skipping{Compiler: path}, newSample[float32](c.m, c.n, c.k, c.densityOfA, c.densityOfB)
				s.aByColumns = c.aByColumns
				s.multiply(t, gemm.New(counted, 1), 1, 0, nil)
				assert.Equal(t, c.want, counted.total() > 0)
			})
		}
	})
}
