#pragma once
#include <cstdint>

struct __nv_bfloat16_raw {
  uint16_t x;
};

inline float __bfloat162float(__nv_bfloat16_raw raw) {
  return __builtin_bit_cast(float, uint32_t{raw.x} << 16);
}

inline __nv_bfloat16_raw __float2bfloat16(float x) {
  return {static_cast<uint16_t>((__builtin_bit_cast(uint32_t, x) + 0x8000) >> 16)};
}
