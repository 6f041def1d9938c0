#include "custom_ops/cpu/attention.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "custom_ops/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "custom_ops/cpu/attention.cc"
#include "hwy/foreach_target.h"

#include "custom_ops/cpu/exp-inl.h"
#include "custom_ops/cpu/spans-inl.h"
#include "hwy/cache_control.h"

HWY_BEFORE_NAMESPACE();
namespace kerasnmt::cpu::HWY_NAMESPACE {

// Queries go four at a time, so that one load of a key or value serves them all.
constexpr int64_t kQuad = 4;

template <typename Stored>
using Args = AttentionArgs<float, Stored>;

HWY_INLINE Vector Widen(Vector floats) { return floats; }

HWY_INLINE Vector Widen(hn::Vec<hn::Rebind<uint16_t, Floats>> bfloat16s) {
  const auto bits = hn::PromoteTo(hn::RebindToUnsigned<Floats>(), bfloat16s);
  return hn::BitCast(Floats(), hn::ShiftLeft<16>(bits));
}

// One head of one query.
struct Slot {
  int64_t member, head, key_offset;
  const float* query;
  float* context;
};

// Up to kQuad queries of one sequence, or of one sentence's beams, which share most of their keys.
// A quad of slots is one head of each, or four heads of a lone query. Repeats fill up the last.
template <typename Stored>
struct Group {
  struct Key {
    const Stored* data;  // It is followed by its value.
    int64_t index;
    unsigned seen_by;  // A bit for each member.
  };

