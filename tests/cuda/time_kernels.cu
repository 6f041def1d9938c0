#include <algorithm>
#include <chrono>

#include "tests/cuda/harness.h"

namespace kerasnmt::check {
namespace {

// The same as in benchmarks/cuda_step.py.
constexpr int64_t kBatch = 64, kBeam = 4, kRows = kBatch * kBeam, kVocab = 32000;
constexpr int64_t kHeads = 8, kHeadSize = 64, kWidth = kHeads * kHeadSize, kKeys = 32;

template <typename Work>
double MedianMicroseconds(const Work& work) {
  constexpr int kCalls = 100;
  std::vector<double> times;
  for (int round = 0; round < 11; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < kCalls; ++call) work();
    Require(gpu::Check(cudaStreamSynchronize(nullptr)));
    const std::chrono::duration<double, std::micro> taken =
        std::chrono::steady_clock::now() - start;
    times.push_back(taken.count() / kCalls);
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

double TimeTopCandidates() {
  constexpr int64_t kK = 2 * kBeam;
  DeviceArray<float> logits(Normal(kRows * kVocab, 3)), beams(Normal(kRows)),
      log_probs(kBatch * kK), normalizers(kRows);
  DeviceArray<int64_t> banned(std::vector<int64_t>{0, 2}), tokens(kBatch * kK), rows(kBatch * kK);
  const TopCandidatesArgs args = {
      kBatch,  kBeam,           kVocab,       kK,           true,
      nullptr, beams.get(),     nullptr,      banned.get(), 1,
      2,       log_probs.get(), tokens.get(), rows.get(),   normalizers.get()};
  DeviceArray<char> scratch(gpu::TopCandidatesScratchBytes(args));
  return MedianMicroseconds(
      [&] { Require(gpu::TopCandidates(nullptr, args, logits.get(), scratch.get(), nullptr)); });
}

// A beam's own keys lie in a chunk for each step. The source's lie in one, which its beams share.
double TimeAttention(bool to_self) {
  const int64_t rows = to_self ? kRows : kBatch, count = to_self ? kKeys : 1;
  std::vector<DeviceArray<float>> stored;
  std::vector<Chunk<float>> chunks;
  for (int64_t c = 0; c < count; ++c) {
    stored.emplace_back(Normal(rows * kKeys / count * 2 * kWidth));
    chunks.push_back({stored.back().get(), rows, kKeys / count});
  }
  std::vector<int32_t> ancestors(kRows * count);
  for (int64_t i = 0; i < kRows * count; ++i) {
    ancestors[i] = i / count / kBeam * kBeam + Below(kBeam);
  }
  DeviceArray<float> query(Normal(kRows * kWidth)), context(kRows * kWidth);
  DeviceArray<Flag> mask(Flags(kKeys, 100));
  AttentionArgs<float> args = {rows, kRows / rows, kKeys, kHeads, kHeads, kHeadSize, count};
  args.query = query.get();
  args.chunks = chunks.data();
  args.ancestors = to_self ? ancestors.data() : nullptr;
  args.mask = Bools(mask.get());
  args.mask_rows = args.mask_queries = 1;
  args.context = context.get();
  DeviceArray<char> scratch(gpu::AttendScratchBytes(args));
  return MedianMicroseconds([&] { Require(gpu::Attend(nullptr, args, scratch.get())); });
}

double BytesPerMicrosecond() {
  constexpr int64_t kLarge = int64_t{1} << 28;
  DeviceArray<char> from(kLarge), to(kLarge);
  const double copy = MedianMicroseconds([&] {
    Require(gpu::Check(
        cudaMemcpyAsync(to.get(), from.get(), kLarge, cudaMemcpyDeviceToDevice, nullptr)));
  });
  return 2 * kLarge / copy;
}

}  // namespace

// Prints the kernels' microseconds, and the card's bandwidth, as JSON.
void TimeKernels() {
  std::printf("{\"top candidates\": %.2f,\n", TimeTopCandidates());
  std::printf(" \"self-attention\": %.2f,\n", TimeAttention(true));
  std::printf(" \"source attention\": %.2f,\n", TimeAttention(false));
  std::printf(" \"bytes a microsecond\": %.0f}\n", BytesPerMicrosecond());
}

}  // namespace kerasnmt::check
