// A map: each thread computes and stores one Pack at a time.

template <class Formula, class Items> DEVICE void map(const Formula& f, const Items& items) {
  for (i64 item = first_thread(); item < items.count; item += thread_count()) {
    const auto point = items[item];
    if (f.needed(point)) f.store(point);
  }
}