  int64_t size, rows[kQuad], queries[kQuad];
  Indices heads;
  std::vector<Slot> slots;
  std::vector<Key> keys;
  // [keys, stride]. Every sum runs over the keys in order, so no query's depends on the others.
  std::vector<float> scores;
  int64_t stride;
};

// The group that begins with query `first`, counting those of all rows.
template <typename Stored>
void Gather(const Args<Stored>& args, int64_t first, int64_t end, Group<Stored>& group) {
  const auto sequence = [&](int64_t i) { return args.Ancestor(i / args.queries, 0); };
  for (group.size = 0; group.size < std::min(kQuad, end - first); ++group.size) {
    const int64_t i = first + group.size;
    if (group.size && (!args.chunk_count || sequence(i) != sequence(first))) break;
    group.rows[group.size] = i / args.queries, group.queries[group.size] = i % args.queries;
  }
  group.slots.clear();
  for (int64_t head = group.heads.first; head < group.heads.end; ++head) {
    const int64_t key_offset = args.KeyOffset(head);
    for (int64_t s = 0; s < (group.size == 1 ? 1 : kQuad); ++s) {
      const int64_t member = std::min(s, group.size - 1);
      const int64_t at = (first + member) * args.Width() + head * args.head_size;
      group.slots.push_back({member, head, key_offset, args.query + at, args.context + at});
    }
  }
  while (group.slots.size() % kQuad) group.slots.push_back(group.slots.back());
  group.stride = hwy::RoundUpTo(group.slots.size(), hn::Lanes(Floats()));
}

template <typename Stored>
void FindKeys(const Args<Stored>& args, Group<Stored>& group) {
  group.keys.clear();
  const bool* masks[kQuad];
  for (int m = 0; m < group.size; ++m) masks[m] = args.Mask(group.rows[m], group.queries[m]);
  const int64_t stride = 2 * args.KeyWidth();
  for (int64_t c = 0, index = 0; c < args.chunk_count; index += args.chunks[c++].length) {
    const int64_t length = args.chunks[c].length;
    int64_t ancestors[kQuad];
    for (int m = 0; m < group.size; ++m) ancestors[m] = args.Ancestor(group.rows[m], c);
    for (int leader = 0; leader < group.size; ++leader) {
      if (std::count(ancestors, ancestors + leader, ancestors[leader])) continue;
      const Stored* data = args.chunks[c].data + ancestors[leader] * length * stride;
      for (int64_t time = 0; time < length; ++time) {
        unsigned seen_by = 0;
        for (int m = leader; m < group.size; ++m) {
          seen_by |= (ancestors[m] == ancestors[leader] && masks[m][index + time]) << m;
        }
        if (seen_by) group.keys.push_back({data + time * stride, index + time, seen_by});
      }
    }
  }
  group.scores.resize(group.keys.size() * group.stride);
}

// Writes the sum of each vector's lanes, sharing the shuffles among the four.
HWY_INLINE void StoreSums(Vector a, Vector b, Vector c, Vector e, float scale, float* sums) {
  const Floats d;
  const Vector ac = hn::Add(hn::InterleaveLower(d, a, c), hn::InterleaveUpper(d, a, c));
  const Vector be = hn::Add(hn::InterleaveLower(d, b, e), hn::InterleaveUpper(d, b, e));
  HWY_ALIGN float blocks[hn::MaxLanes(d)];
  hn::Store(hn::Add(hn::InterleaveLower(d, ac, be), hn::InterleaveUpper(d, ac, be)), d, blocks);
  const hn::FixedTag<float, kQuad> four;
  auto total = hn::Load(four, blocks);
  for (size_t i = kQuad; i < hn::Lanes(d); i += kQuad) {
    total = hn::Add(total, hn::Load(four, blocks + i));
  }
  hn::StoreU(hn::Mul(total, hn::Set(four, scale)), four, sums);
}

// With `kShared`, a quad's slots read the same part of a key.
template <bool kShared, typename Stored>
void ScoreKeys(const Args<Stored>& args, Group<Stored>& group) {
  const Floats d;
  const int64_t size = args.head_size, width = args.KeyWidth(), count = group.keys.size();
  const float scale = 1 / std::sqrt(static_cast<float>(size));
  for (int64_t k = 0; k < count; ++k) {
    const Stored *key = group.keys[k].data, *upcoming = group.keys[std::min(k + 2, count - 1)].data;
    float* scores = &group.scores[k * group.stride];
    for (const Slot *quad = group.slots.data(), *end = quad + group.slots.size(); quad < end;
         quad += kQuad, scores += kQuad) {
      Vector sums[kQuad] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
      ForEachVector(0, size, [&](auto part) HWY_ATTR {
        Vector values;
        HWY_UNROLL(4)
        for (int s = 0; s < kQuad; ++s) {
          if (s == 0 || !kShared) {
            // The weights have pushed the cache out of the CPU's, so it comes from memory.
            const int64_t at = quad[s].key_offset + part.offset;
            hwy::Prefetch(upcoming + at), hwy::Prefetch(key + width + at);
            values = Widen(part.Load(key + quad[s].key_offset));
          }
          sums[s] = hn::MulAdd(part.Load(quad[s].query), values, sums[s]);
        }
      });
      StoreSums(sums[0], sums[1], sums[2], sums[3], scale, scores);
    }
  }
}

template <typename Stored>
void BiasAndMask(const Args<Stored>& args, Group<Stored>& group) {
  const int64_t count = group.keys.size(), slots = group.slots.size();
  for (int64_t s = 0; s < slots && args.bias; ++s) {
    const float* bias = args.Bias(group.slots[s].head, group.queries[group.slots[s].member]);
    for (int64_t k = 0; k < count; ++k) {
      group.scores[k * group.stride + s] += bias[group.keys[k].index];
    }
  }
  for (int64_t k = 0; k < count; ++k) {
    const unsigned seen_by = group.keys[k].seen_by;
    for (int64_t s = 0; s < slots && seen_by + 1 != 1u << group.size; ++s) {
      if (!(seen_by >> group.slots[s].member & 1)) group.scores[k * group.stride + s] = -INFINITY;
    }
  }
}

// Turns each column into weights, which are zeros if it holds nothing but -inf.
void Softmax(float* scores, int64_t count, int64_t stride) {
  const Floats d;
  for (int64_t column = 0; column < stride; column += hn::Lanes(d)) {
    float *const first = scores + column, *const end = first + count * stride;
    Vector largest = hn::Set(d, hwy::LowestValue<float>()), sum = hn::Zero(d);
    for (float* at = first; at < end; at += stride) largest = hn::Max(largest, hn::LoadU(d, at));
    for (float* at = first; at < end; at += stride) {
      const Vector x = hn::Sub(hn::LoadU(d, at), largest);
      // Exact zeros keep denormals, which are slow, out of the products. A NaN stays a NaN.
      Vector weight = hn::IfThenZeroElse(hn::Lt(x, hn::Set(d, -30.0f)), ExpOfNegative(x));
      weight = hn::IfThenElse(hn::IsNaN(x), x, weight);
      hn::StoreU(weight, d, at);
      sum = hn::Add(sum, weight);
    }
    const Vector share = hn::IfThenZeroElse(hn::Eq(sum, hn::Zero(d)), hn::Div(hn::Set(d, 1), sum));
    for (float* at = first; at < end; at += stride) {
      hn::StoreU(hn::Mul(hn::LoadU(d, at), share), d, at);
    }
  }
}

template <bool kShared, typename Stored>
void AddValues(const Args<Stored>& args, const Group<Stored>& group) {
  const Floats d;
  const int64_t width = args.KeyWidth(), stride = group.stride;
  for (size_t first = 0; first < group.slots.size(); first += kQuad) {
    const Slot* quad = &group.slots[first];
    ForEachVector(0, args.head_size, [&](auto part) HWY_ATTR {
      Vector sums[kQuad] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
      const float* weights = group.scores.data() + first;
      for (const auto& key : group.keys) {
        Vector values;
        HWY_UNROLL(4)
        for (int s = 0; s < kQuad; ++s) {
          if (s == 0 || !kShared) values = Widen(part.Load(key.data + width + quad[s].key_offset));
          sums[s] = hn::MulAdd(hn::Set(d, weights[s]), values, sums[s]);
        }
        weights += stride;
      }
      HWY_UNROLL(4)
      for (int s = 0; s < kQuad; ++s) part.Store(sums[s], quad[s].context);
    });
  }
}

template <typename Stored>
void WriteWeights(const Args<Stored>& args, const Group<Stored>& group) {
  for (int64_t member = 0; member < group.size; ++member) {
    const int64_t row = group.rows[member], query = group.queries[member];
    for (int64_t head = group.heads.first; head < group.heads.end; ++head) {
      float* weights = args.head_weights
                           ? args.HeadWeights(row, head, query)
                           : args.mean_weights + (row * args.queries + query) * args.keys;
      if (args.head_weights || head == 0) std::fill_n(weights, args.keys, 0.0f);
      const float share = args.head_weights ? 1.0f : 1.0f / args.heads;
      const int64_t slot = (head - group.heads.first) * (group.size == 1 ? 1 : kQuad) + member;
      for (size_t k = 0; k < group.keys.size(); ++k) {
        weights[group.keys[k].index] += group.scores[k * group.stride + slot] * share;
      }
    }
  }
}

// `queries` counts those of all rows.
template <typename Stored>
void AttendQueries(const Args<Stored>& args, Indices queries, Indices heads) {
  thread_local Group<Stored> scratch;
  Group<Stored>& group = scratch;
  group.heads = heads;
  for (int64_t first = queries.first; first < queries.end; first += group.size) {
    Gather(args, first, queries.end, group);
    FindKeys(args, group);
    group.size > 1 ? ScoreKeys<true>(args, group) : ScoreKeys<false>(args, group);
    BiasAndMask(args, group);
    Softmax(group.scores.data(), group.keys.size(), group.stride);
    group.size > 1 ? AddValues<true>(args, group) : AddValues<false>(args, group);
    if (args.head_weights || args.mean_weights) WriteWeights(args, group);
  }
}

void AttendFloat32(const Args<float>& args, Indices queries, Indices heads) {
  AttendQueries(args, queries, heads);
}

void AttendBfloat16(const Args<uint16_t>& args, Indices queries, Indices heads) {
  AttendQueries(args, queries, heads);
}

}  // namespace kerasnmt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kerasnmt::cpu {

