// cuBLAS's matrix product, as queued work that uses just the elements of its matrices.
#include <algorithm>
#include <optional>

#include "context.h"
#include "memory.h"
#include "stream.h"
#include "threads.h"

#define EMULATOR_CUBLAS_STATUSES(X)     \
  X(CUBLAS_STATUS_SUCCESS, 0)           \
  X(CUBLAS_STATUS_NOT_INITIALIZED, 1)   \
  X(CUBLAS_STATUS_ALLOC_FAILED, 3)      \
  X(CUBLAS_STATUS_INVALID_VALUE, 7)     \
  X(CUBLAS_STATUS_EXECUTION_FAILED, 13)

#define EMULATOR_CUBLAS_OPERATIONS(X) X(CUBLAS_OP_N, 0) X(CUBLAS_OP_T, 1) X(CUBLAS_OP_C, 2)

#ifdef EMULATOR_REAL_HEADERS
#include <cublas_v2.h>
#else
using cublasHandle_t = struct cublasContext*;
#endif

EMULATOR_ENUM(cublasStatus_t, EMULATOR_CUBLAS_STATUSES)
EMULATOR_ENUM(cublasOperation_t, EMULATOR_CUBLAS_OPERATIONS)

struct cublasContext {
  CUstream stream;
  std::optional<emulator::Range> workspace;  // the caller's
  std::optional<emulator::Time> own_workspace_used;
};

using namespace emulator;

namespace {

constexpr size_t workspace_alignment = 256, least_workspace = 16 << 10;

Handles<cublasContext> blas_handles(counts.blas_handles);

template <class Body>
cublasStatus_t blas_call(Body body) {
  switch (in_context(body)) {
    case CUDA_SUCCESS: return CUBLAS_STATUS_SUCCESS;
    case CUDA_ERROR_INVALID_VALUE: return CUBLAS_STATUS_INVALID_VALUE;
    case CUDA_ERROR_OUT_OF_MEMORY: return CUBLAS_STATUS_ALLOC_FAILED;
    case CUDA_ERROR_NOT_INITIALIZED:
    case CUDA_ERROR_INVALID_CONTEXT:
    case CUDA_ERROR_INVALID_HANDLE: return CUBLAS_STATUS_NOT_INITIALIZED;
    default: return CUBLAS_STATUS_EXECUTION_FAILED;
  }
}

// A column-major matrix, with the extents that it has after its operation.
template <class T>
struct Matrix {
  T* data;
  cublasOperation_t operation;
  long rows, columns, leading;
  long long step = 0;  // to the next matrix of a batch

  Matrix of_product(int i) const { return {data + i * step, operation, rows, columns, leading}; }

  bool transposed() const { return operation != CUBLAS_OP_N; }
  long stored_rows() const { return transposed() ? columns : rows; }
  long stored_columns() const { return transposed() ? rows : columns; }
  T& at(long row, long column) const { return transposed() ? data[row * leading + column] : data[column * leading + row]; }

  bool valid() const {
    return unsigned(operation) <= CUBLAS_OP_C && rows >= 0 && columns >= 0 && leading >= std::max(1L, stored_rows());
  }

