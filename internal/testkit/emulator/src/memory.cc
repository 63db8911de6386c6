#include "memory.h"

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <map>

#include "context.h"
#include "stream.h"

struct CUmemPoolHandle_st {};

namespace emulator {
namespace {

constexpr size_t page = 4096, address_space = size_t(1) << 40;

struct Allocation : Range {
  Shadow shadow;
  bool exists = false;  // its stream has reached the allocation
  Time born = 0;
  bool poisoned = false;  // which is put off until its first use
  bool freeing = false;
  CUstream freeing_stream = nullptr;
};

std::map<uintptr_t, Allocation> allocations;
std::map<uintptr_t, Range> pinned;
std::vector<Allocation*> opened;
Handles<CUmemPoolHandle_st> pools(counts.pools);

template <class Block>
Block* containing(std::map<uintptr_t, Block>& blocks, uintptr_t address, size_t bytes) {
  auto next = blocks.upper_bound(address);
  if (next == blocks.begin()) return nullptr;
  Block& block = std::prev(next)->second;
  return block.holds(address, bytes) ? &block : nullptr;
}

// Returns fresh addresses, with an unused page behind them.
uintptr_t reserve(size_t bytes) {
  static void* const space = mmap(nullptr, address_space, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  static size_t used;
  require(space != MAP_FAILED && bytes + 2 * page < address_space - used, CUDA_ERROR_OUT_OF_MEMORY);
  uintptr_t start = uintptr_t(space) + used;
  used += (bytes / page + 2) * page;
  return start;
}

// The pool reuses what the same stream has freed, without waiting for the stream.
size_t available(CUstream stream) {
  long bytes = long(memory_size()) - counts.bytes;
  for (const auto& [start, allocation] : allocations)
    if (allocation.freeing && allocation.freeing_stream == stream) bytes += allocation.size;
  return std::max(bytes, 0L);
}

Allocation& allocate(size_t bytes, CUstream stream) {
  require(bytes > 0);
  require(bytes <= memory_size(), CUDA_ERROR_OUT_OF_MEMORY);
  require(counts.bytes + bytes <= memory_size() || bytes <= available(stream), CUDA_ERROR_OUT_OF_MEMORY);
  uintptr_t start = reserve(bytes);
  counts.bytes += bytes;
  return allocations[start] = {{start, bytes}, Shadow(bytes)};
}

Allocation& claim_for_freeing(CUdeviceptr address) {
  auto found = allocations.find(address);
  require(found != allocations.end() && !found->second.freeing);
  found->second.freeing = true;
  return found->second;
}

void release(Allocation& allocation) {
  if (allocation.poisoned) madvise((void*)allocation.start, allocation.size, MADV_DONTNEED);
  counts.bytes -= allocation.size;
  allocations.erase(uintptr_t(allocation.start));
}

bool allocated_in_time(const Allocation& allocation) {
  return allocation.exists && !in_concurrent_operation(allocation.born);
}

void free_in_order(Allocation& allocation) {
  if (!allocated_in_time(allocation)) return fault(CUDA_ERROR_ILLEGAL_ADDRESS, "a free is not ordered after its allocation");
  if (allocation.poisoned && has_concurrent_operations()) allocation.shadow.record(0, allocation.size, Use::write, 0);
  release(allocation);
}

Allocation* open(uintptr_t address, size_t bytes) {
  for (Allocation* allocation : opened)
    if (allocation->holds(address, bytes)) return allocation;
  Allocation* allocation = containing(allocations, address, bytes);
  if (!allocation || !allocated_in_time(*allocation)) return nullptr;
  mprotect((void*)allocation->start, allocation->size, PROT_READ | PROT_WRITE);
  if (!allocation->poisoned) memset((void*)allocation->start, poison, allocation->size);
  allocation->poisoned = true;
  return opened.emplace_back(allocation);
}

}  // namespace

size_t memory_size() { return setting("MEMORY", 4L << 30); }

bool use_device_memory(uintptr_t address, size_t bytes, Use use, unsigned thread) {
  if (Allocation* allocation = open(address, bytes))
    allocation->shadow.record(address - allocation->start, bytes, use, thread);
  else
    fault(CUDA_ERROR_ILLEGAL_ADDRESS, "a %s of %zu bytes at %#lx is %s", use == Use::read ? "read" : "write", bytes, address,
          is_device_memory(address, bytes) ? "not ordered after its allocation" : "outside live device memory");
  return !sticky_error;
}

void open_device_memory(uintptr_t address) { open(address, 1); }

void close_device_memory() {
  for (Allocation* allocation : opened) mprotect((void*)allocation->start, allocation->size, PROT_NONE);
  opened.clear();
}

bool is_device_memory(uintptr_t address, size_t bytes) { return containing(allocations, address, bytes); }

bool is_pinned(const void* host) { return containing(pinned, uintptr_t(host), 1); }

void destroy_memory() {
  while (!allocations.empty()) release(allocations.begin()->second);
  for (const auto& [start, range] : pinned) free((void*)start);
  pinned.clear();
  pools.destroy_all();
  counts.pinned = 0;
}

}  // namespace emulator

using namespace emulator;

EXPORT CUresult cuMemGetInfo_v2(size_t* free, size_t* total) {
  return in_context([&] {
    *free = available(nullptr);
    *total = memory_size();
  });
}

EXPORT CUresult cuMemAlloc_v2(CUdeviceptr* address, size_t bytes) {
  return in_context([&] {
    Allocation& allocation = allocate(bytes, nullptr);
    allocation.exists = true;
    *address = allocation.start;
  });
}

EXPORT CUresult cuMemFree_v2(CUdeviceptr address) {
  return in_context([&] {
    synchronize_device();
    release(claim_for_freeing(address));
  });
}

EXPORT CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* properties) {
  return in_context([&] {
    CUmemPoolProps plain = {};
    plain.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    plain.handleTypes = CU_MEM_HANDLE_TYPE_NONE;
    plain.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    require(!memcmp(properties, &plain, sizeof plain));
    *pool = pools.create();
  });
}

