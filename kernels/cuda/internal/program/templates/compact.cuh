// Compaction: each warp counts the flags of a tile, one warp turns the counts into starting places,
// and each warp then lists the positions of its tile there.

template <class Index> struct Flags {
  const u8* flags;
  i64 count;
  Index* positions;
  i64 room;   // in positions
  i64* sums;  // the number of all flags that are set; then a word for each tile

  DEVICE i64 tiles() const { return ceil_div(count, kTileKeys); }
  DEVICE i64 end_of(i64 tile) const { return least((tile + 1) * kTileKeys, count); }
};

template <class Index> DEVICE void count_flags(const Flags<Index>& f) {
  for_each_warp(f.tiles(), [&](i64 tile, int lane) {
    int own = 0, total = 0;
    for (i64 i = tile * kTileKeys + lane; i < f.end_of(tile); i += kWarpThreads) own += f.flags[i];
    exclusive_sum(own, total);
    if (lane == 0) f.sums[1 + tile] = total;
  });
}

template <class Index> DEVICE void sum_flags(const Flags<Index>& f) {
  for_each_warp(1, [&](i64, int lane) {
    i64 total = 0;
    for (i64 tile = lane; tile - lane < f.tiles(); tile += kWarpThreads) {
      const i64 start = exclusive_sum(tile < f.tiles() ? f.sums[1 + tile] : i64(0), total);
      if (tile < f.tiles()) f.sums[1 + tile] = start;
    }
    if (lane == 0) f.sums[0] = total;
  });
}

template <class Index> DEVICE void list_flags(const Flags<Index>& f) {
  for_each_warp(f.tiles(), [&](i64 tile, int lane) {
    const i64 start = f.sums[1 + tile], end = f.end_of(tile);
    int listed = 0;
    for (i64 i = tile * kTileKeys + lane; i - lane < end; i += kWarpThreads) {
      const int set = i < end ? f.flags[i] : 0;
      const i64 place = start + exclusive_sum(set, listed);
      if (set && place < f.room) f.positions[place] = Index(i);
    }
  });
}
