// Sorting lines, and selecting their first elements. Bits is the unsigned type that is as wide as a value.
//
// Short lines are sorted in shared memory, and long ones by the radix sort of group.cuh. If only the first few
// are wanted, narrow_lines first drops the others.

// Positions is a vector of 32 or 64 bits, or null.
struct Positions {
  void* data;
  int wide;

  DEVICE i64 get(i64 i) const { return wide ? static_cast<i64*>(data)[i] : static_cast<i32*>(data)[i]; }
  DEVICE void set(i64 i, i64 position) const {
    if (!data) return;
    if (wide) static_cast<i64*>(data)[i] = position;
    else static_cast<i32*>(data)[i] = i32(position);
  }
};

// Line is the elements from in[start] on. Without labels, their positions count from first.
struct Line {
  i64 start, length, first;
};

// Selection is device.Selection with its device.Coding.
template <class Bits> struct Selection {
  const Bits* in;
  void* labels;
  const i64* offsets;
  Bits* values;
  void* positions;
  i64 lines, length, k, in_lead, out_lead, first;
  int wide;
  u64 flip, infinity;

  DEVICE Bits key(i64 i) const {
    constexpr Bits sign = ~(~Bits(0) >> 1);
    const Bits value = in[i] ^ Bits(flip), magnitude = value & ~sign;
    if (!infinity) return value;
    if (magnitude > infinity) return sign + Bits(infinity) + 1;
    return value & sign ? sign - magnitude : sign + magnitude;
  }

  // Segments that have been narrowed have labels. They lie side by side, and the offsets give only their lengths.
  DEVICE Line line(i64 i) const {
    if (!offsets) return {i * in_lead, length, first};
    const i64 start = offsets[i], end = offsets[i + 1];
    if (start < 0 || end < start || (!labels && end > length)) return {0, 0, 0};
    return labels ? Line{i * in_lead, least(end - start, length), 0} : Line{start, end - start, start};
  }

  // write stores element j of a line, or the padding if it has none such.
  DEVICE void write(i64 place, const Line& from, i64 j) const {
    const bool real = j < from.length;
    if (values) values[place] = real ? in[from.start + j] : 0;
    if (positions) Positions{positions, wide}.set(place, !real ? -1 : labels ? Positions{labels, wide}.get(from.start + j) : from.first + j);
  }
};

// sort_short_lines is a bitonic sort of keys with their places, which break ties. A line is padded to 2^bits,
// and a block takes as many as fill its tile.
template <class Bits> DEVICE void sort_short_lines(const Selection<Bits>& s, int bits) {
  __shared__ Bits keys[kSortTile];
  __shared__ u32 places[kSortTile];
  const int padded = 1 << bits, tile_lines = kSortTile >> bits;
  for (i64 first = i64(blockIdx.x) * tile_lines; first < s.lines; first += i64(gridDim.x) * tile_lines) {
    const int lines = int(least(i64(tile_lines), s.lines - first)), count = lines << bits;
    for (int i = threadIdx.x; i < count; i += kBlockThreads) {
      const Line line = s.line(first + (i >> bits));
      const int j = i & (padded - 1);
      keys[i] = j < line.length ? s.key(line.start + j) : ~Bits(0);
      places[i] = j;
    }
    __syncthreads();
    for (int run = 2; run <= padded; run *= 2) {
      for (int distance = run / 2; distance > 0; distance /= 2) {
        for (int pair = threadIdx.x; pair < count / 2; pair += kBlockThreads) {
          const int a = 2 * pair - (pair & (distance - 1)), b = a ^ (distance == run / 2 ? run - 1 : distance);
          const Bits key_a = keys[a], key_b = keys[b];
          const u32 place_a = places[a], place_b = places[b];
          if (key_b < key_a || (key_b == key_a && place_b < place_a)) {
            keys[a] = key_b, keys[b] = key_a;
            places[a] = place_b, places[b] = place_a;
          }
        }
        __syncthreads();
      }
    }
    for (i64 i = threadIdx.x; i < lines * s.k; i += kBlockThreads) {
      const i64 line = i / s.k, j = i % s.k;
      s.write((first + line) * s.out_lead + j, s.line(first + line), j < padded ? places[(line << bits) + j] : j);
    }
    __syncthreads();
  }
}

