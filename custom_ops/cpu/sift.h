// An int8 output layer that computes only the likely tokens, which a sketch of it finds.
#ifndef KERASNMT_CUSTOM_OPS_CPU_SIFT_H_
#define KERASNMT_CUSTOM_OPS_CPU_SIFT_H_

#include <cstdint>
#include <vector>

#include "custom_ops/cpu/listed_dense.h"
#include "custom_ops/cpu/sketch.h"
#include "custom_ops/cpu/workers.h"

namespace kerasnmt::cpu {

struct SiftArgs {
  Int8Table table;
  int64_t rows;
  const float* input;                        // [rows, inputs]
  std::vector<std::vector<int32_t>> wanted;  // [rows]: tokens to compute, however unlikely
  int64_t ranked;    // So many of a row's best tokens are computed, beside the wanted ones.
  float* log_probs;  // [rows, outputs], with -inf for the tokens that were not computed
};

// A computed token has its exact logit. The others count towards the softmax by their estimates.
void Sift(const Workers& workers, const Sketch& sketch, const SiftArgs& args);

}  // namespace kerasnmt::cpu

#endif  // KERASNMT_CUSTOM_OPS_CPU_SIFT_H_
