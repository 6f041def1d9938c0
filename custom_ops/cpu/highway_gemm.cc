#include "custom_ops/cpu/highway_gemm.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <type_traits>
#include <vector>

#define KERASNMT_WITH_VNNI
#include "custom_ops/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "custom_ops/cpu/highway_gemm.cc"
#include "hwy/foreach_target.h"

#include "custom_ops/cpu/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kerasnmt::cpu::HWY_NAMESPACE {

// A panel is packed as strips, each after its order if it has one.
constexpr int64_t kPanel = 64;
// VNNI has no use for pairs, and a wider strip has too few words that fit together.
constexpr bool kPairs = kLanes < 16;

template <typename Sums, int kRows = Sums::kRows>
HWY_INLINE void MultiplyRows(int64_t rows, const Tile& tile) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return MultiplyRows<Sums, kRows - 1>(rows, tile);
  }
  if constexpr (kPairs && std::is_same_v<Sums, WideSums>) {
    if (tile.order) return MultiplyPairedTile<kRows>(tile);
  }
  constexpr int kLines = hwy::DivCeil(kWordOfStrip, kLine);
  tile.upcoming_step > kLine ? MultiplyTile<Sums, kRows, kLines>(tile)
                             : MultiplyTile<Sums, kRows, 1>(tile);
}

// Writes a `Tile::order` for a strip of codes. Each word takes the first one left that it can be
// added to in 16 bits, whatever the input. In a trained network, nearly all find one.
void PairWords(const std::byte* strip, int64_t words, uint16_t* order) {
  // For each half of each lane, the total of its positive codes and that of its negative ones.
  const hn::Repartition<int8_t, Words<int32_t>> bytes;
  const Halves d;
  constexpr int64_t kTotals = 2 * kVectors, kSize = 2 * kLanes, kMostTries = 128;
  std::vector<int16_t> totals(words * kTotals * kSize);
  for (int64_t i = 0; i < words * kVectors; ++i) {
    const auto codes = hn::Load(bytes, reinterpret_cast<const int8_t*>(strip) + i * 2 * kSize);
    const auto ones = hn::Set(hn::RebindToUnsigned<decltype(bytes)>(), 1);
    const auto positive = hn::SatWidenMulPairwiseAdd(d, ones, hn::Max(codes, hn::Zero(bytes)));
    const auto negative = hn::Sub(positive, hn::SatWidenMulPairwiseAdd(d, ones, codes));
    hn::StoreU(positive, d, &totals[2 * i * kSize]);
    hn::StoreU(negative, d, &totals[(2 * i + 1) * kSize]);
  }
  const auto fit = [&](int64_t one, int64_t other) HWY_ATTR {
    auto largest = hn::Zero(d);
    for (int64_t i = 0; i < kTotals; ++i) {
      largest = hn::Max(largest, hn::Add(hn::LoadU(d, &totals[(one * kTotals + i) * kSize]),
                                         hn::LoadU(d, &totals[(other * kTotals + i) * kSize])));
    }
    return hn::AllTrue(d, hn::Le(largest, hn::Set(d, kMostOfOneSign)));
  };
  uint16_t *next = order + 1, *singles = next + words;
  std::iota(next, singles, 0);
  while (next < singles) {
    uint16_t *partner = next + 1, *const last = std::min(singles, partner + kMostTries);
    while (partner < last && !fit(*next, *partner)) ++partner;
    if (partner < last) {
      std::rotate(next + 1, partner, partner + 1), next += 2;
    } else {
      std::rotate(next, next + 1, singles--);
    }
  }
  order[0] = (singles - order - 1) / 2;
}

class Products final : public Gemm {
 public:
  Products(Precision precision, int64_t depth)
      : integers_(precision == Precision::kInt8),
        depth_bytes_(depth * ElementBytes(precision)),
        layout_(hwy::DivCeil(depth_bytes_, kWordBytes)),
        order_bytes_(kPairs && integers_ && layout_.words <= UINT16_MAX
                         ? hwy::RoundUpTo((layout_.words + 1) * sizeof(uint16_t), kLine)
                         : 0),
        strip_bytes_(order_bytes_ + layout_.words * kWordOfStrip) {}

  int64_t width() const override { return kPanel; }
  int64_t packed_bytes() const override { return kPanel / kStrip * strip_bytes_; }
  int64_t row_bytes() const override { return layout_.bytes; }

