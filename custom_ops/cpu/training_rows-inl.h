// Moves rows between activations and float scratch that is padded to whole vectors.
// The guard toggles because Highway includes this file once for each instruction set.
#if defined(KERASNMT_CUSTOM_OPS_CPU_TRAINING_ROWS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef KERASNMT_CUSTOM_OPS_CPU_TRAINING_ROWS_INL_H_
#undef KERASNMT_CUSTOM_OPS_CPU_TRAINING_ROWS_INL_H_
#else
#define KERASNMT_CUSTOM_OPS_CPU_TRAINING_ROWS_INL_H_
#endif

#include "custom_ops/cpu/exp-inl.h"
#include "custom_ops/cpu/training_types.h"

HWY_BEFORE_NAMESPACE();
namespace kerasnmt::cpu::training::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using cpu::HWY_NAMESPACE::ExpOfNegative;
using cpu::HWY_NAMESPACE::Floats;
using cpu::HWY_NAMESPACE::Vector;

HWY_INLINE int64_t Lanes() { return hn::Lanes(Floats()); }
HWY_INLINE int64_t Padded(int64_t size) { return Blocks(size, Lanes()) * Lanes(); }
HWY_INLINE Vector Load(const float* from) { return hn::LoadU(Floats(), from); }
HWY_INLINE void Store(Vector value, float* to) { hn::StoreU(value, Floats(), to); }
HWY_INLINE Vector Splat(float value) { return hn::Set(Floats(), value); }
HWY_INLINE float Sum(Vector value) { return hn::ReduceSum(Floats(), value); }

HWY_INLINE void ReadRow(Activations from, int64_t start, int64_t size, float* HWY_RESTRICT row) {
  if (from.narrow) {
    const Bfloat* values = static_cast<const Bfloat*>(from.data) + start;
    for (int64_t i = 0; i < size; ++i) row[i] = Widen(values[i]);
  } else {
    std::memcpy(row, static_cast<const float*>(from.data) + start, size * sizeof(float));
  }
}

HWY_INLINE void WriteRow(const float* HWY_RESTRICT row, int64_t size, Activations to,
                         int64_t start) {
  if (to.narrow) {
    Bfloat* values = static_cast<Bfloat*>(to.data) + start;
    for (int64_t i = 0; i < size; ++i) values[i] = Narrow(row[i]);
  } else {
    std::memcpy(static_cast<float*>(to.data) + start, row, size * sizeof(float));
  }
}

// `size` is whole vectors, here and below.
HWY_INLINE float Dot(const float* a, const float* b, int64_t size) {
  Vector sum = Splat(0);
  for (int64_t i = 0; i < size; i += Lanes()) sum = hn::MulAdd(Load(a + i), Load(b + i), sum);
  return Sum(sum);
}

HWY_INLINE float Total(const float* row, int64_t size) {
  Vector sum = Splat(0);
  for (int64_t i = 0; i < size; i += Lanes()) sum = hn::Add(sum, Load(row + i));
  return Sum(sum);
}

HWY_INLINE float Largest(const float* row, int64_t size) {
  Vector largest = Load(row);
  for (int64_t i = Lanes(); i < size; i += Lanes()) largest = hn::Max(largest, Load(row + i));
  return hn::ReduceMax(Floats(), largest);
}

// Replaces each x with exp(x - shift), and returns their sum. Anything that would be tiny is 0,
// because products of tiny numbers are denormal and slow.
HWY_INLINE float Exponentiate(float* row, int64_t size, float shift) {
  Vector sum = Splat(0);
  for (int64_t i = 0; i < size; i += Lanes()) {
    const Vector x = hn::Sub(Load(row + i), Splat(shift));
    const Vector power = hn::IfThenZeroElse(hn::Lt(x, Splat(-40)), ExpOfNegative(x));
    Store(power, row + i);
    sum = hn::Add(sum, power);
  }
  return Sum(sum);
}

}  // namespace kerasnmt::cpu::training::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
