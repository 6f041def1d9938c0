#include "custom_ops/cpu/top_candidates.h"

#include <algorithm>
#include <vector>

#include "custom_ops/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "custom_ops/cpu/top_candidates.cc"
#include "hwy/foreach_target.h"

#include "custom_ops/cpu/exp-inl.h"
#include "hwy/cache_control.h"

HWY_BEFORE_NAMESPACE();
namespace kerasnmt::cpu::HWY_NAMESPACE {

// A block stays in L1 between its passes, so the logits come from memory once.
constexpr int64_t kBlock = 512;

// The largest value of a block, or NaN if it holds one.
HWY_INLINE float BlockMax(const float* block) {
  const Floats d;
  const int64_t lanes = hn::Lanes(d);
  Vector largest = hn::Set(d, kImpossible);
  auto invalid = hn::MaskFalse(d);
  for (int64_t i = 0; i < kBlock; i += 2 * lanes) {
    const Vector a = hn::LoadU(d, block + i), b = hn::LoadU(d, block + i + lanes);
    largest = hn::Max(largest, hn::Max(a, b));
    invalid = hn::Or(invalid, hn::IsEitherNaN(a, b));
  }
  return hn::AllFalse(d, invalid) ? hn::ReduceMax(d, largest) : NAN;
}

// The arithmetic here hides the wait for `upcoming`, the logits that are read next.
HWY_INLINE Vector AddExps(const float* block, float shift, Vector sum, const float* upcoming) {
  const Floats d;
  for (int64_t i = 0; i < kBlock; i += hn::Lanes(d)) {
    hwy::Prefetch(upcoming + i);
    sum = hn::Add(sum, ExpOfNegative(hn::Sub(hn::LoadU(d, block + i), hn::Set(d, shift))));
  }
  return sum;
}

// Inserts the tokens that beat the last of `best`, which is sorted. Tokens come in rising order,
// so an equal one never displaces another.
HWY_INLINE void KeepBest(const TopCandidatesArgs& args, int64_t row, const float* block,
                         int64_t first_token, Candidate* best) {
  const Floats d;
  const int64_t lanes = hn::Lanes(d);
  Candidate* const last = best + args.k - 1;
  for (int64_t i = 0; i < kBlock; i += lanes) {
    if (hn::AllFalse(d, hn::Gt(hn::LoadU(d, block + i), hn::Set(d, last->score)))) continue;
    for (int64_t j = i; j < i + lanes; ++j) {
      const Candidate token{block[j], first_token + j};
      if (!(token.score > last->score) || IsBanned(args, row, token.index)) continue;
      Candidate* slot = last;
      for (; slot > best && Outranks(token, slot[-1]); --slot) *slot = slot[-1];
      *slot = token;
    }
  }
}

// Fills `best` with the row's k best tokens and returns the log of its softmax denominator.
float ScanRow(const TopCandidatesArgs& args, int64_t row, Candidate* best) {
  const Floats d;
  const float* logits = args.logits + row * args.vocab;
  const bool alive = args.beam_log_probs[row] > kImpossible;
  HWY_ALIGN float padded[kBlock], biased[kBlock];
  float shift = kImpossible;
  Vector sum = hn::Zero(d);
  for (int64_t start = 0; start < args.vocab; start += kBlock) {
    const int64_t size = std::min(kBlock, args.vocab - start);
    const float* block = logits + start;
    if (size < kBlock) {
      std::fill(std::copy_n(block, size, padded), padded + kBlock, kImpossible);
      block = padded;
    }
    float largest = BlockMax(block);
    if (!(largest < INFINITY)) return NAN;
    if (largest == kImpossible) continue;
    if (args.normalize) {
      if (largest > shift) {
        sum = hn::Mul(sum, hn::Set(d, std::exp(shift - largest)));
        shift = largest;
      }
      const bool more = start + 3 * kBlock <= args.vocab;
      sum = AddExps(block, shift, sum, more ? block + 2 * kBlock : block);
    }
    if (args.bias) {
      for (int64_t i = 0; i < size; ++i) biased[i] = block[i] + args.bias[start + i];
      std::fill(biased + size, biased + kBlock, kImpossible);
      block = biased;
      largest = BlockMax(block);
      if (!(largest < INFINITY)) return NAN;
    }
    if (alive && largest > best[args.k - 1].score) KeepBest(args, row, block, start, best);
  }
  return args.normalize ? shift + std::log(hn::ReduceSum(d, sum)) : 0.0f;
}

}  // namespace kerasnmt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kerasnmt::cpu {

HWY_EXPORT(ScanRow);

bool TopCandidates(const Workers& workers, const TopCandidatesArgs& args) {
  const int64_t rows = args.sentences * args.beam;
  std::vector<Candidate> best(rows * args.k, Candidate{kImpossible, 0});
  workers.ParallelFor(rows, args.vocab, [&](int64_t row) {
    Candidate* tokens = &best[row * args.k];
    args.normalizers[row] = HWY_DYNAMIC_DISPATCH(ScanRow)(args, row, tokens);
    for (int64_t i = 0; i < args.k; ++i) tokens[i] = Extend(args, row, tokens[i]);
  });
  if (!std::all_of(best.begin(), best.end(), [](Candidate c) { return c.score < INFINITY; })) {
    return false;
  }
  for (int64_t sentence = 0; sentence < args.sentences; ++sentence) {
    Candidate* first = &best[sentence * args.beam * args.k];
    std::partial_sort(first, first + args.k, first + args.beam * args.k, Outranks);
    for (int64_t i = 0; i < args.k; ++i) WriteCandidate(args, sentence, i, first[i]);
  }
  return true;
}

}  // namespace kerasnmt::cpu
#endif
