// What every call of the driver shares: one lock, the thread's context, and errors.
#pragma once

#include <mutex>
#include <set>
#include <string>

#include "api.h"

namespace emulator {

constexpr int cuda_version = 13000;

// Returns the value of the switch SKIFF_EMULATOR_<name>.
long setting(const char* name, long otherwise);

// Running totals and live objects, which tests read through emulator_count.
struct Counts {
  long compiles, launches, bytes, modules, streams, events, pinned, pools, blas_handles;
  long products, fills, copies, waits;
  long instructions, busy_lanes, requested, sectors;  // of PTX
};
inline Counts counts;

// The error of queued work. As on a GPU, every call returns it until the context is destroyed.
inline CUresult sticky_error = CUDA_SUCCESS;

// Prints the cause of an error, and keeps it for tests.
void explain(const std::string& cause);

// Sets the sticky error and prints its cause.
void fault(CUresult error, const char* format, ...) __attribute__((format(printf, 2, 3)));

// Makes the current call return error unless ok.
inline void require(bool ok, CUresult error = CUDA_ERROR_INVALID_VALUE) {
  if (!ok) throw error;
}

inline std::mutex driver_lock;

template <class Body>
CUresult locked(Body body) {
  std::lock_guard<std::mutex> guard(driver_lock);
  try {
    body();
    return CUDA_SUCCESS;
  } catch (CUresult error) {
    return error;
  }
}

// Returns the context of the calling thread, which must have one.
CUcontext require_context();

// Runs the body of a call that needs a healthy context on the calling thread.
template <class Body>
CUresult in_context(Body body) {
  return locked([&] {
    require_context();
    require(!sticky_error, sticky_error);
    body();
    require(!sticky_error, sticky_error);
  });
}

// The live objects of one kind. Their addresses are never reused, so a stale handle is always noticed.
template <class Object>
class Handles {
 public:
  explicit Handles(long& count) : count_(count) {}

  Object* create() {
    count_++;
    return *live_.insert(new Object()).first;
  }
  Object& operator[](Object* handle) const {
    require(live_.count(handle), CUDA_ERROR_INVALID_HANDLE);
    return *handle;
  }
  void destroy(Object* handle) {
    (*this)[handle] = Object();
    live_.erase(handle);
    count_--;
  }
  template <class Visit>
  void each(Visit visit) const {
    for (Object* handle : live_) visit(*handle);
  }
  void destroy_all() {
    while (!live_.empty()) destroy(*live_.begin());
  }

 private:
  std::set<Object*> live_;
  long& count_;
};

}  // namespace emulator
