#include "custom_ops/cpu/sketch.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "custom_ops/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "custom_ops/cpu/sketch.cc"
#include "hwy/foreach_target.h"

#include "custom_ops/cpu/hadamard-inl.h"
#include "custom_ops/cpu/spans-inl.h"
#include "custom_ops/cpu/sums-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kerasnmt::cpu::HWY_NAMESPACE {

constexpr int64_t kVectors = 4, kStrip = kVectors * kLanes, kTileRows = kLanes == 16 ? 4 : 2;
// A task is a panel of outputs, and each lane of it has a floor.
constexpr int64_t kPanel = 1024, kLine = 64, kVectorBytes = kLanes * kWordCodes;
// Code c stands for level c - kMiddle. Rounding to those adds about kLoss to the weights' variance.
constexpr float kMiddle = 7.5f, kLoss = 0.014f, kTiny = 1e-30f;
using Bytes = hn::Repartition<uint8_t, Words<int32_t>>;

HWY_INLINE float Dot(const float* one, const float* other, int64_t size) {
  Vector sum = hn::Zero(Floats());
  ForEachVector(0, size, [&](auto part) HWY_ATTR {
    sum = hn::MulAdd(part.Load(one), part.Load(other), sum);
  });
  return hn::ReduceSum(Floats(), sum);
}

HWY_INLINE float Largest(const std::vector<float>& values) {
  Vector largest = hn::Set(Floats(), kTiny);
  ForEachVector(0, values.size(), [&](auto part) HWY_ATTR {
    largest = hn::Max(largest, hn::Abs(part.Load(values.data())));
  });
  return hn::ReduceMax(Floats(), largest);
}

// A word's first two inputs add to one 16-bit sum, and its last two to another.
HWY_INLINE int HalfOf(int64_t input) { return input / 2 % 2; }

// The larger of the two halves' norms.
HWY_INLINE float LongerHalf(const float* values, int64_t size) {
  float squares[kWordCodes] = {};
  for (int64_t word = 0; word < size; word += kWordCodes) {
    for (int64_t i = 0; i < kWordCodes; ++i) squares[i] += values[word + i] * values[word + i];
  }
  return std::sqrt(std::max(squares[0] + squares[1], squares[2] + squares[3]));
}

// Rounds an output's weights, and adds their errors to `excess`. Returns the `LongerHalf` of its
// levels.
float RoundOutput(const Int8Table& table, int64_t output, Sketch& sketch, float* excess) {
  const int64_t depth = sketch.depth;
  std::vector<float> weights(depth), levels(depth);
  const int8_t* stored = table.codes + output * table.inputs;
  for (int64_t i = 0; i < table.inputs; ++i) {
    weights[i] = (stored[i] * table.scales[output] - sketch.means[i]) / sketch.spreads[i];
  }
  for (int64_t i = 0; i < depth; i += kBlockSize) Rotate(&weights[i]);
  const Floats d;
  const float squares = Dot(weights.data(), weights.data(), depth);
  // Clipping the largest weights would lose less in all, but it biases the estimates.
  const Vector factor = hn::Set(d, (kMiddle + 0.5f) / Largest(weights));
  ForEachVector(0, depth, [&](auto part) HWY_ATTR {
    const Vector level =
        hn::Add(hn::Floor(hn::Mul(part.Load(weights.data()), factor)), hn::Set(d, 0.5f));
    const Vector known = hn::IfThenElse(hn::IsNaN(level), hn::Set(d, 0.5f), level);
    part.Store(hn::Clamp(known, hn::Set(d, -kMiddle), hn::Set(d, kMiddle)), levels.data());
  });
  // This scale leaves an error at right angles to the weights, so it does not shrink large logits.
  const float scale = squares / (Dot(weights.data(), levels.data(), depth) + kTiny);
  const float lost = scale * scale * Dot(levels.data(), levels.data(), depth) - squares;
  sketch.scales[output] = scale, sketch.errors[output] = std::sqrt(std::abs(lost) / depth);
  for (int64_t i = 0; i < depth; ++i) excess[i] += scale * levels[i] - weights[i];

  const int64_t vector = output % kStrip / kLanes, shift = vector % 2 * 4;
  auto* codes = reinterpret_cast<uint8_t*>(sketch.codes.data()) +
                output / kStrip * kStrip * depth / 2 + vector / 2 * kVectorBytes +
                output % kLanes * kWordCodes;
  for (int64_t word = 0; word < depth; word += kWordCodes, codes += kVectors / 2 * kVectorBytes) {
    for (int64_t i = 0; i < kWordCodes; ++i) {
      codes[i] |= static_cast<int>(levels[word + i] + kMiddle) << shift;
    }
  }
  return LongerHalf(levels.data(), depth);
}

