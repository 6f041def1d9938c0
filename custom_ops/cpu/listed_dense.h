// An int8 output layer that gives each row only its own sentence's outputs.
#ifndef KERASNMT_CUSTOM_OPS_CPU_LISTED_DENSE_H_
#define KERASNMT_CUSTOM_OPS_CPU_LISTED_DENSE_H_

#include <cstdint>

#include "custom_ops/cpu/workers.h"

namespace kerasnmt::cpu {

struct ListedDenseArgs {
  int64_t rows, inputs, width;
  const float* input;      // [rows, inputs]
  const int8_t* codes;     // [all outputs, inputs]
  const float* scales;     // [all outputs]
  const float* bias;       // [all outputs] or null
  const int32_t* outputs;  // [width]: the output that each column stands for
  const int32_t* columns;  // List i is columns[splits[i]] up to columns[splits[i + 1]].
  const int32_t* splits;
  const int32_t* lists;  // [rows]: each row's list
  float unlisted;        // What the other columns get.
  float* output;         // [rows, width]
};

// The listed columns get the very values that PackedWeights gives. Each list must rise.
void ListedDense(const Workers& workers, const ListedDenseArgs& args);

// The same result, from `whole`, which has all the columns of each row.
void KeepListed(const float* whole, const ListedDenseArgs& args);

}  // namespace kerasnmt::cpu

#endif  // KERASNMT_CUSTOM_OPS_CPU_LISTED_DENSE_H_
