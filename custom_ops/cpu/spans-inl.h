// Walks a span of floats in vectors, whatever its length.
// The guard toggles because Highway includes this file once for each instruction set.
#if defined(KERASNMT_CUSTOM_OPS_CPU_SPANS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef KERASNMT_CUSTOM_OPS_CPU_SPANS_INL_H_
#undef KERASNMT_CUSTOM_OPS_CPU_SPANS_INL_H_
#else
#define KERASNMT_CUSTOM_OPS_CPU_SPANS_INL_H_
#endif

#include <cmath>

#include "custom_ops/cpu/exp-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kerasnmt::cpu::HWY_NAMESPACE {

// One vector's worth of a span. The last part may be short, and then loads zeros past its end.
template <bool kWhole>
struct Part {
  template <typename T>
  HWY_INLINE auto Load(const T* span) const {
    const hn::Rebind<T, Floats> d;
    return kWhole ? hn::LoadU(d, span + offset) : hn::LoadN(d, span + offset, size);
  }

  template <typename V, typename T>
  HWY_INLINE void Store(V values, T* span) const {
    const hn::Rebind<T, Floats> d;
    kWhole ? hn::StoreU(values, d, span + offset) : hn::StoreN(values, d, span + offset, size);
  }

  HWY_INLINE Vector ZeroPastEnd(Vector values) const {
    return kWhole ? values : hn::IfThenElseZero(hn::FirstN(Floats(), size), values);
  }

  HWY_INLINE Vector ImpossiblePastEnd(Vector values) const {
    const Floats d;
    return kWhole ? values : hn::IfThenElse(hn::FirstN(d, size), values, hn::Set(d, -INFINITY));
  }

  int64_t offset, size;
};

template <typename Visit>
HWY_INLINE void ForEachVector(int64_t first, int64_t end, const Visit& visit) {
  const int64_t lanes = hn::Lanes(Floats());
  for (; first + lanes <= end; first += lanes) visit(Part<true>{first, lanes});
  if (HWY_UNLIKELY(first < end)) visit(Part<false>{first, end - first});
}

}  // namespace kerasnmt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
