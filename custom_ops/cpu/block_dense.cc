#include <algorithm>
#include <cstring>

#include "custom_ops/cpu/blocks.h"
#include "custom_ops/cpu/buffer.h"

#define KERASNMT_WITH_VNNI
#include "custom_ops/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "custom_ops/cpu/block_dense.cc"
#include "hwy/foreach_target.h"

#include "custom_ops/cpu/hadamard-inl.h"
#include "custom_ops/cpu/sums-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kerasnmt::cpu::HWY_NAMESPACE {

constexpr int64_t kVectors = kLanes == 16 ? 4 : 2, kStrip = kVectors * kLanes, kLine = 64;
// A pass rounds this many rows. The sums of a band of them stay in the first cache.
constexpr int64_t kPassRows = 192, kBandRows = 48;
constexpr int64_t kBytesAhead = 4096;

struct InputBlock {
  int8_t codes[kBlockSize];
  float scale;
  int32_t start;  // Takes kCodeOfZero off the weights' codes.
};

// Without VNNI, x86 adds neighbouring products in 16 bits. Codes whose sum is within 128 cannot
// overflow that.
HWY_INLINE void RoundBlock(const float* block, InputBlock* rounded) {
  const Words<float> d;
  const hn::Rebind<int8_t, decltype(d)> bytes;
  auto peak = hn::Set(d, 1e-28f);
  for (int64_t i = 0; i < kBlockSize; i += kLanes) {
    const auto x = hn::Load(d, block + i);
    peak = hn::Max(peak, hn::Max(hn::Abs(x), hn::Abs(hn::Add(x, hn::Reverse2(d, x)))));
  }
  rounded->scale = hn::ReduceMax(d, peak) / 127;
  const auto factor = hn::Set(d, 1 / rounded->scale);
  auto total = hn::Zero(Words<int32_t>());
  for (int64_t i = 0; i < kBlockSize; i += kLanes) {
    const auto codes = hn::NearestInt(hn::Mul(hn::Load(d, block + i), factor));
    hn::StoreU(hn::DemoteTo(bytes, codes), bytes, rounded->codes + i);
    total = hn::Add(total, codes);
  }
  rounded->start = -kCodeOfZero * static_cast<uint32_t>(hn::ReduceSum(Words<int32_t>(), total));
}

// Returns the row's product with the means, which is not finite if the row is not.
float RoundRow(const BlockMatrix& matrix, const float* row, InputBlock* rounded, int64_t stride) {
  const Words<float> d;
  const int64_t inputs = matrix.shape.inputs;
  auto shared = hn::Zero(d);
  for (int64_t first = 0; first < inputs; first += kBlockSize, rounded += stride) {
    HWY_ALIGN float block[kBlockSize] = {};
    for (int64_t at = first; at < std::min(first + kBlockSize, inputs); at += kLanes) {
      const auto load = [&](const float* span) HWY_ATTR {
        return at + kLanes <= inputs ? hn::LoadU(d, span + at)
                                     : hn::LoadN(d, span + at, inputs - at);
      };
      shared = hn::MulAdd(load(row), load(matrix.means), shared);
      hn::Store(hn::Mul(load(row), load(matrix.spreads)), d, block + at - first);
    }
    Rotate(block);
    RoundBlock(block, rounded);
  }
  return hn::ReduceSum(d, shared);
}

// Turns a tile of 4-bit codes into one of 8-bit codes.
HWY_INLINE void Widen(const uint8_t* narrow, uint8_t* wide) {
  const hn::Repartition<uint8_t, Words<int32_t>> d;
  const auto levels = hn::LoadDup128(d, reinterpret_cast<const uint8_t*>(kLevels));
  const auto table = hn::Add(levels, hn::Set(d, kCodeOfZero)), low = hn::Set(d, 15);
  HWY_UNROLL(4)
  for (int64_t i = 0; i < kTileCodes / 2; i += hn::Lanes(d)) {
    __builtin_prefetch(narrow + i + kBytesAhead);
    const auto both = hn::LoadU(d, narrow + i);
    hn::Store(hn::TableLookupBytes(table, hn::And(both, low)), d, wide + i);
    hn::Store(hn::TableLookupBytes(table, hn::ShiftRight<4>(both)), d, wide + kTileCodes / 2 + i);
  }
}

