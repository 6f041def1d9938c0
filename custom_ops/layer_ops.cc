// A decoding step through a whole layer, as one op. CPU only.
#include <algorithm>
#include <vector>

#include "custom_ops/attention_ops.h"
#include "custom_ops/cpu/decoder_layer.h"
#include "custom_ops/dense_ops.h"

namespace kerasnmt {
namespace {

// Gathers a layer's weights, so that a loop has one input for them. `packed` and `biases` are those
// of the projections, in the order of cpu::DecoderLayer. `norms` is the scale and the offset of
// each sublayer. An empty bias or offset stands for none.
REGISTER_OP("KerasnmtGatherLayer")
    .Input("packed: N * variant")
    .Input("biases: N * float")
    .Input("norms: M * float")
    .Attr("N: int")
    .Attr("M: int")
    .Attr("recurs: bool")
    .Attr("activation: {'relu', 'gelu', 'gelu_tanh', 'swish'}")
    .Attr("norms_inputs: bool")
    .Attr("epsilon: float")
    .Output("layer: variant")
    .SetShapeFn([](InferenceContext* c) {
      c->set_output(0, c->Scalar());
      return absl::OkStatus();
    });

class GatherLayerOp : public tf::OpKernel {
 public:
  explicit GatherLayerOp(tf::OpKernelConstruction* ctx) : OpKernel(ctx) {
    int norms;
    OP_REQUIRES_OK(ctx, ctx->GetAttr("N", &count_));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("M", &norms));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("recurs", &recurs_));
    OP_REQUIRES_OK(ctx, ReadActivation(ctx, &settings_.activation));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("norms_inputs", &settings_.norms_inputs));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("epsilon", &settings_.epsilon));
    const int last = count_ - (recurs_ ? 4 : 5);
    OP_REQUIRES(ctx, norms == 6 && (last == 2 || last == 3),
                Invalid("a layer cannot have ", count_, " projections and ", norms, " norms"));
  }

  void Compute(tf::OpKernelContext* ctx) override {
    auto layer = std::make_shared<cpu::DecoderLayer>(settings_);
    const int own = recurs_ ? 2 : 3;
    OP_REQUIRES_OK(ctx, ReadSublayer(ctx, 0, 0, own, &layer->own));
    OP_REQUIRES_OK(ctx, ReadSublayer(ctx, 1, own, own + 2, &layer->source));
    OP_REQUIRES_OK(ctx, ReadSublayer(ctx, 2, own + 2, count_, &layer->feed_forward));
    OP_REQUIRES(ctx, SizesFit(*layer), Invalid("the sizes of the layer's weights do not fit"));
    OP_REQUIRES_OK(ctx, WriteHandle<cpu::DecoderLayer>(ctx, std::move(layer)));
  }

 private:
  static absl::Status ReadVector(const char* name, const tf::Tensor& tensor, int64_t size,
                                 std::vector<float>* values) {
    values->assign(Data<float>(tensor), Data<float>(tensor) + tensor.NumElements());
    return CheckShape(name, tensor, {values->empty() ? 0 : size});
  }

  absl::Status ReadSublayer(tf::OpKernelContext* ctx, int index, int first, int end,
                            cpu::Sublayer* sublayer) const {
    for (int i = first; i < end; ++i) {
      cpu::Projection& each = sublayer->projections.emplace_back();
      TF_RETURN_IF_ERROR(ReadHandle("packed", ctx->input(i), &each.weights));
      TF_RETURN_IF_ERROR(
          ReadVector("a bias", ctx->input(count_ + i), each.weights->outputs(), &each.bias));
    }
    const int64_t size = sublayer->projections[0].weights->inputs(), at = 2 * (count_ + index);
    TF_RETURN_IF_ERROR(ReadVector("a scale", ctx->input(at), size, &sublayer->scale));
    return ReadVector("an offset", ctx->input(at + 1), size, &sublayer->offset);
  }

  bool SizesFit(const cpu::DecoderLayer& layer) const {
    const int64_t size = layer.size();
    for (const cpu::Sublayer* sublayer : {&layer.own, &layer.source, &layer.feed_forward}) {
      const std::vector<cpu::Projection>& all = sublayer->projections;
      const int64_t width = all[0].weights->outputs();
      const bool own = sublayer == &layer.own;
      if (size == 0 || sublayer->scale.size() != layer.own.scale.size()) return false;
      if (own && recurs_ && width != size) return false;
      if (all.back().weights->inputs() != width || all.back().weights->outputs() != size) {
        return false;
      }
      // The step op checks the width of the keys and values against its heads.
      const cpu::PackedWeights& middle = *all[all.size() - 2].weights;
      if (middle.inputs() != size || (!own && middle.outputs() != width)) return false;
    }
    return true;
  }

  int count_;
  bool recurs_;
  cpu::DecoderLayer settings_;
};

