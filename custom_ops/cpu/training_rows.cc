#include "custom_ops/cpu/training_rows.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "custom_ops/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "custom_ops/cpu/training_rows.cc"
#include "hwy/foreach_target.h"

#include "custom_ops/cpu/training_rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kerasnmt::cpu::training::HWY_NAMESPACE {

void DropRange(const DropoutArgs& args, int64_t begin, int64_t end) {
  constexpr int64_t kRow = 1024;
  const DropoutMask mask = args.mask;
  float x[kRow], residual[kRow] = {};
  for (int64_t start = begin; start < end; start += kRow) {
    const int size = std::min(kRow, end - start);
    ReadRow(args.x, start, size, x);
    if (args.residual.data) ReadRow(args.residual, start, size, residual);
    const uint32_t first = start;
    for (int i = 0; i < size; ++i) x[i] = x[i] * mask.Factor(first + i) + residual[i];
    WriteRow(x, size, args.y, start);
  }
}

// Reads a row at zero mean and unit variance, and returns the factor that scaled it.
HWY_INLINE float ReadStandardized(const NormArgs& args, int64_t row, float* x) {
  const int64_t width = args.width;
  ReadRow(args.x, row * width, width, x);
  const float mean = args.offset ? Total(x, Padded(width)) / width : 0;
  for (int64_t i = 0; i < width; ++i) x[i] -= mean;
  const float factor = 1 / std::sqrt(Dot(x, x, Padded(width)) / width + args.epsilon);
  for (int64_t i = 0; i < width; ++i) x[i] *= factor;
  return factor;
}

void NormRows(const NormArgs& args, int64_t begin, int64_t end) {
  const int64_t width = args.width;
  std::vector<float> x(Padded(width));
  for (int64_t row = begin; row < end; ++row) {
    ReadStandardized(args, row, x.data());
    for (int64_t i = 0; i < width; ++i) {
      x[i] = x[i] * args.scale[i] + (args.offset ? args.offset[i] : 0);
    }
    WriteRow(x.data(), width, args.y, row * width);
  }
}

// Adds these rows' gradients of the scale, then of the offset, to `sums`.
void NormGradientRows(const NormArgs& args, int64_t begin, int64_t end, Activations x_gradient,
                      float* HWY_RESTRICT sums) {
  const int64_t width = args.width, padded = Padded(width);
  std::vector<float> x(padded), gradient(padded);
  for (int64_t row = begin; row < end; ++row) {
    const float factor = ReadStandardized(args, row, x.data());
    ReadRow(args.y, row * width, width, gradient.data());
    for (int64_t i = 0; i < width; ++i) {
      sums[i] += gradient[i] * x[i];
      sums[width + i] += gradient[i];
      gradient[i] *= args.scale[i];
    }
    const float mean = args.offset ? Total(gradient.data(), padded) / width : 0;
    const float along = Dot(gradient.data(), x.data(), padded) / width;
    for (int64_t i = 0; i < width; ++i) gradient[i] = (gradient[i] - mean - x[i] * along) * factor;
    WriteRow(gradient.data(), width, x_gradient, row * width);
  }
}

// Adds a row's losses to `sums`. Its logits in `x` become their exponentials, whose sum is
// returned.
HWY_INLINE float AddLosses(const LossArgs& args, int64_t row, float* x, LossSums& sums) {
  const int64_t vocab = args.vocab, padded = Padded(vocab);
  std::fill(x + vocab, x + padded, 0.0f);
  const float mean = Total(x, padded) / vocab, right = x[args.targets[row]];
  std::fill(x + vocab, x + padded, -INFINITY);
  const float shift = Largest(x, padded), total = Exponentiate(x, padded, shift);
  const float plain = shift + std::log(total) - right;
  sums.plain += args.weights[row] * plain;
  // A NaN logit reaches the loss through the mean, whatever the smoothing.
  sums.smoothed += args.weights[row] * (plain + args.smoothing * (right - mean));
  return total;
}

// Writes `factor` * x less the row's weighted, smoothed target.
HWY_INLINE void WriteGradient(const LossArgs& args, int64_t row, float* x, float factor) {
  const int64_t vocab = args.vocab;
  const float weight = args.weights[row], spread = weight * args.smoothing / vocab;
  for (int64_t i = 0; i < vocab; ++i) x[i] = x[i] * factor - spread;
  x[args.targets[row]] -= weight * (1 - args.smoothing);
  WriteRow(x, vocab, args.gradient, row * vocab);
}

LossSums LossRows(const LossArgs& args, int64_t begin, int64_t end) {
  const int64_t vocab = args.vocab;
  std::vector<float> x(Padded(vocab)), zeros(vocab);
  LossSums sums{0, 0};
  for (int64_t row = begin; row < end; ++row) {
    if (args.weights[row] == 0) {
      WriteRow(zeros.data(), vocab, args.gradient, row * vocab);
      continue;
    }
    ReadRow(args.logits, row * vocab, vocab, x.data());
    WriteGradient(args, row, x.data(), args.weights[row] / AddLosses(args, row, x.data(), sums));
  }
  return sums;
}

