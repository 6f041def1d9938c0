#include "custom_ops/cpu/highway_gemm.h"

#include <algorithm>
#include <cstring>

#define KERASNMT_WITH_VNNI
#include "custom_ops/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "custom_ops/cpu/highway_gemm.cc"
#include "hwy/foreach_target.h"

#include "custom_ops/cpu/sums-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kerasnmt::cpu::HWY_NAMESPACE {

// Depth is counted in words, each one float or four codes. A panel is packed as strips of
// [words, kStrip], and a tile's sums, `Sums::kRows` by kStrip, stay in registers.
constexpr int64_t kPanel = 64, kWordBytes = 4, kLine = 64;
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
  int64_t row_bytes, words;
  const std::byte* weights;
  const std::byte* upcoming;  // Each word prefetches `upcoming_step` more bytes from here.
  int64_t upcoming_step;
  void* products;  // [rows, kStrip]
  bool adds;       // to the products that are there
};

template <typename Sums, int kRows, int kLinesAhead>
HWY_NOINLINE void MultiplyTile(const Tile tile) {
  using Word = typename Sums::Word;
  const Words<Word> d;
  Sums sums[kRows * kVectors];
  hn::Vec<Words<Word>> weights[kVectors];
  HWY_UNROLL(24)
  for (auto& sum : sums) sum.Clear();
  const Word* strip = reinterpret_cast<const Word*>(tile.weights);
  const std::byte *input = tile.input, *upcoming = tile.upcoming;
  // Weights that few tiles read should not push TensorFlow's code and data out of the cache. But
  // a Xeon that is told so keeps them in none of its caches, and fetches them at half the speed.
  const bool fleeting = kLinesAhead > 1 && __builtin_cpu_is("amd");
  for (int64_t word = 0; word < tile.words; ++word) {
    for (int i = 0; i < kLinesAhead; ++i) {
      if (fleeting) __builtin_prefetch(upcoming + i * kLine, 0, 0);
      if (!fleeting) __builtin_prefetch(upcoming + i * kLine, 0, kLinesAhead > 1 ? 3 : 2);
    }
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) weights[v] = hn::Load(d, strip + v * kLanes);
    HWY_UNROLL(6)
    for (int row = 0; row < kRows; ++row) {
      Word value;
      std::memcpy(&value, input + row * tile.row_bytes, kWordBytes);
      const auto repeated = hn::Set(d, value);
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) sums[row * kVectors + v].Add(repeated, weights[v]);
    }
    strip += kStrip, input += kWordBytes, upcoming += tile.upcoming_step;
  }
  HWY_UNROLL(24)
  for (int i = 0; i < kRows * kVectors; ++i) {
    Word* products = static_cast<Word*>(tile.products) + i * kLanes;
    auto total = sums[i].Total();
    if (Sums::kMostWords < kAnyDepth && tile.adds) total = hn::Add(total, hn::Load(d, products));
    hn::Store(total, d, products);
  }
}

template <typename Sums, int kRows = Sums::kRows>
HWY_INLINE void MultiplyRows(int64_t rows, Tile tile) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return MultiplyRows<Sums, kRows - 1>(rows, tile);
  }
  constexpr int kLines = hwy::DivCeil(kStrip * kWordBytes, kLine);
  for (int64_t left = tile.words; left > 0; left -= tile.words, tile.adds = true) {
    tile.words = std::min(left, Sums::kMostWords);
    tile.upcoming_step > kLine ? MultiplyTile<Sums, kRows, kLines>(tile)
                               : MultiplyTile<Sums, kRows, 1>(tile);
    tile.input += tile.words * kWordBytes, tile.weights += tile.words * kStrip * kWordBytes;
    tile.upcoming += tile.words * tile.upcoming_step;
  }
}