// narrow_lines cuts each line into pieces, and writes the k elements of each that sort first, in the order in
// which they stand. A warp finds the key of the last of them a digit at a time, from the highest.
template <class Bits> DEVICE void narrow_lines(const Selection<Bits>& s, i64 pieces, i64 piece_length) {
  __shared__ u64 shared[kBlockWarps][kDigits];
  u64* counts = shared[threadIdx.x / kWarpThreads];
  for_each_warp(s.lines * pieces, [&](i64 piece, int lane) {
    const Line line = s.line(piece / pieces);
    const i64 begin = piece % pieces * piece_length, end = least(begin + piece_length, line.length);
    Bits last = ~Bits(0);
    i64 ties = s.k;  // how many elements with the key last are taken
    for (int shift = 8 * sizeof(Bits) - kDigitBits; shift >= 0 && end - begin > s.k; shift -= kDigitBits) {
      for (int digit = lane; digit < kDigits; digit += kWarpThreads) counts[digit] = 0;
      __syncwarp();
      for (i64 j = begin + lane; j < end; j += kWarpThreads) {
        const Bits key = s.key(line.start + j);
        if ((key ^ last) >> shift >> kDigitBits == 0 || shift == 8 * sizeof(Bits) - kDigitBits) atomicAdd(&counts[key >> shift & (kDigits - 1)], u64(1));
      }
      __syncwarp();
      i64 total = 0;
      for (int digits = 0;; digits += kWarpThreads) {
        const i64 count = counts[digits + lane], before = exclusive_sum(count, total);
        if (total < ties) continue;
        const int found = __popc(__ballot_sync(kWholeWarp, before + count < ties));
        ties -= __shfl_sync(kWholeWarp, before, found);
        last ^= Bits(kDigits - 1 - digits - found) << shift;
        break;
      }
      __syncwarp();
    }
    i64 place = piece / pieces * s.out_lead + piece % pieces * s.k;
    const u32 earlier = (1u << lane) - 1;
    for (i64 j = begin + lane; j - lane < end; j += kWarpThreads) {
      const Bits key = j < end ? s.key(line.start + j) : 0;
      const u32 tied = __ballot_sync(kWholeWarp, j < end && key == last);
      const bool taken = j < end && (key < last || (key == last && __popc(tied & earlier) < ties));
      const u32 all_taken = __ballot_sync(kWholeWarp, taken);
      if (taken) s.write(place + __popc(all_taken & earlier), line, j);
      place += __popc(all_taken);
      ties -= __popc(tied);
    }
  });
}

// make_keys pads each line to the full length with keys that sort last.
template <class Bits> DEVICE void make_keys(const Selection<Bits>& s, Bits* keys, Bits last_key) {
  for (i64 i = first_thread(); i < s.lines * s.length; i += thread_count()) {
    const Line line = s.line(i / s.length);
    keys[i] = i % s.length < line.length ? s.key(line.start + i % s.length) : last_key;
  }
}

template <class Index> DEVICE void find_lines(Index* lines, const Index* order, i64 count, i64 length) {
  for (i64 i = first_thread(); i < count; i += thread_count()) lines[i] = Index(order[i] / length);
}

template <class Bits, class Index> DEVICE void write_in_order(const Selection<Bits>& s, const Index* order) {
  for (i64 i = first_thread(); i < s.lines * s.k; i += thread_count()) {
    const i64 line = i / s.k, j = i % s.k;
    s.write(line * s.out_lead + j, s.line(line), j < s.length ? order[line * s.length + j] - line * s.length : j);
  }
}
