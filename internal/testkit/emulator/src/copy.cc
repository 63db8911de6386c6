// Copies and fills. Pinned memory is read and written when the stream gets there, and pageable memory during the call.
#include <cstring>
#include <string>

#include "context.h"
#include "memory.h"
#include "stream.h"

using namespace emulator;

namespace {

// Queues work that uses a range of device memory.
template <class Work>
void enqueue_on_range(CUstream stream, CUdeviceptr address, size_t bytes, Use use, long& count, Work work) {
  if (bytes == 0) return;
  require(is_device_memory(address, bytes));
  count++;
  enqueue(stream, [=] {
    if (use_device_memory(address, bytes, use)) work((void*)address);
    close_device_memory();
  });
}

// The blocking copies are the queued ones on the default stream, and a wait.
CUresult then_wait(CUresult queued) {
  return queued ? queued : in_context([] { synchronize(nullptr); });
}

}  // namespace

EXPORT CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return in_context([&] {
    if (is_pinned(from))
      return enqueue_on_range(stream, to, bytes, Use::write, counts.copies, [=](void* device) { memcpy(device, from, bytes); });
    std::string staged((const char*)from, bytes);
    enqueue_on_range(stream, to, bytes, Use::write, counts.copies, [=](void* device) { memcpy(device, staged.data(), bytes); });
  });
}

EXPORT CUresult cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return in_context([&] {
    enqueue_on_range(stream, from, bytes, Use::read, counts.copies, [=](void* device) { memcpy(to, device, bytes); });
    if (!is_pinned(to)) synchronize(stream);
  });
}

EXPORT CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return in_context([&] {
    require(bytes == 0 || is_device_memory(from, bytes));
    require(to + bytes <= from || from + bytes <= to);  // a GPU leaves the result of an overlap undefined
    enqueue_on_range(stream, to, bytes, Use::write, counts.copies, [=](void* device) {
      if (use_device_memory(from, bytes, Use::read)) memcpy(device, (void*)from, bytes);
    });
  });
}

EXPORT CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
  return in_context([&] {
    enqueue_on_range(stream, to, bytes, Use::write, counts.fills, [=](void* device) { memset(device, value, bytes); });
  });
}

EXPORT CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void* from, size_t bytes) {
  return then_wait(cuMemcpyHtoDAsync_v2(to, from, bytes, nullptr));
}

EXPORT CUresult cuMemcpyDtoH_v2(void* to, CUdeviceptr from, size_t bytes) {
  return then_wait(cuMemcpyDtoHAsync_v2(to, from, bytes, nullptr));
}
