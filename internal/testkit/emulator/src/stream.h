// Streams run their work as late as the rules allow: when the host waits for it, or for work that depends on it.
// So a wait that is missing reads stale data, and the race detector names it.
#pragma once

#include <functional>

#include "api.h"

namespace emulator {

void require_stream(CUstream stream);

// Queues work behind all that the stream has been told to wait for.
void enqueue(CUstream stream, std::function<void()> work);

// Makes the host wait for a stream, or for all of them.
void synchronize(CUstream stream);
void synchronize_device();

void destroy_streams();

}  // namespace emulator
