// Fibers: stacks that take turns on one OS thread. x86-64 only.
#pragma once

#include "memory.h"

namespace emulator {

class Fiber {
 public:
  // Runs body until it suspends or returns. A stack is held only until then, so
  // the threads of a kernel that never waits all run on the same one.
  void start(void (*body)());
  void resume();
  // Gives up a fiber that will not be resumed.
  void discard();

  // Returns from the running fiber to the caller of start or resume.
  static void suspend();

  static inline Range stacks;

 private:
  static void enter();

  void (*body_)() = nullptr;
  char* stack_top_ = nullptr;
  void* stack_pointer_ = nullptr;
};

}  // namespace emulator