  bool use(Use how, unsigned warp) const {
    if (uintptr_t(data) % sizeof(T)) fault(CUDA_ERROR_MISALIGNED_ADDRESS, "a misaligned matrix at %p", data);
    for (long column = 0; column < stored_columns() && !sticky_error; column++)
      use_device_memory(uintptr_t(data + column * leading), stored_rows() * sizeof(T), how, warp * warp_size);
    return !sticky_error;
  }
};

// As in BLAS, a and b are not read if alpha is 0, nor c if beta is. The inputs are read as by warp 0,
// and neighbours in a batch are written as by different other warps, so that an overlap with an output is a race.
template <class T>
void multiply(T alpha, Matrix<const T> a, Matrix<const T> b, T beta, Matrix<T> c, int in_batch) {
  long depth = alpha == 0 ? 0 : a.columns;
  if (depth && !(a.use(Use::read, 0) && b.use(Use::read, 0))) return;
  if (!c.use(Use::write, 1 + in_batch % 31)) return;
  for (long column = 0; column < c.columns; column++)
    for (long row = 0; row < c.rows; row++) {
      double sum = 0;
      for (long i = 0; i < depth; i++) sum += double(a.at(row, i)) * b.at(i, column);
      c.at(row, column) = (depth ? alpha * sum : 0) + (beta == 0 ? 0 : beta * c.at(row, column));
    }
}

// cuBLAS promises the same bits on every run only if concurrent streams do not share a handle's own workspace.
// Of the caller's, the two ends stand for the whole.
bool use_workspace(cublasContext& handle, std::optional<Range> workspace) {
  if (workspace)
    return use_device_memory(workspace->start, 4, Use::write) && use_device_memory(workspace->start + workspace->size - 4, 4, Use::write);
  if (handle.own_workspace_used && in_concurrent_operation(*handle.own_workspace_used))
    fault(CUDA_ERROR_LAUNCH_FAILED, "two streams share a cuBLAS handle's own workspace, so their bits may vary");
  handle.own_workspace_used = now();
  return !sticky_error;
}

template <class T>
cublasStatus_t gemm(cublasHandle_t handle, const T* alpha, Matrix<const T> a, Matrix<const T> b, const T* beta, Matrix<T> c,
                    int count = 1) {
  return blas_call([&] {
    CUstream stream = blas_handles[handle].stream;
    require(a.valid() && b.valid() && c.valid() && alpha && beta && count >= 0);
    if (c.rows == 0 || c.columns == 0) return;
    std::optional<Range> workspace = handle->workspace;
    require(!workspace || workspace->size >= least_workspace, CUDA_ERROR_OUT_OF_MEMORY);
    counts.products++;
    enqueue(stream, [handle, workspace, alpha = *alpha, a, b, beta = *beta, c, count] {
      if (use_workspace(*handle, workspace))
        for (int i = 0; i < count; i++) multiply(alpha, a.of_product(i), b.of_product(i), beta, c.of_product(i), i);
      close_device_memory();
    });
  });
}

}  // namespace

EXPORT cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  return blas_call([&] { *handle = blas_handles.create(); });
}

EXPORT cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
  return blas_call([&] {
    blas_handles.destroy(handle);
    synchronize_device();
  });
}

EXPORT cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, CUstream stream) {
  return blas_call([&] {
    require_stream(stream);
    blas_handles[handle].stream = stream;
    handle->workspace.reset();
  });
}

EXPORT cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void* workspace, size_t bytes) {
  return blas_call([&] {
    require(uintptr_t(workspace) % workspace_alignment == 0);
    blas_handles[handle].workspace = Range{uintptr_t(workspace), bytes};
  });
}

EXPORT cublasStatus_t cublasSgemm_v2(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
                                     const float* alpha, const float* a, int lda, const float* b, int ldb, const float* beta,
                                     float* c, int ldc) {
  return gemm<float>(handle, alpha, {a, op_a, m, k, lda}, {b, op_b, k, n, ldb}, beta, {c, CUBLAS_OP_N, m, n, ldc});
}

EXPORT cublasStatus_t cublasDgemm_v2(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
                                     const double* alpha, const double* a, int lda, const double* b, int ldb,
                                     const double* beta, double* c, int ldc) {
  return gemm<double>(handle, alpha, {a, op_a, m, k, lda}, {b, op_b, k, n, ldb}, beta, {c, CUBLAS_OP_N, m, n, ldc});
}

EXPORT cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n,
                                                int k, const float* alpha, const float* a, int lda, long long step_a,
                                                const float* b, int ldb, long long step_b, const float* beta, float* c, int ldc,
                                                long long step_c, int count) {
  return gemm<float>(handle, alpha, {a, op_a, m, k, lda, step_a}, {b, op_b, k, n, ldb, step_b}, beta,
                     {c, CUBLAS_OP_N, m, n, ldc, step_c}, count);
}

EXPORT cublasStatus_t cublasDgemmStridedBatched(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n,
                                                int k, const double* alpha, const double* a, int lda, long long step_a,
                                                const double* b, int ldb, long long step_b, const double* beta, double* c, int ldc,
                                                long long step_c, int count) {
  return gemm<double>(handle, alpha, {a, op_a, m, k, lda, step_a}, {b, op_b, k, n, ldb, step_b}, beta,
                     {c, CUBLAS_OP_N, m, n, ldc, step_c}, count);
}
