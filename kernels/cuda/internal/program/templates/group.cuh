// What sorted keys and offsets say about each other.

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
