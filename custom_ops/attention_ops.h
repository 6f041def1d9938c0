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
    TF_RETURN_IF_ERROR(CheckShape("each chunk", chunk, {kAnySize, kAnySize, 2 * args->KeyWidth()}));
    chunks->push_back({Data<Stored>(chunk), chunk.dim_size(0), chunk.dim_size(1)});
    args->keys += chunk.dim_size(1);
  }
  args->chunks = chunks->data();
  args->chunk_count = chunks->size();
  return absl::OkStatus();
}

template <typename T, typename Stored>
absl::Status ReadMetadata(const tf::Tensor& ancestors, const tf::Tensor& mask,
                          const tf::Tensor& bias, AttentionArgs<T, Stored>* args) {
  args->ancestors = ancestors.NumElements() > 0 ? Data<int32_t>(ancestors) : nullptr;
  if (args->ancestors) {
    TF_RETURN_IF_ERROR(CheckShape("ancestors", ancestors, {args->rows, args->chunk_count}));
  }
  args->mask = Data<bool>(mask);
  args->mask_rows = OneOr(mask, 0, args->rows);
  args->mask_queries = OneOr(mask, 1, args->queries);
  TF_RETURN_IF_ERROR(CheckShape("mask", mask, {args->mask_rows, args->mask_queries, args->keys}));
  args->bias = bias.NumElements() > 0 ? Data<float>(bias) : nullptr;
  args->bias_queries = OneOr(bias, 1, args->queries);
  if (!args->bias) return absl::OkStatus();
  return CheckShape("bias", bias, {args->heads, args->bias_queries, args->keys});
}

template <typename T, typename Stored>
absl::Status CheckAncestors(const AttentionArgs<T, Stored>& args) {
  for (int64_t row = 0; row < args.rows; ++row) {
    for (int64_t c = 0; c < args.chunk_count; ++c) {
      const int64_t ancestor = args.Ancestor(row, c);
      if (ancestor < 0 || ancestor >= args.chunks[c].rows) {
        return Invalid("chunk ", c, " has no row ", ancestor);
      }
    }
  }
  return absl::OkStatus();
}

// The attributes of every op that attends. KerasnmtAttend describes them.
struct AttentionSettings {
  absl::Status Read(tf::OpKernelConstruction* ctx) {
    TF_RETURN_IF_ERROR(ctx->GetAttr("heads", &heads));
    TF_RETURN_IF_ERROR(ctx->GetAttr("key_heads", &key_heads));
    TF_RETURN_IF_ERROR(ctx->GetAttr("with_weights", &with_weights));
    TF_RETURN_IF_ERROR(ctx->GetAttr("bfloat16_chunks", &halved));
    if (key_heads == 0) key_heads = heads;
    if (heads % key_heads == 0) return absl::OkStatus();
    return Invalid("key_heads=", key_heads, " must divide heads=", heads);
  }

  // For a query of shape [rows, queries, width].
  template <typename T, typename Stored>
  absl::Status SetSizes(int64_t rows, int64_t queries, int64_t width,
                        AttentionArgs<T, Stored>* args) const {
    if (width == 0 || width % heads) {
      return Invalid("heads=", heads, " must divide the query's width, ", width);
    }
    args->rows = rows, args->queries = queries;
    args->heads = heads, args->key_heads = key_heads, args->head_size = width / heads;
    return absl::OkStatus();
  }

  tf::DataType ChunkType(tf::DataType query) const { return halved ? tf::DT_BFLOAT16 : query; }

  int64_t heads, key_heads;
  bool with_weights, halved;
};

class AttendBase : public tf::OpKernel {
 public:
  explicit AttendBase(tf::OpKernelConstruction* ctx) : OpKernel(ctx) {
    OP_REQUIRES_OK(ctx, settings_.Read(ctx));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("by_head", &by_head_));
  }

 protected:
  template <typename T, typename Stored>
  absl::Status Prepare(tf::OpKernelContext* ctx, AttentionArgs<T, Stored>* args,
                       std::vector<Chunk<Stored>>* chunks) const {
    const tf::Tensor& query = ctx->input(0);
    TF_RETURN_IF_ERROR(CheckShape("query", query, {kAnySize, kAnySize, kAnySize}));
    TF_RETURN_IF_ERROR(
        settings_.SetSizes(query.dim_size(0), query.dim_size(1), query.dim_size(2), args));
    args->query = Data<T>(query);
    TF_RETURN_IF_ERROR(ReadChunks(ctx->input(1), settings_.ChunkType(query.dtype()), args, chunks));
    TF_RETURN_IF_ERROR(ReadMetadata(ctx->input(2), ctx->input(3), ctx->input(4), args));
    TF_RETURN_IF_ERROR(AllocateOutput(ctx, 0, query.shape().dim_sizes(), &args->context));
    TF_RETURN_IF_ERROR(AllocateWeights(ctx, args));
    return CheckAncestors(*args);
  }

  bool halved() const { return settings_.halved; }

 private:
  template <typename T, typename Stored>
  absl::Status AllocateWeights(tf::OpKernelContext* ctx, AttentionArgs<T, Stored>* args) const {
    const int64_t keys = settings_.with_weights ? args->keys : 0;
    float* weights;
    TF_RETURN_IF_ERROR(
        by_head_ ? AllocateOutput(ctx, 1, {args->rows, args->heads, args->queries, keys}, &weights)
                 : AllocateOutput(ctx, 1, {args->rows, args->queries, keys}, &weights));
    args->head_weights = keys > 0 && by_head_ ? weights : nullptr;
    args->mean_weights = keys > 0 && !by_head_ ? weights : nullptr;
    return absl::OkStatus();
  }

  AttentionSettings settings_;
  bool by_head_;
};

}  // namespace kerasnmt

#endif  // KERASNMT_CUSTOM_OPS_ATTENTION_OPS_H_
