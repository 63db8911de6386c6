// A reduction over segments. A team has a lane for each item of a row, however many those are, so teams lie
// back to back and may straddle warps. Where a row has very few items, neighbouring lanes share the rows too.
//
// No team reads more than a chunk of rows. A longer segment is a tree of pieces, counted from its own start:
// chunks at level 1, and kFanIn of those at level 2. Each window of a piece's length holds the start of at most
// one piece that is not a segment's first, so windows number the partial results without the host knowing any
// offset. Launches go from level 1 upwards, and then to the top: the segments themselves.
//
// A unit is the piece that starts in a window or, at the top, a segment. A block takes a group of consecutive
// units and sorts them by length, so that the teams of a warp finish together. No result depends on that order.

constexpr int kFanIn = 1 << kFanInBits;

struct Segments {
  i64 count;
  i64 length;  // the bound on the offsets
  i64 units;
  i64 tasks;  // one for each tile of each group
  Divisor tiles;
  Divisor tile_items;
  int group_units;
  int row_bits;  // 2^row_bits lanes share an item
  int chunk_bits;
  int level;
  bool top;
  u64 partials;  // the windows of level 1, then those of level 2

  // A piece of some level has 2^bits rows.
  DEVICE int bits(int level) const { return chunk_bits + kFanInBits * (level - 1); }
};

struct Unit {
  i64 first, end;
  bool exists;
};

// Group is the shared memory of a block.
struct Group {
  static constexpr int kBuckets = kWarpThreads;

  i64 segment[kGroupUnits];
  u16 order[kGroupUnits];  // the units that exist, longest first
  i8 bucket[kGroupUnits];
  int next[kBuckets];  // where each bucket goes on in order
  int claimed;         // the lanes' worth of work that warps have taken

  DEVICE int size() const { return next[kBuckets - 1]; }
};

