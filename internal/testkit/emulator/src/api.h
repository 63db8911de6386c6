// The types and constants of cuda.h and nvrtc.h that the emulator uses. With EMULATOR_REAL_HEADERS the real
// ones take their place, and the compiler checks every constant, layout and prototype against them.
#pragma once

#include <cstddef>

#define EMULATOR_RESULTS(X)                  \
  X(CUDA_SUCCESS, 0)                         \
  X(CUDA_ERROR_INVALID_VALUE, 1)             \
  X(CUDA_ERROR_OUT_OF_MEMORY, 2)             \
  X(CUDA_ERROR_NOT_INITIALIZED, 3)           \
  X(CUDA_ERROR_NO_DEVICE, 100)               \
  X(CUDA_ERROR_INVALID_DEVICE, 101)          \
  X(CUDA_ERROR_INVALID_IMAGE, 200)           \
  X(CUDA_ERROR_INVALID_CONTEXT, 201)         \
  X(CUDA_ERROR_NO_BINARY_FOR_GPU, 209)       \
  X(CUDA_ERROR_INVALID_PTX, 218)             \
  X(CUDA_ERROR_INVALID_HANDLE, 400)          \
  X(CUDA_ERROR_NOT_FOUND, 500)               \
  X(CUDA_ERROR_NOT_READY, 600)               \
  X(CUDA_ERROR_ILLEGAL_ADDRESS, 700)         \
  X(CUDA_ERROR_CONTEXT_IS_DESTROYED, 709)    \
  X(CUDA_ERROR_ILLEGAL_INSTRUCTION, 715)     \
  X(CUDA_ERROR_MISALIGNED_ADDRESS, 716)      \
  X(CUDA_ERROR_LAUNCH_FAILED, 719)           \
  X(CUDA_ERROR_NOT_SUPPORTED, 801)

#define EMULATOR_NVRTC_RESULTS(X)  \
  X(NVRTC_SUCCESS, 0)              \
  X(NVRTC_ERROR_INVALID_INPUT, 3)  \
  X(NVRTC_ERROR_INVALID_OPTION, 5) \
  X(NVRTC_ERROR_COMPILATION, 6)

#define EMULATOR_ATTRIBUTES(X)                         \
  X(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1)      \
  X(CU_DEVICE_ATTRIBUTE_MAX_PITCH, 11)                 \
  X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)      \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)  \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)  \
  X(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 115)

#define EMULATOR_POOL_ATTRIBUTES(X) X(CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, 4)
#define EMULATOR_STREAM_FLAGS(X) X(CU_STREAM_NON_BLOCKING, 1)
#define EMULATOR_ALLOCATION_TYPES(X) X(CU_MEM_ALLOCATION_TYPE_PINNED, 1)
#define EMULATOR_HANDLE_TYPES(X) X(CU_MEM_HANDLE_TYPE_NONE, 0)
#define EMULATOR_LOCATION_TYPES(X) X(CU_MEM_LOCATION_TYPE_DEVICE, 1)

#ifdef EMULATOR_REAL_HEADERS

#include <cuda.h>
#include <nvrtc.h>

#define EMULATOR_CONSTANT(name, value) static_assert(name == value, #name);
#define EMULATOR_ENUM(Type, constants) constants(EMULATOR_CONSTANT)

#else

#define EMULATOR_CONSTANT(name, value) name = value,
#define EMULATOR_ENUM(Type, constants) enum Type : int { constants(EMULATOR_CONSTANT) };

using CUdevice = int;
using CUdeviceptr = unsigned long long;
using CUcontext = struct CUctx_st*;
using CUstream = struct CUstream_st*;
using CUevent = struct CUevent_st*;
using CUmodule = struct CUmod_st*;
using CUfunction = struct CUfunc_st*;
using CUmemoryPool = struct CUmemPoolHandle_st*;
using nvrtcProgram = struct _nvrtcProgram*;

#endif

EMULATOR_ENUM(CUresult, EMULATOR_RESULTS)
EMULATOR_ENUM(nvrtcResult, EMULATOR_NVRTC_RESULTS)
EMULATOR_ENUM(CUdevice_attribute, EMULATOR_ATTRIBUTES)
EMULATOR_ENUM(CUmemPool_attribute, EMULATOR_POOL_ATTRIBUTES)
EMULATOR_ENUM(CUstream_flags, EMULATOR_STREAM_FLAGS)
EMULATOR_ENUM(CUmemAllocationType, EMULATOR_ALLOCATION_TYPES)
EMULATOR_ENUM(CUmemAllocationHandleType, EMULATOR_HANDLE_TYPES)
EMULATOR_ENUM(CUmemLocationType, EMULATOR_LOCATION_TYPES)

#ifndef EMULATOR_REAL_HEADERS
struct CUmemPoolProps {
  CUmemAllocationType allocType;
  CUmemAllocationHandleType handleTypes;
  struct {
    CUmemLocationType type;
    int id;
  } location;
  char must_be_zero[72];
};
#endif
static_assert(sizeof(CUmemPoolProps) == 88 && offsetof(CUmemPoolProps, handleTypes) == 4 &&
              offsetof(CUmemPoolProps, location.type) == 8 && offsetof(CUmemPoolProps, location.id) == 12);

#define EMULATOR_NAME_CASE(name, value) \
  case name:                            \
    return #name;

#define EXPORT extern "C" __attribute__((visibility("default")))
