// An int8 output layer that gives each row only its own sentence's outputs.
#ifndef KERASNMT_CUSTOM_OPS_CPU_LISTED_DENSE_H_
#define KERASNMT_CUSTOM_OPS_CPU_LISTED_DENSE_H_

#include <cstdint>
#include <vector>

#include "custom_ops/cpu/rows.h"
#include "custom_ops/cpu/workers.h"

namespace kerasnmt::cpu {

// An output layer as it is stored.
struct Int8Table {
  int64_t inputs, outputs;
  const int8_t* codes;    // [outputs, inputs]
  const float* scales;    // [outputs]
  const float* bias;      // [outputs] or null
  const int32_t* totals;  // [outputs], from CodeTotals
};

// The sum of each output's codes.
std::vector<int32_t> CodeTotals(const Int8Table& table);

// Writes the logit of each of `ids`: the very value that PackedWeights gives. `input` and `coding`
// come from QuantizeInput.
void MultiplyListed(const Int8Table& table, const uint8_t* input, RowCoding coding,
                    const std::vector<int32_t>& ids, float* logits);

struct ListedDenseArgs {
  Int8Table table;
  int64_t rows, width;
  const float* input;      // [rows, inputs]
  const int32_t* outputs;  // [width]: the output that each column stands for
  const int32_t* columns;  // List i is columns[splits[i]] up to columns[splits[i + 1]].
  const int32_t* splits;
  const int32_t* lists;  // [rows]: each row's list
  float unlisted;        // What the other columns get.
  float* output;         // [rows, width]
};

// Each list must rise.
void ListedDense(const Workers& workers, const ListedDenseArgs& args);

// The same result, from `whole`, which has all the columns of each row.
void KeepListed(const float* whole, const ListedDenseArgs& args);

}  // namespace kerasnmt::cpu

#endif  // KERASNMT_CUSTOM_OPS_CPU_LISTED_DENSE_H_
