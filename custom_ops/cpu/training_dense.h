// A dense layer in bfloat16 over float32 weights, and its gradients, for CPUs with AVX-512 BF16,
// and on AMX where they have it. Batches by token count have a new shape at almost every step, for
// which oneDNN would generate new code. These kernels take any shape, and round the weights while
// they pack them.
#ifndef KERASNMT_CUSTOM_OPS_CPU_TRAINING_DENSE_H_
#define KERASNMT_CUSTOM_OPS_CPU_TRAINING_DENSE_H_

#include "custom_ops/cpu/training_types.h"
#include "custom_ops/cpu/workers.h"

namespace kerasnmt::cpu::training {

// The functions below may be called only if this is true.
bool HasBfloatProducts();

struct DenseArgs {
  int64_t rows, inputs, outputs;
  const Bfloat* x;
  const float* kernel;  // [inputs, outputs], or [outputs, inputs] if transposed
  bool transposed;
  const float* bias;  // may be null
  bool relu;
  Bfloat* y;
};

struct DenseGradients {
  const Bfloat* y;
  Bfloat* x;
  float* kernel;
  float* bias;
};

void Dense(const Workers& workers, const DenseArgs& args);

// Reads args.y only if args.relu.
void DenseGradient(const Workers& workers, const DenseArgs& args, const DenseGradients& gradients);

}  // namespace kerasnmt::cpu::training

#endif  // KERASNMT_CUSTOM_OPS_CPU_TRAINING_DENSE_H_
