// The one device and its primary context.
#include "context.h"

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include "memory.h"
#include "module.h"
#include "stream.h"
#include "threads.h"

struct CUctx_st {
  int references;
};

namespace emulator {
namespace {

bool initialized;
CUctx_st primary;
thread_local std::vector<CUcontext> context_stack;
char last_fault[400];

CUcontext current_context() { return context_stack.empty() ? nullptr : context_stack.back(); }

void destroy_context() {
  destroy_streams();
  destroy_memory();
  destroy_modules();
  sticky_error = CUDA_SUCCESS;
}

template <class Body>
CUresult on_device(CUdevice device, Body body) {
  return locked([&] {
    require(initialized, CUDA_ERROR_NOT_INITIALIZED);
    require(device == 0, CUDA_ERROR_INVALID_DEVICE);
    body();
  });
}

int attribute_value(CUdevice_attribute attribute) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return max_block_threads;
    case CU_DEVICE_ATTRIBUTE_MAX_PITCH: return 0x7fffffff;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return 2;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return setting("ARCH", 80) / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return setting("ARCH", 80) % 10;
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED: return 1;
    default: throw CUDA_ERROR_INVALID_VALUE;
  }
}

const char* result_name(CUresult result) {
  switch (result) {
    EMULATOR_RESULTS(EMULATOR_NAME_CASE)
    default: return nullptr;
  }
}

}  // namespace

long setting(const char* name, long otherwise) {
  const char* value = getenv((std::string("SKIFF_EMULATOR_") + name).c_str());
  return value && *value ? atol(value) : otherwise;
}

void explain(const std::string& cause) {
  snprintf(last_fault, sizeof last_fault, "%s", cause.c_str());
  fprintf(stderr, "emulator: %s%s\n", last_fault, describe_running_thread().c_str());
}

void fault(CUresult error, const char* format, ...) {
  if (sticky_error) return;
  sticky_error = error;
  va_list arguments;
  va_start(arguments, format);
  char cause[sizeof last_fault];
  vsnprintf(cause, sizeof cause, format, arguments);
  va_end(arguments);
  explain(cause);
}

CUcontext require_context() {
  require(initialized, CUDA_ERROR_NOT_INITIALIZED);
  require(current_context(), CUDA_ERROR_INVALID_CONTEXT);
  require(primary.references > 0, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  return current_context();
}

}  // namespace emulator

using namespace emulator;

EXPORT const char* emulator_last_fault() { return last_fault; }

EXPORT long emulator_count(const char* name) {
  std::lock_guard<std::mutex> guard(driver_lock);
  const std::pair<const char*, long> named[] = {
      {"compiles", counts.compiles}, {"launches", counts.launches}, {"bytes", counts.bytes},
      {"modules", counts.modules},   {"streams", counts.streams},   {"events", counts.events},
      {"pinned", counts.pinned},     {"pools", counts.pools},       {"cublas", counts.blas_handles},
      {"products", counts.products}, {"fills", counts.fills},       {"copies", counts.copies},
      {"waits", counts.waits},       {"sectors", counts.sectors},   {"requested", counts.requested},
      {"instructions", counts.instructions}, {"busy lanes", counts.busy_lanes}};
  for (auto [candidate, count] : named)
    if (!strcmp(name, candidate)) return count;
  return -1;
}

EXPORT CUresult cuInit(unsigned flags) {
  return locked([&] {
    require(flags == 0);
    require(!setting("NO_DEVICE", 0), CUDA_ERROR_NO_DEVICE);
    initialized = true;
  });
}

EXPORT CUresult cuDriverGetVersion(int* version) {
  *version = setting("DRIVER_VERSION", cuda_version);
  return CUDA_SUCCESS;
}

EXPORT CUresult cuGetErrorName(CUresult result, const char** name) {
  *name = result_name(result);
  return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

EXPORT CUresult cuGetErrorString(CUresult result, const char** text) { return cuGetErrorName(result, text); }

EXPORT CUresult cuDeviceGetCount(int* count) {
  return on_device(0, [&] { *count = 1; });
}

EXPORT CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return on_device(ordinal, [&] { *device = ordinal; });
}

EXPORT CUresult cuDeviceGetName(char* name, int capacity, CUdevice device) {
  return on_device(device, [&] { snprintf(name, capacity, "Skiff emulator"); });
}

EXPORT CUresult cuDeviceTotalMem_v2(size_t* bytes, CUdevice device) {
  return on_device(device, [&] { *bytes = memory_size(); });
}

EXPORT CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return on_device(device, [&] { *value = attribute_value(attribute); });
}

EXPORT CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return on_device(device, [&] {
    primary.references++;
    *context = &primary;
  });
}

EXPORT CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  return on_device(device, [&] {
    require(primary.references > 0, CUDA_ERROR_INVALID_CONTEXT);
    if (--primary.references == 0) destroy_context();
  });
}

EXPORT CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) { return on_device(device, destroy_context); }

EXPORT CUresult cuCtxGetCurrent(CUcontext* context) {
  return on_device(0, [&] { *context = current_context(); });
}

EXPORT CUresult cuCtxGetDevice(CUdevice* device) {
  return in_context([&] { *device = 0; });
}

EXPORT CUresult cuCtxSetCurrent(CUcontext context) {
  return on_device(0, [&] {
    require(!context || context == &primary, CUDA_ERROR_INVALID_CONTEXT);
    if (!context_stack.empty()) context_stack.pop_back();
    if (context) context_stack.push_back(context);
  });
}

EXPORT CUresult cuCtxPushCurrent_v2(CUcontext context) {
  return on_device(0, [&] {
    require(context == &primary, CUDA_ERROR_INVALID_CONTEXT);
    context_stack.push_back(context);
  });
}

EXPORT CUresult cuCtxPopCurrent_v2(CUcontext* context) {
  return on_device(0, [&] {
    require(current_context(), CUDA_ERROR_INVALID_CONTEXT);
    if (context) *context = current_context();
    context_stack.pop_back();
  });
}
