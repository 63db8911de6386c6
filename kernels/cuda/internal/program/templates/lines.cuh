// A reduction along an axis. A block takes a tile: some items, and one piece of their rows.
//
// Where rows are contiguous (Formula::kAlongRows) neighbouring threads take neighbouring rows, so
// a line belongs to a part of a warp, to a block, or to many. Otherwise they take neighbouring
// items. A reduction of several pieces writes partial results, which the next launch reads as its rows.

struct Lines {
  i64 length;  // in rows
  i64 piece_length;
  Divisor tiles;
  i64 tasks;         // one for each piece of each tile
  int row_bits;      // 2^row_bits threads share an item
  u64 partials_in;   // 0 in the first launch
  u64 partials_out;  // 0 in the last
};

// add_terms returns one thread's share of the count rows from first on. It is the row-th of the threads that share them.
template <class Formula, class Point>
DEVICE auto add_terms(const Formula& f, const Point& point, i64 first, int count, int row, int threads, bool aligned) {
  constexpr int pack = Formula::kPack, batch = Formula::kBatch;
  auto acc = identities<pack>(f);
  if constexpr (Formula::kAlongRows) {
    const auto add = [&](decltype(acc)& sum, int at, Span span) { f.accumulate(sum, point, first + at, span); };
    add_packs<batch>(acc, row * pack, count, threads * pack, aligned, add);
    return fold_pack(f, acc);
  } else {
    // Whole batches have no branch, so that their loads are in flight together.
    if (batch > 1 && point.span.whole) {
#pragma unroll 1
      for (; row + (batch - 1) * threads < count; row += batch * threads) {
#pragma unroll
        for (int i = 0; i < batch; i++) f.accumulate(acc, point, first + row + i * threads, Span{pack, true});
      }
    }
#pragma unroll 1
    for (; row < count; row += threads) f.accumulate(acc, point, first + row, point.span);
    return acc;
  }
}

template <class Formula, class Items> DEVICE void reduce_lines(const Formula& f, const Items& items, const Lines& lines) {
  constexpr bool along_rows = Formula::kAlongRows;
  constexpr int results = along_rows ? 1 : Formula::kPack;
  using Result = Pack<typename Formula::Acc, results>;

  const int row_threads = 1 << lines.row_bits, item_threads = kBlockThreads >> lines.row_bits;
  const int my_item = along_rows ? threadIdx.x >> lines.row_bits : threadIdx.x & (item_threads - 1);
  const int my_row = along_rows ? threadIdx.x & (row_threads - 1) : (threadIdx.x << lines.row_bits) / kBlockThreads;
  const int row_distance = along_rows ? 1 : item_threads;

  for (i64 task = blockIdx.x; task < lines.tasks; task += gridDim.x) {
    i64 piece = task;
    const i64 item = lines.tiles.divide(piece) * item_threads + my_item;
    const auto point = items[least(item, items.count - 1)];
    const bool exists = item < items.count && f.needed(point);
    const i64 first = piece * lines.piece_length, end = exists ? least(first + lines.piece_length, lines.length) : first;

    Result result = identities<results>(f);
    if (lines.partials_in) {
      const Result* partials = reinterpret_cast<const Result*>(lines.partials_in) + item;
      merge_rows(f, result, partials, items.count, first + my_row, end, row_threads);
    } else {
      result = add_terms(f, point, first, int(end - first), my_row, row_threads, items.aligned);
    }
    fold_block(f, result, row_distance, row_distance * row_threads);

    if (!exists || my_row != 0) continue;
    if (lines.partials_out) reinterpret_cast<Result*>(lines.partials_out)[piece * items.count + item] = result;
    else f.store(point, result);
  }
}
