#include "custom_ops/cpu/training_dense.h"

#if defined(__x86_64__)
#include <immintrin.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <string_view>
#include <vector>

#include "custom_ops/cpu/training_panels.h"

#define TILE_TARGET __attribute__((target("amx-tile,amx-bf16")))

namespace kerasnmt::cpu::training {
namespace {

constexpr int64_t kDepthBlock = 128;  // pairs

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

// Two panels, and where the sums of their products go, [kPanel, kPanel].
struct Panels {
  const Pair *left, *right;
  int64_t rows, pairs;
  const float* bias;
  float* sums;
};

BFLOAT_TARGET void MultiplyVectors(const Panels& panels) {
  const int64_t pairs = panels.pairs;
  for (int64_t begin = 0; begin == 0 || begin < pairs; begin += kDepthBlock) {
    for (int64_t row = 0; row < panels.rows; row += 4) {
      float* sums = panels.sums + row * kPanel;
      __m512 totals[4][4];
      for (int i = 0; i < 4; ++i) {
        const float* from = begin ? sums + i * kPanel : panels.bias;
        for (int j = 0; j < 4; ++j) totals[i][j] = _mm512_load_ps(from + 16 * j);
      }
      const Pair* left = panels.left + row / 16 * 16 * pairs + row % 16 * 16;
      for (int64_t square = begin; square < std::min(begin + kDepthBlock, pairs); square += 16) {
        const Pair *lines = left + 16 * square, *right = panels.right + 16 * square;
#pragma GCC unroll 1
        for (int k = 0; k < 16; ++k, ++lines, right += 16) {
          __m512bh columns[4];
          for (int j = 0; j < 4; ++j) {
            columns[j] = (__m512bh)_mm512_load_si512(right + 16 * pairs * j);
          }
          for (int i = 0; i < 4; ++i) {
            const __m512bh pair = (__m512bh)_mm512_set1_epi32(lines[16 * i]);
            for (int j = 0; j < 4; ++j) {
              totals[i][j] = _mm512_dpbf16_ps(totals[i][j], pair, columns[j]);
            }
          }
        }
      }
      for (int i = 0; i < 4; ++i) {
        for (int j = 0; j < 4; ++j) _mm512_store_ps(sums + i * kPanel + 16 * j, totals[i][j]);
      }
    }
  }
}

// Linux lets a process use AMX once it has asked, and refuses where the CPU has none.
bool HasTiles() {
  constexpr int kRequestPermission = 0x1023, kTileData = 18;
  static const bool has = !std::getenv("KERASNMT_MAX_ISA") &&
                          syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
  return has;
}

// Makes each of AMX's eight registers a square, for as long as it lives.
struct Tiles {
  TILE_TARGET Tiles() {
    static constexpr struct alignas(64) {
      uint8_t palette[16] = {1};
      uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
      uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
    } kShapes;
    _tile_loadconfig(&kShapes);
  }
  TILE_TARGET ~Tiles() { _tile_release(); }
};

TILE_TARGET void MultiplyTiles(const Panels& panels) {
  // GCC does not know that a tile's load reads memory.
  asm volatile("" : : "r"(&panels) : "memory");
  constexpr int64_t kRowBytes = kPanel * sizeof(float);
  const int64_t next = 16 * panels.pairs;
  for (int64_t row = 0; row < panels.rows; row += 32) {
    for (int64_t column = 0; column < kPanel; column += 32) {
      _tile_loadd(0, panels.bias + column, 0);
      _tile_loadd(1, panels.bias + column + 16, 0);
      _tile_loadd(2, panels.bias + column, 0);
      _tile_loadd(3, panels.bias + column + 16, 0);
      const Pair* left = panels.left + row * panels.pairs;
      const Pair* right = panels.right + column * panels.pairs;
      for (int64_t k = 0; k < next; k += 256) {
        _tile_loadd(4, left + k, 64);
        _tile_loadd(6, right + k, 64);
        _tile_dpbf16ps(0, 4, 6);
        _tile_loadd(7, right + next + k, 64);
        _tile_dpbf16ps(1, 4, 7);
        _tile_loadd(5, left + next + k, 64);
        _tile_dpbf16ps(2, 5, 6);
        _tile_dpbf16ps(3, 5, 7);
      }
      float* sums = panels.sums + row * kPanel + column;
      _tile_stored(0, sums, kRowBytes);
      _tile_stored(1, sums + 16, kRowBytes);
      _tile_stored(2, sums + 16 * kPanel, kRowBytes);
      _tile_stored(3, sums + 16 * kPanel + 16, kRowBytes);
    }
  }
}

BFLOAT_TARGET inline void WriteSums(const float* sums, int64_t count, const Result result,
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

// The result's rows from `row`, in the columns of panels `begin` to `end`.
BFLOAT_TARGET void MultiplyPanel(const Lines<Bfloat>& left, int64_t row, const Pair* right,
                                 int64_t columns, int64_t begin, int64_t end,
                                 const Result& result) {
  const int64_t pairs = PackedPairs(left.depth), rows = std::min(kPanel, left.count - row);
  Pair* packed = Scratch<Pair>(kLeft, pairs * kPanel);
  Pack(left, row, Side::kLeft, packed);
  std::optional<Tiles> tiles;
  if (HasTiles()) tiles.emplace();
  alignas(64) float sums[kPanel * kPanel], bias[kPanel] = {};
  for (int64_t column = begin * kPanel; column < end * kPanel; column += kPanel) {
    const int64_t count = std::min(kPanel, columns - column);
    if (result.bias) std::copy_n(result.bias + column, count, bias);
    const Panels panels{packed, right + column * pairs, rows, pairs, bias, sums};
    tiles ? MultiplyTiles(panels) : MultiplyVectors(panels);
    for (int64_t i = 0; i < rows; ++i) {
      WriteSums(sums + i * kPanel, count, result, (row + i) * columns + column);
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
    Pack(right, panel * kPanel, Side::kRight, packed + panel * size);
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
  static const char* cap = std::getenv("KERASNMT_MAX_ISA");
  static const bool has = __builtin_cpu_supports("avx512bf16") &&
                          __builtin_cpu_supports("avx512bw") &&
                          (!cap || std::string_view(cap) == "avx512");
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
