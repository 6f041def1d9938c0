#include "custom_ops/cpu/training_dense.h"

#if defined(__x86_64__)
#include <immintrin.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

#define BFLOAT_TARGET __attribute__((target("avx512f,avx512bw,avx512vl,avx512dq,avx512bf16")))

namespace kerasnmt::cpu::training {
namespace {

// The instruction multiplies pairs of neighbours along the summed dimension, the depth.
using Pair = uint32_t;
// Rows of the left operand and columns of the right one go in panels of this many lines.
constexpr int64_t kPanel = 64;
constexpr int64_t kDepthBlock = 128;  // pairs

// An operand: lines that are each `depth` long.
template <typename T>
struct Lines {
  const T* data;
  int64_t count, depth;
  bool interleaved;  // stored [depth, count] rather than [count, depth]
};

struct Result {
  Activations matrix;  // [left lines, right lines]
  const float* bias = nullptr;
  bool relu = false;
};

// Aligned memory that this thread keeps, one for each purpose: malloc would give blocks this large
// back to the system, and fault their pages in again at the next call.
enum Purpose { kLeft, kRight, kUpstream };

template <typename T>
T* Scratch(Purpose purpose, int64_t count) {
  struct alignas(64) Line {
    char bytes[64];
  };
  thread_local std::vector<Line> kept[3];
  const size_t lines = Blocks(count * sizeof(T), sizeof(Line));
  if (kept[purpose].size() < lines) kept[purpose].resize(lines);
  return reinterpret_cast<T*>(kept[purpose].data());
}

inline __mmask32 First(int64_t count) {
  return count >= 32 ? ~0U : (1U << std::max<int64_t>(count, 0)) - 1;
}

// Up to 32 values as bfloat16, then zeros.
BFLOAT_TARGET inline __m512i Load32(const Bfloat* from, int64_t count) {
  return _mm512_maskz_loadu_epi16(First(count), from);
}

BFLOAT_TARGET inline __m512i Load32(const float* from, int64_t count) {
  const __mmask32 mask = First(count);
  return (__m512i)_mm512_cvtne2ps_pbh(_mm512_maskz_loadu_ps(mask >> 16, from + 16),
                                      _mm512_maskz_loadu_ps(mask, from));
}

// Writes the panel that begins at line `first` as [pairs, kPanel].
template <typename T>
BFLOAT_TARGET void PackInterleaved(const Lines<T>& lines, int64_t first, Pair* panel) {
  // Word i of the low half comes from element i / 2 of the even or the odd row.
  const __m512i low = _mm512_add_epi32(
      _mm512_mullo_epi32(_mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15),
                         _mm512_set1_epi32(0x10001)),
      _mm512_set1_epi32(32 << 16));
  const __m512i high = _mm512_add_epi16(low, _mm512_set1_epi16(16));
  for (int64_t k = 0; k < lines.depth; k += 2, panel += kPanel) {
    for (int64_t i = 0; i < kPanel; i += 32) {
      const T* from = lines.data + k * lines.count + first + i;
      __builtin_prefetch(from + 16 * lines.count);
      __builtin_prefetch(from + 17 * lines.count);
      const int64_t left = lines.count - first - i;
      const __m512i even = Load32(from, left);
      const __m512i odd = Load32(from + lines.count, k + 1 < lines.depth ? left : 0);
      _mm512_store_si512(panel + i, _mm512_permutex2var_epi16(even, low, odd));
      _mm512_store_si512(panel + i + 16, _mm512_permutex2var_epi16(even, high, odd));
    }
  }
}

// Writes the panel that begins at line `first`, with these strides between lines and pairs.
template <typename T>
BFLOAT_TARGET void PackContiguous(const Lines<T>& lines, int64_t first, Pair* panel,
                                  int64_t line_stride, int64_t pair_stride) {
  alignas(64) Pair pairs[16];
  for (int64_t line = 0; line < kPanel; ++line) {
    const T* from = lines.data + (first + line) * lines.depth;
    for (int64_t k = 0; k < lines.depth; k += 32) {
      const __m512i values = Load32(from + k, first + line < lines.count ? lines.depth - k : 0);
      Pair* to = panel + line * line_stride + k / 2 * pair_stride;
      _mm512_store_si512(pair_stride == 1 ? to : pairs, values);
      for (int i = 0; pair_stride != 1 && i < 16; ++i) to[i * pair_stride] = pairs[i];
    }
  }
}

// Adds four lines times a panel to `sums`, [4, kPanel].
BFLOAT_TARGET inline void AddProducts(const Pair* left, int64_t line_stride, int64_t pair_stride,
                                      const Pair* right, int64_t pairs, const float* from,
                                      int64_t from_stride, float* sums) {
  __m512 totals[4][4];
  for (int i = 0; i < 4; ++i) {
    for (int j = 0; j < 4; ++j) totals[i][j] = _mm512_load_ps(from + i * from_stride + 16 * j);
  }
  for (int64_t k = 0; k < pairs; ++k, left += pair_stride, right += kPanel) {
    __m512bh columns[4];
    for (int j = 0; j < 4; ++j) columns[j] = (__m512bh)_mm512_load_si512(right + 16 * j);
    for (int i = 0; i < 4; ++i) {
      const __m512bh pair = (__m512bh)_mm512_set1_epi32(left[i * line_stride]);
      for (int j = 0; j < 4; ++j) totals[i][j] = _mm512_dpbf16_ps(totals[i][j], pair, columns[j]);
    }
  }
  for (int i = 0; i < 4; ++i) {
    for (int j = 0; j < 4; ++j) _mm512_store_ps(sums + i * kPanel + 16 * j, totals[i][j]);
  }
}

BFLOAT_TARGET inline void WriteSums(const float* sums, int64_t count, const Result& result,
                                    int64_t start) {
  for (int64_t i = 0; i < count; i += 32) {
    __m512 low = _mm512_load_ps(sums + i), high = _mm512_load_ps(sums + i + 16);
    if (result.relu) {
      // In this order, a NaN stays one.
      low = _mm512_maskz_max_ps(0xffff, _mm512_setzero_ps(), low);
      high = _mm512_maskz_max_ps(0xffff, _mm512_setzero_ps(), high);
    }
    const __mmask32 mask = First(count - i);
    if (result.matrix.narrow) {
      Bfloat* to = static_cast<Bfloat*>(result.matrix.data) + start + i;
      _mm512_mask_storeu_epi16(to, mask, (__m512i)_mm512_cvtne2ps_pbh(high, low));
    } else {
      float* to = static_cast<float*>(result.matrix.data) + start + i;
      _mm512_mask_storeu_ps(to, mask, low);
      _mm512_mask_storeu_ps(to + 16, mask >> 16, high);
    }
  }
}

// Pairs in a packed line: whole vectors.
int64_t PackedPairs(int64_t depth) { return Blocks(depth, 32) * 16; }

// The result's rows from `row`, in the columns of panels `begin` to `end`.
BFLOAT_TARGET void MultiplyPanel(const Lines<Bfloat>& left, int64_t row, const Pair* right,
                                 int64_t columns, int64_t begin, int64_t end,
                                 const Result& result) {
  const int64_t pairs = Blocks(left.depth, 2), room = PackedPairs(left.depth);
  const int64_t line_stride = left.interleaved ? 1 : room;
  const int64_t pair_stride = left.interleaved ? kPanel : 1;
  Pair* packed = Scratch<Pair>(kLeft, room * kPanel);
  left.interleaved ? PackInterleaved(left, row, packed)
                   : PackContiguous(left, row, packed, line_stride, pair_stride);
  const int64_t rows = std::min(kPanel, left.count - row);
  alignas(64) float sums[kPanel * kPanel], bias[kPanel] = {};
  for (int64_t panel = begin; panel < end; ++panel) {
    const int64_t column = panel * kPanel, count = std::min(kPanel, columns - column);
    if (result.bias) std::copy_n(result.bias + column, count, bias);
    for (int64_t k = 0; k == 0 || k < pairs; k += kDepthBlock) {
      for (int64_t i = 0; i < rows; i += 4) {
        float* tile = sums + i * kPanel;
        AddProducts(packed + i * line_stride + k * pair_stride, line_stride, pair_stride,
                    right + (panel * room + k) * kPanel, std::min(kDepthBlock, pairs - k),
                    k ? tile : bias, k ? kPanel : 0, tile);
        for (int64_t j = i; k + kDepthBlock >= pairs && j < std::min(i + 4, rows); ++j) {
          WriteSums(sums + j * kPanel, count, result, (row + j) * columns + column);
        }
      }
    }
  }
}

// result[i, j] is the dot product of left line i and right line j.
template <typename T>
void Multiply(const Workers& workers, const Lines<Bfloat>& left, const Lines<T>& right,
              const Result& result) {
  const int64_t panels = Blocks(right.count, kPanel), size = PackedPairs(right.depth) * kPanel;
  Pair* packed = Scratch<Pair>(kRight, panels * size);
  workers.ParallelFor(panels, size / 4, [&](int64_t panel) {
    Pair* to = packed + panel * size;
    right.interleaved ? PackInterleaved(right, panel * kPanel, to)
                      : PackContiguous(right, panel * kPanel, to, 1, kPanel);
  });
  // A weight gradient has few rows, so its columns are shared out too.
  const int64_t blocks = Blocks(left.count, kPanel);
  const int64_t share = std::clamp<int64_t>(blocks * panels / 16, 1, panels);
  const int64_t groups = Blocks(panels, share);
  workers.ParallelFor(blocks * groups, share * size * 4, [&](int64_t task) {
    const int64_t begin = task % groups * share;
    MultiplyPanel(left, task / groups * kPanel, packed, right.count, begin,
                  std::min(panels, begin + share), result);
  });
}

BFLOAT_TARGET void KeepWherePositive(const Bfloat* y, const Bfloat* gradient, int64_t size,
                                     Bfloat* __restrict kept) {
  for (int64_t i = 0; i < size; ++i) kept[i] = gradient[i] * (static_cast<int16_t>(y[i]) > 0);
}

BFLOAT_TARGET void SumRows(const Bfloat* rows, int64_t count, int64_t width,
                           float* __restrict sums) {
  std::fill_n(sums, width, 0.0f);
  for (int64_t row = 0; row < count; ++row) {
    for (int64_t i = 0; i < width; ++i) sums[i] += Widen(rows[row * width + i]);
  }
}

}  // namespace