SketchInput ReadInput(const Sketch& sketch, const uint8_t* input, RowCoding coding) {
  const int64_t depth = sketch.depth;
  std::vector<float> values(depth);
  for (int64_t i = 0; i < sketch.inputs; ++i) values[i] = (input[i] - coding.zero) * coding.scale;
  SketchInput row{std::vector<int8_t>(depth)};
  row.floors.assign(hwy::DivCeil(sketch.outputs, kPanel) * kLanes, hwy::LowestValue<float>());
  row.offset = Dot(values.data(), sketch.means.data(), sketch.inputs);
  for (int64_t i = 0; i < sketch.inputs; ++i) values[i] *= sketch.spreads[i];
  for (int64_t i = 0; i < depth; i += kBlockSize) Rotate(&values[i]);
  row.offset -= Dot(values.data(), sketch.mean_errors.data(), depth);

  const Floats d;
  // A sum is no more than the product of two norms, and rounding adds at most 0.5 to each code. So
  // it ends within 16 bits, even if it wraps round on the way.
  const float room = (INT16_MAX - 1) / sketch.longest - 0.5f * std::sqrt(depth / 2.0f);
  row.scale = std::max(LongerHalf(values.data(), depth) / room, Largest(values) / INT8_MAX);
  ForEachVector(0, depth, [&](auto part) HWY_ATTR {
    const auto code = hn::NearestInt(hn::Mul(part.Load(values.data()), hn::Set(d, 1 / row.scale)));
    part.Store(hn::DemoteTo(hn::Rebind<int8_t, Floats>(), code), row.codes.data());
  });
  int32_t totals[2] = {};
  for (int64_t i = 0; i < depth; ++i) totals[HalfOf(i)] += row.codes[i];
  for (int i : {0, 1}) row.starts[i] = static_cast<int32_t>(-kMiddle * totals[i]);
  const float rounding = depth * row.scale * row.scale / 12;
  row.length = std::sqrt(Dot(values.data(), values.data(), depth) + rounding / kLoss);
  return row;
}

// GCC otherwise loads the weights again for each row.
template <typename V>
HWY_INLINE void KeepInRegister(V& vector) {
#if HWY_ARCH_X86
  asm("" : "+v"(vector.raw));
#endif
}

struct SketchTile {
  SketchInput* rows;
  int64_t count;
  const uint8_t* packed;
  uint8_t* unpacked;        // The same strip, with a byte for each code.
  const uint8_t* upcoming;  // Each word prefetches `step` more bytes from here.
  int64_t step;
  int32_t* products;  // [count, kStrip]
};

