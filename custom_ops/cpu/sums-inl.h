// The ways to keep a vector of running dot products. Each step adds a word to each lane.
#if defined(KERASNMT_CUSTOM_OPS_CPU_SUMS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef KERASNMT_CUSTOM_OPS_CPU_SUMS_INL_H_
#undef KERASNMT_CUSTOM_OPS_CPU_SUMS_INL_H_
#else
#define KERASNMT_CUSTOM_OPS_CPU_SUMS_INL_H_
#endif

#include <cstdint>
#include <cstring>

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace kerasnmt::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr bool kVnni = HWY_TARGET == HWY_AVX3_DL;
constexpr int64_t kLanes = HWY_MIN(HWY_LANES(float), 16);

template <typename Word>
using Words = hn::FixedTag<Word, kLanes>;
using Codes = hn::Vec<Words<int32_t>>;  // Four to a lane.
using Halves = hn::Repartition<int16_t, Words<int32_t>>;

constexpr int kMostOfOneSign = INT16_MAX / UINT8_MAX;

// The word at this address, in every lane.
template <typename Word>
HWY_INLINE hn::Vec<Words<Word>> Repeated(const void* word) {
  Word value;
  std::memcpy(&value, word, sizeof(value));
  return hn::Set(Words<Word>(), value);
}

// In each kind, kRows is as many rows of a tile as the registers hold.
struct FloatSums {
  using Word = float;
  static constexpr int64_t kRows = 6;

  HWY_INLINE void Clear() { sums = hn::Zero(Words<float>()); }
  HWY_INLINE auto Total() const { return sums; }
  HWY_INLINE void Add(const hn::Vec<Words<float>> (&input)[1],
                      const hn::Vec<Words<float>> (&weights)[1]) {
    sums = hn::MulAdd(input[0], weights[0], sums);
  }

  hn::Vec<Words<float>> sums;
};

// The sums of two neighbouring products. Whoever rounds the signed codes sees to it that they fit.
HWY_INLINE hn::Vec<Halves> PairProducts(Codes unsigned_codes, Codes signed_codes) {
  return hn::SatWidenMulPairwiseAdd(Halves(),
                                    hn::BitCast(hn::Repartition<uint8_t, Halves>(), unsigned_codes),
                                    hn::BitCast(hn::Repartition<int8_t, Halves>(), signed_codes));
}

struct WideSums {
  using Word = int32_t;
  static constexpr int64_t kRows = kVnni ? 6 : 4;

  HWY_INLINE void Clear() { sums = hn::Zero(Words<int32_t>()); }
  HWY_INLINE Codes Total() const { return sums; }
  HWY_INLINE void Add(const Codes (&unsigned_codes)[1], const Codes (&signed_codes)[1]) {
#if HWY_TARGET == HWY_AVX3_DL
    // Given the intrinsic, GCC copies every sum to another register and back.
    asm("vpdpbusd %2, %1, %0"
        : "+v"(sums.raw)
        : "v"(unsigned_codes[0].raw), "v"(signed_codes[0].raw));
#else
    const auto pairs = PairProducts(unsigned_codes[0], signed_codes[0]),
               ones = hn::Set(Halves(), 1);
    sums = hn::Add(sums, hn::WidenMulPairwiseAdd(Words<int32_t>(), pairs, ones));
#endif
  }

  // Two words at once, which widens half as often. The four products that meet in 16 bits fit if
  // their positive signed codes add up to no more than kMostOfOneSign, and their negative ones
  // likewise.
  HWY_INLINE void Add(const Codes (&unsigned_codes)[2], const Codes (&signed_codes)[2]) {
    const auto fours = hn::Add(PairProducts(unsigned_codes[0], signed_codes[0]),
                               PairProducts(unsigned_codes[1], signed_codes[1]));
    sums = hn::Add(sums, hn::WidenMulPairwiseAdd(Words<int32_t>(), fours, hn::Set(Halves(), 1)));
  }

  Codes sums;
};

}  // namespace kerasnmt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
