// A step of a translation model's decoder layer. It calls the kernels that `Block`, in
// kerasnmt/layers/stack.py, calls one op at a time, and in the same order.
#ifndef KERASNMT_CUSTOM_OPS_CPU_DECODER_LAYER_H_
#define KERASNMT_CUSTOM_OPS_CPU_DECODER_LAYER_H_

#include <memory>
#include <vector>

#include "custom_ops/attention.h"
#include "custom_ops/cpu/dense.h"
#include "custom_ops/cpu/workers.h"

namespace kerasnmt::cpu {

struct Projection {
  std::shared_ptr<const PackedWeights> weights;
  std::vector<float> bias;  // or empty
};

struct Sublayer {
  std::vector<Projection> projections;
  std::vector<float> scale, offset;  // Of its norm. RMS normalisation has no offset.
};

struct DecoderLayer {
  Sublayer own;           // Query, keys and values, and final; or an SSRU's candidate and gate.
  Sublayer source;        // Query and final.
  Sublayer feed_forward;  // Hidden, linear if it is gated, and final.
  Activation activation;
  bool norms_inputs;  // If not, a sublayer's norm comes after its residual connection.
  float epsilon;

  int64_t size() const { return own.scale.size(); }
};

// Each method runs a sublayer on `x`, [rows, size], in place.
class LayerStep {
 public:
  LayerStep(const Workers& workers, const DecoderLayer& layer, int64_t rows, float* x)
      : workers_(workers), layer_(layer), rows_(rows), x_(x) {}

  // Both cells are [rows, size].
  void Recur(const float* previous_cells, float* cells) const;

  // Writes this step's keys and values to `latest`, which is the last chunk of `args`. The query
  // and the context of `args` are left for these methods to fill in.
  template <typename Stored>
  void AttendToSelf(const AttentionArgs<float, Stored>& args, Stored* latest) const;
  template <typename Stored>
  void AttendToSource(const AttentionArgs<float, Stored>& args) const;

  void FeedForward() const;

 private:
  const float* Enter(const Sublayer& sublayer) const;
  void Leave(const Sublayer& sublayer) const;
  void Normalize(const Sublayer& sublayer, float* output) const;
  float* Project(const Projection& projection, const float* input, float* output,
                 Activation activation = Activation::kNone) const;
  template <typename Stored>
  void AttendAndLeave(const Sublayer& sublayer, const float* input,
                      AttentionArgs<float, Stored> args) const;
  float* Scratch(int slot, int64_t width) const;

  const Workers& workers_;
  const DecoderLayer& layer_;
  int64_t rows_;
  float* x_;
};

}  // namespace kerasnmt::cpu

#endif  // KERASNMT_CUSTOM_OPS_CPU_DECODER_LAYER_H_
