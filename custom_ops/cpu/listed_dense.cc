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

constexpr int64_t kBlock = 64;

// `upcoming` is the weights of a later call: they lie anywhere in the table.
HWY_INLINE int32_t Dot(const int16_t* input, const int8_t* codes, const int8_t* upcoming,
                       int64_t size) {
  const hn::ScalableTag<int32_t> d;
  const hn::Repartition<int16_t, decltype(d)> halves;
  const int64_t lanes = hn::Lanes(halves);
  auto sums = hn::Zero(d);
  int64_t at = 0;
  for (; at + 64 <= size; at += 64) {
    hwy::Prefetch(upcoming + at);
    for (int64_t i = at; i < at + 64; i += lanes) {
      const auto narrow = hn::LoadU(hn::Rebind<int8_t, decltype(halves)>(), codes + i);
      const auto weights = hn::PromoteTo(halves, narrow);
      sums = hn::Add(sums, hn::WidenMulPairwiseAdd(d, hn::LoadU(halves, input + i), weights));
    }
  }
  int32_t sum = hn::ReduceSum(d, sums);
  for (; at < size; ++at) sum += input[at] * codes[at];
  return sum;
}

// One row's `columns` up to `end`. `input` is its codes less their zero.
void MultiplyListed(const ListedDenseArgs& args, const int16_t* input, float scale,
                    const int32_t* columns, const int32_t* end, float* output) {
  const RowCoding coding{scale, 0};
  const auto weights = [&](const int32_t* column) {
    return args.codes + args.outputs[*column] * args.inputs;
  };
  for (int64_t count; (count = std::min<int64_t>(kBlock, end - columns)) > 0; columns += count) {
    int32_t products[kBlock];
    float scales[kBlock], bias[kBlock], finished[kBlock];
    for (int64_t i = 0; i < count; ++i) {
      const int32_t* later = columns + std::min<int64_t>(i + 4, end - columns - 1);
      products[i] = Dot(input, weights(columns + i), weights(later), args.inputs);
      scales[i] = args.scales[args.outputs[columns[i]]];
      if (args.bias) bias[i] = args.bias[args.outputs[columns[i]]];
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
  if (args.rows == 0) return;
  std::fill_n(args.output, args.rows * args.width, 0.0f);
  // A few rows are each cut into parts, so that more threads can share them.
  const int64_t parts = (args.rows + 7) / args.rows;
  const int64_t listed = args.splits[args.lists[0] + 1] - args.splits[args.lists[0]];
  workers.ParallelFor(args.rows * parts, listed / parts * args.inputs / 8, [&](int64_t task) {
    const int64_t row = task / parts, part = task % parts;
    std::vector<uint8_t> codes(args.inputs);
    const RowCoding coding = QuantizeInput(args.input + row * args.inputs, args.inputs, &codes[0]);
    std::vector<int16_t> input(codes.begin(), codes.end());
    for (int16_t& code : input) code -= coding.zero;
    const int32_t *split = args.splits + args.lists[row], *first = args.columns + split[0];
    const int64_t count = split[1] - split[0];
    HWY_DYNAMIC_POINTER(MultiplyListed)(
        args, input.data(), coding.scale, first + count * part / parts,
        first + count * (part + 1) / parts, args.output + row * args.width);
  });
}

}  // namespace kerasnmt::cpu
#endif
