// Counts the 32-byte sectors of device memory that kernels touch, while the switch TRAFFIC is on.
#pragma once

#include "races.h"

namespace emulator {

void begin_traffic();
void note_traffic(uintptr_t address, Use use);

// Ends one instruction of a warp, which requests each of its sectors once.
void end_request();

// Ends a block. It moves each sector once in each direction, as if it had a perfect cache to itself.
void end_block_traffic();

}  // namespace emulator