// Each of these rows, and its twin in the second half.
LossSums TwinLossRows(const LossArgs& args, int64_t begin, int64_t end) {
  const int64_t vocab = args.vocab, padded = Padded(vocab);
  std::vector<float> scratch(3 * padded), zeros(vocab);
  float *HWY_RESTRICT a = scratch.data(), *HWY_RESTRICT b = a + padded;
  float* HWY_RESTRICT gap = b + padded;
  LossSums sums{0, 0};
  for (int64_t row = begin; row < end; ++row) {
    const int64_t twin = row + args.rows / 2;
    const float a_weight = args.weights[row], b_weight = args.weights[twin];
    if (a_weight == 0 && b_weight == 0) {
      for (int64_t each : {row, twin}) WriteRow(zeros.data(), vocab, args.gradient, each * vocab);
      continue;
    }
    ReadRow(args.logits, row * vocab, vocab, a);
    ReadRow(args.logits, twin * vocab, vocab, b);
    for (int64_t i = 0; i < vocab; ++i) gap[i] = a[i] - b[i];
    const float a_scale = 1 / AddLosses(args, row, a, sums);
    const float b_scale = 1 / AddLosses(args, twin, b, sums);
    const float a_mean = Dot(a, gap, padded) * a_scale, b_mean = Dot(b, gap, padded) * b_scale;
    const float pull = a_weight * args.consistency / 2;
    sums.smoothed += pull * (a_mean - b_mean);
    for (int64_t i = 0; i < vocab; ++i) {
      const float p = a[i] * a_scale, q = b[i] * b_scale;
      a[i] = a_weight * p + pull * (p - q + p * (gap[i] - a_mean));
      b[i] = b_weight * q + pull * (q - p + q * (b_mean - gap[i]));
    }
    WriteGradient(args, row, a, 1);
    WriteGradient(args, twin, b, 1);
  }
  return sums;
}

}  // namespace kerasnmt::cpu::training::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kerasnmt::cpu::training {

HWY_EXPORT(DropRange);
HWY_EXPORT(NormRows);
HWY_EXPORT(NormGradientRows);
HWY_EXPORT(LossRows);
HWY_EXPORT(TwinLossRows);

// Sums are taken for each task and then added in order, so threads never change a result.
constexpr int64_t kTaskRows = 64;

void Dropout(const Workers& workers, const DropoutArgs& args) {
  constexpr int64_t kTask = 16384;
  workers.ParallelFor(Blocks(args.size, kTask), kTask, [&](int64_t task) {
    HWY_DYNAMIC_DISPATCH(DropRange)(args, task * kTask, std::min(args.size, (task + 1) * kTask));
  });
}

void Norm(const Workers& workers, const NormArgs& args) {
  workers.ParallelFor(Blocks(args.rows, kTaskRows), kTaskRows * args.width, [&](int64_t task) {
    const int64_t begin = task * kTaskRows;
    HWY_DYNAMIC_DISPATCH(NormRows)(args, begin, std::min(args.rows, begin + kTaskRows));
  });
}

void NormGradient(const Workers& workers, const NormArgs& args, Activations x_gradient,
                  float* scale_gradient, float* offset_gradient) {
  const int64_t tasks = Blocks(args.rows, kTaskRows), width = args.width;
  std::vector<float> sums(tasks * 2 * width);
  workers.ParallelFor(tasks, 2 * kTaskRows * width, [&](int64_t task) {
    const int64_t begin = task * kTaskRows, end = std::min(args.rows, begin + kTaskRows);
    HWY_DYNAMIC_DISPATCH(NormGradientRows)(args, begin, end, x_gradient, &sums[task * 2 * width]);
  });
  std::fill_n(scale_gradient, width, 0.0f);
  if (args.offset) std::fill_n(offset_gradient, width, 0.0f);
  for (int64_t task = 0; task < tasks; ++task) {
    const float* part = &sums[task * 2 * width];
    for (int64_t i = 0; i < width; ++i) scale_gradient[i] += part[i];
    for (int64_t i = 0; args.offset && i < width; ++i) offset_gradient[i] += part[width + i];
  }
}

LossSums SoftmaxLoss(const Workers& workers, const LossArgs& args) {
  const int64_t rows = args.consistency ? args.rows / 2 : args.rows;
  std::vector<LossSums> parts(Blocks(rows, kTaskRows));
  workers.ParallelFor(parts.size(), kTaskRows * args.vocab, [&](int64_t task) {
    const int64_t begin = task * kTaskRows, end = std::min(rows, begin + kTaskRows);
    parts[task] = args.consistency ? HWY_DYNAMIC_DISPATCH(TwinLossRows)(args, begin, end)
                                   : HWY_DYNAMIC_DISPATCH(LossRows)(args, begin, end);
  });
  LossSums sums{0, 0};
  for (const LossSums& part : parts) {
    sums.smoothed += part.smoothed;
    sums.plain += part.plain;
  }
  return sums;
}

}  // namespace kerasnmt::cpu::training
#endif
