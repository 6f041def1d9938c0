// The arguments of attention over keys and values that stay where they were first written.
#ifndef KERASNMT_CUSTOM_OPS_ATTENTION_H_
#define KERASNMT_CUSTOM_OPS_ATTENTION_H_

#include <cstdint>

#include "custom_ops/host_device.h"

namespace kerasnmt {

// What one decoding step, or one pass over a sequence, remembered.
template <typename T>
struct Chunk {
  const T* data;      // [sentences, places, 2 * width], keys first
  int64_t sentences;  // The batch at that time.
  int64_t places;
};

// The keys of a sentence are its places in the first chunk, then in the second, and so on.
template <typename T, typename Stored = T>
struct AttentionArgs {
  int64_t sentences, queries, keys, heads, head_size, chunk_count;
  const T* query;               // [sentences, queries, width]
  const Chunk<Stored>* chunks;  // [chunk_count]
  const int32_t* origins;  // [sentences, chunk_count], each sentence's index in a chunk; or null
  const bool* visible;     // [visible_sentences, visible_queries, keys]
  int64_t visible_sentences, visible_queries;  // Each is 1 where all share the same.
  const float* bias;                           // [heads, bias_queries, keys] or null
  int64_t bias_queries;

  T* context;      // [sentences, queries, width]; zeros for a query that sees no key
  float* weights;  // [sentences, queries, keys], the mean over heads; or null

  HOST_DEVICE int64_t Width() const { return heads * head_size; }

  HOST_DEVICE int64_t Origin(int64_t sentence, int64_t chunk) const {
    return origins ? origins[sentence * chunk_count + chunk] : sentence;
  }

  HOST_DEVICE const bool* Visible(int64_t sentence, int64_t query) const {
    const int64_t first = visible_sentences == 1 ? 0 : sentence * visible_queries;
    return visible + (first + (visible_queries == 1 ? 0 : query)) * keys;
  }

  HOST_DEVICE const float* Bias(int64_t head, int64_t query) const {
    return bias + (head * bias_queries + (bias_queries == 1 ? 0 : query)) * keys;
  }
};

}  // namespace kerasnmt

#endif  // KERASNMT_CUSTOM_OPS_ATTENTION_H_
