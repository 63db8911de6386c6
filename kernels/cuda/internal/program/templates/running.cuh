// A scan: some lanes of a warp share each line, and each takes a Pack of its rows at a time.

struct Running {
  i64 length;
  int lane_bits;  // of the number of lanes that share a line
};

template <class Formula, class Items> DEVICE void scan_lines(const Formula& f, const Items& items, const Running& g) {
  using Acc = typename Formula::Acc;
  constexpr int pack = Formula::kPack;
  const int lanes = 1 << g.lane_bits, lane = threadIdx.x & (lanes - 1);
  // All threads of a block take the same steps, since a shuffle needs its whole warp.
  for (i64 first = (first_thread() - threadIdx.x) >> g.lane_bits; first < items.count; first += thread_count() >> g.lane_bits) {
    const i64 item = first + (threadIdx.x >> g.lane_bits);
    const auto point = items[item < items.count ? item : 0];
    Acc earlier = f.identity();
    for (i64 row = lane * pack; row - lane * pack < g.length; row += lanes * pack) {
      const bool exists = item < items.count && row < g.length;
      const Span span = span_of<pack>(g.length - row, items.aligned);
      auto own = identities<pack>(f);
      if (exists) f.accumulate(own, point, row, span);
#pragma unroll
      for (int i = 1; i < pack; i++) own[i] = f.combine(own[i - 1], own[i]);
      Acc before = f.identity(), total = own[pack - 1];  // within a group of lanes, which doubles
      for (int distance = 1; distance < lanes; distance *= 2) {
        const Acc other = total.exchanged(distance);
        if (lane & distance) before = f.combine(other, before);
        total = lane & distance ? f.combine(other, total) : f.combine(total, other);
      }
#pragma unroll
      for (int i = pack - 1; i >= 0; i--) {
        const int last = i - Formula::kExclusive;
        own[i] = f.combine(earlier, last < 0 ? before : f.combine(before, own[last]));
      }
      if (exists) f.store(point, row, span, own);
      earlier = f.combine(earlier, total);
    }
  }
}
