#include "custom_ops/cpu/portable_gemm.h"

#include <algorithm>
#include <cstring>

#include "custom_ops/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "custom_ops/cpu/portable_gemm.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace kerasnmt::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int64_t kStrip = PortableGemm::kStrip, kWordBytes = PortableGemm::kWordBytes;

template <typename Word>
using Words = hn::CappedTag<Word, kStrip / 2>;

HWY_INLINE auto AddProducts(float input, hn::Vec<Words<float>> weights,
                            hn::Vec<Words<float>> sums) {
  return hn::MulAdd(hn::Set(Words<float>(), input), weights, sums);
}

HWY_INLINE auto AddProducts(int32_t input, hn::Vec<Words<int32_t>> weights,
                            hn::Vec<Words<int32_t>> sums) {
  const Words<int32_t> d;
  const hn::Repartition<int16_t, decltype(d)> halves;
  const auto pairs = hn::SatWidenMulPairwiseAdd(
      halves, hn::BitCast(hn::Repartition<uint8_t, decltype(d)>(), hn::Set(d, input)),
      hn::BitCast(hn::Repartition<int8_t, decltype(d)>(), weights));
  return hn::Add(sums, hn::WidenMulPairwiseAdd(d, pairs, hn::Set(halves, 1)));
}

// Four rows by two vectors, whose eight sums stay in registers.
template <typename Word>
HWY_INLINE void MultiplyTile(const PortableGemm gemm, const std::byte* input, const Word* weights,
                             Word* output) {
  const Words<Word> d;
  const int64_t lanes = hn::Lanes(d);
  auto a0 = hn::Zero(d), a1 = a0, b0 = a0, b1 = a0, c0 = a0, c1 = a0, d0 = a0, d1 = a0;
  const auto add_word = [&](int64_t word, int64_t bytes) HWY_ATTR {
    const auto left = hn::LoadU(d, weights + word * kStrip);
    const auto right = hn::LoadU(d, weights + word * kStrip + lanes);
    const auto add_row = [&](int64_t row, auto& left_sums, auto& right_sums) HWY_ATTR {
      Word value = 0;
      std::memcpy(&value, input + row * gemm.row_bytes + word * kWordBytes, bytes);
      left_sums = AddProducts(value, left, left_sums);
      right_sums = AddProducts(value, right, right_sums);
    };
    add_row(0, a0, a1), add_row(1, b0, b1), add_row(2, c0, c1), add_row(3, d0, d1);
  };
  const int64_t whole = gemm.row_bytes / kWordBytes, rest = gemm.row_bytes % kWordBytes;
  for (int64_t word = 0; word < whole; ++word) add_word(word, kWordBytes);
  if (rest) add_word(whole, rest);
  const auto store = [&](int64_t row, auto left_sums, auto right_sums) HWY_ATTR {
    hn::StoreU(left_sums, d, output + row * gemm.width);
    hn::StoreU(right_sums, d, output + row * gemm.width + lanes);
  };
  store(0, a0, a1), store(1, b0, b1), store(2, c0, c1), store(3, d0, d1);
}

template <typename Word>
HWY_FLATTEN void MultiplyWords(const PortableGemm gemm, int64_t rows, const std::byte* input,
                               const std::byte* packed, void* output) {
  for (int64_t column = 0; column < gemm.width; column += 2 * hn::Lanes(Words<Word>())) {
    const Word* weights = reinterpret_cast<const Word*>(packed) +
                          column / kStrip * gemm.words() * kStrip + column % kStrip;
    for (int64_t row = 0; row < rows; row += PortableGemm::kRowStep) {
      MultiplyTile(gemm, input + row * gemm.row_bytes, weights,
                   static_cast<Word*>(output) + row * gemm.width + column);
    }
  }
}

void MultiplyPacked(const PortableGemm& gemm, int64_t rows, const std::byte* input,
                    const std::byte* packed, void* output) {
  if (gemm.integers) return MultiplyWords<int32_t>(gemm, rows, input, packed, output);
  MultiplyWords<float>(gemm, rows, input, packed, output);
}

}  // namespace kerasnmt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kerasnmt::cpu {

HWY_EXPORT(MultiplyPacked);

void PortableGemm::Pack(const std::byte* weights, std::byte* packed) const {
  std::memset(packed, 0, packed_bytes());
  for (int64_t column = 0; column < width; ++column) {
    std::byte* to = packed + (column / kStrip * words() * kStrip + column % kStrip) * kWordBytes;
    for (int64_t at = 0; at < row_bytes; at += kWordBytes, to += kStrip * kWordBytes) {
      std::memcpy(to, weights + column * row_bytes + at, std::min(kWordBytes, row_bytes - at));
    }
  }
}

void PortableGemm::Multiply(int64_t rows, const std::byte* input, const std::byte* packed,
                            void* output) const {
  HWY_DYNAMIC_DISPATCH(MultiplyPacked)(*this, rows, input, packed, output);
}

}  // namespace kerasnmt::cpu
#endif