HWY_EXPORT(AttendFloat32);
HWY_EXPORT(AttendBfloat16);

template <typename Args, typename Kernel>
void AttendInBlocks(const Workers& workers, const Args& args, Kernel kernel) {
  // Neighbours, such as a sentence's beams, share most of their keys, so they stay on one core.
  constexpr int64_t kQueries = 4;
  const int64_t count = args.rows * args.queries, blocks = (count + kQueries - 1) / kQueries;
  // A lone block is halved by its heads, unless those all add to the same mean.
  const int64_t parts = blocks == 1 && args.heads >= 8 && !args.mean_weights ? 2 : 1;
  const int64_t cost = std::min(count, kQueries) * args.keys * args.Width() / 4 / parts;
  workers.ParallelFor(blocks * parts, cost, [&](int64_t task) {
    const int64_t first = task / parts * kQueries, part = task % parts;
    kernel(args, {first, std::min(first + kQueries, count)},
           {args.heads * part / parts, args.heads * (part + 1) / parts});
  });
}

void Attend(const Workers& workers, const AttentionArgs<float>& args) {
  AttendInBlocks(workers, args, HWY_DYNAMIC_POINTER(AttendFloat32));
}

void Attend(const Workers& workers, const AttentionArgs<float, uint16_t>& args) {
  AttendInBlocks(workers, args, HWY_DYNAMIC_POINTER(AttendBfloat16));
}

}  // namespace kerasnmt::cpu
#endif