REGISTER_CPU_KERNEL("KerasnmtGatherLayer", GatherLayerOp);

// `cache` is an SSRU's cells, and `state` then the next ones. Or it is a TensorList of chunks, and
// `state` is the chunk that this step adds, which `ancestors`, `mask` and `bias` already count.
// KerasnmtAttend describes those, and `weights`, which are for the source and by head.
REGISTER_OP("KerasnmtLayerStep")
    .Input("x: float")
    .Input("layer: variant")
    .Input("cache: Cache")
    .Input("ancestors: int32")
    .Input("mask: bool")
    .Input("bias: float")
    .Input("source: variant")
    .Input("source_ancestors: int32")
    .Input("source_mask: bool")
    .Attr("heads: int >= 1")
    .Attr("key_heads: int >= 1")
    .Attr("with_weights: bool")
    .Attr("bfloat16_chunks: bool")
    .Attr("Cache: {float, variant}")
    .Attr("State: {float, bfloat16}")
    .Output("y: float")
    .Output("state: State")
    .Output("weights: float")
    .SetShapeFn([](InferenceContext* c) {
      TF_RETURN_IF_ERROR(CheckRanks(c, {3, 0}));
      int64_t heads;
      tf::DataType cache;
      TF_RETURN_IF_ERROR(c->GetAttr("heads", &heads));
      TF_RETURN_IF_ERROR(c->GetAttr("Cache", &cache));
      const DimensionHandle rows = c->Dim(c->input(0), 0);
      c->set_output(0, c->input(0));
      c->set_output(1, cache == tf::DT_FLOAT ? c->input(0) : c->MakeShape({rows, 1, kAnySize}));
      c->set_output(2, c->MakeShape({rows, heads, 1, kAnySize}));
      return absl::OkStatus();
    });

class LayerStepOp : public tf::OpKernel {
 public:
  explicit LayerStepOp(tf::OpKernelConstruction* ctx) : OpKernel(ctx) {
    OP_REQUIRES_OK(ctx, settings_.Read(ctx));
    recurs_ = input_type(2) == tf::DT_FLOAT;
    OP_REQUIRES(ctx, output_type(1) == (recurs_ ? tf::DT_FLOAT : settings_.ChunkType(tf::DT_FLOAT)),
                Invalid("State must be the type of the cells or of the chunks"));
  }

  void Compute(tf::OpKernelContext* ctx) override {
    OP_REQUIRES_OK(ctx, settings_.halved ? Run<uint16_t>(ctx) : Run<float>(ctx));
  }

 private:
  template <typename Stored>
  absl::Status Run(tf::OpKernelContext* ctx) const {
    std::shared_ptr<const cpu::DecoderLayer> layer;
    TF_RETURN_IF_ERROR(ReadHandle("layer", ctx->input(1), &layer));
    if (recurs_ != (layer->own.projections.size() == 2)) {
      return Invalid("the cache is for another kind of layer");
    }
    const tf::Tensor& x = ctx->input(0);
    TF_RETURN_IF_ERROR(CheckShape("x", x, {kAnySize, 1, layer->size()}));
    float* y;
    TF_RETURN_IF_ERROR(AllocateOutput(ctx, 0, x.shape().dim_sizes(), &y));
    std::copy_n(Data<float>(x), x.NumElements(), y);
    const cpu::Workers workers = CpuWorkers(ctx);
    const cpu::LayerStep step(workers, *layer, x.dim_size(0), y);
    TF_RETURN_IF_ERROR(recurs_ ? Recur(ctx, step) : AttendToSelf<Stored>(ctx, layer->own, step));
    TF_RETURN_IF_ERROR(AttendToSource<Stored>(ctx, layer->source, step));
    step.FeedForward();
    return absl::OkStatus();
  }

