package x86

import (
	"runtime"
	"unsafe"

	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/kernels/cpu/internal/gemm"
)

// columnsAhead is how far down a contiguous column of A to prefetch, in bytes. BenchmarkGemm chose it.
const columnsAhead = 128

// laneMasks is a line of ones and then a line of zeros, so that it holds every mask of the first lanes.
var laneMasks = [2 * lineBytes / 8]int64{-1, -1, -1, -1, -1, -1, -1, -1}

// loadMicroKernel makes code callable. tallest is the number of rows that it takes at a time.
func loadMicroKernel(code []byte, element dtype.Type, tallest int) (gemm.Kernel, error) {
	loaded, err := load(code, 0, "matrix product")
	if err != nil {
		return nil, err
	}
	r, bytes := loaded.(*routine), uint64(element.Size())
	return func(c, a, b gemm.Operand, size gemm.Extents, alpha, beta float64) {
		operands := [...]unsafe.Pointer{operandA: a.First, operandB: b.First, operandC: c.First}
		var w [gemmWordCount]uint64
		w[wordRows], w[wordCols], w[wordDepth] = uint64(size.Rows), uint64(size.Cols), uint64(size.Depth)
		w[wordARow], w[wordACol], w[wordBRow], w[wordCRow] = uint64(a.Row)*bytes, uint64(a.Col)*bytes, uint64(b.Row)*bytes, uint64(c.Row)*bytes
		w[wordAlpha] = element.FromFloat(alpha)
		if beta != 0 { // −0 has other bits
			w[wordBeta] = element.FromFloat(beta)
		}
		if a.Col == 1 {
			w[wordAhead], w[wordAheadStep] = uint64(tallest)*w[wordARow], w[wordARow]
		} else {
			w[wordAhead], w[wordAheadStep] = columnsAhead, w[wordACol]
		}
		call(r.Entry(), &operands[0], &w[0], (*uint64)(unsafe.Pointer(&laneMasks)))
		runtime.KeepAlive(r)
	}, nil
}
