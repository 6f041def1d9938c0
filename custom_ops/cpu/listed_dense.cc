#include "custom_ops/cpu/listed_dense.h"

#include <algorithm>
#include <vector>

#include "custom_ops/cpu/rows.h"
#include "custom_ops/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "custom_ops/cpu/listed_dense.cc"
#include "hwy/cache_control.h"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace kerasnmt::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Outputs are finished a block at a time, and four of them share each load of the input.
constexpr int64_t kBlock = 64, kQuad = 4, kLine = 64;

// `upcoming` is the weights of a later call: they lie anywhere in the table.
HWY_INLINE void Dots(const int16_t* input, const int8_t* const* codes,
                     const int8_t* const* upcoming, int64_t size, int32_t* products) {
  const hn::ScalableTag<int32_t> d;
  const hn::Repartition<int16_t, decltype(d)> halves;
  const hn::Rebind<int8_t, decltype(halves)> bytes;
  hn::Vec<decltype(d)> sums[kQuad] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
  int64_t at = 0;
  for (; at + kLine <= size; at += kLine) {
    for (int q = 0; q < kQuad; ++q) hwy::Prefetch(upcoming[q] + at);
    for (int64_t i = 0; i < kLine; i += hn::Lanes(halves)) {
      const auto values = hn::LoadU(halves, input + at + i);
      HWY_UNROLL(4)
      for (int q = 0; q < kQuad; ++q) {
        const auto weights = hn::PromoteTo(halves, hn::LoadU(bytes, codes[q] + at + i));
        sums[q] = hn::Add(sums[q], hn::WidenMulPairwiseAdd(d, values, weights));
      }
    }
  }
  HWY_UNROLL(4)
  for (int q = 0; q < kQuad; ++q) products[q] = hn::ReduceSum(d, sums[q]);
  for (; at < size; ++at) {
    for (int q = 0; q < kQuad; ++q) products[q] += input[at] * codes[q][at];
  }
}

// One row's `columns` up to `end`. `input` is its codes less their zero.
void MultiplyListed(const ListedDenseArgs& args, const int16_t* input, float scale,
                    const int32_t* columns, const int32_t* end, float* output) {
  constexpr int64_t kAhead = 2 * kQuad;
  const RowCoding coding{scale, 0};
  for (int64_t count; (count = std::min<int64_t>(kBlock, end - columns)) > 0; columns += count) {
    const int8_t* weights[kBlock + kAhead];
    int32_t products[kBlock];
    float scales[kBlock + kAhead], bias[kBlock + kAhead], finished[kBlock];
    for (int64_t i = 0; i < int64_t(hwy::RoundUpTo(count, kQuad)) + kAhead; ++i) {
      const int64_t id = args.outputs[columns[std::min<int64_t>(i, end - columns - 1)]];
      weights[i] = args.codes + id * args.inputs, scales[i] = args.scales[id];
      if (args.bias) bias[i] = args.bias[id];
    }
    for (int64_t i = 0; i < count; i += kQuad) {
      Dots(input, weights + i, weights + i + kAhead, args.inputs, products + i);
    }
    // The totals are multiplied by the coding's zero, so any numbers will do.
    FinishTile({1, count, products, 0, &coding, scales, /*weight_totals=*/products,
                args.bias ? bias : nullptr, Activation::kNone, 0, nullptr, finished});
    for (int64_t i = 0; i < count; ++i) output[columns[i]] = finished[i];
  }
}

}  // namespace kerasnmt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kerasnmt::cpu {

HWY_EXPORT(MultiplyListed);

void ListedDense(const Workers& workers, const ListedDenseArgs& args) {
  std::vector<uint8_t> codes(args.inputs);
  std::vector<int16_t> inputs(args.rows * args.inputs);
  std::vector<float> scales(args.rows);
  for (int64_t row = 0; row < args.rows; ++row) {
    const RowCoding coding = QuantizeInput(args.input + row * args.inputs, args.inputs, &codes[0]);
    for (int64_t i = 0; i < args.inputs; ++i)
      inputs[row * args.inputs + i] = codes[i] - coding.zero;
    scales[row] = coding.scale;
  }
  // All rows take their turn at a band of columns, while its weights are in the cache.
  constexpr int64_t kBandBytes = 1 << 18;
  const int64_t band = hwy::DivCeil(kBandBytes, args.inputs);
  workers.ParallelFor(hwy::DivCeil(args.width, band), args.rows * band, [&](int64_t task) {
    const int64_t first = task * band, last = std::min(first + band, args.width);
    for (int64_t row = 0; row < args.rows; ++row) {
      const int32_t* split = args.splits + args.lists[row];
      const int32_t *begin = args.columns + split[0], *end = args.columns + split[1];
      float* output = args.output + row * args.width;
      std::fill(output + first, output + last, args.unlisted);
      HWY_DYNAMIC_POINTER(MultiplyListed)(args, &inputs[row * args.inputs], scales[row],
                                          std::lower_bound(begin, end, first),
                                          std::lower_bound(begin, end, last), output);
    }
  });
}

void KeepListed(const float* whole, const ListedDenseArgs& args) {
  std::fill_n(args.output, args.rows * args.width, args.unlisted);
  for (int64_t row = 0; row < args.rows; ++row) {
    for (int64_t i = args.splits[args.lists[row]]; i < args.splits[args.lists[row] + 1]; ++i) {
      const int64_t at = row * args.width + args.columns[i];
      args.output[at] = whole[at];
    }
  }
}

}  // namespace kerasnmt::cpu
#endif
