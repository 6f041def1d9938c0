#include "custom_ops/cpu/simd_targets.h"

#include <cstdlib>
#include <string_view>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "custom_ops/cpu/simd_targets.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace kerasnmt::cpu::HWY_NAMESPACE {

int64_t DispatchedTarget() { return HWY_TARGET; }

}  // namespace kerasnmt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kerasnmt::cpu {
namespace {

bool ApplyInstructionSetCap() {
  const char* setting = std::getenv("KERASNMT_MAX_ISA");
  const std::string_view cap = setting ? setting : "";
  // Highway gives better targets lower bits.
  if (cap == "avx2") hwy::DisableTargets(HWY_AVX2 - 1);
  if (cap == "sse2") hwy::DisableTargets(HWY_SSE2 - 1);
  return true;
}

const bool cap_applied = ApplyInstructionSetCap();

}  // namespace

HWY_EXPORT(DispatchedTarget);

const char* SimdTarget() { return hwy::TargetName(HWY_DYNAMIC_DISPATCH(DispatchedTarget)()); }

}  // namespace kerasnmt::cpu
#endif
