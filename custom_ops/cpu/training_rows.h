// The training kernels that work a row at a time: dropout, normalisation and the loss.
#ifndef KERASNMT_CUSTOM_OPS_CPU_TRAINING_ROWS_H_
#define KERASNMT_CUSTOM_OPS_CPU_TRAINING_ROWS_H_

#include "custom_ops/cpu/training_types.h"
#include "custom_ops/cpu/workers.h"

namespace kerasnmt::cpu::training {

struct DropoutArgs {
  int64_t size;
  DropoutMask mask;
  Activations x, residual;  // residual.data may be null
  Activations y;
};

void Dropout(const Workers& workers, const DropoutArgs& args);

struct NormArgs {
  int64_t rows, width;
  float epsilon;
  Activations x;
  const float* scale;
  const float* offset;  // null for RMS normalisation
  Activations y;        // the backward pass reads the gradient of y here
};

void Norm(const Workers& workers, const NormArgs& args);
void NormGradient(const Workers& workers, const NormArgs& args, Activations x_gradient,
                  float* scale_gradient, float* offset_gradient);

struct LossArgs {
  int64_t rows, vocab;
  float smoothing;
  float consistency;  // unless it is 0, the second half of the rows are twins of the first
  Activations logits;
  const int32_t* targets;  // within the vocabulary
  const float* weights;
  Activations gradient;  // of the smoothed sum; may be the logits' own memory
};

struct LossSums {
  float smoothed, plain;
};

LossSums SoftmaxLoss(const Workers& workers, const LossArgs& args);

}  // namespace kerasnmt::cpu::training

#endif  // KERASNMT_CUSTOM_OPS_CPU_TRAINING_ROWS_H_