// One row, by its listed words alone. The sums are those of `MultiplyTile`, in the same order.
template <typename Sums>
HWY_INLINE void MultiplySparseRow(const RowLayout& layout, const Tile& tile) {
  using Word = typename Sums::Word;
  const Words<Word> d;
  const auto* row = reinterpret_cast<const int32_t*>(tile.input);
  const int64_t count = row[layout.count];
  // Memory is fastest when it is read in order. So the rows fetch all of the next strip, unless
  // together they use less than half of it.
  const int64_t step = tile.words * tile.upcoming_step / std::max<int64_t>(count, 1);
  const bool in_order = step <= 2 * kWordOfStrip;
  Sums sums[kVectors];
  for (auto& sum : sums) sum.Clear();
  for (int64_t i = 0; i < count; ++i) {
    const std::byte* strip = tile.weights + row[layout.places + i] * kWordOfStrip;
    const std::byte* next = in_order ? tile.upcoming + i * step : strip + tile.words * kWordOfStrip;
    for (int64_t at = 0; at < kWordOfStrip; at += kLine) {
      __builtin_prefetch(next + at, 0, 2);
      if (in_order && step > kWordOfStrip) __builtin_prefetch(next + kWordOfStrip + at, 0, 2);
    }
    const auto repeated = hn::Set(d, hwy::BitCastScalar<Word>(row[layout.values + i]));
    for (int v = 0; v < kVectors; ++v) {
      sums[v].Add(repeated, hn::Load(d, reinterpret_cast<const Word*>(strip) + v * kLanes));
    }
  }
  for (int v = 0; v < kVectors; ++v) {
    hn::Store(sums[v].Total(), d, static_cast<Word*>(tile.products) + v * kLanes);
  }
}

template <typename Sums, bool kSparse = false>
void MultiplyStrips(const RowLayout layout, const std::byte* input, const std::byte* packed,
                    const FinishArgs& finish) {
  constexpr int64_t kRows = kSparse ? 1 : Sums::kRows, kNear = 2048;
  // Narrow tiles are finished several at a time, or the call would cost as much as the work.
  constexpr int64_t kHeldRows = 6 * kPanel / kStrip;
  const int64_t words = layout.words, strip_bytes = words * kWordOfStrip;
  const int64_t tiles = hwy::DivCeil(finish.rows, kRows);
  const int64_t step = hwy::DivCeil(kWordOfStrip, tiles);
  const int64_t fewest = finish.rows / tiles, shorter = tiles - finish.rows % tiles;
  HWY_ALIGN typename Sums::Word products[kHeldRows * kStrip];
  for (int64_t column = 0; column < finish.width; column += kStrip, packed += strip_bytes) {
    // The tiles share the fetching of the next strip. A lone one has no time to look so far.
    const std::byte* upcoming = packed + (tiles > 1 ? strip_bytes : kNear);
    for (int64_t t = 0, row = 0, held = 0; t < tiles; ++t, upcoming += step * words) {
      const int64_t rows = fewest + (t >= shorter);
      for (int64_t r = row; r < row + rows; ++r) {
        for (int64_t at = 0; at < kStrip; at += kLine / sizeof(float)) {
          __builtin_prefetch(finish.output + r * finish.stride + column + at, 1);
        }
      }
      const Tile tile{input + row * layout.bytes, layout.bytes, words, packed, upcoming, step,
                      products + held * kStrip,   false};
      kSparse ? MultiplySparseRow<Sums>(layout, tile) : MultiplyRows<Sums>(rows, tile);
      row += rows, held += rows;
      if (held + kRows <= kHeldRows && row < finish.rows) continue;
      const int64_t width = std::min(kStrip, finish.width - column);
      FinishArgs part = finish.Part(row - held, held, column, width);
      part.products = products, part.products_stride = kStrip;
      FinishTile(part);
      held = 0;
    }
  }
}

class Products final : public Gemm {
 public:
  Products(Precision precision, int64_t depth)
      : integers_(precision == Precision::kInt8),
        depth_bytes_(depth * ElementBytes(precision)),
        layout_(hwy::DivCeil(depth_bytes_, kWordBytes)) {}

