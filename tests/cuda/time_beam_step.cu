#include <algorithm>
#include <chrono>

#include "tests/cuda/harness.h"

namespace kerasnmt::check {
namespace {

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

}  // namespace

// Prints the time of the log-softmax and top-k, and the card's bandwidth, as JSON.
void TimeBeamStep() {
  constexpr int64_t kBatch = 64, kBeam = 4, kVocab = 32000, kK = 8, kLarge = int64_t{1} << 28;
  DeviceArray<float> logits(Normal(kBatch * kBeam * kVocab, 3)), beams(Normal(kBatch * kBeam)),
      log_probs(kBatch * kK), normalizers(kBatch * kBeam);
  DeviceArray<int64_t> banned(std::vector<int64_t>{0, 2}), tokens(kBatch * kK), rows(kBatch * kK);
  const TopCandidatesArgs args = {
      kBatch,  kBeam,           kVocab,       kK,           true,
      nullptr, beams.get(),     nullptr,      banned.get(), 1,
      2,       log_probs.get(), tokens.get(), rows.get(),   normalizers.get()};
  DeviceArray<char> scratch(gpu::TopCandidatesScratchBytes(args)), from(kLarge), to(kLarge);
  const double step = MedianMicroseconds(
      [&] { Require(gpu::TopCandidates(nullptr, args, logits.get(), scratch.get(), nullptr)); });
  const double copy = MedianMicroseconds([&] {
    Require(gpu::Check(
        cudaMemcpyAsync(to.get(), from.get(), kLarge, cudaMemcpyDeviceToDevice, nullptr)));
  });
  std::printf("{\"microseconds\": %.2f, \"bytes_per_microsecond\": %.0f}\n", step,
              2 * kLarge / copy);
}

}  // namespace kerasnmt::check
