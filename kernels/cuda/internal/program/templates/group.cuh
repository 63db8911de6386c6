// Grouping by key: a stable radix sort, a digit at a time from the lowest.
//
// Each warp owns a tile of consecutive keys. A pass counts the digits of each tile, turns the counts
// into starting places, and has each warp move its keys there in order.

constexpr int kDigits = 1 << kDigitBits;
constexpr int kBlockWarps = kBlockThreads / kWarpThreads;

template <class Key, class Index> struct Pass {
  const Key* keys;
  const Index* positions;  // null in the first pass, where a key's position is its own
  Key* sorted_keys;
  Index* sorted_positions;
  Index* starts;  // for each digit, one for each tile; then the total of each digit
  i64 count;
  u64 last_key;
  int shift;

  DEVICE i64 tiles() const { return ceil_div(count, kTileKeys); }
  DEVICE Index* totals() const { return starts + kDigits * tiles(); }
  DEVICE Key key(i64 i) const { return u64(keys[i]) <= last_key ? keys[i] : 0; }
  DEVICE int digit(Key key) const { return int(key >> shift) & (kDigits - 1); }
};

template <class Body> DEVICE void for_each_warp(i64 count, Body body) {
  for (i64 i = first_thread() / kWarpThreads; i < count; i += thread_count() / kWarpThreads) body(i, int(threadIdx.x % kWarpThreads));
}

template <class Key, class Index> DEVICE void count_digits(const Pass<Key, Index>& pass) {
  __shared__ u32 shared[kBlockWarps][kDigits];
  u32* counts = shared[threadIdx.x / kWarpThreads];
  for_each_warp(pass.tiles(), [&](i64 tile, int lane) {
    for (int digit = lane; digit < kDigits; digit += kWarpThreads) counts[digit] = 0;
    __syncwarp();
    const i64 end = least((tile + 1) * kTileKeys, pass.count);
    for (i64 i = tile * kTileKeys + lane; i < end; i += kWarpThreads) atomicAdd(&counts[pass.digit(pass.key(i))], 1u);
    __syncwarp();
    for (int digit = lane; digit < kDigits; digit += kWarpThreads) pass.starts[digit * pass.tiles() + tile] = counts[digit];
  });
}

template <class Key, class Index> DEVICE void sum_counts(const Pass<Key, Index>& pass) {
  for_each_warp(kDigits, [&](i64 digit, int lane) {
    Index* starts = pass.starts + digit * pass.tiles();
    Index total = 0;
    for (i64 tile = lane; tile - lane < pass.tiles(); tile += kWarpThreads) {
      const Index start = exclusive_sum(tile < pass.tiles() ? starts[tile] : Index(0), total);
      if (tile < pass.tiles()) starts[tile] = start;
    }
    if (lane == 0) pass.totals()[digit] = total;
  });
}

template <class Key, class Index> DEVICE void move_keys(const Pass<Key, Index>& pass) {
  __shared__ Index shared[kBlockWarps][kDigits];
  Index* next = shared[threadIdx.x / kWarpThreads];
  for_each_warp(pass.tiles(), [&](i64 tile, int lane) {
    Index smaller = 0;
    for (int digit = lane; digit < kDigits; digit += kWarpThreads) {
      next[digit] = exclusive_sum(pass.totals()[digit], smaller) + pass.starts[digit * pass.tiles() + tile];
    }
    __syncwarp();
    const i64 end = least((tile + 1) * kTileKeys, pass.count);
    for (i64 i = tile * kTileKeys + lane; i - lane < end; i += kWarpThreads) {
      const Key key = i < end ? pass.key(i) : 0;
      const int digit = i < end ? pass.digit(key) : -1;
      const u32 peers = __match_any_sync(kWholeWarp, digit);
      const int rank = __popc(peers & ((1u << lane) - 1));
      if (i < end) {
        pass.sorted_keys[next[digit] + rank] = key;
        pass.sorted_positions[next[digit] + rank] = pass.positions ? pass.positions[i] : Index(i);
      }
      __syncwarp();
      if (i < end && rank == 0) next[digit] += __popc(peers);
      __syncwarp();
    }
  });
}

template <class Key, class Index> DEVICE void find_offsets(Index* offsets, i64 key_values, const Key* sorted_keys, i64 count) {
  for (i64 key = first_thread(); key <= key_values; key += thread_count()) offsets[key] = Index(first_at_least(sorted_keys, count, key));
}

// find_runs writes, for each position, the first from there on at which a run of equal keys starts, or else count.
template <class Key, class Index> DEVICE void find_runs(Index* offsets, const Key* sorted_keys, i64 count) {
  for (i64 i = first_thread(); i <= count; i += thread_count()) {
    const bool inside = i > 0 && i < count && sorted_keys[i] == sorted_keys[i - 1];
    offsets[i] = Index(inside ? i + first_at_least(sorted_keys + i, count - i, i64(sorted_keys[i]) + 1) : i);
  }
}

template <class ID, class Offset> DEVICE void find_segments(ID* ids, i64 rows, const Offset* offsets, i64 segments) {
  for (i64 row = first_thread(); row < rows; row += thread_count()) ids[row] = ID(segment_of(offsets, segments, row));
}