  int64_t width() const override { return kPanel; }
  int64_t packed_bytes() const override { return kPanel * layout_.words * kWordBytes; }
  int64_t row_bytes() const override { return layout_.bytes; }

  void Pack(const std::byte* weights, std::byte* packed) const override {
    const int64_t whole = depth_bytes_ / kWordBytes, rest = depth_bytes_ % kWordBytes;
    const Words<int32_t> d;
    const auto columns = hn::Mul(hn::Iota(d, 0), hn::Set(d, depth_bytes_));
    auto* to = reinterpret_cast<int32_t*>(packed);
    for (int64_t first = 0; first < kPanel; first += kStrip) {
      const std::byte* from = weights + first * depth_bytes_;
      for (int64_t word = 0; word < whole; ++word, from += kWordBytes) {
        for (int64_t j = 0; j < kStrip; j += kLanes, to += kLanes) {
          const auto* base = reinterpret_cast<const int32_t*>(from + j * depth_bytes_);
          hn::Store(hn::GatherOffset(d, base, columns), d, to);
        }
      }
      for (int64_t j = 0; j < kStrip && rest; ++j, ++to) {
        *to = 0;
        std::memcpy(to, from + j * depth_bytes_, rest);
      }
    }
  }

  void ListNonzeros(std::byte* bytes) const override {
    std::fill(bytes + depth_bytes_, bytes + layout_.count * kWordBytes, std::byte{0});
    const Words<int32_t> d;
    auto* row = reinterpret_cast<int32_t*>(bytes);
    int32_t count = 0;
    for (int64_t word = 0; word < layout_.words; word += kLanes) {
      const auto values = hn::Load(d, row + word);
      const auto used = hn::Ne(values, hn::Zero(d));
      hn::CompressStore(values, used, d, row + layout_.values + count);
      count += hn::CompressStore(hn::Iota(d, word), used, d, row + layout_.places + count);
    }
    row[layout_.count] = count;
  }

  void Multiply(const std::byte* input, const std::byte* packed,
                const FinishArgs& finish) const override {
    if (IsSparse(input, finish.rows)) {
      return integers_ ? MultiplyStrips<WideSums, true>(layout_, input, packed, finish)
                       : MultiplyStrips<FloatSums, true>(layout_, input, packed, finish);
    }
    if (!integers_) return MultiplyStrips<FloatSums>(layout_, input, packed, finish);
    if constexpr (kLanes < 16) {
      if (FewMultipliers()) return MultiplyStrips<SplitSums>(layout_, input, packed, finish);
    }
    MultiplyStrips<WideSums>(layout_, input, packed, finish);
  }

 private:
  // Whether skipping the zeros makes up for sharing no weights between rows. It does after a
  // trained ReLU, which lets about one input in twenty through.
  bool IsSparse(const std::byte* input, int64_t rows) const {
    int64_t used = 0;
    for (int64_t row = 0; row < rows; ++row, input += layout_.bytes) {
      used += reinterpret_cast<const int32_t*>(input)[layout_.count];
    }
    return used * (integers_ ? 4 : 6) < rows * layout_.words;
  }

  bool integers_;
  int64_t depth_bytes_;
  RowLayout layout_;
};

Gemm* NewProducts(Precision precision, int64_t depth) { return new Products(precision, depth); }

bool UsesVnni() { return kVnni; }

}  // namespace kerasnmt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kerasnmt::cpu {

HWY_EXPORT(NewProducts);
HWY_EXPORT(UsesVnni);

bool HighwayUsesVnni() { return HWY_DYNAMIC_DISPATCH(UsesVnni)(); }

std::shared_ptr<const Gemm> HighwayGemm(Precision precision, int64_t depth) {
  return std::shared_ptr<const Gemm>(HWY_DYNAMIC_DISPATCH(NewProducts)(precision, depth));
}

}  // namespace kerasnmt::cpu
#endif
