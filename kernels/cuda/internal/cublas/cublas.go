// Package cublas multiplies matrices with NVIDIA's cuBLAS, which it loads when it is first needed.
//
// It may import the rest of kernels/cuda, internal/backend and internal/core.
package cublas

import (
	"math"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"unsafe"

	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/backend/driver"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/kernels/cuda/internal/shared"
)

// The values of cublasOperation_t and cublasStatus_t that are in use.
const (
	asIs, transposed = 0, 1
	allocFailed      = 3
)

const (
	oldestArchOf13 = 75 // the first architecture that CUDA 13 supports
	hopper         = 90
)

// Handle serves all streams of one context, as a cuBLAS handle is costly to make. It is safe for concurrent use.
// Its methods need that context to be current. It must lie on the heap, since cuBLAS reads the factors from it.
type Handle struct {
	DriverMajor int // the newest major version of CUDA that the driver supports
	Arch        int // the GPU's compute capability, as 10·major + minor

	mu          sync.Mutex
	native      uintptr // 0 until the first product
	alpha, beta uint64

	destroy, setStream, setWorkspace, sgemm, dgemm, sgemmBatch, dgemmBatch shared.Proc
}

// Pool lends device memory in the order of a stream.
type Pool interface {
	Borrow(bytes int) (address uint64, err error)
	Return(address uint64)
}

// Workspace is the scratch memory of one stream's products. Left to share its own among streams, cuBLAS picks
// an algorithm by what is free at the moment, and its bits vary. The zero value holds nothing until the first product.
type Workspace struct{ address uint64 }

// Release follows the stream's last product.
func (w *Workspace) Release(pool Pool) {
	if w.address != 0 {
		pool.Return(w.address)
	}
}

// workspaceBytes is what NVIDIA recommends: as much as cuBLAS would take for itself.
func (h *Handle) workspaceBytes() int {
	if h.Arch >= hopper {
		return 32 << 20
	}
	return 4 << 20
}

// Gemm queues p on a stream, to which the workspace and the pool belong.
func (h *Handle) Gemm(p device.Product, stream driver.Stream, w *Workspace, pool Pool) error {
	return h.GemmBatch(device.Batch{Product: p, Count: 1}, stream, w, pool)
}

// GemmBatch is Gemm for one or more products.
func (h *Handle) GemmBatch(p device.Batch, stream driver.Stream, w *Workspace, pool Pool) error {
	if !p.Out.ColMajor {
		p = p.Transposed()
	}
	if largest := max(p.Count, p.M, p.N, p.K, p.Out.Lead, p.A.Lead, p.B.Lead); largest > math.MaxInt32 {
		return array.Errorf(array.ErrShape, "an extent or stride is %d, and cuBLAS takes at most %d; multiply in blocks", largest, math.MaxInt32)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.native == 0 {
		if err := h.open(); err != nil {
			return err
		}
	}
	if err := h.turnTo(stream, w, pool); err != nil {
		return err
	}
	gemm, batch := h.dgemm, h.dgemmBatch
	if p.Type == dtype.Float32 {
		gemm, batch = h.sgemm, h.sgemmBatch
	}
	h.alpha, h.beta = p.Type.FromFloat(p.Alpha), p.Type.FromFloat(p.Beta)
	if p.Count > 1 {
		return failure(batch, batch.Call(h.native, operation(p.A), operation(p.B), uintptr(p.M), uintptr(p.N), uintptr(p.K),
			uintptr(unsafe.Pointer(&h.alpha)), uintptr(p.A.Data.Device), uintptr(p.A.Lead), uintptr(p.AStep),
			uintptr(p.B.Data.Device), uintptr(p.B.Lead), uintptr(p.BStep),
			uintptr(unsafe.Pointer(&h.beta)), uintptr(p.Out.Data.Device), uintptr(p.Out.Lead), uintptr(p.OutStep), uintptr(p.Count)))
	}
	return failure(gemm, gemm.Call(h.native, operation(p.A), operation(p.B), uintptr(p.M), uintptr(p.N), uintptr(p.K),
		uintptr(unsafe.Pointer(&h.alpha)), uintptr(p.A.Data.Device), uintptr(p.A.Lead), uintptr(p.B.Data.Device), uintptr(p.B.Lead),
		uintptr(unsafe.Pointer(&h.beta)), uintptr(p.Out.Data.Device), uintptr(p.Out.Lead)))
}

func (h *Handle) turnTo(stream driver.Stream, w *Workspace, pool Pool) error {
	if w.address == 0 {
		address, err := pool.Borrow(h.workspaceBytes())
		if err != nil {
			return err
		}
		w.address = address
	}
	// Setting the stream drops the workspace, so it comes first.
	if err := failure(h.setStream, h.setStream.Call(h.native, uintptr(stream))); err != nil {
		return err
	}
	return failure(h.setWorkspace, h.setWorkspace.Call(h.native, uintptr(w.address), uintptr(h.workspaceBytes())))
}

// Close follows the last product.
func (h *Handle) Close() error {
	if h.native == 0 {
		return nil
	}
	return failure(h.destroy, h.destroy.Call(h.native))
}

func operation(m device.Matrix) uintptr {
	if m.ColMajor {
		return asIs
	}
	return transposed
}

func (h *Handle) open() error {
	library, err := h.load()
	if err != nil {
		return err
	}
	create := library.Proc("cublasCreate_v2")
	h.destroy, h.setStream = library.Proc("cublasDestroy_v2"), library.Proc("cublasSetStream_v2")
	h.setWorkspace = library.Proc("cublasSetWorkspace_v2")
	h.sgemm, h.dgemm = library.Proc("cublasSgemm_v2"), library.Proc("cublasDgemm_v2")
	h.sgemmBatch, h.dgemmBatch = library.Proc("cublasSgemmStridedBatched"), library.Proc("cublasDgemmStridedBatched")
	if err := library.Err(); err != nil {
		return array.Errorf(array.ErrDevice, "%w", err)
	}
	native, status := create.Get()
	if status == 0 {
		h.native = native
	}
	return failure(create, status)
}

// load returns the first cuBLAS that the driver and the GPU can run.
func (h *Handle) load() (*shared.Library, error) {
	names, versions := []string{"libcublas.so.13", "libcublas.so.12"}, "12 or 13"
	if runtime.GOOS == "windows" {
		names = []string{"cublas64_13.dll", "cublas64_12.dll"}
	}
	if h.DriverMajor < 13 || h.Arch < oldestArchOf13 {
		names, versions = names[1:], "12"
	}
	var absent []string
	for path := range shared.Candidates(names...) {
		shared.Preload(path, strings.Replace(filepath.Base(path), "cublas", "cublasLt", 1))
		library, err := shared.Load(path)
		if err == nil {
			return library, nil
		}
		absent = append(absent, err.Error())
	}
	return nil, array.Errorf(array.ErrDevice, "there is no cuBLAS (%s); install version %s (libcublas), and name its directory in %s",
		strings.Join(absent, "; "), versions, shared.PathVariable)
}

func failure(call shared.Proc, status int) error {
	sentinel := array.ErrDevice
	switch status {
	case 0:
		return nil
	case allocFailed:
		sentinel = array.ErrMemory
	}
	return array.Errorf(sentinel, "%s failed with cuBLAS status %d", call.Name, status)
}
