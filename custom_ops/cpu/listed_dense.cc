#include "custom_ops/cpu/listed_dense.h"

#include <algorithm>
#include <numeric>

#include "custom_ops/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "custom_ops/cpu/listed_dense.cc"
#include "hwy/cache_control.h"
#include "hwy/foreach_target.h"

#include "custom_ops/cpu/sums-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kerasnmt::cpu::HWY_NAMESPACE {

// Outputs are finished a block at a time, and four of them share each load of the input.
constexpr int64_t kBlock = 64, kQuad = 4, kLine = 64;

// `upcoming` is the weights of a later call: they lie anywhere in the table.
HWY_INLINE void Dots(const uint8_t* input, const int8_t* const* codes,
                     const int8_t* const* upcoming, int64_t size, int32_t* products) {
  const Words<int32_t> d;
  const auto load = [&](const void* bytes) HWY_ATTR {
    return hn::BitCast(d, hn::LoadU(hn::Repartition<uint8_t, Words<int32_t>>(),
                                    static_cast<const uint8_t*>(bytes)));
  };
  WideSums sums[kQuad];
  for (auto& sum : sums) sum.Clear();
  int64_t at = 0;
  for (; at + kLine <= size; at += kLine) {
    for (int q = 0; q < kQuad; ++q) hwy::Prefetch(upcoming[q] + at);
    for (int64_t i = 0; i < kLine; i += 4 * kLanes) {
      const Codes values[] = {load(input + at + i)};
      HWY_UNROLL(4)
      for (int q = 0; q < kQuad; ++q) sums[q].Add(values, {load(codes[q] + at + i)});
    }
  }
  HWY_UNROLL(4)
  for (int q = 0; q < kQuad; ++q) products[q] = hn::ReduceSum(d, sums[q].Total());
  for (; at < size; ++at) {
    for (int q = 0; q < kQuad; ++q) products[q] += input[at] * codes[q][at];
  }
}

void MultiplyBlocks(const Int8Table& table, const uint8_t* input, RowCoding coding,
                    const std::vector<int32_t>& ids, float* logits) {
  constexpr int64_t kAhead = 2 * kQuad;
  for (int64_t first = 0, size = ids.size(); first < size; first += kBlock) {
    const int64_t count = std::min(kBlock, size - first);
    const int8_t* weights[kBlock + kAhead];
    int32_t products[kBlock], totals[kBlock + kAhead];
    float scales[kBlock + kAhead], bias[kBlock + kAhead];
    for (int64_t i = 0; i < int64_t(hwy::RoundUpTo(count, kQuad)) + kAhead; ++i) {
      const int64_t id = ids[std::min(first + i, size - 1)];
      weights[i] = table.codes + id * table.inputs;
      scales[i] = table.scales[id], totals[i] = table.totals[id];
      if (table.bias) bias[i] = table.bias[id];
    }
    for (int64_t i = 0; i < count; i += kQuad) {
      Dots(input, weights + i, weights + i + kAhead, table.inputs, products + i);
    }
    FinishTile({1, count, products, 0, &coding, scales, totals, table.bias ? bias : nullptr,
                Activation::kNone, 0, nullptr, logits + first});
  }
}

}  // namespace kerasnmt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kerasnmt::cpu {

HWY_EXPORT(MultiplyBlocks);

std::vector<int32_t> CodeTotals(const Int8Table& table) {
  std::vector<int32_t> totals(table.outputs);
  for (int64_t output = 0; output < table.outputs; ++output) {
    const int8_t* codes = table.codes + output * table.inputs;
    totals[output] = std::accumulate(codes, codes + table.inputs, 0);
  }
  return totals;
}

void MultiplyListed(const Int8Table& table, const uint8_t* input, RowCoding coding,
                    const std::vector<int32_t>& ids, float* logits) {
  HWY_DYNAMIC_DISPATCH(MultiplyBlocks)(table, input, coding, ids, logits);
}

void ListedDense(const Workers& workers, const ListedDenseArgs& args) {
  const int64_t inputs = args.table.inputs;
  std::vector<uint8_t> codes(args.rows * inputs);
  std::vector<RowCoding> codings(args.rows);
  for (int64_t row = 0; row < args.rows; ++row) {
    codings[row] = QuantizeInput(args.input + row * inputs, inputs, &codes[row * inputs]);
  }
  // All rows take their turn at a band of columns, while its weights are in the cache.
  constexpr int64_t kBandBytes = 1 << 18;
  const int64_t band = hwy::DivCeil(kBandBytes, inputs);
  workers.ParallelFor(hwy::DivCeil(args.width, band), args.rows * band, [&](int64_t task) {
    const int64_t first = task * band, last = std::min(first + band, args.width);
    std::vector<int32_t> ids;
    std::vector<float> logits;
    for (int64_t row = 0; row < args.rows; ++row) {
      const int32_t* split = args.splits + args.lists[row];
      const int32_t* end = args.columns + split[1];
      const int32_t* columns = std::lower_bound(args.columns + split[0], end, first);
      const int64_t count = std::lower_bound(columns, end, last) - columns;
      ids.resize(count), logits.resize(count);
      for (int64_t i = 0; i < count; ++i) ids[i] = args.outputs[columns[i]];
      MultiplyListed(args.table, &codes[row * inputs], codings[row], ids, logits.data());
      float* output = args.output + row * args.width;
      std::fill(output + first, output + last, args.unlisted);
      for (int64_t i = 0; i < count; ++i) output[columns[i]] = logits[i];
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
