// The arithmetic of PTX, as its manual defines it. An approximate instruction gives the nearest result, where a GPU
// may miss that by the few units in the last place that the manual allows.
#include <cmath>
#include <limits>
#include <unordered_map>
#include <utility>

#include "ptx.h"

namespace emulator::ptx {
namespace {

using s8 = int8_t;
using s16 = int16_t;
using s32 = int32_t;
using s64 = int64_t;
using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;

template <class T> constexpr u32 bits_in = 8 * sizeof(T);

template <class T>
T value_of(Word word) {
  if constexpr (std::is_same_v<T, bool>) return word & 1;
  else if constexpr (std::is_same_v<T, float>) return __builtin_bit_cast(float, u32(word));
  else if constexpr (std::is_same_v<T, double>) return __builtin_bit_cast(double, word);
  else return T(word);
}

template <class T>
Word word_of(T value) {
  if constexpr (std::is_same_v<T, float>) return value == value ? __builtin_bit_cast(u32, value) : 0x7fffffff;  // a GPU's only NaN
  else if constexpr (std::is_same_v<T, double>) return __builtin_bit_cast(Word, value);
  else return Word(value);
}

std::unordered_map<std::string, Arithmetic> arithmetic;

// Definer gives names to lambdas. A % in a name stands for one type, and a second for another.
struct Definer {
  const char *type = "", *second_type = "";

  template <class F>
  void operator()(const char* name, F f) const { define(name, f, &F::operator()); }

 private:
  template <class F, class Result, class... In>
  void define(const char* name, F f, Result (F::*)(In...) const) const {
    static F kept = f;
    add(name, [](Word* out, const Word* const* in) { apply<In...>(kept, out, in, std::index_sequence_for<In...>()); });
  }

  template <class... In, class F, size_t... i>
  static void apply(F f, Word* out, const Word* const* in, std::index_sequence<i...>) {
    const Word* const from[] = {in[i]...};
#pragma GCC ivdep
    for (unsigned lane = 0; lane < warp_size; lane++) out[lane] = word_of(f(value_of<In>(from[i][lane])...));
  }

