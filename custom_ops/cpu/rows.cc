#include "custom_ops/cpu/rows.h"

#include <algorithm>
#include <cmath>

#include "custom_ops/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "custom_ops/cpu/rows.cc"
#include "hwy/foreach_target.h"

#include "custom_ops/cpu/spans-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kerasnmt::cpu::HWY_NAMESPACE {

// Keeps the reciprocal of a scale finite for a row of zeros.
constexpr float kSmallestScale = 1e-30f;

struct Range {
  float least, most;  // Zero lies between them. Both are NaN if the row is not finite.
};

HWY_INLINE Range RangeOf(const float* row, int64_t size) {
  const Floats d;
  Vector least = hn::Zero(d), most = least;
  auto invalid = hn::MaskFalse(d);
  ForEachVector(0, size, [&](auto part) HWY_ATTR {
    const Vector x = part.Load(row);
    least = hn::Min(least, x);
    most = hn::Max(most, x);
    invalid = hn::Or(invalid, hn::IsNaN(hn::Sub(x, x)));
  });
  if (!hn::AllFalse(d, invalid)) return {NAN, NAN};
  return {hn::ReduceMin(d, least), hn::ReduceMax(d, most)};
}

template <typename Code>
HWY_INLINE void Encode(const float* row, int64_t size, RowCoding coding, Code* codes) {
  const Floats d;
  const Vector factor = hn::Set(d, 1 / coding.scale);
  const auto zero = hn::Set(hn::RebindToSigned<Floats>(), coding.zero);
  ForEachVector(0, size, [&](auto part) HWY_ATTR {
    const auto code = hn::Add(hn::NearestInt(hn::Mul(part.Load(row), factor)), zero);
    part.Store(hn::DemoteTo(hn::Rebind<Code, Floats>(), code), codes);
  });
}

RowCoding QuantizeInputRow(const float* row, int64_t size, uint8_t* codes) {
  const Range range = RangeOf(row, size);
  const float scale = std::max(range.most / 255 - range.least / 255, kSmallestScale);
  const RowCoding coding{scale, std::isnan(scale) ? 0 : int32_t(0.5f - range.least / scale)};
  Encode(row, size, coding, codes);
  return coding;
}

float QuantizeWeightRow(const float* row, int64_t size, int8_t* codes) {
  const Range range = RangeOf(row, size);
  float largest = std::max(range.most, -range.least);
  // Without VNNI, x86 adds neighbouring products in 16 bits. Codes whose sum is within 128 cannot
  // overflow that, so every CPU computes the same integers.
  for (int64_t i = 0; i + 1 < size; i += 2) {
    largest = std::max(largest, std::abs(row[i] + row[i + 1]));
  }
  const float scale = std::max(largest / 127, kSmallestScale);
  Encode(row, size, {scale, 0}, codes);
  return scale;
}

void RoundRow(const float* row, int64_t size, uint16_t* rounded) {
  ForEachVector(0, size, [&](auto part) HWY_ATTR {
    const auto halves = hn::DemoteTo(hn::Rebind<hwy::bfloat16_t, Floats>(), part.Load(row));
    part.Store(hn::BitCast(hn::Rebind<uint16_t, Floats>(), halves), rounded);
  });
}

void Normalize(const float* row, int64_t size, const float* scale, const float* offset,
               float epsilon, float* normalized) {
  const Floats d;
  Vector mean = hn::Zero(d), squares = hn::Zero(d);
  if (offset) {
    ForEachVector(0, size, [&](auto part) HWY_ATTR { mean = hn::Add(mean, part.Load(row)); });
    mean = hn::Set(d, hn::ReduceSum(d, mean) / size);
  }
  ForEachVector(0, size, [&](auto part) HWY_ATTR {
    const Vector x = part.ZeroPastEnd(hn::Sub(part.Load(row), mean));
    squares = hn::MulAdd(x, x, squares);
  });
  const Vector factor = hn::Set(d, 1 / std::sqrt(hn::ReduceSum(d, squares) / size + epsilon));
  ForEachVector(0, size, [&](auto part) HWY_ATTR {
    const Vector x = hn::Mul(hn::Mul(hn::Sub(part.Load(row), mean), factor), part.Load(scale));
    part.Store(offset ? hn::Add(x, part.Load(offset)) : x, normalized);
  });
}

HWY_INLINE Vector Sigmoid(Vector x) {
  const Floats d;
  const Vector one = hn::Set(d, 1.0f), small = ExpOfNegative(hn::Neg(hn::Abs(x)));
  return hn::Div(hn::IfThenElse(hn::Lt(x, hn::Zero(d)), small, one), hn::Add(one, small));
}

