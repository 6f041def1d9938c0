// Packs the operands of a bfloat16 product in the order that AVX-512 BF16 and AMX read them.
#ifndef KERASNMT_CUSTOM_OPS_CPU_TRAINING_PANELS_H_
#define KERASNMT_CUSTOM_OPS_CPU_TRAINING_PANELS_H_

#include <immintrin.h>

#include <algorithm>

#include "custom_ops/cpu/training_types.h"

#define BFLOAT_TARGET __attribute__((target("avx512f,avx512bw,avx512vl,avx512dq,avx512bf16")))

namespace kerasnmt::cpu::training {

// The instructions multiply pairs of neighbours along the summed dimension, the depth.
using Pair = uint32_t;
// Rows of the left operand and columns of the right one go in panels of this many lines.
constexpr int64_t kPanel = 64;

// An operand: lines that are each `depth` long.
template <typename T>
struct Lines {
  const T* data;
  int64_t count, depth;
  bool interleaved;  // stored [depth, count] rather than [count, depth]
};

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

// Pairs in a packed line: whole vectors.
inline int64_t PackedPairs(int64_t depth) { return Blocks(depth, 32) * 16; }

BFLOAT_TARGET inline __m512i Count() {
  return _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
}

// Four perfect shuffles turn a square of 16 by 16 pairs over.
BFLOAT_TARGET inline void Transpose(__m512i (&square)[16]) {
  const __m512i low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
  const __m512i high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
#pragma GCC unroll 4
  for (int round = 0; round < 4; ++round) {
    __m512i next[16];
    for (int i = 0; i < 8; ++i) {
      next[2 * i] = _mm512_permutex2var_epi32(square[i], low, square[i + 8]);
      next[2 * i + 1] = _mm512_permutex2var_epi32(square[i], high, square[i + 8]);
    }
    for (int i = 0; i < 16; ++i) square[i] = next[i];
  }
}

// 16 lines from `line` and 16 pairs from `pair`, with zeros past the operand's ends. Each vector
// runs the way that the operand is stored.
template <bool kWhole, typename T>
BFLOAT_TARGET inline void LoadSquare(const Lines<T>& lines, int64_t line, int64_t pair,
                                     __m512i (&square)[16]) {
  const int64_t count = kWhole ? 16 : std::min<int64_t>(16, lines.count - line);
  const int64_t depth = kWhole ? 32 : lines.depth - 2 * pair;
  if (!lines.interleaved) {
    const T* from = lines.data + line * lines.depth + 2 * pair;
    for (int i = 0; i < 16; ++i) square[i] = Load32(from + i * lines.depth, i < count ? depth : 0);
    return;
  }
  // Word i comes from element i / 2 of the even or the odd row.
  const __m512i zip = _mm512_add_epi32(_mm512_mullo_epi32(Count(), _mm512_set1_epi32(0x10001)),
                                       _mm512_set1_epi32(32 << 16));
  for (int i = 0; i < 16; ++i) {
    const T* from = lines.data + 2 * (pair + i) * lines.count + line;
    __builtin_prefetch(from + 32 * lines.count);
    __builtin_prefetch(from + 33 * lines.count);
    const __m512i even = Load32(from, 2 * i < depth ? count : 0);
    const __m512i odd = Load32(from + lines.count, 2 * i + 1 < depth ? count : 0);
    square[i] = _mm512_permutex2var_epi16(even, zip, odd);
  }
}

enum class Side { kLeft, kRight };

// Writes the panel that begins at line `first` as squares, [kPanel / 16, pairs / 16, 16, 16]. A
// square's rows are lines on the left, and pairs on the right.
template <typename T>
BFLOAT_TARGET void Pack(const Lines<T> lines, int64_t first, Side side, Pair* panel) {
  const int64_t pairs = PackedPairs(lines.depth);
  for (int64_t pair = 0; pair < pairs; pair += 16) {
    for (int64_t line = 0; line < kPanel; line += 16) {
      __m512i square[16];
      first + line + 16 <= lines.count && 2 * pair + 32 <= lines.depth
          ? LoadSquare<true>(lines, first + line, pair, square)
          : LoadSquare<false>(lines, first + line, pair, square);
      if (lines.interleaved == (side == Side::kLeft)) Transpose(square);
      Pair* to = panel + line * pairs + pair * 16;
      for (int i = 0; i < 16; ++i) _mm512_store_si512(to + 16 * i, square[i]);
    }
  }
}

}  // namespace kerasnmt::cpu::training

#endif  // KERASNMT_CUSTOM_OPS_CPU_TRAINING_PANELS_H_
