#include <algorithm>

#include "tests/cuda/harness.h"
#ifdef WITH_CPU_KERNELS
#include "custom_ops/cpu/top_candidates.h"
#endif

namespace kerasnmt::check {
namespace {

enum Kind { kPlain, kTies, kHoles, kNothingPossible, kNan, kKinds };

struct Found {
  std::vector<float> log_probs, normalizers;
  std::vector<int64_t> tokens, rows;
  bool valid = true;
};

struct Case {
  Case(int64_t beam, int64_t vocab, Kind kind)
      : logits(Normal(2 * beam * vocab, 3)), beams(Normal(2 * beam)) {
    args = {2, beam, vocab, beam == 1 ? 1 : 2 * beam, kind != kTies};
    args.banned_rows = kind == kHoles ? 2 * beam : 1;
    args.banned_width = 3;
    for (int64_t i = 0; i < 3 * args.banned_rows; ++i) banned.push_back(Below(vocab + 2) - 1);
    if (kind == kHoles) bias = Normal(vocab);
    for (float& logit : logits) {
      if (kind == kTies) logit = Below(3);
      if (kind == kNothingPossible || (kind == kHoles && Below(2))) logit = -INFINITY;
    }
    for (float& total : beams) total = kind == kTies ? 0 : Below(5) ? total : -INFINITY;
    if (kind == kNan) logits[Below(logits.size())] = NAN;
  }

  TopCandidatesArgs OnHost(Found* found) const {
    found->log_probs.resize(2 * args.k);
    found->tokens.resize(2 * args.k);
    found->rows.resize(2 * args.k);
    found->normalizers.resize(beams.size());
    TopCandidatesArgs own = args;
    own.logits = logits.data();
    own.beam_log_probs = beams.data();
    own.bias = bias.empty() ? nullptr : bias.data();
    own.banned = banned.data();
    own.log_probs = found->log_probs.data();
    own.tokens = found->tokens.data();
    own.rows = found->rows.data();
    own.normalizers = found->normalizers.data();
    return own;
  }

  TopCandidatesArgs args;
  std::vector<float> logits, beams, bias;
  std::vector<int64_t> banned;
};

Candidate Extension(const TopCandidatesArgs& args, int64_t row, int64_t token) {
  const float logit = args.logits[row * args.vocab + token] + (args.bias ? args.bias[token] : 0);
  return Extend(args, row, {IsBanned(args, row, token) ? kImpossible : logit, token});
}

// Sorts every extension by the rules that the CPU kernel compiles.
Found Sorted(const Case& given) {
  Found found;
  const TopCandidatesArgs args = given.OnHost(&found);
  for (int64_t sentence = 0; sentence < args.sentences; ++sentence) {
    std::vector<Candidate> all(args.k, {kImpossible, 0});
    for (int64_t row = sentence * args.beam; row < (sentence + 1) * args.beam; ++row) {
      double sum = 0;
      for (int64_t i = 0; i < args.vocab; ++i)
        sum += std::exp(1.0 * args.logits[row * args.vocab + i]);
      if (std::isnan(sum)) return {{}, {}, {}, {}, false};
      args.normalizers[row] = args.normalize ? std::log(sum) : 0;
      for (int64_t i = 0; i < args.vocab; ++i) all.push_back(Extension(args, row, i));
    }
    std::partial_sort(all.begin(), all.begin() + args.k, all.end(), Outranks);
    for (int64_t rank = 0; rank < args.k; ++rank) WriteCandidate(args, sentence, rank, all[rank]);
  }
  return found;
}

template <typename T>
Found OnGpu(const Case& given, const std::vector<T>& narrow) {
  TopCandidatesArgs args = given.args;
  DeviceArray<T> logits(narrow);
  DeviceArray<float> beams(given.beams), bias(given.bias), log_probs(2 * args.k),
      normalizers(given.beams.size());
  DeviceArray<int64_t> banned(given.banned), tokens(2 * args.k), rows(2 * args.k);
  DeviceArray<char> scratch(gpu::TopCandidatesScratchBytes(args));
  args.beam_log_probs = beams.get();
  args.bias = bias.get();
  args.banned = banned.get();
  args.log_probs = log_probs.get();
  args.tokens = tokens.get();
  args.rows = rows.get();
  args.normalizers = normalizers.get();
  bool valid;
  Require(gpu::TopCandidates(nullptr, args, logits.get(), scratch.get(), &valid));
  return {log_probs.Read(), normalizers.Read(), tokens.Read(), rows.Read(), valid};
}

// Normalizers differ in their last bits, so near ties between rows may swap. Exact ties may not.
bool Agree(const Case& given, const Found& found, Found wanted) {
  if (!wanted.valid || !found.valid) return wanted.valid == found.valid;
  if (!Close(found.log_probs, wanted.log_probs, 1e-4f)) return false;
  if (!Close(found.normalizers, wanted.normalizers, 1e-4f)) return false;
  const TopCandidatesArgs args = given.OnHost(&wanted);
  for (size_t i = 0; i < found.tokens.size(); ++i) {
    if (found.tokens[i] == wanted.tokens[i] && found.rows[i] == wanted.rows[i]) continue;
    if (!args.normalize || found.rows[i] == wanted.rows[i]) return false;
    const float score = Extension(args, found.rows[i], found.tokens[i]).score;
    if (!(std::fabs(score - wanted.log_probs[i]) <= 1e-4f)) return false;
  }
  return true;
}

template <typename T>
void CheckCase(int64_t beam, int64_t vocab, Kind kind, const char* type) {
  Case given(beam, vocab, kind);
  const std::vector<T> narrow = Narrow<T>(given.logits);
  const std::string name = std::string("top candidates, ") + type + ", beam " +
                           std::to_string(beam) + ", vocabulary " + std::to_string(vocab) +
                           ", kind " + std::to_string(kind);
  const Found found = OnGpu(given, narrow);
  Expect(Agree(given, found, Sorted(given)), name);
#ifdef WITH_CPU_KERNELS
  Found on_cpu;
  on_cpu.valid = cpu::TopCandidates(cpu::Workers(1, nullptr), given.OnHost(&on_cpu));
  Expect(Agree(given, found, on_cpu), name + ", against the CPU kernel");
#endif
}

}  // namespace

void CheckTopCandidates(bool quick) {
  int turn = 0;
  for (int64_t vocab : {1, 3, 513, 4097, 32000, 250000}) {
    for (int64_t beam : {1, 3, 64}) {
      if (quick && beam == 64 && vocab != 3) continue;
      for (int kind = 0; kind < kKinds; ++kind, ++turn) {
        if (!quick || turn % 3 == 0) CheckCase<float>(beam, vocab, Kind(kind), "float32");
        if (!quick || turn % 3 == 1) CheckCase<gpu::Half>(beam, vocab, Kind(kind), "float16");
        if (!quick || turn % 3 == 2) CheckCase<gpu::Bfloat16>(beam, vocab, Kind(kind), "bfloat16");
      }
    }
  }
}

}  // namespace kerasnmt::check