  void Pack(const std::byte* weights, std::byte* packed) const override {
    const int64_t whole = depth_bytes_ / kWordBytes, rest = depth_bytes_ % kWordBytes;
    const Words<int32_t> d;
    const auto columns = hn::Mul(hn::Iota(d, 0), hn::Set(d, depth_bytes_));
    for (int64_t first = 0; first < kPanel; first += kStrip, packed += strip_bytes_) {
      const std::byte* from = weights + first * depth_bytes_;
      auto* to = reinterpret_cast<int32_t*>(packed + order_bytes_);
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
      if (order_bytes_) {
        PairWords(packed + order_bytes_, layout_.words, reinterpret_cast<uint16_t*>(packed));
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
      // Most rows are far from sparse, and their first words show that.
      if (word + kLanes == kSample && count > kSample * 7 / 8) {
        count = kUnlisted;
        break;
      }
    }
    row[layout_.count] = count;
  }

  void Multiply(const std::byte* input, const std::byte* packed,
                const FinishArgs& finish) const override {
    if (IsSparse(input, finish.rows)) {
      return integers_ ? MultiplyStrips<WideSums, true>(input, packed, finish)
                       : MultiplyStrips<FloatSums, true>(input, packed, finish);
    }
    integers_ ? MultiplyStrips<WideSums, false>(input, packed, finish)
              : MultiplyStrips<FloatSums, false>(input, packed, finish);
  }

 private:
  template <typename Sums, bool kSparse>
  void MultiplyStrips(const std::byte* input, const std::byte* packed,
                      const FinishArgs& finish) const {
    constexpr int64_t kRows = kSparse ? 1 : Sums::kRows, kNear = 2048;
    // Narrow tiles are finished several at a time, or the call would cost as much as the work.
    constexpr int64_t kHeldRows = 6 * kPanel / kStrip;
    const int64_t tiles = hwy::DivCeil(finish.rows, kRows);
    const int64_t fewest = finish.rows / tiles, shorter = tiles - finish.rows % tiles;
    HWY_ALIGN typename Sums::Word products[kHeldRows * kStrip];
    Tile tile{nullptr, layout_, nullptr, strip_bytes_};
    // A lone tile waits for memory, except on Zen 1 and 2, where one unit multiplies integers.
    const bool paired = order_bytes_ && (tiles > 1 || __builtin_cpu_is("amdfam17h"));
    tile.upcoming_step = hwy::DivCeil(kWordOfStrip, tiles);
    for (int64_t column = 0; column < finish.width; column += kStrip, packed += strip_bytes_) {
      // Following an order pays only if most of the words are in pairs.
      const auto* order = reinterpret_cast<const uint16_t*>(packed);
      tile.order = paired && 3 * order[0] > layout_.words ? order : nullptr;
      tile.weights = packed + order_bytes_;
      // The tiles share the fetching of the next strip. A lone one has no time to look so far.
      tile.upcoming = packed + (tiles > 1 || tile.order ? strip_bytes_ : order_bytes_ + kNear);
      for (int64_t t = 0, row = 0, held = 0; t < tiles; ++t) {
        const int64_t rows = fewest + (t >= shorter);
        for (int64_t r = row; r < row + rows; ++r) {
          for (int64_t at = 0; at < kStrip; at += kLine / sizeof(float)) {
            __builtin_prefetch(finish.output + r * finish.stride + column + at, 1);
          }
        }
        tile.input = input + row * layout_.bytes, tile.products = products + held * kStrip;
        kSparse ? MultiplySparseRow<Sums>(tile) : MultiplyRows<Sums>(rows, tile);
        row += rows, held += rows, tile.upcoming += tile.upcoming_step * layout_.words;
        if (held + kRows <= kHeldRows && row < finish.rows) continue;
        const int64_t width = std::min(kStrip, finish.width - column);
        FinishArgs part = finish.Part(row - held, held, column, width);
        part.products = products, part.products_stride = kStrip;
        FinishTile(part);
        held = 0;
      }
    }
  }

  // Whether skipping the zeros makes up for sharing no weights between rows. It does after a
  // trained ReLU, which lets about one input in twenty through.
  bool IsSparse(const std::byte* input, int64_t rows) const {
    int64_t used = 0;
    for (int64_t row = 0; row < rows; ++row, input += layout_.bytes) {
      used += reinterpret_cast<const int32_t*>(input)[layout_.count];
    }
    return used * (integers_ ? 4 : 6) < rows * layout_.words;
  }

  static constexpr int32_t kSample = 32;
  static constexpr int32_t kUnlisted = INT32_MAX;  // A count that makes any rows seem full.

  bool integers_;
  int64_t depth_bytes_;
  RowLayout layout_;
  int64_t order_bytes_, strip_bytes_;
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