bool HasBfloatProducts() {
  static const bool has = __builtin_cpu_supports("avx512bf16") &&
                          __builtin_cpu_supports("avx512bw") && !std::getenv("KERASNMT_MAX_ISA");
  return has;
}

void Dense(const Workers& workers, const DenseArgs& args) {
  Multiply<float>(workers, {args.x, args.rows, args.inputs, false},
                  {args.kernel, args.outputs, args.inputs, !args.transposed},
                  {{args.y, true}, args.bias, args.relu});
}

void DenseGradient(const Workers& workers, const DenseArgs& args, const DenseGradients& gradients) {
  const int64_t size = args.rows * args.outputs;
  Bfloat* kept = Scratch<Bfloat>(kUpstream, args.relu * size);
  if (args.relu) KeepWherePositive(args.y, gradients.y, size, kept);
  const Bfloat* upstream = args.relu ? kept : gradients.y;
  Multiply<float>(workers, {upstream, args.rows, args.outputs, false},
                  {args.kernel, args.inputs, args.outputs, args.transposed}, {{gradients.x, true}});
  const Lines<Bfloat> inputs{args.x, args.inputs, args.rows, true};
  const Lines<Bfloat> outputs{upstream, args.outputs, args.rows, true};
  Multiply(workers, args.transposed ? outputs : inputs, args.transposed ? inputs : outputs,
           {{gradients.kernel, false}});
  if (args.bias) SumRows(upstream, args.rows, args.outputs, gradients.bias);
}

}  // namespace kerasnmt::cpu::training

#else

namespace kerasnmt::cpu::training {

bool HasBfloatProducts() { return false; }
void Dense(const Workers&, const DenseArgs&) {}
void DenseGradient(const Workers&, const DenseArgs&, const DenseGradients&) {}

}  // namespace kerasnmt::cpu::training

#endif