  __attribute__((noinline)) void add(const char* pattern, Arithmetic function) const {
    std::string name = pattern;
    for (const char* t : {type, second_type})
      if (size_t at = name.find('%'); at != name.npos) name.replace(at, 1, t);
    arithmetic[name] = function;
  }
};

template <class T>
void define_order(Definer define) {
  define("setp.eq.%", [](T a, T b) { return a == b; });
  define("setp.ne.%", [](T a, T b) { return a < b || a > b; });
  define("setp.lt.%", [](T a, T b) { return a < b; });
  define("setp.le.%", [](T a, T b) { return a <= b; });
  define("setp.gt.%", [](T a, T b) { return a > b; });
  define("setp.ge.%", [](T a, T b) { return a >= b; });
}

// These are the same for signed, unsigned and untyped bits.
template <class T>
void define_bits(Definer define) {
  constexpr u32 width = bits_in<T>;
  define("add.%", [](T a, T b) { return T(a + b); });
  define("sub.%", [](T a, T b) { return T(a - b); });
  define("neg.%", [](T a) { return T(-a); });
  define("mul.lo.%", [](T a, T b) { return T(1u * a * b); });
  define("mad.lo.%", [](T a, T b, T c) { return T(1u * a * b + c); });
  define("and.%", [](T a, T b) { return T(a & b); });
  define("or.%", [](T a, T b) { return T(a | b); });
  define("xor.%", [](T a, T b) { return T(a ^ b); });
  define("not.%", [](T a) { return T(~a); });
  define("shl.%", [](T a, u32 count) { return T(count < width ? Word(a) << count : 0); });
  define("setp.eq.%", [](T a, T b) { return a == b; });
  define("setp.ne.%", [](T a, T b) { return a != b; });
  define("popc.%", [](T a) { return __builtin_popcountll(a); });
  define("clz.%", [](T a) { return a ? __builtin_clzll(a) - (64 - width) : width; });
  define("bfi.%", [](T field, T into, u8 at, u8 length) {
    Word mask = at >= width ? 0 : (length < 64 ? (Word(1) << length) - 1 : ~Word(0)) << at;
    return T((into & ~mask) | (Word(field) << at % 64 & mask));
  });
  // The halves of an instruction that takes and gives a carry.
  define("add.sum.%", [](T a, T b, bool carry) { return T(a + b + carry); });
  define("sub.sum.%", [](T a, T b, bool borrow) { return T(a - b - borrow); });
  define("add.carry.%", [](T a, T b, bool carry) { return (__int128(a) + b + carry) >> width != 0; });
  define("sub.carry.%", [](T a, T b, bool borrow) { return __int128(a) - b - borrow < 0; });
}

template <class T, class Wide>
void define_integer(Definer define) {
  constexpr u32 width = bits_in<T>;
  constexpr bool is_signed = std::is_signed_v<T>;
  define_order<T>(define);
  define("min.%", [](T a, T b) { return a < b ? a : b; });
  define("max.%", [](T a, T b) { return a > b ? a : b; });
  define("mul.hi.%", [](T a, T b) { return T(Wide(a) * b >> width); });
  define("div.%", [](T a, T b) { return T(b == 0 ? -1 : is_signed && b == T(-1) ? -Word(a) : a / b); });
  define("rem.%", [](T a, T b) { return T(b == 0 ? -1 : is_signed && b == T(-1) ? 0 : a % b); });
  define("shr.%", [](T a, u32 count) { return T(count < width ? a >> count : a >> (width - 1) >> 1); });
  define("bfe.%", [](T a, u8 at, u8 length) {
    T field = at < width ? a >> at : a >> (width - 1) >> 1;
    return length == 0 ? T(0) : length >= width ? field : T(T(Word(field) << (width - length)) >> (width - length));
  });
  if constexpr (is_signed) define("abs.%", [](T a) { return T(a < 0 ? -Word(a) : a); });
  if constexpr (width < 64) {
    define("mul.wide.%", [](T a, T b) { return Wide(Wide(a) * b); });
    define("mad.wide.%", [](T a, T b, Word c) { return Word(Wide(a) * b) + c; });
  }
}

// Of two zeros, the negative one is the lesser.
template <class T> T lesser(T a, T b) { return a < b || b != b || (a == b && std::signbit(a)) ? a : b; }
template <class T> T greater(T a, T b) { return a > b || b != b || (a == b && !std::signbit(a)) ? a : b; }

template <class T, class Bits>
void define_float(Definer define) {
  constexpr Bits sign = Bits(1) << (bits_in<T> - 1);
  define_order<T>(define);
  define("setp.equ.%", [](T a, T b) { return !(a < b || a > b); });
  define("setp.neu.%", [](T a, T b) { return a != b; });
  define("setp.ltu.%", [](T a, T b) { return !(a >= b); });
  define("setp.leu.%", [](T a, T b) { return !(a > b); });
  define("setp.gtu.%", [](T a, T b) { return !(a <= b); });
  define("setp.geu.%", [](T a, T b) { return !(a < b); });
  define("setp.num.%", [](T a, T b) { return a == a && b == b; });
  define("setp.nan.%", [](T a, T b) { return a != a || b != b; });
  define("add.%", [](T a, T b) { return a + b; });
  define("sub.%", [](T a, T b) { return a - b; });
  define("mul.%", [](T a, T b) { return a * b; });
  define("div.%", [](T a, T b) { return a / b; });
  define("fma.%", [](T a, T b, T c) { return std::fma(a, b, c); });
  define("rcp.%", [](T a) { return 1 / a; });
  define("sqrt.%", [](T a) { return std::sqrt(a); });
  define("neg.%", [](T a) { return -a; });
  define("abs.%", [](T a) { return std::abs(a); });
  define("min.%", [](T a, T b) { return lesser(a, b); });
  define("max.%", [](T a, T b) { return greater(a, b); });
  define("min.NaN.%", [](T a, T b) { return a != a || b != b ? a + b : lesser(a, b); });
  define("max.NaN.%", [](T a, T b) { return a != a || b != b ? a + b : greater(a, b); });
  define("copysign.%", [](Bits a, Bits b) { return (a & sign) | (b & ~sign); });
  define("cvt.integral.%.%", [](T a) { return std::nearbyint(a); });
  define("cvt.sat.%.%", [](T a) { return a > 1 ? T(1) : a > 0 ? a : T(0); });
}

template <class To, class From>
To saturated(From x) {
  using Limits = std::numeric_limits<To>;
  if (x != x) return sizeof(From) == 8 || sizeof(To) == 8 ? To(Word(1) << (bits_in<To> - 1)) : 0;
  x = std::nearbyint(x);
  return x <= From(Limits::min()) ? Limits::min() : x >= From(Limits::max()) ? Limits::max() : To(x);
}

template <class T>
void define_conversions(const char* type) {
  Definer define{type};
  define("extend.%", [](T a) { return a; });
  define("cvt.f32.%", [](T a) { return float(a); });
  define("cvt.f64.%", [](T a) { return double(a); });
  define("cvt.integral.%.f32", [](float a) { return saturated<T>(a); });
  define("cvt.integral.%.f64", [](double a) { return saturated<T>(a); });
}

template <class A, class B>
void define_byte_products(Definer define) {
  define("dp4a.%.%", [](u32 a, u32 b, u32 sum) {
    for (int i = 0; i < 4; i++) sum += A(a >> 8 * i) * B(b >> 8 * i);
    return sum;
  });
}

// The first guess of a function in double reads and writes only the upper half of a register.
double upper_half(double x) { return value_of<double>(word_of(x) >> 32 << 32); }

void define_the_rest(Definer define) {
  define("mov", [](Word a) { return a; });
  define("selp", [](Word a, Word b, bool first) { return first ? a : b; });
  define("and.pred", [](bool a, bool b) { return a && b; });
  define("or.pred", [](bool a, bool b) { return a || b; });
  define("xor.pred", [](bool a, bool b) { return a != b; });
  define("not.pred", [](bool a) { return !a; });
  define("shf.l.wrap.b32", [](u32 low, u32 high, u32 count) { return (Word(high) << 32 | low) << count % 32 >> 32; });
  define("shf.r.wrap.b32", [](u32 low, u32 high, u32 count) { return (Word(high) << 32 | low) >> count % 32; });
  define("shf.l.clamp.b32", [](u32 low, u32 high, u32 count) { return (Word(high) << 32 | low) << std::min(count, 32u) >> 32; });
  define("shf.r.clamp.b32", [](u32 low, u32 high, u32 count) { return (Word(high) << 32 | low) >> std::min(count, 32u); });
  define("prmt.b32", [](u32 low, u32 high, u32 choices) {
    u32 result = 0;
    for (int i = 0; i < 4; i++, choices >>= 4) {
      s8 byte = (Word(high) << 32 | low) >> 8 * (choices & 7);
      result |= u32(u8(choices & 8 ? byte >> 7 : byte)) << 8 * i;
    }
    return result;
  });

  define("cvt.f32.f64", [](double a) { return float(a); });
  define("cvt.f64.f32", [](float a) { return double(a); });
  define("cvt.f32.f16", [](u16 a) { return float(__builtin_bit_cast(_Float16, a)); });
  define("cvt.f16.f32", [](float a) { return a == a ? __builtin_bit_cast(u16, _Float16(a)) : u16(0x7fff); });

  define("ex2.approx.f32", [](float a) { return float(std::exp2(double(a))); });
  define("lg2.approx.f32", [](float a) { return float(std::log2(double(a))); });
  define("rcp.approx.f32", [](float a) { return 1 / a; });
  define("sqrt.approx.f32", [](float a) { return std::sqrt(a); });
  define("rsqrt.approx.f32", [](float a) { return float(1 / std::sqrt(double(a))); });
  define("div.full.f32", [](float a, float b) { return a / b; });
  define("div.approx.f32", [](float a, float b) { return a * (std::abs(b) > 0x1p126f ? std::copysign(0.f, b) : 1 / b); });
  define("rcp.approx.f64", [](double a) { return upper_half(1 / upper_half(a)); });
  define("rsqrt.approx.f64", [](double a) { return upper_half(1 / std::sqrt(upper_half(a))); });
}

void define_all() {
  for (const char* type : {"b16", "s16", "u16"}) define_bits<u16>({type});
  for (const char* type : {"b32", "s32", "u32"}) define_bits<u32>({type});
  for (const char* type : {"b64", "s64", "u64"}) define_bits<u64>({type});
  define_integer<s16, s32>({"s16"});
  define_integer<s32, s64>({"s32"});
  define_integer<s64, __int128>({"s64"});
  define_integer<u16, u32>({"u16"});
  define_integer<u32, u64>({"u32"});
  define_integer<u64, unsigned __int128>({"u64"});
  for (std::string width : {"16", "32", "64"}) arithmetic["shr.b" + width] = arithmetic["shr.u" + width];
  define_float<float, u32>({"f32", "f32"});
  define_float<double, u64>({"f64", "f64"});
  define_conversions<s8>("s8");
  define_conversions<s16>("s16");
  define_conversions<s32>("s32");
  define_conversions<s64>("s64");
  define_conversions<u8>("u8");
  define_conversions<u16>("u16");
  define_conversions<u32>("u32");
  define_conversions<u64>("u64");
  define_byte_products<s8, s8>({"s32", "s32"});
  define_byte_products<s8, u8>({"s32", "u32"});
  define_byte_products<u8, s8>({"u32", "s32"});
  define_byte_products<u8, u8>({"u32", "u32"});
  define_the_rest({});
}

}  // namespace

Arithmetic find_arithmetic(const std::string& opcode) {
  if (arithmetic.empty()) define_all();
  auto found = arithmetic.find(opcode);
  return found == arithmetic.end() ? nullptr : found->second;
}

}  // namespace emulator::ptx