// Adds one block's products to `sums`, [kRows, kBlockSize].
template <int kRows, bool kPrefetches>
HWY_NOINLINE void AddTile(const uint8_t* codes, const float* scales, const InputBlock* inputs,
                          float* sums) {
  const Words<int32_t> d;
  const Words<float> floats;
  for (int64_t strip = 0; strip < kBlockSize; strip += kStrip) {
    WideSums products[kRows * kVectors];
    HWY_UNROLL(24)
    for (int i = 0; i < kRows * kVectors; ++i) {
      products[i].sums = hn::Set(d, inputs[i / kVectors].start);
    }
    HWY_UNROLL(1)
    for (int64_t word = 0; word < kBlockWords; ++word) {
      const uint8_t* line = codes + (word * kBlockSize + strip) * kWordCodes;
      // Strips jump about in a tile, but memory is fastest when it is asked for in order.
      const uint8_t* next =
          codes + kBytesAhead + (strip * kBlockWords + word * kStrip) * kWordCodes;
      for (int64_t at = 0; kPrefetches && at < kStrip * kWordCodes; at += kLine) {
        __builtin_prefetch(next + at);
      }
      Codes weights[kVectors][1];
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) {
        weights[v][0] = hn::LoadU(d, reinterpret_cast<const int32_t*>(line) + v * kLanes);
      }
      HWY_UNROLL(6)
      for (int row = 0; row < kRows; ++row) {
        const Codes repeated[] = {Repeated<int32_t>(inputs[row].codes + word * kWordCodes)};
        HWY_UNROLL(4)
        for (int v = 0; v < kVectors; ++v) products[row * kVectors + v].Add(weights[v], repeated);
      }
    }
    HWY_UNROLL(24)
    for (int i = 0; i < kRows * kVectors; ++i) {
      const int64_t row = i / kVectors, at = strip + i % kVectors * kLanes;
      const auto scale = hn::Mul(hn::Load(floats, scales + at), hn::Set(floats, inputs[row].scale));
      float* sum = sums + row * kBlockSize + at;
      const auto product = hn::ConvertTo(floats, products[i].Total());
      hn::Store(hn::MulAdd(product, scale, hn::Load(floats, sum)), floats, sum);
    }
  }
}

template <int kRows = WideSums::kRows, typename... Arguments>
HWY_INLINE void AddRows(int64_t rows, bool prefetches, Arguments... arguments) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return AddRows<kRows - 1>(rows, prefetches, arguments...);
  }
  prefetches ? AddTile<kRows, true>(arguments...) : AddTile<kRows, false>(arguments...);
}

HWY_INLINE auto LoadHalves(const uint16_t* halves) {
  const Words<float> d;
  const auto* floats = reinterpret_cast<const hwy::float16_t*>(halves);
  return hn::PromoteTo(d, hn::LoadU(hn::Rebind<hwy::float16_t, decltype(d)>(), floats));
}

// Starts a row's sums with `shared` and the products of its outliers.
HWY_INLINE void StartSums(const BlockMatrix& matrix, int64_t panel, const float* row, float shared,
                          float* sums) {
  const Words<float> d;
  constexpr int kCount = kBlockSize / kLanes;
  hn::Vec<decltype(d)> totals[kCount];
  for (auto& total : totals) total = hn::Set(d, shared);
  const uint16_t* wide = matrix.wide + panel * matrix.shape.outliers * kBlockSize;
  for (int64_t i = 0; i < matrix.shape.outliers; ++i, wide += kBlockSize) {
    const auto input = hn::Set(d, row[matrix.outliers[i]]);
    HWY_UNROLL(8)
    for (int v = 0; v < kCount; ++v) {
      totals[v] = hn::MulAdd(input, LoadHalves(wide + v * kLanes), totals[v]);
    }
  }
  for (int v = 0; v < kCount; ++v) hn::Store(totals[v], d, sums + v * kLanes);
}

