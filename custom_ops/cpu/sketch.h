// A 4-bit copy of an int8 output layer, which estimates every logit and knows its own error.
#ifndef KERASNMT_CUSTOM_OPS_CPU_SKETCH_H_
#define KERASNMT_CUSTOM_OPS_CPU_SKETCH_H_

#include <cstdint>
#include <vector>

#include "custom_ops/cpu/buffer.h"
#include "custom_ops/cpu/listed_dense.h"
#include "custom_ops/cpu/workers.h"

namespace kerasnmt::cpu {

// Past this many inputs, sums of 16 bits leave too few for the input.
constexpr int64_t kMostSketchInputs = 4096;
// A logit is taken to lie within this many standard deviations of its estimate.
constexpr float kDeviations = 4;

// One row of input, as a sketch multiplies it.
struct SketchInput {
  std::vector<int8_t> codes;
  int16_t starts[2];  // What the two halves of a sum begin at.
  float scale;
  float offset;  // What all of the row's logits share, and its estimates leave out.
  float length;  // Times an output's `errors`, the standard deviation of its estimate.
  // From `Estimate`: the outputs fall into groups, and each has a logit at least as high as this.
  std::vector<float> floors;
};

// As in blocks.h, each input's weights are brought to mean 0 and spread 1, and blocks are rotated.
// An estimate's error is then close to normally distributed, with mean 0, whatever the input.
struct Sketch {
  Sketch(const Workers& workers, const Int8Table& table);

  // `input` and `coding` come from QuantizeInput, so that it estimates the int8 layer's own logits.
  SketchInput Read(const uint8_t* input, RowCoding coding) const;

  // Writes [rows, outputs]. `bias` may be null.
  void Estimate(const Workers& workers, std::vector<SketchInput>& rows, const float* bias,
                float* estimates) const;

  int64_t inputs, outputs;
  int64_t depth;                      // `inputs`, rounded up to whole blocks
  std::vector<float> means, spreads;  // [inputs]
  std::vector<float> mean_errors;     // [depth]: what rounding added, on average over the outputs
  std::vector<float> scales, errors;  // [outputs]
  float longest = 1;                  // The largest norm of the levels that meet in 16 bits.
  // For each strip of outputs, [words, outputs / 2, 4 inputs]. A vector of bytes holds two vectors
  // of codes, the second in its high halves.
  Buffer codes;
};

}  // namespace kerasnmt::cpu

#endif  // KERASNMT_CUSTOM_OPS_CPU_SKETCH_H_
