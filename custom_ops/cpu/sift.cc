#include "custom_ops/cpu/sift.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "custom_ops/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "custom_ops/cpu/sift.cc"
#include "hwy/foreach_target.h"

#include "custom_ops/cpu/spans-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kerasnmt::cpu::HWY_NAMESPACE {

// A token is computed if its log-probability may be above this.
constexpr float kLeastLogProb = -8;

float LogSumExp(const std::vector<float>& values, float largest) {
  const Floats d;
  Vector sum = hn::Zero(d);
  ForEachVector(0, values.size(), [&](auto part) HWY_ATTR {
    const Vector x = hn::Sub(part.Load(values.data()), hn::Set(d, largest));
    sum = hn::Add(sum, ExpOfNegative(part.ImpossiblePastEnd(x)));
  });
  return largest + std::log(hn::ReduceSum(d, sum));
}

// A logit below this is neither among the `ranked` best nor likely.
float Threshold(std::vector<float>& floors, size_t ranked) {
  if (ranked > floors.size()) return hwy::LowestValue<float>();
  std::partial_sort(floors.begin(), floors.begin() + ranked, floors.end(), std::greater());
  return std::min(floors[ranked - 1], LogSumExp(floors, floors[0]) + kLeastLogProb);
}

// Lists the tokens that may reach the threshold, or are NaN, and sets every estimate to -inf.
// Returns the log of the others' summed exponentials.
//
// An error of variance v raises an exponential by exp(v / 2) on average, and the tokens that it
// raises over the threshold are missed here. Taking off v / 2, and counting those up to v over the
// threshold as well, makes up for both.
float TakeLikely(const Sketch& sketch, float length, float threshold, float* estimates,
                 std::vector<int32_t>& likely) {
  const Floats d;
  const hn::RebindToSigned<Floats> integers;
  const float* errors = sketch.errors.data();
  // A call in the loop, as to add to `likely`, would push its constants out of the registers.
  thread_local Buffer buffer;
  auto* const ids = reinterpret_cast<int32_t*>(buffer.AtLeast(4 * (sketch.outputs + hn::Lanes(d))));
  int32_t* end = ids;
  Vector sum = hn::Zero(d);
  ForEachVector(0, sketch.outputs, [&](auto part) HWY_ATTR {
    const Vector error = hn::Mul(part.Load(errors), hn::Set(d, length));
    const Vector x = part.ImpossiblePastEnd(hn::Sub(part.Load(estimates), hn::Set(d, threshold)));
    const Vector over = hn::MulAdd(error, hn::Set(d, kDeviations), x),
                 variance = hn::Mul(error, error);
    Vector share = ExpOfNegative(hn::NegMulAdd(variance, hn::Set(d, 0.5f), x));
    if (const auto below = hn::Le(over, hn::Zero(d)); HWY_UNLIKELY(!hn::AllTrue(d, below))) {
      share = hn::IfThenElseZero(hn::Le(over, hn::Min(variance, error)), share);
      const auto taken = hn::RebindMask(integers, hn::AndNot(below, hn::FirstN(d, part.size)));
      end += hn::CompressStore(hn::Iota(integers, part.offset), taken, integers, end);
    }
    sum = hn::Add(sum, share);
    part.Store(hn::Set(d, -INFINITY), estimates);
  });
  likely.assign(ids, end);
  return threshold + std::log(hn::ReduceSum(d, sum));
}

// Turns the row's estimates into its log-probabilities.
void FinishRow(const Sketch& sketch, const SiftArgs& args, int64_t row, SketchInput& read,
               const uint8_t* input, RowCoding coding) {
  const std::vector<int32_t>& wanted = args.wanted[row];
  float* const values = args.log_probs + row * sketch.outputs;
  const float threshold = Threshold(read.floors, args.ranked + wanted.size());
  std::vector<int32_t> ids;
  const float rest = TakeLikely(sketch, read.length, threshold, values, ids);
  const size_t likely = ids.size();
  ids.insert(ids.end(), wanted.begin(), wanted.end());
  std::vector<float> logits(ids.size());
  MultiplyListed(args.table, input, coding, ids, logits.data());

  std::vector<float> terms(logits.begin(), logits.begin() + likely);
  terms.push_back(rest + read.offset);
  const float normalizer = LogSumExp(terms, *std::max_element(terms.begin(), terms.end()));
  for (size_t i = 0; i < ids.size(); ++i) values[ids[i]] = logits[i] - normalizer;
}

}  // namespace kerasnmt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kerasnmt::cpu {

HWY_EXPORT(FinishRow);

void Sift(const Workers& workers, const Sketch& sketch, const SiftArgs& args) {
  const int64_t inputs = sketch.inputs;
  std::vector<uint8_t> codes(args.rows * inputs);
  std::vector<RowCoding> codings(args.rows);
  std::vector<SketchInput> read(args.rows);
  workers.ParallelFor(args.rows, 4 * inputs, [&](int64_t row) {
    codings[row] = QuantizeInput(args.input + row * inputs, inputs, &codes[row * inputs]);
    read[row] = sketch.Read(&codes[row * inputs], codings[row]);
  });
  sketch.Estimate(workers, read, args.table.bias, args.log_probs);
  workers.ParallelFor(args.rows, sketch.outputs, [&](int64_t row) {
    HWY_DYNAMIC_DISPATCH(FinishRow)(sketch, args, row, read[row], &codes[row * inputs],
                                    codings[row]);
  });
}

}  // namespace kerasnmt::cpu
#endif
