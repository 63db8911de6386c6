// The arithmetic of formulas, where C++ differs from Go or leaves the result undefined.

#define DEVICE __device__ __forceinline__

using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;

template <int Size> struct UnsignedOfSize { using Type = u32; };
template <> struct UnsignedOfSize<8> { using Type = u64; };
template <class T> using Unsigned = typename UnsignedOfSize<sizeof(T)>::Type;

template <class T> constexpr bool kIsFloat = T(0.5) * 2 == 1;
template <class T> constexpr bool kIsSigned = T(-1) < T(0);
template <class T> constexpr int kWidth = 8 * sizeof(T);

template <class T> DEVICE Unsigned<T> to_bits(T x) { return Unsigned<T>(x); }
DEVICE u32 to_bits(f32 x) { return __float_as_uint(x); }
DEVICE u64 to_bits(f64 x) { return __double_as_longlong(x); }

template <class T> DEVICE T from_bits(u64 bits) {
  if constexpr (!kIsFloat<T>) return T(bits);
  else if constexpr (sizeof(T) == 4) return __uint_as_float(u32(bits));
  else return __longlong_as_double(i64(bits));
}

// wrapping returns x in a type whose overflow is defined.
template <class T> DEVICE auto wrapping(T x) {
  if constexpr (kIsFloat<T>) return x;
  else return Unsigned<T>(x);
}

template <class T> DEVICE T add(T a, T b) { return T(wrapping(a) + wrapping(b)); }
template <class T> DEVICE T subtract(T a, T b) { return T(wrapping(a) - wrapping(b)); }
template <class T> DEVICE T multiply(T a, T b) { return T(wrapping(a) * wrapping(b)); }
template <class T> DEVICE T negate(T x) { return T(-wrapping(x)); }

template <class T> DEVICE T divide(T a, T b) {
  if constexpr (kIsFloat<T>) return a / b;
  else return b == 0 ? 0 : kIsSigned<T> && b == T(-1) ? negate(a) : a / b;
}

template <class T> DEVICE T modulo(T a, T b) { return b == 0 || (kIsSigned<T> && b == T(-1)) ? 0 : a % b; }

template <class T> DEVICE T magnitude(T x) {
  if constexpr (kIsFloat<T>) return fabs(x);
  else if constexpr (kIsSigned<T>) return x < 0 ? negate(x) : x;
  else return x;
}

// A NaN in either argument is the result.
template <class T> DEVICE T least(T a, T b) { return a < b || a != a ? a : b; }
template <class T> DEVICE T greatest(T a, T b) { return a > b || a != a ? a : b; }

template <class T> DEVICE T shift_left(T x, T count) { return to_bits(count) < kWidth<T> ? T(to_bits(x) << count) : 0; }

template <class T> DEVICE T shift_right(T x, T count) {
  return to_bits(count) < kWidth<T> ? x >> count : kIsSigned<T> ? x >> (kWidth<T> - 1) : 0;
}

template <class T> DEVICE T ones_count(T x) { return sizeof(T) == 4 ? __popc(u32(x)) : __popcll(u64(x)); }

template <class T, class U> DEVICE T clamp_index(T index, U limit) { return to_bits(index) < limit ? index : 0; }

// convert saturates a float to an integer, and makes NaN 0.
template <class To, class From> DEVICE To convert(From x) {
  if constexpr (kIsFloat<From> && !kIsFloat<To>) {
    constexpr To highest = To(~Unsigned<To>(0) >> kIsSigned<To>), lowest = To(~highest);
    return x != x ? 0 : x <= From(lowest) ? lowest : x >= From(highest) ? highest : To(x);
  } else {
    return To(x);
  }
}

// widen and narrow convert the bits of a float16. They need no cuda_fp16.h, which NVRTC does not bring.
#ifdef __CUDA_ARCH__
DEVICE f32 widen(u32 bits) {
  f32 x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(u16(bits)));
  return x;
}

DEVICE u32 narrow(f32 x) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}
#endif

DEVICE f32 normal_cdf(f32 x) { return normcdff(x); }
DEVICE f64 normal_cdf(f64 x) { return normcdf(x); }

template <class T> DEVICE T sigmoid(T x) {
  T decay = exp(-fabs(x));
  return (x < 0 ? decay : T(1)) / (1 + decay);
}

// Divisor divides counts by multiplying, since a GPU divides in software. The host finds the reciprocal.
struct Divisor {
  i64 value;
  u64 reciprocal;
  int shift;

  // divide makes n the quotient, and returns the remainder.
  DEVICE i64 divide(i64& n) const {
    const i64 whole = n;
    n = __umul64hi(2 * u64(n), reciprocal) >> shift;
    return whole - n * value;
  }
};

DEVICE i64 ceil_div(i64 a, i64 b) { return (a + b - 1) / b; }