template <class Formula, class Items> struct SegmentReduction {
  using Result = Pack<typename Formula::Acc, Formula::kPack>;
  using Point = typename Formula::At;

  const Formula& f;
  const Items& items;
  const Segments& s;
  int chunk = 1 << s.chunk_bits, row_lanes = 1 << s.row_bits, my_row = threadIdx.x & (row_lanes - 1);

  // add_batches loads the indices and weights of the next batch while it adds this one. A batch has no branch,
  // so that its loads are in flight together: past the last row it repeats that, and drops the result.
  template <int Batch> DEVICE void add_batches(Result& acc, const Point& point, Span span, i64 first, int last) const {
    using Staged = Pack<typename Formula::Staged, Batch>;
    const auto stage = [&](int start) {
      Staged staged;
#pragma unroll
      for (int i = 0; i < Batch; i++) staged[i] = f.stage(point, first + least(start + i * row_lanes, last));
      return staged;
    };
    Staged next = stage(my_row);
#pragma unroll 1
    for (int start = my_row; start <= last; start += Batch * row_lanes) {
      const Staged staged = next;
      // Without the condition, the compiler moves these loads to where they are used.
      if (start + Batch * row_lanes <= last) next = stage(start + Batch * row_lanes);
#pragma unroll
      for (int i = 0; i < Batch; i++) {
        const int row = start + i * row_lanes;
        Result sum = acc;
        f.accumulate(sum, point, first + least(row, last), span, staged[i]);
        if (i == 0 || row <= last) acc = sum;
      }
    }
  }

  // add_chunk adds the first chunk of the rows, in one order whichever way it takes.
  DEVICE void add_chunk(Result& acc, const Point& point, i64 first, i64 end) const {
    constexpr int pack = Formula::kPack, batch = Formula::kBatch;
    const int last = int(least(end - first, i64(chunk))) - 1;
    if (last < my_row) return;
    if constexpr (pack == 1 || batch == 1) add_batches<batch>(acc, point, point.span, first, last);
    else if (point.span.whole) add_batches<batch>(acc, point, Span{pack, true}, first, last);
    else add_batches<batch / 2>(acc, point, Span{point.span.count, false}, first, last);
  }

  // add_blocks keeps the error small where nothing bounds the rows, so that there are no windows.
  template <int Level> DEVICE void add_blocks(Result& acc, const Point& point, i64 first, i64 end) const {
    if constexpr (Level == 0) {
      add_chunk(acc, point, first, end);
    } else {
      for (const i64 step = i64(1) << s.bits(Level); first < end; first += step) {
        Result block = identities<Formula::kPack>(f);
        add_blocks<Level - 1>(block, point, first, least(first + step, end));
        merge(f, acc, block);
      }
    }
  }

  DEVICE Result* partial(int level, i64 window, i64 item) const {
#pragma unroll 1
    for (int below = 1; below < level; below++) window += (s.length >> s.bits(below)) + 1;
    return reinterpret_cast<Result*>(s.partials) + window * items.count + item;
  }

  // add_pieces adds what follows the first chunk: at each level, all pieces but the first. Only the highest may have more than kFanIn.
  DEVICE void add_pieces(Result& acc, i64 item, i64 first, i64 end) const {
#pragma unroll 1
    for (int level = 1; level < s.level && end - first > i64(1) << s.bits(level); level++) {
      const int bits = s.bits(level);
      const i64 all = ((end - first - 1) >> bits) + 1, count = level < kLevels ? least(all, i64(kFanIn)) : all;
#pragma unroll 1
      for (i64 piece = 1; piece < count; piece += kFanIn) {
        Result block = identities<Formula::kPack>(f);
        merge_rows(f, block, partial(level, first >> bits, item), items.count, piece + my_row, least(piece + kFanIn, count), row_lanes);
        merge(f, acc, block);
      }
    }
  }

  // rows_of returns the rows from the start of a unit to the end of its segment.
  DEVICE Unit rows_of(i64 unit, i64 segment) const {
    const int bits = s.bits(s.level);
    const i64 first = least(greatest(i64(f.offsets()[segment]), i64(0)), s.length), end = least(i64(f.offsets()[segment + 1]), s.length);
    if (s.top) return {first, greatest(first, end), true};
    const i64 piece = unit - (first >> bits), start = first + piece * (i64(1) << bits);
    return {start, end, piece > 0 && start < end};
  }

  // sort is a counting sort of the units from first on.
  DEVICE void sort(Group& group, i64 first) const {
    const int count = int(least(s.units - first, i64(s.group_units)));
    __syncthreads();
    if (threadIdx.x < Group::kBuckets) group.next[threadIdx.x] = 0;
    if (threadIdx.x == 0) group.claimed = 0;
    __syncthreads();
    for (int i = threadIdx.x; i < count; i += kBlockThreads) {
      const i64 segment = s.top ? first + i : segment_of(f.offsets(), s.count, (first + i) << s.bits(s.level));
      const Unit unit = rows_of(first + i, segment);
      const int rows = int(least(greatest(unit.end - unit.first, i64(1)), i64(chunk)));
      const int bucket = unit.exists ? (chunk - rows) * Group::kBuckets >> s.chunk_bits : -1;
      group.segment[i] = segment;
      group.bucket[i] = bucket;
      if (bucket >= 0) atomicAdd(&group.next[bucket], 1);
    }
    __syncthreads();
    if (int total = 0; threadIdx.x < Group::kBuckets) group.next[threadIdx.x] = exclusive_sum(group.next[threadIdx.x], total);
    __syncthreads();
    for (int i = threadIdx.x; i < count; i += kBlockThreads) {
      if (group.bucket[i] >= 0) group.order[atomicAdd(&group.next[group.bucket[i]], 1)] = i;
    }
    __syncthreads();
  }

  // reduce does one item of a unit. A lane that is not busy goes along with its warp, over no rows.
  DEVICE void reduce(i64 unit, i64 segment, i64 item, bool busy) const {
    Point point = items[item];
    point.segment = segment;
    Unit rows = rows_of(unit, segment);
    busy = busy && f.needed(point);
    if (!busy) rows.end = rows.first;

    Result acc = identities<Formula::kPack>(f);
    if constexpr (Formula::kBounded) {
      add_chunk(acc, point, rows.first, rows.end);
      add_pieces(acc, item, rows.first, rows.end);
    } else {
      add_blocks<4>(acc, point, rows.first, rows.end);
    }
    fold_warp(f, acc, 1, row_lanes);

    if (!busy || my_row != 0) return;
    if (s.top) f.store(point, acc);
    else *partial(s.level, unit, item) = acc;
  }

  // reduce_group has each warp claim 32 lanes' worth of the teams at a time, so that the warps finish together.
  DEVICE void reduce_group(Group& group, i64 first_unit, i64 first_item) const {
    const int lane = threadIdx.x % kWarpThreads, lanes = group.size() * int(s.tile_items.value) << s.row_bits;
    for (;;) {
      const int claimed = __shfl_sync(kWholeWarp, lane == 0 ? atomicAdd(&group.claimed, kWarpThreads) : 0, 0);
      if (claimed >= lanes) return;
      i64 team = least(claimed + lane, lanes - 1) >> s.row_bits;
      const i64 item = first_item + s.tile_items.divide(team);
      const int i = group.order[team];
      reduce(first_unit + i, group.segment[i], least(item, items.count - 1), claimed + lane < lanes && item < items.count);
    }
  }
};

template <class Formula, class Items> DEVICE void reduce_segments(const Formula& f, const Items& items, const Segments& s) {
  __shared__ Group group;
  const SegmentReduction<Formula, Items> reduction{f, items, s};
  for (i64 task = blockIdx.x; task < s.tasks; task += gridDim.x) {
    i64 number = task;
    const i64 tile = s.tiles.divide(number);
    reduction.sort(group, number * s.group_units);
    reduction.reduce_group(group, number * s.group_units, tile * s.tile_items.value);
  }
}
