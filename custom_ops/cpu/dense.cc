#include "custom_ops/cpu/dense.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "custom_ops/cpu/highway_gemm.h"
#include "custom_ops/cpu/onednn_gemm.h"

namespace kerasnmt::cpu {
namespace {

// Bounds the converted copy of the input, so that it stays in the cache.
constexpr int64_t kPassRows = 2 * Gemm::kMaxRows;
// With few rows, the time goes into fetching the weights, whatever the row count.
constexpr int64_t kRowsToHideMemory = 4;

int64_t DivideUp(int64_t count, int64_t step) { return (count + step - 1) / step; }

// oneDNN where it has better instructions than ours. Emulated bfloat16 would be both slower and
// less exact than float32, which then takes its place.
std::shared_ptr<const Gemm> ChooseGemm(const WeightMatrix& matrix, Precision* precision) {
  const bool better = *precision == Precision::kInt8
                          ? CpuHasAmx() || (CpuHasVnni() && !HighwayUsesVnni())
                          : *precision == Precision::kBfloat16 && CpuMultipliesBfloat16();
  if (const Gemm* kept = better ? OneDnnGemm(*precision, matrix.inputs, matrix.outputs) : nullptr) {
    return {kept, [](const Gemm*) {}};
  }
  if (*precision == Precision::kBfloat16) *precision = Precision::kFloat32;
  return HighwayGemm(*precision, matrix.inputs);
}

// The panel's weights as [width, inputs].
std::vector<float> ReadOutputs(const WeightMatrix& matrix, int64_t first, int64_t width) {
  const int64_t inputs = matrix.inputs;
  if (matrix.transposed) {
    return {matrix.values + first * inputs, matrix.values + (first + width) * inputs};
  }
  constexpr int64_t kBand = 16;
  std::vector<float> values(width * inputs);
  for (int64_t band = 0; band < inputs; band += kBand) {
    for (int64_t j = 0; j < width; ++j) {
      for (int64_t i = band; i < std::min(band + kBand, inputs); ++i) {
        values[j * inputs + i] = matrix.values[i * matrix.outputs + first + j];
      }
    }
  }
  return values;
}

}  // namespace

PackedWeights::PackedWeights(const Workers& workers, const WeightMatrix& matrix,
                             Precision precision)
    : inputs_(matrix.inputs),
      outputs_(matrix.outputs),
      precision_(precision),
      gemm_(ChooseGemm(matrix, &precision_)),
      panels_(DivideUp(outputs_, gemm_->width())),
      panel_bytes_(DivideUp(gemm_->packed_bytes(), 64) * 64) {
  packed_.AtLeast(panels_ * panel_bytes_);
  if (precision_ == Precision::kInt8) {
    scales_.resize(outputs_);
    totals_.resize(outputs_);
  }
  workers.ParallelFor(panels_, panel_bytes_, [&](int64_t panel) { PackPanel(matrix, panel); });
}

void PackedWeights::PackPanel(const WeightMatrix& matrix, int64_t panel) {
  const int64_t first = panel * gemm_->width(), used = std::min(gemm_->width(), outputs_ - first);
  const int64_t row_bytes = inputs_ * ElementBytes(precision_);
  std::vector<std::byte> plain(gemm_->width() * row_bytes);
  const auto values = matrix.values ? ReadOutputs(matrix, first, used) : std::vector<float>();
  for (int64_t j = 0, output = first; j < used; ++j, ++output) {
    if (precision_ != Precision::kInt8) {
      Convert(&values[j * inputs_], &plain[j * row_bytes]);
      continue;
    }
    auto* codes = reinterpret_cast<int8_t*>(&plain[j * row_bytes]);
    if (matrix.codes) std::copy_n(matrix.codes + output * inputs_, inputs_, codes);
    scales_[output] = matrix.codes ? matrix.scales[output]
                                   : QuantizeWeights(&values[j * inputs_], inputs_, codes);
    totals_[output] = std::accumulate(codes, codes + inputs_, 0);
  }
  gemm_->Pack(plain.data(), packed_.data() + panel * panel_bytes_);
}

RowCoding PackedWeights::Convert(const float* row, std::byte* converted) const {
  if (precision_ == Precision::kInt8) {
    return QuantizeInput(row, inputs_, reinterpret_cast<uint8_t*>(converted));
  }
  if (precision_ == Precision::kBfloat16) {
    RoundToBfloat16(row, inputs_, reinterpret_cast<uint16_t*>(converted));
  } else {
    std::memcpy(converted, row, inputs_ * sizeof(float));
  }
  return {};
}

void PackedWeights::Apply(const Workers& workers, const DenseArgs& args) const {
  for (int64_t first = 0; first < args.rows && outputs_ > 0; first += kPassRows) {
    ApplyPass(workers, args.Rows(first, std::min(kPassRows, args.rows - first), inputs_, outputs_));
  }
}

void PackedWeights::ApplyPass(const Workers& workers, const DenseArgs& args) const {
  const int64_t row_bytes = gemm_->row_bytes(), width = gemm_->width();
  thread_local Buffer input_buffer;
  std::byte* const input = input_buffer.AtLeast((args.rows + Gemm::kSpareRows) * row_bytes);
  RowCoding codings[kPassRows];
  workers.ParallelFor(args.rows, inputs_ / 2, [&](int64_t row) {
    codings[row] = Convert(args.input + row * inputs_, input + row * row_bytes);
    gemm_->ListNonzeros(input + row * row_bytes);
  });
  std::memset(input + args.rows * row_bytes, 0, Gemm::kSpareRows * row_bytes);

  const FinishArgs whole{args.rows,
                         outputs_,
                         nullptr,
                         0,
                         precision_ == Precision::kInt8 ? codings : nullptr,
                         scales_.data(),
                         totals_.data(),
                         args.bias,
                         args.activation,
                         outputs_,
                         args.residual,
                         args.output};
  const int64_t tile_rows = DivideUp(args.rows, DivideUp(args.rows, Gemm::kMaxRows));
  const int64_t cost = std::max(args.rows, kRowsToHideMemory) * panel_bytes_ / 64;
  workers.ParallelFor(panels_, cost, [&](int64_t panel) {
    const int64_t first = panel * width, used = std::min(width, outputs_ - first);
    for (int64_t row = 0; row < args.rows; row += tile_rows) {
      gemm_->Multiply(input + row * row_bytes, packed_.data() + panel * panel_bytes_,
                      whole.Part(row, std::min(tile_rows, args.rows - row), first, used));
    }
  });
}

}  // namespace kerasnmt::cpu
