// Selecting the first k elements of long lines, without sorting them.
//
// For a small k a warp reads its piece once. It queues the elements that sort before the kth so far, and thins
// the queue when that is full. For a large k it reads the piece once for each digit.

template <class Bits, class Index> struct Entry {
  Bits key;
  Index at;
};

// take_least has a warp call take(place, entry) for the k of some entries that sort first, in the order in which they
// stand. It finds the key of the last of them a digit at a time, from the highest, and returns that.
template <class Bits, class Index, class Read, class Take> DEVICE Bits take_least(Unsigned<Index>* counts, Index count, i64 k, Read read, Take take) {
  constexpr int top = 8 * sizeof(Bits) - kDigitBits;
  const int lane = threadIdx.x % kWarpThreads;
  Bits last = ~Bits(0);
  Index ties = Index(least(k, i64(count)));  // how many entries with the key last are taken
#pragma unroll 1
  for (int shift = top; shift >= 0 && count > k; shift -= kDigitBits) {
    for (int digit = lane; digit < kDigits; digit += kWarpThreads) counts[digit] = 0;
    __syncwarp();
#pragma unroll 1
    for (Index j = lane; j < count; j += kWarpThreads) {
      const Bits key = read(j).key;
      if ((key ^ last) >> shift >> kDigitBits == 0) atomicAdd(&counts[key >> shift & (kDigits - 1)], Unsigned<Index>(1));
    }
    __syncwarp();
    Index total = 0;
#pragma unroll 1
    for (int digits = 0;; digits += kWarpThreads) {
      const Index own = counts[digits + lane], before = exclusive_sum(own, total);
      if (total < ties) continue;
      const int found = __popc(__ballot_sync(kWholeWarp, before + own < ties));
      ties -= __shfl_sync(kWholeWarp, before, found);
      last ^= Bits(kDigits - 1 - digits - found) << shift;
      break;
    }
    __syncwarp();
  }
#pragma unroll 1
  for (Index j = lane, place = 0; j - lane < count; j += kWarpThreads) {
    const auto entry = read(least(j, count - 1));
    const u32 tied = __ballot_sync(kWholeWarp, j < count && entry.key == last);
    const bool taken = j < count && (entry.key < last || (entry.key == last && __popc(tied & lanes_before()) < ties));
    const u32 all_taken = __ballot_sync(kWholeWarp, taken);
    __syncwarp();  // take may overwrite what has been read
    if (taken) take(place + __popc(all_taken & lanes_before()), entry);
    place += __popc(all_taken);
    ties -= __popc(tied);
  }
  __syncwarp();
  return last;
}

// narrow_lines cuts each line into pieces, and writes the k elements of each that sort first, in the order in which they stand.
template <class Index, class Bits> DEVICE void narrow_lines(const Selection<Bits>& s, i64 pieces, i64 piece_length) {
  using Queued = Entry<Bits, Index>;
  constexpr int room = kQueueBytes / sizeof(Queued), step = kBatch * kWarpThreads;
  __shared__ Unsigned<Index> all_counts[kBlockWarps][kDigits];
  __shared__ Queued queues[kBlockWarps][room];
  Unsigned<Index>* counts = all_counts[threadIdx.x / kWarpThreads];
  Queued* queue = queues[threadIdx.x / kWarpThreads];

  for_each_warp(s.lines * pieces, [&](i64 piece, int lane) {
    const Line line = s.line(piece / pieces);
    const i64 begin = piece % pieces * piece_length, first_place = piece / pieces * s.out_lead + piece % pieces * s.k;
    const Index count = Index(least(piece_length, line.length - begin));
    const auto from_line = [&](Index j) { return Queued{s.key(s.value(line.start + begin + j)), j}; };
    const auto from_queue = [&](Index j) { return queue[j]; };
    const auto to_queue = [&](Index place, Queued entry) { queue[place] = entry; };
    const auto to_output = [&](Index place, Queued entry) { s.write(first_place + place, line, begin + entry.at); };
    if (s.k + step + kWarpThreads > room) {
      take_least<Bits>(counts, count, s.k, from_line, to_output);
      return;
    }

    Index queued = 0;
    bool bounded = false;
    Bits bound = 0;
#pragma unroll 1
    for (Index j = lane; j - lane < count; j += step) {
      Queued entries[kBatch];
#pragma unroll
      for (int i = 0; i < kBatch; i++) entries[i] = from_line(least(j + i * kWarpThreads, count - 1));
      if (queued + step > room) {
        __syncwarp();
        bound = take_least<Bits>(counts, queued, s.k, from_queue, to_queue);
        bounded = true, queued = Index(s.k);
      }
#pragma unroll
      for (int i = 0; i < kBatch; i++) {
        const bool passes = j + i * kWarpThreads < count && (!bounded || entries[i].key < bound);
        const u32 passing = __ballot_sync(kWholeWarp, passes);
        if (passes) queue[queued + __popc(passing & lanes_before())] = entries[i];
        queued += __popc(passing);
      }
    }
    __syncwarp();
    take_least<Bits>(counts, queued, s.k, from_queue, to_output);
  });
}
