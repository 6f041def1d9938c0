// Two launches: a block for each row reads its logits once and picks its k best tokens, then a
// block for each sentence picks the k best of its rows'.
#include <algorithm>
#include <vector>

#include "custom_ops/cuda/block.cuh"
#include "custom_ops/cuda/floats.h"
#include "custom_ops/cuda/kernels.h"
#include "custom_ops/cuda/runtime.h"

namespace kerasnmt::gpu {
namespace {

constexpr int kRowThreads = 512;
constexpr int kSentenceThreads = 64;
// The loads that a thread has in flight. Fewer would leave the memory bus idle.
constexpr int kLoads = 8;

// No impossible candidate outranks this one, nor does a NaN.
__device__ Candidate Nothing() { return {kImpossible, 0}; }

__device__ Candidate Better(Candidate a, Candidate b) { return Outranks(b, a) ? b : a; }

// The best that is left of a thread's stripe: the items thread, thread + kThreads, and so on.
struct Offer {
  int64_t index;
  float score;
  int stripe;

  __device__ Candidate candidate() const { return {score, index}; }
};

struct BetterOffer {
  __device__ Offer operator()(Offer a, Offer b) const {
    return Outranks(b.candidate(), a.candidate()) ? b : a;
  }
};

template <int kThreads>
__device__ Offer BestOffer(Candidate own) {
  const Offer offer = {own.index, own.score, static_cast<int>(threadIdx.x)};
  return MergeAll<kThreads>(offer, BetterOffer());
}

// The best of the items first, first + stride, ... that are allowed and rank below `bound`.
template <typename Items>
__device__ Candidate BestBelow(const Items& items, Candidate bound, int64_t first, int64_t stride) {
  Candidate best = Nothing();
  for (int64_t i = first; i < items.Count(); i += stride) {
    const Candidate item = items.Read(i);
    if (Outranks(bound, item) && Outranks(item, best) && items.Allows(item)) best = item;
  }
  return best;
}

// Writes the k best items in order, given each thread's best of its stripe. A round takes the best
// offer, and then the whole block searches that one stripe for its next, so the time does not
// depend on ties or on where the best items lie.
template <int kThreads, typename Items>
__device__ void Select(const Items& items, Candidate own, int64_t k) {
  const int thread = threadIdx.x;
  int64_t rank = 0;
  while (rank < k) {
    const Offer taken = BestOffer<kThreads>(own);
    if (taken.score == kImpossible) break;
    if (thread == 0) items.Write(rank, taken.candidate());
    if (++rank == k) break;
    const int64_t first = taken.stripe + thread * kThreads;
    const Offer next =
        BestOffer<kThreads>(BestBelow(items, taken.candidate(), first, kThreads * kThreads));
    if (thread == taken.stripe) own = next.candidate();
  }
  for (int64_t i = rank + thread; i < k; i += kThreads) items.Write(i, Nothing());
}

template <typename T>
struct RowItems {
  const TopCandidatesArgs& args;
  int64_t row;
  const T* logits;  // [vocab]
  Candidate* best;  // [k]

  __device__ Candidate Biased(float logit, int64_t token) const {
    return {args.bias ? logit + args.bias[token] : logit, token};
  }
  __device__ int64_t Count() const { return args.vocab; }
  __device__ Candidate Read(int64_t token) const { return Biased(Widen(logits[token]), token); }
  __device__ bool Allows(Candidate token) const { return !IsBanned(args, row, token.index); }
  __device__ void Write(int64_t rank, Candidate token) const { best[rank] = token; }
};

// Returns the stripe's share of the softmax denominator, which is NaN if a score is NaN or +inf,
// and finds its best token, banned or not.
template <typename T>
__device__ ExpSum ScanStripe(const RowItems<T>& items, Candidate* best) {
  const int64_t vocab = items.Count();
  ExpSum total = {kImpossible, 0};
  bool valid = true;
  for (int64_t first = threadIdx.x; first < vocab; first += kLoads * kRowThreads) {
    float logits[kLoads];
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      const int64_t token = first + i * kRowThreads;
      logits[i] = token < vocab ? Widen(items.logits[token]) : -INFINITY;
    }
    float largest = total.largest;
#pragma unroll
    for (int i = 0; i < kLoads; ++i) largest = fmaxf(largest, logits[i]);
    const float shift = Shift(largest);
    total = {largest, total.sum * expf(total.largest - shift)};
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      const int64_t token = first + i * kRowThreads;
      if (token >= vocab) break;
      total.sum += expf(logits[i] - shift);
      const Candidate biased = items.Biased(logits[i], token);
      valid &= biased.score < INFINITY;
      *best = Better(*best, biased);
    }
  }
  return {total.largest, valid ? total.sum : NAN};
}

