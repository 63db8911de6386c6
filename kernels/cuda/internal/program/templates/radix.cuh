// A stable radix sort, a digit at a time from the lowest. A block ranks a tile of elements that its threads hold, and
// puts them in order in shared memory, so that neighbouring threads then write to neighbouring places.
//
// A line that fits a tile never leaves its block. A longer one is cut into stretches of whole tiles, and each pass
// takes three launches: count the digits of each stretch, turn the counts into starting places, and move the elements.

static_assert(kDigits == kBlockThreads, "each thread looks after a digit");

template <class Bits, class Index> struct Tile {
  static constexpr int kRounds = kRadixThreadBytes / (sizeof(Bits) + sizeof(Index)), kLength = kRounds * kBlockThreads;

  Bits values[kLength];
  Index positions[kLength];
  int counts[kBlockWarps][kDigits];
};

// Run is where the elements with one digit lie in a sorted tile.
struct Run {
  int start, count;
};

// lanes_with returns those of some lanes whose digit is this lane's. A vote for each bit is faster than one match.
DEVICE u32 lanes_with(int digit, u32 lanes) {
#pragma unroll
  for (int bit = 1; bit < kDigits; bit *= 2) lanes &= __ballot_sync(kWholeWarp, digit & bit) ^ (digit & bit ? 0 : kWholeWarp);
  return lanes;
}

// sort_tile sorts the elements that load(i, value, position) gives by one digit, and returns the run of the thread's own.
// Each warp ranks consecutive elements, 32 in a round.
template <class Bits, class Index, class Load> DEVICE Run sort_tile(const Selection<Bits>& s, Tile<Bits, Index>& tile, int count, int shift, Load load) {
  constexpr int most = Tile<Bits, Index>::kRounds;
  const int warp = threadIdx.x / kWarpThreads, lane = threadIdx.x % kWarpThreads;
  const int rounds = (count + kBlockThreads - 1) / kBlockThreads, first = warp * rounds * kWarpThreads + lane;
  const int end = least(count, first - lane + rounds * kWarpThreads);
  Bits values[most];
  Index positions[most];
  int ranks[most];  // among the warp's elements with that digit, above the digit itself
#pragma unroll
  for (int r = 0; r < most; r++) load(least(first + r * kWarpThreads, count - 1), values[r], positions[r]);

  int* counts = tile.counts[warp];
  for (int digit = lane; digit < kDigits; digit += kWarpThreads) counts[digit] = 0;
#pragma unroll
  for (int r = 0; r < most; r++) {
    if (r >= rounds) continue;
    const bool exists = first + r * kWarpThreads < end;
    const int digit = s.digit(values[r], shift);
    const u32 peers = lanes_with(digit, __ballot_sync(kWholeWarp, exists));
    __syncwarp();
    const int rank = counts[digit] + __popc(peers & lanes_before());
    __syncwarp();
    if (peers >> lane == 1) counts[digit] = rank + 1;
    ranks[r] = rank << kDigitBits | digit;
  }

  __syncthreads();
  Run run{0, 0};
  for (int w = 0; w < kBlockWarps; w++) run.count += tile.counts[w][threadIdx.x];
  run.start = block_exclusive_sum(run.count);
  for (int w = 0, start = run.start; w < kBlockWarps; w++) {
    const int own = tile.counts[w][threadIdx.x];
    tile.counts[w][threadIdx.x] = start;
    start += own;
  }
  __syncthreads();
#pragma unroll
  for (int r = 0; r < most; r++) {
    if (first + r * kWarpThreads >= end) continue;
    const int place = counts[ranks[r] & (kDigits - 1)] + (ranks[r] >> kDigitBits);
    tile.values[place] = values[r];
    tile.positions[place] = positions[r];
  }
  __syncthreads();
  return run;
}

template <class Bits> DEVICE void sort_lines_in_tiles(const Selection<Bits>& s, int key_bits) {
  __shared__ Tile<Bits, int> tile;
  for (i64 i = blockIdx.x; i < s.lines; i += gridDim.x) {
    const Line line = s.line(i);
    const int count = int(line.length);
    __syncthreads();
#pragma unroll 4
    for (int j = threadIdx.x; j < count; j += kBlockThreads) tile.values[j] = s.value(line.start + j), tile.positions[j] = j;
    __syncthreads();
#pragma unroll 1
    for (int shift = 0; shift < key_bits && count > 1; shift += kDigitBits) {
      sort_tile(s, tile, count, shift, [&](int j, Bits& value, int& position) { value = tile.values[j], position = tile.positions[j]; });
    }
#pragma unroll 1
    for (int j = threadIdx.x; j < count && j < s.k; j += kBlockThreads) s.put(i * s.out_lead + j, tile.values[j], s.position(line, tile.positions[j]));
    s.pad(i, count);
  }
}

