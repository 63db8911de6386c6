#include "traffic.h"

#include <algorithm>

#include "context.h"

namespace emulator {
namespace {

constexpr uintptr_t sector_bytes = 32;

bool counting_traffic;
std::vector<uintptr_t> in_request, in_block;  // twice the number of a sector, plus 1 for a write

size_t keep_distinct(std::vector<uintptr_t>& sectors) {
  std::sort(sectors.begin(), sectors.end());
  sectors.erase(std::unique(sectors.begin(), sectors.end()), sectors.end());
  return sectors.size();
}

}  // namespace

void begin_traffic() { counting_traffic = setting("TRAFFIC", 0); }

void note_traffic(uintptr_t address, Use use) {
  if (counting_traffic) in_request.push_back(address / sector_bytes * 2 + (use != Use::read));
}

void end_request() {
  if (in_request.empty()) return;
  counts.requested += keep_distinct(in_request);
  in_block.insert(in_block.end(), in_request.begin(), in_request.end());
  in_request.clear();
}

void end_block_traffic() {
  counts.sectors += keep_distinct(in_block);
  in_block.clear();
  in_request.clear();
}

}  // namespace emulator