// A strip's first tile unpacks it for the others.
template <int kRows, bool kUnpacks>
HWY_NOINLINE void MultiplyTile(const SketchTile& tile) {
  if constexpr (kRows > 1) {
    if (tile.count < kRows) return MultiplyTile<kRows - 1, kUnpacks>(tile);
  }
  const Words<int32_t> d;
  hn::Vec<Halves> sums[kRows * kVectors];
  const int8_t* inputs[kRows];
  HWY_UNROLL(16)
  for (int i = 0; i < kRows * kVectors; ++i) {
    sums[i] = hn::BitCast(Halves(), Repeated<int32_t>(tile.rows[i / kVectors].starts));
    inputs[i / kVectors] = tile.rows[i / kVectors].codes.data();
  }
  const uint8_t *packed = tile.packed, *upcoming = tile.upcoming;
  uint8_t* unpacked = tile.unpacked;
  const int64_t step = tile.step, depth = tile.rows->codes.size();
  for (int64_t at = 0; at < depth; at += kWordCodes, upcoming += step) {
    __builtin_prefetch(upcoming, 0, 2);
    Codes repeated[kRows];
    for (int row = 0; row < kRows; ++row) repeated[row] = Repeated<int32_t>(inputs[row] + at);
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v, unpacked += kVectorBytes) {
      auto codes = hn::Load(Bytes(), kUnpacks ? packed + v / 2 * kVectorBytes : unpacked);
      if (kUnpacks) {
        codes = v % 2 ? hn::ShiftRight<4>(codes) : hn::And(codes, hn::Set(Bytes(), 15));
        hn::Store(codes, Bytes(), unpacked);
      }
      KeepInRegister(codes);
      HWY_UNROLL(4)
      for (int row = 0; row < kRows; ++row) {
        auto& sum = sums[row * kVectors + v];
        sum = hn::Add(sum, PairProducts(hn::BitCast(d, codes), repeated[row]));
      }
    }
    packed += kVectors / 2 * kVectorBytes;
  }
  HWY_UNROLL(16)
  for (int i = 0; i < kRows * kVectors; ++i) {
    const Codes total = hn::WidenMulPairwiseAdd(d, sums[i], hn::Set(Halves(), 1));
    hn::Store(total, d, tile.products + i * kLanes);
  }
}

// Makes estimates of one row's products for the strip at `first`, and raises its panel's floors.
HWY_INLINE void FinishStrip(const Sketch& sketch, SketchInput& row, const int32_t* products,
                            int64_t first, const float* bias, float* estimates) {
  const Floats d;
  const Vector scale = hn::Set(d, row.scale), margin = hn::Set(d, kDeviations * row.length);
  const float *scales = &sketch.scales[first], *errors = &sketch.errors[first];
  float* floors = &row.floors[first / kPanel * kLanes];
  Vector floor = hn::LoadU(d, floors);
  ForEachVector(0, std::min(kStrip, sketch.outputs - first), [&](auto part) HWY_ATTR {
    const Vector sum = hn::Mul(hn::ConvertTo(d, part.Load(products)), scale);
    const Vector y =
        hn::MulAdd(sum, part.Load(scales), bias ? part.Load(bias + first) : hn::Zero(d));
    part.Store(y, estimates + first);
    floor = hn::Max(floor, part.ImpossiblePastEnd(hn::NegMulAdd(margin, part.Load(errors), y)));
  });
  hn::StoreU(floor, d, floors);
}

void EstimatePanel(const Sketch& sketch, std::vector<SketchInput>& rows, int64_t panel,
                   const float* bias, float* estimates) {
  const int64_t bytes = kStrip * sketch.depth / 2, count = rows.size(), outputs = sketch.outputs;
  const int64_t words = sketch.depth / kWordCodes;
  thread_local Buffer unpacked;
  HWY_ALIGN int32_t products[kTileRows * kStrip];
  SketchTile tile{};
  tile.unpacked = reinterpret_cast<uint8_t*>(unpacked.AtLeast(2 * bytes)), tile.products = products;
  tile.step = hwy::DivCeil(bytes / words, hwy::DivCeil(count, kTileRows));
  for (int64_t first = panel * kPanel; first < std::min((panel + 1) * kPanel, outputs);
       first += kStrip) {
    tile.packed = reinterpret_cast<const uint8_t*>(sketch.codes.data()) + first / kStrip * bytes;
    tile.upcoming = tile.packed + bytes;
    for (int64_t start = 0; start < count; start += kTileRows, tile.upcoming += words * tile.step) {
      tile.rows = &rows[start], tile.count = std::min(kTileRows, count - start);
      for (int64_t row = start; row < start + tile.count; ++row) {
        for (int64_t at = first; at < first + kStrip; at += kLine / sizeof(float)) {
          __builtin_prefetch(estimates + row * outputs + at, 1);
        }
      }
      start ? MultiplyTile<kTileRows, false>(tile) : MultiplyTile<kTileRows, true>(tile);
      for (int64_t i = 0; i < tile.count; ++i) {
        FinishStrip(sketch, tile.rows[i], products + i * kStrip, first, bias,
                    estimates + (start + i) * outputs);
      }
    }
  }
}

