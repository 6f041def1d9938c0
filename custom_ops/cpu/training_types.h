// What the training kernels share: the two activation types and dropout's random numbers.
#ifndef KERASNMT_CUSTOM_OPS_CPU_TRAINING_TYPES_H_
#define KERASNMT_CUSTOM_OPS_CPU_TRAINING_TYPES_H_

#include <cstdint>
#include <cstring>

namespace kerasnmt::cpu::training {

// The upper half of a float. These conversions are plain enough for compilers to vectorise.
using Bfloat = uint16_t;

inline float Widen(Bfloat value) {
  const uint32_t bits = uint32_t{value} << 16;
  float result;
  std::memcpy(&result, &bits, sizeof result);
  return result;
}

inline Bfloat Narrow(float value) {
  uint32_t bits;
  std::memcpy(&bits, &value, sizeof bits);
  return value != value ? 0x7fc0 : (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
}

// An array of float or of Bfloat. Kernels convert a row at a time and compute in float.
struct Activations {
  void* data;
  bool narrow;
};

// A hash of an element's index decides whether it is dropped, so the backward pass needs no mask.
class DropoutMask {
 public:
  DropoutMask() = default;
  DropoutMask(const int64_t* seed, int64_t stream, float rate)
      : key_(Mix(Mix(Mix(seed[0]) + seed[1]) + stream)),
        threshold_(static_cast<uint32_t>(rate * 4294967296.0)),
        scale_(1 / (1 - rate)) {}

  bool drops() const { return threshold_ > 0; }

  // 0 or 1 / (1 - rate).
  float Factor(uint32_t index) const {
    uint32_t x = index + static_cast<uint32_t>(key_);
    x = (x ^ (x >> 16)) * 0x7feb352dU;
    x = (x ^ (x >> 15) ^ static_cast<uint32_t>(key_ >> 32)) * 0x846ca68bU;
    return (x ^ (x >> 16)) < threshold_ ? 0.0f : scale_;
  }

 private:
  // SplitMix64's step.
  static uint64_t Mix(uint64_t x) {
    x += 0x9e3779b97f4a7c15;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  }

  uint64_t key_ = 0;
  uint32_t threshold_ = 0;
  float scale_ = 1;
};

inline int64_t Blocks(int64_t size, int64_t block) { return (size + block - 1) / block; }

}  // namespace kerasnmt::cpu::training

#endif  // KERASNMT_CUSTOM_OPS_CPU_TRAINING_TYPES_H_
