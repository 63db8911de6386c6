// What the kernels that sort and select read and write. Bits is the unsigned type that is as wide as a value.

constexpr int kDigits = 1 << kDigitBits;

// Positions is a vector of 32 or 64 bits.
struct Positions {
  void* data;
  int wide;

  DEVICE i64 get(i64 i) const { return wide ? static_cast<i64*>(data)[i] : static_cast<i32*>(data)[i]; }
  DEVICE void set(i64 i, i64 position) const {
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
  Bits flip, infinity;
  Bits highest;  // a value above it counts as 0

  DEVICE Bits value(i64 i) const { return in[i] <= highest ? in[i] : 0; }
  DEVICE i64 position(const Line& from, i64 j) const { return labels ? Positions{labels, wide}.get(from.start + j) : from.first + j; }

  DEVICE Bits key(Bits value) const {
    constexpr Bits sign = ~(~Bits(0) >> 1);
    const Bits flipped = value ^ flip, magnitude = flipped & ~sign;
    const Bits of_float = magnitude > infinity ? sign + infinity + 1 : flipped & sign ? sign - magnitude : sign + magnitude;
    return infinity ? of_float : flipped;
  }
  DEVICE int digit(Bits value, int shift) const { return int(key(value) >> shift) & (kDigits - 1); }

  // Segments that have been narrowed have labels. They lie side by side, and the offsets give only their lengths.
  DEVICE Line line(i64 i) const {
    if (!offsets) return {i * in_lead, length, first};
    const i64 start = offsets[i], end = offsets[i + 1];
    if (start < 0 || end < start || (!labels && end > length)) return {0, 0, 0};
    return labels ? Line{i * in_lead, least(end - start, length), 0} : Line{start, end - start, start};
  }

  DEVICE void put(i64 place, Bits value, i64 position) const {
    if (values) values[place] = value;
    if (positions) Positions{positions, wide}.set(place, position);
  }

  // write stores element j of a line, or the padding if it has none such.
  DEVICE void write(i64 place, const Line& from, i64 j) const {
    if (j < from.length) put(place, value(from.start + j), position(from, j));
    else put(place, 0, -1);
  }

  // pad has a block fill the results of line i from some length on.
  DEVICE void pad(i64 i, i64 length) const {
#pragma unroll 1
    for (i64 j = length + threadIdx.x; j < k; j += kBlockThreads) put(i * out_lead + j, 0, -1);
  }
};
