#include "custom_ops/cpu/decoder_layer.h"

#include <type_traits>

#include "custom_ops/cpu/attention.h"

namespace kerasnmt::cpu {
namespace {

// A sublayer needs its normalised input and two more arrays at a time.
enum Slot { kEntered, kFirst, kSecond, kSlots };

const float* OrNull(const std::vector<float>& values) {
  return values.empty() ? nullptr : values.data();
}

}  // namespace

void LayerStep::Recur(const float* previous_cells, float* cells) const {
  const Sublayer& ssru = layer_.own;
  const float* input = Enter(ssru);
  Project(ssru.projections[0], input, cells);
  const float* gates =
      Project(ssru.projections[1], input, Scratch(kFirst, layer_.size()), Activation::kSigmoid);
  for (int64_t i = 0, count = rows_ * layer_.size(); i < count; ++i) {
    cells[i] += gates[i] * (previous_cells[i] - cells[i]);
    x_[i] += cells[i] < 0 ? 0 : cells[i];
  }
  Leave(ssru);
}

template <typename Stored>
void LayerStep::AttendToSelf(const AttentionArgs<float, Stored>& args, Stored* latest) const {
  const float* input = Enter(layer_.own);
  const Projection& key_value = layer_.own.projections[1];
  if constexpr (std::is_same_v<Stored, float>) {
    Project(key_value, input, latest);
  } else {
    const int64_t width = 2 * args.KeyWidth();
    RoundToBfloat16(Project(key_value, input, Scratch(kFirst, width)), rows_ * width, latest);
  }
  AttendAndLeave(layer_.own, input, args);
}

template <typename Stored>
void LayerStep::AttendToSource(const AttentionArgs<float, Stored>& args) const {
  AttendAndLeave(layer_.source, Enter(layer_.source), args);
}

template void LayerStep::AttendToSelf(const AttentionArgs<float>&, float*) const;
template void LayerStep::AttendToSelf(const AttentionArgs<float, uint16_t>&, uint16_t*) const;
template void LayerStep::AttendToSource(const AttentionArgs<float>&) const;
template void LayerStep::AttendToSource(const AttentionArgs<float, uint16_t>&) const;

void LayerStep::FeedForward() const {
  const std::vector<Projection>& projections = layer_.feed_forward.projections;
  const int64_t width = projections[0].weights->outputs();
  const float* input = Enter(layer_.feed_forward);
  float* inner = Project(projections[0], input, Scratch(kFirst, width), layer_.activation);
  if (projections.size() == 3) {
    const float* linear = Project(projections[1], input, Scratch(kSecond, width));
    for (int64_t i = 0, count = rows_ * width; i < count; ++i) inner[i] *= linear[i];
  }
  Project(projections.back(), inner, x_);
  Leave(layer_.feed_forward);
}

template <typename Stored>
void LayerStep::AttendAndLeave(const Sublayer& sublayer, const float* input,
                               AttentionArgs<float, Stored> args) const {
  args.query = Project(sublayer.projections[0], input, Scratch(kFirst, args.Width()));
  args.context = Scratch(kSecond, args.Width());
  Attend(workers_, args);
  Project(sublayer.projections.back(), args.context, x_);
  Leave(sublayer);
}

const float* LayerStep::Enter(const Sublayer& sublayer) const {
  if (!layer_.norms_inputs) return x_;
  float* normalized = Scratch(kEntered, layer_.size());
  Normalize(sublayer, normalized);
  return normalized;
}

void LayerStep::Leave(const Sublayer& sublayer) const {
  if (!layer_.norms_inputs) Normalize(sublayer, x_);
}

void LayerStep::Normalize(const Sublayer& sublayer, float* output) const {
  for (int64_t at = 0, size = layer_.size(); at < rows_ * size; at += size) {
    NormalizeRow(x_ + at, size, sublayer.scale.data(), OrNull(sublayer.offset), layer_.epsilon,
                 output + at);
  }
}

// A projection onto `x` is added to it, which is the residual connection.
float* LayerStep::Project(const Projection& projection, const float* input, float* output,
                          Activation activation) const {
  const float* residual = output == x_ ? x_ : nullptr;
  projection.weights->Apply(workers_,
                            {rows_, input, OrNull(projection.bias), activation, residual, output});
  return output;
}

float* LayerStep::Scratch(int slot, int64_t width) const {
  thread_local Buffer buffers[kSlots];
  return reinterpret_cast<float*>(buffers[slot].AtLeast(rows_ * width * sizeof(float)));
}

}  // namespace kerasnmt::cpu