// `inputs` is [blocks, stride], and `sums` is [rows, kBlockSize].
void AddPanel(const BlockMatrix& matrix, int64_t panel, const InputBlock* inputs, int64_t stride,
              int64_t rows, float* sums) {
  const Words<float> d;
  const BlockShape shape = matrix.shape;
  const int64_t parts = hwy::DivCeil(rows, WideSums::kRows), most = hwy::DivCeil(rows, parts);
  HWY_ALIGN uint8_t widened[kTileCodes];
  HWY_ALIGN float scales[kBlockSize];
  for (int64_t block = 0; block < shape.blocks(); ++block, inputs += stride) {
    const int64_t tile = panel * shape.blocks() + block;
    for (int64_t i = 0; i < kBlockSize; i += kLanes) {
      __builtin_prefetch(matrix.scales + (tile + 4) * kBlockSize + i);
      hn::Store(LoadHalves(matrix.scales + tile * kBlockSize + i), d, scales + i);
    }
    const uint8_t* codes = matrix.codes + tile * shape.tile_bytes();
    if (shape.bits == 4) Widen(codes, widened), codes = widened;
    for (int64_t row = 0; row < rows; row += most) {
      AddRows(std::min(most, rows - row), row == 0 && shape.bits == 8, codes, +scales, inputs + row,
              sums + row * kBlockSize);
    }
  }
}

// For up to kPassRows rows.
void MultiplyPass(const Workers& workers, const BlockMatrix& matrix, const DenseArgs& args) {
  const BlockShape shape = matrix.shape;
  thread_local Buffer buffer;
  auto* const inputs = reinterpret_cast<InputBlock*>(
      buffer.AtLeast(shape.blocks() * args.rows * sizeof(InputBlock)));
  float shared[kPassRows];
  workers.ParallelFor(args.rows, shape.inputs, [&](int64_t row) {
    shared[row] = RoundRow(matrix, args.input + row * shape.inputs, inputs + row, args.rows);
  });
  const FinishArgs whole{args.rows,       shape.outputs, nullptr,       kBlockSize,
                         nullptr,         nullptr,       nullptr,       args.bias,
                         args.activation, shape.outputs, args.residual, args.output};
  const int64_t cost = std::max<int64_t>(args.rows, 4) * shape.inputs;
  workers.ParallelFor(shape.panels(), cost, [&](int64_t panel) {
    const int64_t first = panel * kBlockSize, width = std::min(kBlockSize, shape.outputs - first);
    for (int64_t row = 0; row < args.rows; row += kBandRows) {
      const int64_t rows = std::min(kBandRows, args.rows - row);
      HWY_ALIGN float sums[kBandRows * kBlockSize];
      for (int64_t i = 0; i < rows; ++i) {
        const float* input = args.input + (row + i) * shape.inputs;
        StartSums(matrix, panel, input, shared[row + i], sums + i * kBlockSize);
      }
      AddPanel(matrix, panel, inputs + row, args.rows, rows, sums);
      FinishArgs part = whole.Part(row, rows, first, width);
      part.products = sums;
      FinishTile(part);
    }
  });
}

void Multiply(const Workers& workers, const BlockMatrix& matrix, const DenseArgs& args) {
  for (int64_t first = 0; first < args.rows; first += kPassRows) {
    const int64_t rows = std::min(kPassRows, args.rows - first);
    MultiplyPass(workers, matrix,
                 args.Rows(first, rows, matrix.shape.inputs, matrix.shape.outputs));
  }
}

}  // namespace kerasnmt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kerasnmt::cpu {

HWY_EXPORT(Multiply);

void BlockDense(const Workers& workers, const BlockMatrix& matrix, const DenseArgs& args) {
  HWY_DYNAMIC_DISPATCH(Multiply)(workers, matrix, args);
}

}  // namespace kerasnmt::cpu
#endif
