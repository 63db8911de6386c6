// Runs a grid: block after block, each thread a fiber that runs until it must wait for others.
#pragma once

#include <string>
#include <vector>

#include "abi.h"
#include "memory.h"

#pragma GCC visibility push(default)
extern emulator::Triple threadIdx, blockIdx, blockDim, gridDim;
#pragma GCC visibility pop

namespace emulator {

namespace ptx {
struct Function;
}

constexpr unsigned warp_size = 32, max_block_threads = 1024;

struct Launch {
  const Kernel* kernel;  // the host's code, or else
  const ptx::Function* ptx;
  unsigned blocks, threads;
  std::vector<Word> arguments;
  Range shared, constants;
};

void run_grid(const Launch& launch);

// These check an access by the thread that threadIdx names. They fault, and return false, if it is wrong.
bool is_aligned(uintptr_t address, size_t bytes);
bool may_access(uintptr_t address, size_t bytes, Use use);

// Returns the words that place a fault in a kernel, or none outside one.
std::string describe_running_thread();

// The set bits of a mask, for a range-based loop.
struct Lanes {
  explicit Lanes(unsigned mask) : mask(mask) {}
  Lanes begin() const { return *this; }
  Lanes end() const { return Lanes(0); }
  bool operator!=(Lanes other) const { return mask != other.mask; }
  unsigned operator*() const { return __builtin_ctz(mask); }
  void operator++() { mask &= mask - 1; }

  unsigned mask;
};

}  // namespace emulator