  static absl::Status Recur(tf::OpKernelContext* ctx, const cpu::LayerStep& step) {
    const tf::Tensor &x = ctx->input(0), &previous = ctx->input(2);
    TF_RETURN_IF_ERROR(CheckShape("cache", previous, {x.dim_size(0), 1, x.dim_size(2)}));
    float* cells;
    TF_RETURN_IF_ERROR(AllocateOutput(ctx, 1, x.shape().dim_sizes(), &cells));
    step.Recur(Data<float>(previous), cells);
    return absl::OkStatus();
  }

  template <typename Stored>
  absl::Status AttendToSelf(tf::OpKernelContext* ctx, const cpu::Sublayer& sublayer,
                            const cpu::LayerStep& step) const {
    AttentionArgs<float, Stored> args{};
    std::vector<Chunk<Stored>> chunks;
    TF_RETURN_IF_ERROR(ReadCache(ctx, 2, sublayer, &args, &chunks));
    const int64_t width = 2 * args.KeyWidth();
    if (sublayer.projections[1].weights->outputs() != width) {
      return Invalid("the keys and values must be ", width, " wide");
    }
    Stored* latest;
    TF_RETURN_IF_ERROR(AllocateOutput(ctx, 1, {args.rows, 1, width}, &latest));
    chunks.push_back({latest, args.rows, 1});
    args.chunks = chunks.data(), ++args.chunk_count, ++args.keys;
    TF_RETURN_IF_ERROR(ReadMetadata(ctx->input(3), ctx->input(4), ctx->input(5), &args));
    TF_RETURN_IF_ERROR(CheckAncestors(args));
    step.AttendToSelf(args, latest);
    return absl::OkStatus();
  }

  template <typename Stored>
  absl::Status AttendToSource(tf::OpKernelContext* ctx, const cpu::Sublayer& sublayer,
                              const cpu::LayerStep& step) const {
    AttentionArgs<float, Stored> args{};
    std::vector<Chunk<Stored>> chunks;
    TF_RETURN_IF_ERROR(ReadCache(ctx, 6, sublayer, &args, &chunks));
    TF_RETURN_IF_ERROR(ReadMetadata(ctx->input(7), ctx->input(8), tf::Tensor(), &args));
    TF_RETURN_IF_ERROR(CheckAncestors(args));
    const int64_t keys = settings_.with_weights ? args.keys : 0;
    TF_RETURN_IF_ERROR(
        AllocateOutput(ctx, 2, {args.rows, args.heads, 1, keys}, &args.head_weights));
    if (keys == 0) args.head_weights = nullptr;
    step.AttendToSource(args);
    return absl::OkStatus();
  }

  template <typename Stored>
  absl::Status ReadCache(tf::OpKernelContext* ctx, int input, const cpu::Sublayer& sublayer,
                         AttentionArgs<float, Stored>* args,
                         std::vector<Chunk<Stored>>* chunks) const {
    const int64_t width = sublayer.projections[0].weights->outputs();
    TF_RETURN_IF_ERROR(settings_.SetSizes(ctx->input(0).dim_size(0), 1, width, args));
    return ReadChunks(ctx->input(input), settings_.ChunkType(tf::DT_FLOAT), args, chunks);
  }

  AttentionSettings settings_;
  bool recurs_;
};

REGISTER_CPU_KERNEL("KerasnmtLayerStep", LayerStepOp);

}  // namespace
}  // namespace kerasnmt
