// What one thread holds: a point of the parallel loops, and a few neighbouring elements there.

constexpr u32 kWholeWarp = 0xffffffffu;

DEVICE i64 first_thread() { return i64(blockIdx.x) * kBlockThreads + threadIdx.x; }
DEVICE i64 thread_count() { return i64(gridDim.x) * kBlockThreads; }

template <int Bytes> constexpr int kAlignment = Bytes % 16 ? Bytes & -Bytes : 16;

// Pack is N neighbours, aligned so that few instructions move them all.
template <class T, int N> struct alignas(kAlignment<N * sizeof(T)>) Pack {
  T element[N];
  DEVICE T& operator[](int i) { return element[i]; }
  DEVICE const T& operator[](int i) const { return element[i]; }
};

// Span says which elements of a Pack exist. The others repeat the last, so that whatever a
// formula reads for them is in range.
struct Span {
  int count;
  bool whole;  // all exist, and are aligned in every operand

  DEVICE int clamp(int i) const { return i < count ? i : count - 1; }
};

template <int N> DEVICE Span span_of(i64 left, bool aligned) {
  return {N > 1 && left < N ? int(left) : N, N == 1 || (aligned && left >= N)};
}

template <int N, class T> DEVICE Pack<T, N> load_whole(const T* from) { return *reinterpret_cast<const Pack<T, N>*>(from); }

template <int N, class T> DEVICE Pack<T, N> load_part(const T* from, Span span) {
  Pack<T, N> pack;
#pragma unroll
  for (int i = 0; i < N; i++) pack[i] = from[span.clamp(i)];
  return pack;
}

template <int N, class T> DEVICE void store_pack(T* to, const Pack<T, N>& pack, Span span) {
  if (span.whole) {
    *reinterpret_cast<Pack<T, N>*>(to) = pack;
    return;
  }
#pragma unroll
  for (int i = 0; i < N; i++) {
    if (i < span.count) to[i] = pack[i];
  }
}

template <int N, class T> DEVICE void scatter_pack(T* to, const i64 (&offsets)[N], const Pack<T, N>& pack, Span span) {
#pragma unroll
  for (int i = 0; i < N; i++) {
    if (i == 0 || i < span.count) to[offsets[i]] = pack[i];
  }
}

// Point is the values of the parallel loops at the first element of a Pack.
template <int Dims> struct Point {
  i64 at[Dims];
  i64 segment;
  Span span;
};

// Items numbers the Packs that cover some parallel loops.
template <int Dims, int N> struct Items {
  i64 count;
  bool aligned;
  i64 last_extent;
  Divisor steps[Dims];  // of each loop but the first, which needs none

  DEVICE Point<Dims> operator[](i64 item) const {
    Point<Dims> point{};
#pragma unroll
    for (int d = Dims - 1; d > 0; d--) point.at[d] = steps[d - 1].divide(item);
    point.at[0] = item;
    point.at[Dims - 1] *= N;
    point.span = span_of<N>(last_extent - point.at[Dims - 1], aligned);
    return point;
  }
};
