// The ways to multiply a few rows of input by a strip of weights. All give the same result.
#if defined(KERASNMT_CUSTOM_OPS_CPU_TILES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef KERASNMT_CUSTOM_OPS_CPU_TILES_INL_H_
#undef KERASNMT_CUSTOM_OPS_CPU_TILES_INL_H_
#else
#define KERASNMT_CUSTOM_OPS_CPU_TILES_INL_H_
#endif

#include <algorithm>
#include <cstddef>

#include "custom_ops/cpu/sums-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kerasnmt::cpu::HWY_NAMESPACE {

// Depth is counted in words, each one float or four codes. A strip is [words, kStrip], and a tile's
// sums, `Sums::kRows` by kStrip, stay in registers.
constexpr int64_t kWordBytes = 4, kLine = 64;
constexpr int64_t kVectors = kLanes == 16 ? 4 : 2, kStrip = kVectors * kLanes;
constexpr int64_t kWordOfStrip = kStrip * kWordBytes;

// A row of input is its words, and then a list of those that are not zero.
struct RowLayout {
  explicit RowLayout(int64_t words)
      : words(words),
        count(hwy::RoundUpTo(words, kLanes)),
        places(count + 1),
        values(places + words + kLanes),
        bytes(hwy::RoundUpTo((values + words + kLanes) * kWordBytes, kLine)) {}

  int64_t words;
  int64_t count, places, values;  // The words at which the parts of the list begin.
  int64_t bytes;
};

struct Tile {
  const std::byte* input;
  RowLayout layout;
  const std::byte* weights;
  int64_t strip_bytes;  // From these weights to the next strip's.
  // Null, or a count of pairs, and then each word's number, with those of the pairs first.
  const uint16_t* order;
  const std::byte* upcoming;  // Each word prefetches `upcoming_step` more bytes from here.
  int64_t upcoming_step;
  void* products;  // [rows, kStrip]
};

// Adds `kWords` words of each row to its sums. The arrays give each word's first input and weights.
template <int kRows, int kWords, typename Sums>
HWY_INLINE void AddWords(const std::byte* const (&inputs)[kWords], int64_t row_bytes,
                         const std::byte* const (&strips)[kWords], Sums* sums) {
  using Word = typename Sums::Word;
  hn::Vec<Words<Word>> weights[kVectors][kWords], repeated[kWords];
  HWY_UNROLL(8)
  for (int i = 0; i < kVectors * kWords; ++i) {
    const int v = i / kWords, w = i % kWords;
    weights[v][w] = hn::Load(Words<Word>(), reinterpret_cast<const Word*>(strips[w]) + v * kLanes);
  }
  HWY_UNROLL(6)
  for (int row = 0; row < kRows; ++row) {
    for (int w = 0; w < kWords; ++w) repeated[w] = Repeated<Word>(inputs[w] + row * row_bytes);
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) sums[row * kVectors + v].Add(repeated, weights[v]);
  }
}

template <typename Sums, size_t kCount>
HWY_INLINE void Clear(Sums (&sums)[kCount]) {
  HWY_UNROLL(24)
  for (auto& sum : sums) sum.Clear();
}

template <typename Sums, size_t kCount>
HWY_INLINE void StoreTotals(const Sums (&sums)[kCount], void* products) {
  using Word = typename Sums::Word;
  HWY_UNROLL(24)
  for (size_t i = 0; i < kCount; ++i) {
    hn::Store(sums[i].Total(), Words<Word>(), static_cast<Word*>(products) + i * kLanes);
  }
}

// Every word in turn.
template <typename Sums, int kRows, int kLinesAhead>
HWY_NOINLINE void MultiplyTile(const Tile& tile) {
  Sums sums[kRows * kVectors];
  Clear(sums);
  const std::byte *input = tile.input, *strip = tile.weights, *upcoming = tile.upcoming;
  // Weights that few tiles read should not push TensorFlow's code and data out of the cache. But
  // a Xeon that is told so keeps them in none of its caches, and fetches them at half the speed.
  const bool fleeting = kLinesAhead > 1 && __builtin_cpu_is("amd");
  for (int64_t word = 0; word < tile.layout.words; ++word) {
    for (int i = 0; i < kLinesAhead; ++i) {
      if (fleeting) __builtin_prefetch(upcoming + i * kLine, 0, 0);
      if (!fleeting) __builtin_prefetch(upcoming + i * kLine, 0, kLinesAhead > 1 ? 3 : 2);
    }
    AddWords<kRows>({input}, tile.layout.bytes, {strip}, sums);
    strip += kWordOfStrip, input += kWordBytes, upcoming += tile.upcoming_step;
  }
  StoreTotals(sums, tile.products);
}

// In the strip's own order, two words at a time as far as it has pairs.
template <int kRows>
HWY_NOINLINE void MultiplyPairedTile(const Tile& tile) {
  WideSums sums[kRows * kVectors];
  Clear(sums);
  const std::byte *input = tile.input, *strip = tile.weights, *upcoming = tile.upcoming;
  const int64_t row_bytes = tile.layout.bytes, step = tile.upcoming_step;
  const uint16_t *word = tile.order + 1, *const end = word + tile.layout.words;
  for (const uint16_t* singles = word + 2 * tile.order[0]; word < singles; word += 2) {
    __builtin_prefetch(upcoming, 0, 2), __builtin_prefetch(upcoming + step, 0, 2);
    AddWords<kRows>({input + word[0] * kWordBytes, input + word[1] * kWordBytes}, row_bytes,
                    {strip + word[0] * kWordOfStrip, strip + word[1] * kWordOfStrip}, sums);
    upcoming += 2 * step;
  }
  for (; word < end; ++word, upcoming += step) {
    __builtin_prefetch(upcoming, 0, 2);
    AddWords<kRows>({input + *word * kWordBytes}, row_bytes, {strip + *word * kWordOfStrip}, sums);
  }
  StoreTotals(sums, tile.products);
}

// One row, by its listed words alone.
template <typename Sums>
HWY_INLINE void MultiplySparseRow(const Tile& tile) {
  const RowLayout& layout = tile.layout;
  const auto* row = reinterpret_cast<const int32_t*>(tile.input);
  const int64_t count = row[layout.count];
  // Memory is fastest when it is read in order. So the rows fetch all of the next strip, unless
  // together they use less than half of it.
  const int64_t step = layout.words * tile.upcoming_step / std::max<int64_t>(count, 1);
  const bool in_order = step <= 2 * kWordOfStrip;
  Sums sums[kVectors];
  Clear(sums);
  for (int64_t i = 0; i < count; ++i) {
    const std::byte* strip = tile.weights + row[layout.places + i] * kWordOfStrip;
    const std::byte* next = in_order ? tile.upcoming + i * step : strip + tile.strip_bytes;
    for (int64_t at = 0; at < kWordOfStrip; at += kLine) {
      __builtin_prefetch(next + at, 0, 2);
      if (in_order && step > kWordOfStrip) __builtin_prefetch(next + kWordOfStrip + at, 0, 2);
    }
    AddWords<1>({tile.input + (layout.values + i) * kWordBytes}, 0, {strip}, sums);
  }
  StoreTotals(sums, tile.products);
}

}  // namespace kerasnmt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
