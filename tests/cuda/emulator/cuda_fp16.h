#pragma once
#include <cstdint>

struct __half_raw {
  uint16_t x;
};

inline float __half2float(__half_raw raw) { return __builtin_bit_cast(_Float16, raw); }

inline __half_raw __float2half(float x) { return __builtin_bit_cast(__half_raw, _Float16(x)); }
