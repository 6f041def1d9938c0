// Conversions between float and the types that tensors are stored in.
#ifndef KERASNMT_CUSTOM_OPS_CUDA_FLOATS_H_
#define KERASNMT_CUSTOM_OPS_CUDA_FLOATS_H_

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "custom_ops/cuda/kernels.h"
#include "custom_ops/host_device.h"

namespace kerasnmt::gpu {

HOST_DEVICE inline float Widen(float x) { return x; }

HOST_DEVICE inline float Widen(Half x) {
  __half_raw raw;
  raw.x = x.bits;
  return __half2float(raw);
}

HOST_DEVICE inline float Widen(Bfloat16 x) {
  __nv_bfloat16_raw raw;
  raw.x = x.bits;
  return __bfloat162float(raw);
}

HOST_DEVICE inline void Store(float x, float* to) { *to = x; }

HOST_DEVICE inline void Store(float x, Half* to) {
  const __half_raw raw = __float2half(x);
  to->bits = raw.x;
}

HOST_DEVICE inline void Store(float x, Bfloat16* to) {
  const __nv_bfloat16_raw raw = __float2bfloat16(x);
  to->bits = raw.x;
}

}  // namespace kerasnmt::gpu

#endif  // KERASNMT_CUSTOM_OPS_CUDA_FLOATS_H_
