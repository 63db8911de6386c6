// A scan: some lanes of a warp share each line, and take a row each at a time.

struct Running {
  i64 length;
  int lane_bits;  // of the number of lanes that share a line
};

template <class Formula, class Items> DEVICE void scan_lines(const Formula& f, const Items& items, const Running& g) {
  using Acc = typename Formula::Acc;
  const int lanes = 1 << g.lane_bits, lane = threadIdx.x & (lanes - 1);
  // All threads of a block take the same steps, since a shuffle needs its whole warp.
  for (i64 first = (first_thread() - threadIdx.x) >> g.lane_bits; first < items.count; first += thread_count() >> g.lane_bits) {
    const i64 item = first + (threadIdx.x >> g.lane_bits);
    const auto point = items[item < items.count ? item : 0];
    Acc earlier = f.identity();
    for (i64 row = lane; row - lane < g.length; row += lanes) {
      const bool exists = item < items.count && row < g.length;
      Pack<Acc, 1> own{{f.identity()}};
      if (exists) f.accumulate(own, point, row, point.span);
      Acc before = f.identity(), total = own[0];  // within a group of lanes, which doubles
      for (int distance = 1; distance < lanes; distance *= 2) {
        const Acc other = total.exchanged(distance);
        if (lane & distance) before = f.combine(other, before);
        total = lane & distance ? f.combine(other, total) : f.combine(total, other);
      }
      own[0] = f.combine(earlier, Formula::kExclusive ? before : f.combine(before, own[0]));
      if (exists) f.store(point, row, own);
      earlier = f.combine(earlier, total);
    }
  }
}
