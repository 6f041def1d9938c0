// Matrix products for CPUs on which TensorFlow's oneDNN has only its reference code, which is about
// a thousand times slower: int8 on AVX2 without VNNI, and everything on older CPUs.
#ifndef KERASNMT_CUSTOM_OPS_CPU_PORTABLE_GEMM_H_
#define KERASNMT_CUSTOM_OPS_CPU_PORTABLE_GEMM_H_

#include <cstddef>
#include <cstdint>

namespace kerasnmt::cpu {

// float x float, or uint8 x int8 giving int32. Depth is counted in words of four bytes, each one
// float or four codes, and weights are packed as [width / kStrip, words, kStrip].
struct PortableGemm {
  static constexpr int64_t kStrip = 16, kRowStep = 4, kWordBytes = 4;

  int64_t words() const { return (row_bytes + kWordBytes - 1) / kWordBytes; }
  int64_t packed_bytes() const { return width * words() * kWordBytes; }

  // `weights` is [width, row_bytes].
  void Pack(const std::byte* weights, std::byte* packed) const;

  // `rows` is a multiple of kRowStep. Neighbouring int8 weights must sum to within 128.
  void Multiply(int64_t rows, const std::byte* input, const std::byte* packed, void* output) const;

  bool integers;
  int64_t row_bytes;
  int64_t width;  // A multiple of kStrip.
};

}  // namespace kerasnmt::cpu

#endif  // KERASNMT_CUSTOM_OPS_CPU_PORTABLE_GEMM_H_
