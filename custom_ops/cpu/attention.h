#ifndef KERASNMT_CUSTOM_OPS_CPU_ATTENTION_H_
#define KERASNMT_CUSTOM_OPS_CPU_ATTENTION_H_

#include "custom_ops/attention.h"
#include "custom_ops/cpu/workers.h"

namespace kerasnmt::cpu {

// From `first` up to `end`.
struct Indices {
  int64_t first, end;
};

// Scaled dot-product attention. It reads only the keys and values that a query can see.
void Attend(const Workers& workers, const AttentionArgs<float>& args);

// The same over keys and values that are the bits of bfloat16s.
void Attend(const Workers& workers, const AttentionArgs<float, uint16_t>& args);

}  // namespace kerasnmt::cpu

#endif  // KERASNMT_CUSTOM_OPS_CPU_ATTENTION_H_
