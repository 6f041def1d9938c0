#include "tests/cuda/harness.h"
#ifdef WITH_CPU_KERNELS
#include "custom_ops/cpu/attention.h"
#endif

namespace kerasnmt::check {
namespace {

constexpr int64_t kSentences = 2, kQueries = 3, kHeads = 2, kRemembered = 3;

void AttendPlainly(const AttentionArgs<float>& args, int64_t sentence, int64_t query,
                   int64_t head) {
  const int64_t row = sentence * args.queries + query, offset = head * args.head_size;
  std::vector<const float*> keys;
  for (int64_t c = 0; c < args.chunk_count; ++c) {
    for (int64_t place = 0; place < args.chunks[c].places; ++place) {
      const int64_t at = args.Origin(sentence, c) * args.chunks[c].places + place;
      keys.push_back(args.chunks[c].data + at * 2 * args.Width() + offset);
    }
  }
  std::vector<double> weights(args.keys);
  double total = 1e-300;
  for (int64_t key = 0; key < args.keys; ++key) {
    double dot = 0;
    for (int64_t i = 0; i < args.head_size; ++i) {
      dot += args.query[row * args.Width() + offset + i] * keys[key][i];
    }
    const double score =
        dot / std::sqrt(args.head_size) + (args.bias ? args.Bias(head, query)[key] : 0);
    total += weights[key] = args.Visible(sentence, query)[key] ? std::exp(score) : 0;
  }
  for (int64_t key = 0; key < args.keys; ++key) {
    args.weights[row * args.keys + key] += weights[key] / total / args.heads;
    for (int64_t i = 0; i < args.head_size; ++i) {
      args.context[row * args.Width() + offset + i] +=
          weights[key] / total * keys[key][args.Width() + i];
    }
  }
}

template <typename T>
void CheckCase(int64_t head_size, const std::vector<int64_t>& places, int percent,
               float tolerance) {
  const int64_t width = kHeads * head_size, rows = kSentences * kQueries, count = places.size();
  int64_t keys = 0;
  std::vector<std::vector<float>> values(count);
  std::vector<DeviceArray<T>> stored;
  std::vector<Chunk<float>> chunks;
  std::vector<Chunk<T>> d_chunks;
  for (int64_t c = 0; c < count; keys += places[c++]) {
    values[c] = Normal(kRemembered * places[c] * 2 * width);
    stored.emplace_back(Narrow<T>(values[c]));
    chunks.push_back({values[c].data(), kRemembered, places[c]});
    d_chunks.push_back({stored.back().get(), kRemembered, places[c]});
  }
  std::vector<int32_t> origins(kSentences * count);
  for (int32_t& origin : origins) origin = Below(kRemembered);
  const int32_t* given_origins = count > 1 ? origins.data() : nullptr;
  std::vector<float> query = Normal(rows * width), bias = Normal(count > 1 ? kHeads * keys : 0);
  std::vector<Flag> visible = Flags(rows * keys, percent);

  DeviceArray<T> d_query(Narrow<T>(query)), d_context(rows * width);
  DeviceArray<float> d_bias(bias), d_weights(rows * keys);
  DeviceArray<Flag> d_visible(visible);
  const AttentionArgs<T> args = {kSentences,
                                 kQueries,
                                 keys,
                                 kHeads,
                                 head_size,
                                 count,
                                 d_query.get(),
                                 d_chunks.data(),
                                 given_origins,
                                 Bools(d_visible.get()),
                                 kSentences,
                                 kQueries,
                                 d_bias.get(),
                                 1,
                                 d_context.get(),
                                 d_weights.get()};
  DeviceArray<char> scratch(gpu::AttendScratchBytes(args));
  Require(gpu::Attend(nullptr, args, scratch.get()));

  std::vector<float> context(rows * width), weights(rows * keys);
  const AttentionArgs<float> host = {kSentences,
                                     kQueries,
                                     keys,
                                     kHeads,
                                     head_size,
                                     count,
                                     query.data(),
                                     chunks.data(),
                                     given_origins,
                                     Bools(visible.data()),
                                     kSentences,
                                     kQueries,
                                     bias.empty() ? nullptr : bias.data(),
                                     1,
                                     context.data(),
                                     keys ? weights.data() : nullptr};
  const auto compare = [&](const char* with) {
    Expect(Close(d_context.Read(), context, tolerance) && Close(d_weights.Read(), weights, 1e-4f),
           "attention, head size " + std::to_string(head_size) + ", " + std::to_string(keys) +
               " keys of " + std::to_string(sizeof(T)) + " bytes, against " + with);
  };
  for (int64_t i = 0; i < rows * kHeads; ++i) {
    AttendPlainly(host, i / kHeads / kQueries, i / kHeads % kQueries, i % kHeads);
  }
  compare("plain loops");
#ifdef WITH_CPU_KERNELS
  cpu::Attend(cpu::Workers(1, nullptr), host);
  compare("the CPU kernel");
#endif
}

}  // namespace

void CheckAttention() {
  const std::vector<int64_t> layouts[] = {
      {0}, {1}, {300}, {0, 3, 0, 3, 3}, std::vector<int64_t>(70, 4)};
  for (int64_t head_size : {1, 64, 130}) {
    for (const auto& places : layouts) {
      CheckCase<float>(head_size, places, 100, 1e-4f);
      CheckCase<float>(head_size, places, 0, 1e-4f);
      CheckCase<gpu::Half>(head_size, places, 50, 4e-3f);
      CheckCase<gpu::Bfloat16>(head_size, places, 25, 3e-2f);
    }
  }
}

}  // namespace kerasnmt::check