template <typename T>
__global__ void __launch_bounds__(kRowThreads)
    RankTokens(const TopCandidatesArgs args, const T* logits, Candidate* best) {
  const int64_t row = blockIdx.x;
  const RowItems<T> items = {args, row, logits + row * args.vocab, best + row * args.k};
  Candidate own = Nothing();
  const ExpSum total = MergeAll<kRowThreads>(ScanStripe(items, &own), AddExpSums());
  const bool valid = total.sum < INFINITY;
  if (threadIdx.x == 0) {
    args.normalizers[row] = !valid ? NAN : args.normalize ? total.largest + logf(total.sum) : 0.0f;
  }
  if (!valid || !(args.beam_log_probs[row] > kImpossible)) {
    own = Nothing();
  } else if (!items.Allows(own)) {
    // This is rare, so the scan does not pay for looking at bans.
    own = BestBelow(items, own, threadIdx.x, kRowThreads);
  }
  Select<kRowThreads>(items, own, args.k);
}

struct SentenceItems {
  const TopCandidatesArgs& args;
  int64_t sentence;
  const Candidate* tokens;  // [beam, k]

  __device__ int64_t Count() const { return args.beam * args.k; }
  __device__ Candidate Read(int64_t i) const {
    return Extend(args, sentence * args.beam + i / args.k, tokens[i]);
  }
  __device__ bool Allows(Candidate) const { return true; }
  __device__ void Write(int64_t rank, Candidate extension) const {
    WriteCandidate(args, sentence, rank, extension);
  }
};

__global__ void __launch_bounds__(kSentenceThreads)
    RankExtensions(const TopCandidatesArgs args, const Candidate* best) {
  const int64_t sentence = blockIdx.x;
  const SentenceItems items = {args, sentence, best + sentence * args.beam * args.k};
  Candidate own = Nothing();
  bool valid = true;
  for (int64_t i = threadIdx.x; i < items.Count(); i += kSentenceThreads) {
    const Candidate extension = items.Read(i);
    valid &= extension.score < INFINITY;
    own = Better(own, extension);
  }
  if (__syncthreads_and(valid)) {
    Select<kSentenceThreads>(items, own, args.k);
  } else {
    for (int64_t i = threadIdx.x; i < args.k; i += kSentenceThreads) items.Write(i, {NAN, 0});
  }
}

}  // namespace

int64_t TopCandidatesScratchBytes(const TopCandidatesArgs& args) {
  return args.sentences * args.beam * args.k * sizeof(Candidate);
}

template <typename T>
Failure TopCandidates(Stream stream, const TopCandidatesArgs& args, const T* logits, void* scratch,
                      bool* valid) {
  auto* best = static_cast<Candidate*>(scratch);
  const int64_t rows = args.sentences * args.beam;
  Failure failure = Launch(stream, RankTokens<T>, rows, kRowThreads, args, logits, best);
  if (!failure) {
    failure = Launch(stream, RankExtensions, args.sentences, kSentenceThreads, args, best);
  }
  if (failure || !valid) return failure;
  std::vector<float> scores(args.sentences * args.k);
  if (!scores.empty()) failure = Download(stream, args.log_probs, scores.size(), scores.data());
  *valid = std::all_of(scores.begin(), scores.end(), [](float x) { return x < INFINITY; });
  return failure;
}

template Failure TopCandidates(Stream, const TopCandidatesArgs&, const float*, void*, bool*);
template Failure TopCandidates(Stream, const TopCandidatesArgs&, const Half*, void*, bool*);
template Failure TopCandidates(Stream, const TopCandidatesArgs&, const Bfloat16*, void*, bool*);

}  // namespace kerasnmt::gpu
