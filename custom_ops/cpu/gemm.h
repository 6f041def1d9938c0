// Single-threaded matrix products on packed weights. Callers split the work.
#ifndef KERASNMT_CUSTOM_OPS_CPU_GEMM_H_
#define KERASNMT_CUSTOM_OPS_CPU_GEMM_H_

#include <cstddef>
#include <cstdint>

#include "custom_ops/cpu/rows.h"

namespace kerasnmt::cpu {

// float x float, bfloat16 x bfloat16 (both giving float), or uint8 x int8 (giving int32).
enum class Precision { kFloat32, kBfloat16, kInt8 };

constexpr int64_t ElementBytes(Precision precision) {
  return precision == Precision::kFloat32 ? 4 : precision == Precision::kBfloat16 ? 2 : 1;
}

// [rows, depth] x [depth, width], for a panel of a layer's outputs.
class Gemm {
 public:
  // The input must be readable for this many more rows than it has.
  static constexpr int64_t kSpareRows = 4;
  static constexpr int64_t kMaxRows = 128;

  virtual ~Gemm() = default;

  virtual int64_t width() const = 0;
  virtual int64_t packed_bytes() const = 0;
  // From one row of input to the next. What follows a row's values is for `ListNonzeros`.
  virtual int64_t row_bytes() const = 0;

  // Prepares a row of input, once for all panels, so that `Multiply` can skip its zeros.
  virtual void ListNonzeros(std::byte* row) const {}

  // `weights` is [width, depth].
  virtual void Pack(const std::byte* weights, std::byte* packed) const = 0;

  // Hands the products to FinishTile. `finish` has up to kMaxRows rows, and up to `width` columns.
  virtual void Multiply(const std::byte* input, const std::byte* packed,
                        const FinishArgs& finish) const = 0;
};

}  // namespace kerasnmt::cpu

#endif  // KERASNMT_CUSTOM_OPS_CPU_GEMM_H_
