// Streams and events, ordered by vector clocks.
#include "stream.h"

#include <deque>
#include <vector>

#include "context.h"
#include "races.h"

namespace emulator {

// A Clock tells, for each queue, how many of its operations come before some point.
class Clock {
 public:
  size_t operator[](size_t queue) const { return queue < counts_.size() ? counts_[queue] : 0; }
  void raise(size_t queue, size_t count) {
    if (queue >= counts_.size()) counts_.resize(queue + 1);
    counts_[queue] = std::max(counts_[queue], count);
  }
  void join(const Clock& other) {
    for (size_t queue = 0; queue < other.counts_.size(); queue++) raise(queue, other[queue]);
  }

 private:
  std::vector<size_t> counts_;
};

struct Operation {
  Clock after;
  std::function<void()> work;
};

struct Queue {
  bool in_use = true, blocking = true;
  Clock clock;  // what its next operation comes after
  std::deque<Operation> pending;
  std::vector<Interval> finished;

  size_t length() const { return finished.size() + pending.size(); }
};

}  // namespace emulator

struct CUstream_st {
  size_t queue;
};

struct CUevent_st {
  emulator::Clock clock;
};

namespace emulator {
namespace {

constexpr size_t default_queue = 0;
constexpr size_t max_pending = 1024;  // a real launch blocks at about this depth

std::deque<Queue> queues(1);
Clock host_clock;  // what the host has waited for
Handles<CUstream_st> streams(counts.streams);
Handles<CUevent_st> events(counts.events);

size_t queue_of(CUstream stream) {
  constexpr uintptr_t legacy_stream = 1;  // another name for the default one
  return uintptr_t(stream) <= legacy_stream ? default_queue : streams[stream].queue;
}

// Returns the clock of a queue's next operation. The default stream and the blocking ones wait for each other.
Clock& next_clock(size_t index) {
  Queue& queue = queues[index];
  queue.clock.join(host_clock);
  if (queue.blocking) queue.clock.join(queues[default_queue].clock);
  if (index == default_queue)
    for (const Queue& other : queues)
      if (other.blocking) queue.clock.join(other.clock);
  return queue.clock;
}

// Returns the times of the finished operations that nothing orders before clock.
std::vector<Interval> concurrent_with(const Clock& clock) {
  std::vector<Interval> concurrent;
  for (size_t index = 0; index < queues.size(); index++) {
    const auto& finished = queues[index].finished;
    concurrent.insert(concurrent.end(), finished.begin() + clock[index], finished.end());
  }
  return concurrent;
}

void run_until(const Clock& clock);

void run_next(Queue& queue) {
  Operation& operation = queue.pending.front();
  run_until(operation.after);
  begin_operation(concurrent_with(operation.after));
  if (!sticky_error) operation.work();
  queue.finished.push_back(end_operation());
  queue.pending.pop_front();
}

// Returns a queue that has yet to reach clock, the youngest first, or null.
Queue* behind(const Clock& clock) {
  for (size_t index = queues.size(); index-- > 0;)
    if (queues[index].finished.size() < clock[index]) return &queues[index];
  return nullptr;
}

void run_until(const Clock& clock) {
  while (Queue* queue = behind(clock)) run_next(*queue);
}

void wait_for(const Clock& clock) {
  run_until(clock);
  host_clock.join(clock);
}

// Work advances by one step for each query, so that polling ends but is not answered at once.
void query(const Clock& clock) {
  if (Queue* queue = behind(clock)) {
    run_next(*queue);
    throw CUDA_ERROR_NOT_READY;
  }
  host_clock.join(clock);
}

// A destroyed stream's queue serves again once the host has waited for all of it, which keeps clocks short.
size_t vacant_queue() {
  for (size_t index = 0; index < queues.size(); index++)
    if (!queues[index].in_use && host_clock[index] == queues[index].length()) return index;
  queues.emplace_back();
  return queues.size() - 1;
}

}  // namespace

void require_stream(CUstream stream) { queue_of(stream); }

void enqueue(CUstream stream, std::function<void()> work) {
  size_t index = queue_of(stream);
  Queue& queue = queues[index];
  queue.pending.push_back({next_clock(index), std::move(work)});
  queue.clock.raise(index, queue.length());
  if (queue.pending.size() > max_pending) run_next(queue);
}

void synchronize(CUstream stream) {
  counts.waits++;
  wait_for(next_clock(queue_of(stream)));
}

void synchronize_device() {
  counts.waits++;
  for (const Queue& queue : queues) wait_for(queue.clock);
}

void destroy_streams() {
  synchronize_device();
  streams.destroy_all();
  events.destroy_all();
  queues.assign(1, Queue());
  host_clock = Clock();
}

}  // namespace emulator

using namespace emulator;

EXPORT CUresult cuCtxSynchronize() { return in_context(synchronize_device); }

EXPORT CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return in_context([&] {
    require(flags <= CU_STREAM_NON_BLOCKING);
    *stream = streams.create();
    Queue& queue = queues[(*stream)->queue = vacant_queue()];
    queue.in_use = true;
    queue.blocking = flags != CU_STREAM_NON_BLOCKING;
    queue.clock = host_clock;
  });
}

// The work that a stream still holds is carried out, but the host has not waited for it.
EXPORT CUresult cuStreamDestroy_v2(CUstream stream) {
  return in_context([&] {
    Queue& queue = queues[streams[stream].queue];
    run_until(queue.clock);
    queue.in_use = false;
    streams.destroy(stream);
  });
}

EXPORT CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  return in_context([&] {
    require_stream(stream);
    *context = require_context();
  });
}

EXPORT CUresult cuStreamSynchronize(CUstream stream) {
  return in_context([&] { synchronize(stream); });
}

EXPORT CUresult cuStreamQuery(CUstream stream) {
  return in_context([&] { query(next_clock(queue_of(stream))); });
}

EXPORT CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  return in_context([&] {
    require(flags == 0);
    queues[queue_of(stream)].clock.join(events[event].clock);
  });
}

EXPORT CUresult cuEventCreate(CUevent* event, unsigned flags) {
  constexpr unsigned blocking_sync = 1, disable_timing = 2;
  return in_context([&] {
    require(!(flags & ~(blocking_sync | disable_timing)));
    *event = events.create();
  });
}

EXPORT CUresult cuEventDestroy_v2(CUevent event) {
  return in_context([&] { events.destroy(event); });
}

EXPORT CUresult cuEventRecord(CUevent event, CUstream stream) {
  return in_context([&] { events[event].clock = next_clock(queue_of(stream)); });
}

EXPORT CUresult cuEventSynchronize(CUevent event) {
  return in_context([&] {
    counts.waits++;
    wait_for(events[event].clock);
  });
}

EXPORT CUresult cuEventQuery(CUevent event) {
  return in_context([&] { query(events[event].clock); });
}