// A pool keeps no freed memory, so there is nothing to hold back.
EXPORT CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
  return in_context([&] {
    pools[pool];
    require(attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD && value);
  });
}

// Allocations outlive their pool.
EXPORT CUresult cuMemPoolDestroy(CUmemoryPool pool) {
  return in_context([&] { pools.destroy(pool); });
}

EXPORT CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, size_t bytes, CUmemoryPool pool, CUstream stream) {
  return in_context([&] {
    pools[pool];
    require_stream(stream);
    Allocation& allocation = allocate(bytes, stream);
    *address = allocation.start;
    enqueue(stream, [&allocation] {
      allocation.exists = true;
      allocation.born = now();
    });
  });
}

EXPORT CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  return in_context([&] {
    require_stream(stream);
    Allocation& allocation = claim_for_freeing(address);
    allocation.freeing_stream = stream;
    enqueue(stream, [&allocation] { free_in_order(allocation); });
  });
}

EXPORT CUresult cuMemHostAlloc(void** host, size_t bytes, unsigned /* flags */) {
  return in_context([&] {
    require(bytes > 0);
    require(!posix_memalign(host, page, bytes), CUDA_ERROR_OUT_OF_MEMORY);
    memset(*host, poison, bytes);
    pinned[uintptr_t(*host)] = {uintptr_t(*host), bytes};
    counts.pinned++;
  });
}

EXPORT CUresult cuMemAllocHost_v2(void** host, size_t bytes) { return cuMemHostAlloc(host, bytes, 0); }

EXPORT CUresult cuMemFreeHost(void* host) {
  return in_context([&] {
    synchronize_device();
    require(pinned.erase(uintptr_t(host)));
    free(host);
    counts.pinned--;
  });
}