struct Pass {
  i64* counts;    // for each line, a row of digits for each stretch; then, unless there is only one, a row of totals
  i64 stretches;  // in a line
  i64 stretch_length;
  int shift;

  DEVICE i64* row(i64 line, i64 stretch) const { return counts + (line * (stretches + (stretches > 1)) + stretch) * kDigits; }
  DEVICE i64* totals(i64 line) const { return row(line, stretches > 1 ? stretches : 0); }

  // for_each_stretch has a block call body(line, stretch, begin, end).
  template <class Bits, class Body> DEVICE void for_each_stretch(const Selection<Bits>& s, Body body) const {
    for (i64 task = blockIdx.x; task < s.lines * stretches; task += gridDim.x) {
      const i64 line = task / stretches, stretch = task % stretches;
      body(line, stretch, stretch * stretch_length, least((stretch + 1) * stretch_length, s.line(line).length));
    }
  }
};

template <class Bits> DEVICE void count_digits(const Selection<Bits>& s, const Pass& pass) {
  __shared__ u32 counts[kDigits];
  pass.for_each_stretch(s, [&](i64 line, i64 stretch, i64 begin, i64 end) {
    const i64 start = s.line(line).start;
    counts[threadIdx.x] = 0;
    __syncthreads();
#pragma unroll 1
    for (i64 j = begin + threadIdx.x; j < end; j += kBatch * kBlockThreads) {
      Bits values[kBatch];
#pragma unroll
      for (int i = 0; i < kBatch; i++) values[i] = s.value(start + least(j + i * kBlockThreads, end - 1));
#pragma unroll
      for (int i = 0; i < kBatch; i++) atomicAdd(&counts[s.digit(values[i], pass.shift)], u32(j + i * kBlockThreads < end));
    }
    __syncthreads();
    pass.row(line, stretch)[threadIdx.x] = counts[threadIdx.x];
  });
}

template <class Bits> DEVICE void sum_counts(const Selection<Bits>& s, const Pass& pass) {
  for_each_warp(s.lines * kDigits, [&](i64 task, int lane) {
    const i64 line = task / kDigits, digit = task % kDigits;
    i64 total = 0;
    for (i64 stretch = lane; stretch - lane < pass.stretches; stretch += kWarpThreads) {
      const i64 start = exclusive_sum(stretch < pass.stretches ? pass.row(line, stretch)[digit] : i64(0), total);
      if (stretch < pass.stretches) pass.row(line, stretch)[digit] = start;
    }
    if (lane == 0) pass.totals(line)[digit] = total;
  });
}

template <class Index, class Bits> DEVICE void move_by_digit(const Selection<Bits>& s, const Pass& pass) {
  __shared__ Tile<Bits, Index> tile;
  __shared__ i64 moves[kDigits];  // from a place in the tile to that in the line
  pass.for_each_stretch(s, [&](i64 i, i64 stretch, i64 begin, i64 end) {
    const Line line = s.line(i);
    i64 next = block_exclusive_sum(pass.totals(i)[threadIdx.x]) + (stretch > 0 ? pass.row(i, stretch)[threadIdx.x] : 0);
#pragma unroll 1
    for (; begin < end; begin += tile.kLength) {
      const int count = int(least(end - begin, i64(tile.kLength)));
      const Run run = sort_tile(s, tile, count, pass.shift, [&](int j, Bits& value, Index& position) {
        value = s.value(line.start + begin + j);
        position = s.labels ? static_cast<Index*>(s.labels)[line.start + begin + j] : Index(line.first + begin + j);
      });
      moves[threadIdx.x] = next - run.start;
      next += run.count;
      __syncthreads();
#pragma unroll 1
      for (int j = threadIdx.x; j < count; j += kBlockThreads) {
        const i64 place = moves[s.digit(tile.values[j], pass.shift)] + j;
        if (place < s.k) s.put(i * s.out_lead + place, tile.values[j], tile.positions[j]);
      }
    }
    if (stretch == 0) s.pad(i, line.length);
  });
}
