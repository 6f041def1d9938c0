// The element-wise work on either side of a matrix product, one row at a time, in SIMD.
#ifndef KERASNMT_CUSTOM_OPS_CPU_ROWS_H_
#define KERASNMT_CUSTOM_OPS_CPU_ROWS_H_

#include <cstdint>

namespace kerasnmt::cpu {

enum class Activation { kNone, kRelu, kGelu, kGeluTanh, kSwish, kSigmoid };

// value = scale * (code - zero). The scale is NaN if the row was not finite.
struct RowCoding {
  float scale;
  int32_t zero;
};

// Spreads the row's own range over the codes, so no row's result depends on its neighbours.
RowCoding QuantizeInput(const float* row, int64_t size, uint8_t* codes);

// One output channel's weights, as scale * code. Returns the scale.
float QuantizeWeights(const float* row, int64_t size, int8_t* codes);

void RoundToBfloat16(const float* row, int64_t size, uint16_t* rounded);

// Layer normalisation, or RMS normalisation if `offset` is null.
void NormalizeRow(const float* row, int64_t size, const float* scale, const float* offset,
                  float epsilon, float* normalized);

// output = activation(product + bias) + residual, for a tile of the output.
struct FinishArgs {
  int64_t rows, width;
  const void* products;  // int32 if there are codings, else float
  int64_t products_stride;
  const RowCoding* codings;      // [rows] or null
  const float* weight_scales;    // [width]
  const int32_t* weight_totals;  // [width], the sum of each channel's codes
  const float* bias;             // [width] or null
  Activation activation;
  int64_t stride;         // Between rows of the last two.
  const float* residual;  // or null
  float* output;

  // The same for `count` rows from `row`, and `size` columns from `column`, but for the products.
  FinishArgs Part(int64_t row, int64_t count, int64_t column, int64_t size) const {
    FinishArgs part = *this;
    part.rows = count, part.width = size;
    if (codings) part.codings += row, part.weight_scales += column, part.weight_totals += column;
    if (bias) part.bias += column;
    if (residual) part.residual += row * stride + column;
    part.output += row * stride + column;
    return part;
  }
};

void FinishTile(const FinishArgs& args);

}  // namespace kerasnmt::cpu

#endif  // KERASNMT_CUSTOM_OPS_CPU_ROWS_H_
