// A reduction over segments. A team has a lane for each item of a row, however many those are, so teams lie
// back to back and may straddle warps. Where a row has very few items, neighbouring lanes share the rows too.
//
// No team reads more than a chunk of rows. A longer segment is a tree of pieces, counted from its own start:
// chunks at level 1, and kFanIn of those at level 2. Each window of a piece's length holds the start of at most
// one piece that is not a segment's first, so windows number the partial results without the host knowing any offset.
//
// The first launch reduces the chunks, spread evenly by rows. The second is the top: a block adds up the pieces of
// level 2 that its segments have, and then reduces the segments themselves. If there are few rows it is alone,
// and does the chunks of its segments too. The tree is the same either way.
//
// A unit is the chunk that starts in a window or, at the top, a segment. A block takes a group of consecutive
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
  bool top, alone;
  u64 partials;  // the windows of level 1, then those of level 2

  // A piece of some level has 2^bits rows.
  DEVICE int bits(int level) const { return chunk_bits + kFanInBits * (level - 1); }
};

struct Range {
  i64 first, end;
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
  u16 hubs[kGroupUnits];   // the segments with pieces of level 2
  int hub_count;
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
  bool top = false;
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
    if (level == 2) window += (s.length >> s.chunk_bits) + 1;
    return reinterpret_cast<Result*>(s.partials) + window * items.count + item;
  }

  // add_pieces adds what follows the first chunk: at each level, all pieces but the first. Only the highest may have more than kFanIn.
  DEVICE void add_pieces(Result& acc, i64 item, i64 first, i64 end) const {
#pragma unroll 1
    for (int level = 1; level <= 2 && end - first > i64(1) << s.bits(level); level++) {
      const int bits = s.bits(level);
      const i64 all = ((end - first - 1) >> bits) + 1, count = level == 1 ? least(all, i64(kFanIn)) : all;
#pragma unroll 1
      for (i64 piece = 1; piece < count; piece += kFanIn) {
        Result block = identities<Formula::kPack>(f);
        merge_rows(f, block, partial(level, first >> bits, item), items.count, piece + my_row, least(piece + kFanIn, count), row_lanes);
        merge(f, acc, block);
      }
    }
  }

  DEVICE i64 start_of(i64 segment) const { return least(greatest(i64(f.offsets()[segment]), i64(0)), s.length); }

  // windows_of returns those in which a later chunk of some segments may start.
  DEVICE Range windows_of(Range segments) const {
    return {(start_of(segments.first) >> s.chunk_bits) + 1, ((start_of(segments.end) - 1) >> s.chunk_bits) + 1};
  }

  // merge_hubs has the block add up the chunks of each piece of level 2, but for a segment's first.
  DEVICE void merge_hubs(const Group& group, i64 first_item) const {
#pragma unroll 1
    for (int hub = 0; hub < group.hub_count; hub++) {
      const Unit rows = rows_of(0, group.segment[group.hubs[hub]]);
      const i64 chunks = ((rows.end - rows.first - 1) >> s.chunk_bits) + 1;
#pragma unroll 1
      for (i64 task = s.tile_items.value + threadIdx.x;; task += kBlockThreads) {
        i64 piece = task;
        const i64 item = first_item + s.tile_items.divide(piece);
        if (piece * kFanIn >= chunks) break;
        if (item >= items.count) continue;
        Result sum = identities<Formula::kPack>(f);
        merge_rows(f, sum, partial(1, rows.first >> s.chunk_bits, item), items.count, piece * kFanIn, least((piece + 1) * kFanIn, chunks), 1);
        *partial(2, (rows.first >> s.bits(2)) + piece, item) = sum;
      }
    }
    if (group.hub_count > 0) __syncthreads();
  }

  // rows_of returns the rows from the start of a unit to the end of its segment.
  DEVICE Unit rows_of(i64 unit, i64 segment) const {
    const int bits = s.chunk_bits;
    const i64 first = start_of(segment), end = start_of(segment + 1);
    if (top) return {first, greatest(first, end), true};
    const i64 piece = unit - (first >> bits), start = first + piece * (i64(1) << bits);
    return {start, end, piece > 0 && start < end};
  }

  // sort is a counting sort of the first units of a range, as far as they belong to some segments.
  DEVICE void sort(Group& group, Range units, Range owners) const {
    const i64 first = units.first;
    const int count = int(least(units.end - first, i64(kGroupUnits)));
    __syncthreads();
    if (threadIdx.x < Group::kBuckets) group.next[threadIdx.x] = 0;
    if (threadIdx.x == 0) group.claimed = group.hub_count = 0;
    __syncthreads();
    for (int i = threadIdx.x; i < count; i += kBlockThreads) {
      const i64 segment = top ? first + i : owners.first + segment_of(f.offsets() + owners.first, owners.end - owners.first, (first + i) << s.chunk_bits);
      const Unit unit = rows_of(first + i, segment);
      const int rows = int(least(greatest(unit.end - unit.first, i64(1)), i64(chunk)));
      const int bucket = unit.exists ? (chunk - rows) * Group::kBuckets >> s.chunk_bits : -1;
      group.segment[i] = segment;
      group.bucket[i] = bucket;
      if (bucket >= 0) atomicAdd(&group.next[bucket], 1);
      if (Formula::kBounded && top && unit.end - unit.first > i64(1) << s.bits(2)) group.hubs[atomicAdd(&group.hub_count, 1)] = i;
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
      if (top) add_pieces(acc, item, rows.first, rows.end);
    } else {
      add_blocks<4>(acc, point, rows.first, rows.end);
    }
    fold_warp(f, acc, 1, row_lanes);

    if (!busy || my_row != 0) return;
    if (top) f.store(point, acc);
    else *partial(1, unit, item) = acc;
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
  SegmentReduction<Formula, Items> reduction{f, items, s};
  for (i64 task = blockIdx.x; task < s.tasks; task += gridDim.x) {
    i64 number = task;
    const i64 first_item = s.tiles.divide(number) * s.tile_items.value;
    const Range units{number * s.group_units, least((number + 1) * s.group_units, s.units)}, owners = s.top ? units : Range{0, s.count};
    Range windows = !s.top ? units : s.alone ? reduction.windows_of(units) : Range{0, 0};
    // Groups of windows come first, and then the segments. One loop does both, so that there is one copy of the code.
#pragma unroll 1
    do {
      reduction.top = !Formula::kBounded || windows.first >= windows.end;
      const Range now = reduction.top ? units : windows;
      reduction.sort(group, now, owners);
      if constexpr (Formula::kBounded) reduction.merge_hubs(group, first_item);
      reduction.reduce_group(group, now.first, first_item);
      windows.first += kGroupUnits;
    } while (s.top && !reduction.top);
  }
}
