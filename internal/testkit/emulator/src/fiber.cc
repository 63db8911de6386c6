#include "fiber.h"

#include <sys/mman.h>

#include <vector>

#include "threads.h"

// Saves the callee-saved registers and the stack pointer in *from, and restores those of to.
extern "C" void emulator_switch(void** from, void* to);
asm(R"(
  .pushsection .text
  .globl emulator_switch
  .hidden emulator_switch
emulator_switch:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  pop %rax
  jmp *%rax
  .popsection
)");

namespace emulator {
namespace {

constexpr size_t stack_size = 512 << 10, guard_size = 4096;
constexpr int saved_registers = 6;

std::vector<char*> spare_stack_tops;
Fiber* running_fiber;
void* scheduler_stack_pointer;

void map_stacks() {
  size_t size = max_block_threads * stack_size;
  char* base = (char*)mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  Fiber::stacks = {uintptr_t(base), size};
  for (size_t i = 0; i < max_block_threads; i++) {
    mprotect(base + i * stack_size, guard_size, PROT_NONE);
    size_t stagger = i % 61 * 320;  // keeps the tops out of each other's cache sets
    spare_stack_tops.push_back(base + (i + 1) * stack_size - stagger);
  }
}

}  // namespace

void Fiber::start(void (*body)()) {
  if (!stacks.size) map_stacks();
  body_ = body;
  stack_top_ = spare_stack_tops.back();
  spare_stack_tops.pop_back();

  void** return_address = (void**)stack_top_ - 2;  // leaves the stack aligned as a call does
  *return_address = (void*)enter;
  stack_pointer_ = return_address - saved_registers;
  resume();
}

void Fiber::enter() {
  running_fiber->body_();
  running_fiber->discard();
  suspend();
}

void Fiber::resume() {
  running_fiber = this;
  emulator_switch(&scheduler_stack_pointer, stack_pointer_);
}

void Fiber::suspend() { emulator_switch(&running_fiber->stack_pointer_, scheduler_stack_pointer); }

void Fiber::discard() {
  if (stack_top_) spare_stack_tops.push_back(stack_top_);
  stack_top_ = nullptr;
}

}  // namespace emulator
