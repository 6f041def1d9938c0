// Single-threaded matrix products on packed weights. Callers split the work.
#ifndef KERASNMT_CUSTOM_OPS_CPU_GEMM_H_
#define KERASNMT_CUSTOM_OPS_CPU_GEMM_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

namespace kerasnmt::cpu {

// float x float, bfloat16 x bfloat16 (both giving float), or uint8 x int8 (giving int32).
enum class Precision { kFloat32, kBfloat16, kInt8 };

constexpr int64_t ElementBytes(Precision precision) {
  return precision == Precision::kFloat32 ? 4 : precision == Precision::kBfloat16 ? 2 : 1;
}

bool CpuMultipliesBfloat16();

// The library's version and the instruction set that it uses.
std::string GemmLibrary();

// [rows, depth] x [depth, width], for widths that are multiples of 16. Only Multiply is free of
// exceptions.
class Gemm {
 public:
  // oneDNN compiles code for each row count, so there are few of them.
  static constexpr int64_t kRowStep = 4, kMaxRows = 128;

  // Lives as long as the process, and is shared by all weights of this shape.
  static const Gemm& For(Precision precision, int64_t depth, int64_t width);

  Gemm(Precision precision, int64_t depth, int64_t width);
  ~Gemm();

  int64_t packed_bytes() const;

  // `weights` is [width, depth].
  void Pack(const std::byte* weights, std::byte* packed) const;

  // Must precede the first Multiply with that many rows: a multiple of kRowStep up to kMaxRows.
  void Compile(int64_t rows) const;

  bool Multiply(int64_t rows, const std::byte* input, const std::byte* packed, void* output) const;

 private:
  struct State;
  const std::unique_ptr<State> state_;
};

}  // namespace kerasnmt::cpu

#endif  // KERASNMT_CUSTOM_OPS_CPU_GEMM_H_