// Of each input's weights, in a sample of the outputs.
void FindMoments(const Int8Table& table, Sketch& sketch) {
  constexpr int64_t kSample = 2048;
  const int64_t stride = hwy::DivCeil(table.outputs, kSample);
  const double count = hwy::DivCeil(table.outputs, stride);
  std::vector<double> sums(table.inputs), squares(table.inputs);
  for (int64_t output = 0; output < table.outputs; output += stride) {
    for (int64_t i = 0; i < table.inputs; ++i) {
      const double weight = table.codes[output * table.inputs + i] * table.scales[output];
      sums[i] += weight / count, squares[i] += weight * weight / count;
    }
  }
  for (int64_t i = 0; i < table.inputs; ++i) {
    sketch.means[i] = sums[i];
    sketch.spreads[i] = std::sqrt(std::abs(squares[i] - sums[i] * sums[i]));
  }
  // An input whose weights are the same in the sample may not be so in the other outputs.
  const float least = *std::max_element(sketch.spreads.begin(), sketch.spreads.end()) / 64 + kTiny;
  for (float& spread : sketch.spreads) spread = std::max(spread, least);
}

}  // namespace kerasnmt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kerasnmt::cpu {

HWY_EXPORT(FindMoments);
HWY_EXPORT(RoundOutput);
HWY_EXPORT(ReadInput);
HWY_EXPORT(EstimatePanel);

using HWY_NAMESPACE::kPanel;

Sketch::Sketch(const Workers& workers, const Int8Table& table)
    : inputs(table.inputs),
      outputs(table.outputs),
      depth(hwy::RoundUpTo(inputs, kBlockSize)),
      means(inputs),
      spreads(inputs),
      mean_errors(depth),
      scales(outputs),
      errors(outputs) {
  const int64_t panels = hwy::DivCeil(outputs, kPanel), panel_bytes = kPanel * depth / 2;
  std::memset(codes.AtLeast(panels * panel_bytes), 0, panels * panel_bytes);
  HWY_DYNAMIC_DISPATCH(FindMoments)(table, *this);
  std::vector<float> norms(outputs), excess(panels * depth);
  workers.ParallelFor(panels, panel_bytes, [&](int64_t panel) {
    for (int64_t i = panel * kPanel; i < std::min((panel + 1) * kPanel, outputs); ++i) {
      norms[i] = HWY_DYNAMIC_DISPATCH(RoundOutput)(table, i, *this, &excess[panel * depth]);
    }
  });
  for (const float norm : norms) longest = std::max(longest, norm);
  for (int64_t i = 0; i < panels * depth; ++i) mean_errors[i % depth] += excess[i] / outputs;
}

SketchInput Sketch::Read(const uint8_t* input, RowCoding coding) const {
  return HWY_DYNAMIC_DISPATCH(ReadInput)(*this, input, coding);
}

void Sketch::Estimate(const Workers& workers, std::vector<SketchInput>& rows, const float* bias,
                      float* estimates) const {
  if (rows.empty()) return;
  workers.ParallelFor(hwy::DivCeil(outputs, kPanel), rows.size() * depth * kPanel / 64,
                      [&](int64_t panel) {
                        HWY_DYNAMIC_DISPATCH(EstimatePanel)(*this, rows, panel, bias, estimates);
                      });
}

}  // namespace kerasnmt::cpu
#endif