// The normal distribution function, by Abramowitz and Stegun's formula 26.2.17.
HWY_INLINE Vector NormalCdf(Vector x) {
  const Floats d;
  const Vector one = hn::Set(d, 1.0f);
  const Vector t = hn::Div(one, hn::MulAdd(hn::Abs(x), hn::Set(d, 0.2316419f), one));
  Vector series = hn::Set(d, 1.330274429f);
  for (float term : {-1.821255978f, 1.781477937f, -0.356563782f, 0.319381530f, 0.0f}) {
    series = hn::MulAdd(series, t, hn::Set(d, term));
  }
  const Vector density = ExpOfNegative(hn::Mul(hn::Mul(x, x), hn::Set(d, -0.5f)));
  const Vector tail = hn::Mul(hn::Mul(series, density), hn::Set(d, 0.39894228f));
  return hn::IfThenElse(hn::Lt(x, hn::Zero(d)), tail, hn::Sub(one, tail));
}

template <Activation kActivation>
HWY_INLINE Vector Activate(Vector x) {
  const Floats d;
  if (kActivation == Activation::kRelu) return hn::IfThenZeroElse(hn::Lt(x, hn::Zero(d)), x);
  if (kActivation == Activation::kGelu) return hn::Mul(x, NormalCdf(x));
  if (kActivation == Activation::kSigmoid) return Sigmoid(x);
  if (kActivation == Activation::kSwish) return hn::Mul(x, Sigmoid(x));
  if (kActivation == Activation::kGeluTanh) {
    // (1 + tanh(z)) / 2 is sigmoid(2z).
    const Vector slope =
        hn::MulAdd(hn::Mul(x, x), hn::Set(d, 0.07135481627f), hn::Set(d, 1.5957691f));
    return hn::Mul(x, Sigmoid(hn::Mul(x, slope)));
  }
  return x;
}

// The loops read copies of the arguments, which the compiler knows that no store changes.
template <Activation kActivation, bool kCoded>
void FinishRows(const FinishArgs& args) {
  const Floats d;
  const int64_t rows = args.rows, width = args.width, stride = args.stride;
  const int64_t products_stride = args.products_stride;
  const auto *products = static_cast<const int32_t*>(args.products), *totals = args.weight_totals;
  const float *scales = args.weight_scales, *biases = args.bias, *residual = args.residual;
  const RowCoding* codings = args.codings;
  float* output = args.output;
  for (int64_t row = 0; row < rows; ++row, products += products_stride, output += stride) {
    const RowCoding coding = kCoded ? codings[row] : RowCoding{};
    const auto zero = hn::Set(hn::RebindToSigned<Floats>(), coding.zero);
    const Vector scale = hn::Set(d, coding.scale);
    ForEachVector(0, width, [&](auto part) HWY_ATTR {
      const auto bits = part.Load(products);
      const Vector bias = biases ? part.Load(biases) : hn::Zero(d);
      Vector y;
      if (kCoded) {
        y = hn::ConvertTo(d, hn::Sub(bits, hn::Mul(zero, part.Load(totals))));
        // Left to itself, the compiler fuses these for whole vectors and not for the last one.
        y = hn::MulAdd(hn::Mul(y, scale), part.Load(scales), bias);
      } else {
        y = hn::Add(hn::BitCast(d, bits), bias);
      }
      y = Activate<kActivation>(y);
      part.Store(residual ? hn::Add(y, part.Load(residual + row * stride)) : y, output);
    });
  }
}

template <Activation kActivation>
HWY_INLINE void FinishRows(const FinishArgs& args) {
  args.codings ? FinishRows<kActivation, true>(args) : FinishRows<kActivation, false>(args);
}

void Finish(const FinishArgs& args) {
  switch (args.activation) {
    case Activation::kNone:
      return FinishRows<Activation::kNone>(args);
    case Activation::kRelu:
      return FinishRows<Activation::kRelu>(args);
    case Activation::kGelu:
      return FinishRows<Activation::kGelu>(args);
    case Activation::kGeluTanh:
      return FinishRows<Activation::kGeluTanh>(args);
    case Activation::kSwish:
      return FinishRows<Activation::kSwish>(args);
    case Activation::kSigmoid:
      return FinishRows<Activation::kSigmoid>(args);
  }
}

}  // namespace kerasnmt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kerasnmt::cpu {

HWY_EXPORT(QuantizeInputRow);
HWY_EXPORT(QuantizeWeightRow);
HWY_EXPORT(RoundRow);
HWY_EXPORT(Normalize);
HWY_EXPORT(Finish);

RowCoding QuantizeInput(const float* row, int64_t size, uint8_t* codes) {
  return HWY_DYNAMIC_DISPATCH(QuantizeInputRow)(row, size, codes);
}

float QuantizeWeights(const float* row, int64_t size, int8_t* codes) {
  return HWY_DYNAMIC_DISPATCH(QuantizeWeightRow)(row, size, codes);
}

void RoundToBfloat16(const float* row, int64_t size, uint16_t* rounded) {
  HWY_DYNAMIC_DISPATCH(RoundRow)(row, size, rounded);
}

void NormalizeRow(const float* row, int64_t size, const float* scale, const float* offset,
                  float epsilon, float* normalized) {
  HWY_DYNAMIC_DISPATCH(Normalize)(row, size, scale, offset, epsilon, normalized);
}

void FinishTile(const FinishArgs& args) { HWY_DYNAMIC_DISPATCH(Finish)(args); }

}  // namespace kerasnmt::cpu
#endif
