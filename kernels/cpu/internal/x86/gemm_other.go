//go:build !amd64

package x86

import (
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/kernels/cpu/internal/gemm"
)

func loadMicroKernel([]byte, dtype.Type, int) (gemm.Kernel, error) { return nil, checkExecutable() }
