#include "custom_ops/cpu/dense.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <numeric>
#include <stdexcept>

namespace kerasnmt::cpu {
namespace {

constexpr int64_t kPanelWidth = 256;
// Bounds the converted copy of the input, so that it stays in the cache.
constexpr int64_t kBlockRows = 2 * Gemm::kMaxRows;
// With few rows, the time goes into fetching the weights, whatever the row count.
constexpr int64_t kRowsToHideMemory = 16;

int64_t RoundUp(int64_t count, int64_t step) { return (count + step - 1) / step * step; }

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

PackedWeights::PackedWeights(const WeightMatrix& matrix, Precision precision)
    : inputs_(matrix.inputs), outputs_(matrix.outputs), precision_(precision) {
  // Emulated bfloat16 would be both slower and less exact.
  if (precision == Precision::kBfloat16 && !CpuMultipliesBfloat16()) {
    precision_ = Precision::kFloat32;
  }
  int64_t bytes = 0;
  for (int64_t first = 0; first < outputs_; first += kPanelWidth) {
    // A shortlist has any width, and each width is compiled anew.
    const int64_t width = std::min(kPanelWidth, RoundUp(outputs_ - first, 64));
    panels_.push_back({first, width, bytes, &Gemm::For(precision_, inputs_, width)});
    bytes += RoundUp(panels_.back().gemm->packed_bytes(), 64);
  }
  packed_.AtLeast(bytes);
  if (precision_ == Precision::kInt8) {
    scales_.resize(outputs_);
    totals_.resize(outputs_);
  }
  for (const Panel& panel : panels_) PackPanel(matrix, panel);
}

void PackedWeights::PackPanel(const WeightMatrix& matrix, const Panel& panel) {
  const int64_t used = std::min(panel.width, outputs_ - panel.first);
  const int64_t row_bytes = inputs_ * ElementBytes(precision_);
  std::vector<std::byte> plain(panel.width * row_bytes);
  const auto values = matrix.values ? ReadOutputs(matrix, panel.first, used) : std::vector<float>();
  for (int64_t j = 0, output = panel.first; j < used; ++j, ++output) {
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
  panel.gemm->Pack(plain.data(), packed_.data() + panel.offset);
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
  for (int64_t first = 0; first < args.rows && outputs_ > 0; first += kBlockRows) {
    DenseArgs block = args;
    block.rows = std::min(kBlockRows, args.rows - first);
    block.input += first * inputs_;
    block.output += first * outputs_;
    if (block.residual) block.residual += first * outputs_;
    ApplyToBlock(workers, block);
  }
}

void PackedWeights::ApplyToBlock(const Workers& workers, const DenseArgs& args) const {
  const int64_t row_bytes = inputs_ * ElementBytes(precision_);
  const int64_t padded = RoundUp(args.rows, Gemm::kRowStep);
  thread_local Buffer input_buffer;
  std::byte* const input = input_buffer.AtLeast(padded * row_bytes);
  RowCoding codings[kBlockRows];
  for (int64_t row = 0; row < args.rows; ++row) {
    codings[row] = Convert(args.input + row * inputs_, input + row * row_bytes);
  }
  std::memset(input + args.rows * row_bytes, 0, (padded - args.rows) * row_bytes);

  const int64_t tiles = (padded + Gemm::kMaxRows - 1) / Gemm::kMaxRows;
  const int64_t tile_rows = RoundUp(padded / tiles, Gemm::kRowStep);
  for (const Panel* panel : {&panels_.front(), &panels_.back()}) {
    for (int64_t rows : {tile_rows, padded - (tiles - 1) * tile_rows}) panel->gemm->Compile(rows);
  }
  const int64_t cost = std::max(tile_rows, kRowsToHideMemory) * kPanelWidth * row_bytes / 128;
  std::atomic<bool> failed{false};
  workers.ParallelFor(panels_.size() * tiles, cost, [&](int64_t task) {
    const Panel& panel = panels_[task / tiles];
    const int64_t row = task % tiles * tile_rows, at = row * outputs_ + panel.first;
    alignas(64) thread_local int32_t products[Gemm::kMaxRows * kPanelWidth];
    if (!panel.gemm->Multiply(std::min(tile_rows, padded - row), input + row * row_bytes,
                              packed_.data() + panel.offset, products)) {
      failed = true;
    }
    const bool coded = precision_ == Precision::kInt8;
    FinishTile({std::min(tile_rows, args.rows - row), std::min(panel.width, outputs_ - panel.first),
                products, panel.width, coded ? codings + row : nullptr,
                coded ? &scales_[panel.first] : nullptr, coded ? &totals_[panel.first] : nullptr,
                args.bias ? args.bias + panel.first : nullptr, args.activation, outputs_,
                args.residual ? args.residual + at : nullptr, args.output + at});
  });
  if (failed) throw std::runtime_error("oneDNN could not run a matrix product");
}

}  // namespace kerasnmt::cpu
