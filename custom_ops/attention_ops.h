// What the attention op does on every device: check inputs and allocate outputs.
#ifndef KERASNMT_CUSTOM_OPS_ATTENTION_OPS_H_
#define KERASNMT_CUSTOM_OPS_ATTENTION_OPS_H_

#include <vector>

#include "custom_ops/attention.h"
#include "custom_ops/op_support.h"
#include "tensorflow/core/kernels/tensor_list.h"

namespace kerasnmt {

// The size of a dimension that may also be 1, to be shared.
inline int64_t OneOr(const tf::Tensor& tensor, int dimension, int64_t size) {
  return tensor.dims() > dimension && tensor.dim_size(dimension) == 1 ? 1 : size;
}

template <typename T, typename Stored>
absl::Status ReadChunks(const tf::Tensor& input, tf::DataType dtype, AttentionArgs<T, Stored>* args,
                        std::vector<Chunk<Stored>>* chunks) {
  TF_RETURN_IF_ERROR(CheckShape("chunks", input, {}));
  const auto* list = Data<tf::Variant>(input)->get<tf::TensorList>();
  if (!list) return Invalid("chunks must be a TensorList");
  chunks->reserve(list->tensors().size());
  args->keys = 0;
  for (const tf::Tensor& chunk : list->tensors()) {
    if (chunk.dtype() != dtype) return Invalid("each chunk must be ", tf::DataTypeString(dtype));
    TF_RETURN_IF_ERROR(CheckShape("each chunk", chunk, {kAnySize, kAnySize, 2 * args->Width()}));
    chunks->push_back({Data<Stored>(chunk), chunk.dim_size(0), chunk.dim_size(1)});
    args->keys += chunk.dim_size(1);
  }
  args->chunks = chunks->data();
  args->chunk_count = chunks->size();
  return absl::OkStatus();
}

template <typename T, typename Stored>
absl::Status ReadView(const tf::Tensor& origins, const tf::Tensor& visible, const tf::Tensor& bias,
                      AttentionArgs<T, Stored>* args) {
  args->origins = origins.NumElements() > 0 ? Data<int32_t>(origins) : nullptr;
  if (args->origins) {
    TF_RETURN_IF_ERROR(CheckShape("origins", origins, {args->sentences, args->chunk_count}));
  }
  args->visible = Data<bool>(visible);
  args->visible_sentences = OneOr(visible, 0, args->sentences);
  args->visible_queries = OneOr(visible, 1, args->queries);
  TF_RETURN_IF_ERROR(
      CheckShape("visible", visible, {args->visible_sentences, args->visible_queries, args->keys}));
  args->bias = bias.NumElements() > 0 ? Data<float>(bias) : nullptr;
  args->bias_queries = OneOr(bias, 1, args->queries);
  if (!args->bias) return absl::OkStatus();
  return CheckShape("bias", bias, {args->heads, args->bias_queries, args->keys});
}

template <typename T, typename Stored>
absl::Status CheckOrigins(const AttentionArgs<T, Stored>& args) {
  for (int64_t sentence = 0; sentence < args.sentences; ++sentence) {
    for (int64_t c = 0; c < args.chunk_count; ++c) {
      const int64_t origin = args.Origin(sentence, c);
      if (origin < 0 || origin >= args.chunks[c].sentences) {
        return Invalid("chunk ", c, " has no sentence ", origin);
      }
    }
  }
  return absl::OkStatus();
}

class AttendBase : public tf::OpKernel {
 public:
  explicit AttendBase(tf::OpKernelConstruction* ctx) : OpKernel(ctx) {
    OP_REQUIRES_OK(ctx, ctx->GetAttr("heads", &heads_));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("with_weights", &with_weights_));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("bfloat16_chunks", &halved_));
  }

 protected:
  template <typename T, typename Stored>
  absl::Status Prepare(tf::OpKernelContext* ctx, AttentionArgs<T, Stored>* args,
                       std::vector<Chunk<Stored>>* chunks) const {
    const tf::Tensor& query = ctx->input(0);
    TF_RETURN_IF_ERROR(CheckShape("query", query, {kAnySize, kAnySize, kAnySize}));
    if (query.dim_size(2) == 0 || query.dim_size(2) % heads_) {
      return Invalid("heads=", heads_, " must divide the query's width, ", query.dim_size(2));
    }
    args->sentences = query.dim_size(0);
    args->queries = query.dim_size(1);
    args->heads = heads_;
    args->head_size = query.dim_size(2) / heads_;
    args->query = Data<T>(query);
    TF_RETURN_IF_ERROR(
        ReadChunks(ctx->input(1), halved_ ? tf::DT_BFLOAT16 : query.dtype(), args, chunks));
    TF_RETURN_IF_ERROR(ReadView(ctx->input(2), ctx->input(3), ctx->input(4), args));
    TF_RETURN_IF_ERROR(AllocateOutput(ctx, 0, query.shape().dim_sizes(), &args->context));
    const int64_t keys = with_weights_ ? args->keys : 0;
    TF_RETURN_IF_ERROR(
        AllocateOutput(ctx, 1, {args->sentences, args->queries, keys}, &args->weights));
    if (keys == 0) args->weights = nullptr;
    return CheckOrigins(*args);
  }

  bool halved() const { return halved_; }

 private:
  int64_t heads_;
  bool with_weights_, halved_;
};

}  // namespace kerasnmt

#endif  // KERASNMT_CUSTOM_OPS_ATTENTION_OPS_H_
