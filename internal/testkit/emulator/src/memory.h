// Device memory. It starts out poisoned, the host cannot touch it, and its addresses are never reused.
#pragma once

#include "api.h"
#include "races.h"

namespace emulator {

constexpr int poison = 0xff;  // NaN as a float, -1 as an index

struct Range {
  uintptr_t start = 0;
  size_t size = 0;

  bool holds(uintptr_t address, size_t bytes) const { return address - start < size && bytes <= start + size - address; }
};

size_t memory_size();

// Lets the running operation use device memory. It faults, and returns false, if it may not.
bool use_device_memory(uintptr_t address, size_t bytes, Use use, unsigned thread = 0);

// Makes the allocation at address accessible to the running operation, if there is one.
void open_device_memory(uintptr_t address);

// Ends an operation's access.
void close_device_memory();

bool is_device_memory(uintptr_t address, size_t bytes);
bool is_pinned(const void* host);
void destroy_memory();

}  // namespace emulator
