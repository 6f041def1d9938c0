// Vector exp. TensorFlow's copy of Highway leaves out the contrib folder that has one.
// The guard toggles because Highway includes this file once for each instruction set.
#if defined(KERASNMT_CUSTOM_OPS_CPU_EXP_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef KERASNMT_CUSTOM_OPS_CPU_EXP_INL_H_
#undef KERASNMT_CUSTOM_OPS_CPU_EXP_INL_H_
#else
#define KERASNMT_CUSTOM_OPS_CPU_EXP_INL_H_
#endif

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace kerasnmt::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;

// exp(x) for x <= 0, to about 3e-6 relative. Below -80, and for -inf, it returns about 1e-35.
HWY_INLINE Vector ExpOfNegative(Vector x) {
  const Floats d;
  const hn::RebindToSigned<Floats> integers;
  // Adding 1.5 * 2^23 rounds to an integer and leaves that integer in the low mantissa bits.
  const Vector rounder = hn::Set(d, 12582912.0f);
  x = hn::Max(x, hn::Set(d, -80.0f));
  const Vector shifted = hn::MulAdd(x, hn::Set(d, 1.44269504f), rounder);
  const Vector r = hn::MulAdd(hn::Sub(shifted, rounder), hn::Set(d, -0.693147181f), x);
  Vector series = hn::MulAdd(r, hn::Set(d, 1.0f / 720), hn::Set(d, 1.0f / 120));
  series = hn::MulAdd(r, series, hn::Set(d, 1.0f / 24));
  series = hn::MulAdd(r, series, hn::Set(d, 1.0f / 6));
  series = hn::MulAdd(r, series, hn::Set(d, 0.5f));
  series = hn::MulAdd(r, series, hn::Set(d, 1.0f));
  series = hn::MulAdd(r, series, hn::Set(d, 1.0f));
  const auto exponent = hn::ShiftLeft<23>(hn::BitCast(integers, shifted));
  return hn::BitCast(d, hn::Add(hn::BitCast(integers, series), exponent));
}

}  // namespace kerasnmt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
