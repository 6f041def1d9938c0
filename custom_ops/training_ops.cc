// The ops of a training step. They never reach a saved model, so their signatures may change.
// An optional input is an empty vector when it is absent.
#include <algorithm>

#include "custom_ops/cpu/training_attention.h"
#include "custom_ops/cpu/training_dense.h"
#include "custom_ops/cpu/training_rows.h"
#include "custom_ops/op_support.h"

namespace kerasnmt {
namespace {

namespace training = cpu::training;
using training::Activations;
using training::Bfloat;

// A kernel whose Run returns a status.
class TrainingOp : public tf::OpKernel {
 public:
  using OpKernel::OpKernel;
  void Compute(tf::OpKernelContext* ctx) override { OP_REQUIRES_OK(ctx, Run(ctx)); }

 private:
  virtual absl::Status Run(tf::OpKernelContext* ctx) const = 0;
};

// The shape function of an op whose output i has the shape of input i.
absl::Status ShapesOfInputs(InferenceContext* c) {
  for (int i = 0; i < c->num_outputs(); ++i) c->set_output(i, c->input(i));
  return absl::OkStatus();
}

Activations Of(const tf::Tensor& tensor) {
  return {tensor.data(), tensor.dtype() == tf::DT_BFLOAT16};
}

absl::Status AllocateLikeInputs(tf::OpKernelContext* ctx) {
  tf::Tensor* unused;
  for (int i = 0; i < ctx->num_outputs(); ++i) {
    TF_RETURN_IF_ERROR(ctx->allocate_output(i, ctx->input(i).shape(), &unused));
  }
  return absl::OkStatus();
}

template <typename T>
T* Output(tf::OpKernelContext* ctx, int index) {
  return static_cast<T*>(ctx->mutable_output(index)->data());
}

absl::Status CheckLike(const char* name, const tf::Tensor& tensor, const tf::TensorShape& shape) {
  if (tensor.shape() == shape) return absl::OkStatus();
  return Invalid(name, " must have shape ", shape.DebugString(), ", got ",
                 tensor.shape().DebugString());
}

absl::Status ReadRows(const tf::Tensor& x, int64_t* rows, int64_t* width) {
  *width = x.dims() ? x.dim_size(x.dims() - 1) : 0;
  if (*width == 0) return Invalid("rows must not be empty, got shape ", x.shape().DebugString());
  *rows = x.NumElements() / *width;
  return absl::OkStatus();
}

absl::Status ReadOptional(const char* name, const tf::Tensor& vector, int64_t size,
                          const float** data) {
  *data = vector.NumElements() ? Data<float>(vector) : nullptr;
  return CheckShape(name, vector, {*data ? size : 0});
}

class DroppingOp : public TrainingOp {
 public:
  explicit DroppingOp(tf::OpKernelConstruction* ctx) : TrainingOp(ctx) {
    OP_REQUIRES_OK(ctx, ctx->GetAttr("rate", &rate_));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("stream", &stream_));
    OP_REQUIRES(ctx, rate_ >= 0 && rate_ < 1, Invalid("rate must be in [0, 1), got ", rate_));
  }

 protected:
  absl::Status ReadMask(const tf::Tensor& seed, training::DropoutMask* mask) const {
    TF_RETURN_IF_ERROR(CheckShape("seed", seed, {2}));
    *mask = training::DropoutMask(Data<int64_t>(seed), stream_, rate_);
    return absl::OkStatus();
  }

 private:
  float rate_;
  int64_t stream_;
};

REGISTER_OP("KerasnmtTrainingDropout")
    .Input("x: T")
    .Input("residual: T")
    .Input("seed: int64")
    .Attr("rate: float")
    .Attr("stream: int")
    .Attr("T: {float, bfloat16}")
    .Output("y: T")
    .SetShapeFn(ShapesOfInputs);

class DropoutOp : public DroppingOp {
  using DroppingOp::DroppingOp;

  absl::Status Run(tf::OpKernelContext* ctx) const override {
    const tf::Tensor &x = ctx->input(0), &residual = ctx->input(1);
    training::DropoutArgs args{x.NumElements(), {}, Of(x), {}, {}};
    TF_RETURN_IF_ERROR(ReadMask(ctx->input(2), &args.mask));
    if (residual.NumElements()) {
      TF_RETURN_IF_ERROR(CheckLike("residual", residual, x.shape()));
      args.residual = Of(residual);
    }
    tf::Tensor* y;
    TF_RETURN_IF_ERROR(ctx->forward_input_or_allocate_output({0}, 0, x.shape(), &y));
    args.y = Of(*y);
    training::Dropout(CpuWorkers(ctx), args);
    return absl::OkStatus();
  }
};

#define NORM_OP(name)               \
  REGISTER_OP(name)                 \
      .Input("x: T")                \
      .Input("scale: float")        \
      .Input("offset: float")       \
      .Attr("epsilon: float")       \
      .Attr("T: {float, bfloat16}") \
      .SetShapeFn(ShapesOfInputs)

NORM_OP("KerasnmtTrainingNorm").Output("y: T");
NORM_OP("KerasnmtTrainingNormGrad")
    .Input("upstream: T")
    .Output("x_gradient: T")
    .Output("scale_gradient: float")
    .Output("offset_gradient: float");

template <bool kBackward>
class NormOp : public TrainingOp {
 public:
  explicit NormOp(tf::OpKernelConstruction* ctx) : TrainingOp(ctx) {
    OP_REQUIRES_OK(ctx, ctx->GetAttr("epsilon", &epsilon_));
  }

 private:
  absl::Status Run(tf::OpKernelContext* ctx) const override {
    const tf::Tensor &x = ctx->input(0), &scale = ctx->input(1);
    training::NormArgs args{0, 0, epsilon_, Of(x), Data<float>(scale), nullptr, {}};
    TF_RETURN_IF_ERROR(ReadRows(x, &args.rows, &args.width));
    TF_RETURN_IF_ERROR(CheckShape("scale", scale, {args.width}));
    TF_RETURN_IF_ERROR(ReadOptional("offset", ctx->input(2), args.width, &args.offset));
    TF_RETURN_IF_ERROR(AllocateLikeInputs(ctx));
    const Activations first = Of(*ctx->mutable_output(0));
    if (kBackward) {
      TF_RETURN_IF_ERROR(CheckLike("upstream", ctx->input(3), x.shape()));
      args.y = Of(ctx->input(3));
      training::NormGradient(CpuWorkers(ctx), args, first, Output<float>(ctx, 1),
                             Output<float>(ctx, 2));
    } else {
      args.y = first;
      training::Norm(CpuWorkers(ctx), args);
    }
    return absl::OkStatus();
  }

  float epsilon_;
};

#define ATTENTION_OP(name)           \
  REGISTER_OP(name)                  \
      .Input("query: T")             \
      .Input("keys_values: T")       \
      .Input("attention_mask: bool") \
      .Input("seed: int64")          \
      .Attr("heads: int >= 1")       \
      .Attr("rate: float")           \
      .Attr("stream: int")           \
      .Attr("T: {float, bfloat16}")  \
      .SetShapeFn(ShapesOfInputs)

ATTENTION_OP("KerasnmtTrainingAttention").Output("context: T");
ATTENTION_OP("KerasnmtTrainingAttentionGrad")
    .Input("upstream: T")
    .Output("query_gradient: T")
    .Output("keys_values_gradient: T");

template <bool kBackward>
class AttentionOp : public DroppingOp {
 public:
  explicit AttentionOp(tf::OpKernelConstruction* ctx) : DroppingOp(ctx) {
    OP_REQUIRES_OK(ctx, ctx->GetAttr("heads", &heads_));
  }

 private:
  absl::Status Run(tf::OpKernelContext* ctx) const override {
    training::AttentionArgs args{};
    TF_RETURN_IF_ERROR(ReadInputs(ctx, &args));
    TF_RETURN_IF_ERROR(AllocateLikeInputs(ctx));
    if (kBackward) TF_RETURN_IF_ERROR(CheckLike("upstream", ctx->input(4), ctx->input(0).shape()));
    if (args.queries == 0 || args.keys == 0) {
      for (int i = 0; i < ctx->num_outputs(); ++i) {
        std::fill_n(Output<char>(ctx, i), ctx->mutable_output(i)->TotalBytes(), 0);
      }
    } else if (kBackward) {
      args.context = Of(ctx->input(4));
      args.query_gradient = Of(*ctx->mutable_output(0));
      args.keys_values_gradient = Of(*ctx->mutable_output(1));
      training::AttentionGradient(CpuWorkers(ctx), args);
    } else {
      args.context = Of(*ctx->mutable_output(0));
      training::Attention(CpuWorkers(ctx), args);
    }
    return absl::OkStatus();
  }

  absl::Status ReadInputs(tf::OpKernelContext* ctx, training::AttentionArgs* args) const {
    const tf::Tensor &query = ctx->input(0), &keys_values = ctx->input(1),
                     &attention_mask = ctx->input(2);
    TF_RETURN_IF_ERROR(CheckShape("query", query, {kAnySize, kAnySize, kAnySize}));
    const int64_t sentences = query.dim_size(0), width = query.dim_size(2);
    if (width == 0 || width % heads_) return Invalid(heads_, " heads must divide ", width);
    TF_RETURN_IF_ERROR(CheckShape("keys_values", keys_values, {sentences, kAnySize, 2 * width}));
    const int64_t queries = query.dim_size(1), keys = keys_values.dim_size(1);
    TF_RETURN_IF_ERROR(CheckShape("attention_mask", attention_mask, {kAnySize, kAnySize, keys}));
    const bool each_sentence = attention_mask.dim_size(0) != 1,
               each_query = attention_mask.dim_size(1) != 1;
    TF_RETURN_IF_ERROR(CheckShape("attention_mask", attention_mask,
                                  {each_sentence ? sentences : 1, each_query ? queries : 1, keys}));
    *args = {sentences,
             queries,
             keys,
             heads_,
             width / heads_,
             {},
             Of(query),
             Of(keys_values),
             Data<bool>(attention_mask),
             each_sentence * attention_mask.dim_size(1) * keys,
             each_query * keys};
    return ReadMask(ctx->input(3), &args->mask);
  }

  int64_t heads_;
};

REGISTER_OP("KerasnmtTrainingLoss")
    .Input("logits: T")
    .Input("targets: int32")
    .Input("weights: float")
    .Attr("smoothing: float")
    .Attr("consistency: float = 0")
    .Attr("T: {float, bfloat16}")
    .Output("gradient: T")
    .Output("smoothed: float")
    .Output("plain: float")
    .SetShapeFn([](InferenceContext* c) {
      c->set_output(0, c->input(0));
      for (int i : {1, 2}) c->set_output(i, c->Scalar());
      return absl::OkStatus();
    });

class LossOp : public TrainingOp {
 public:
  explicit LossOp(tf::OpKernelConstruction* ctx) : TrainingOp(ctx) {
    OP_REQUIRES_OK(ctx, ctx->GetAttr("smoothing", &smoothing_));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("consistency", &consistency_));
  }

 private:
  absl::Status Run(tf::OpKernelContext* ctx) const override {
    const tf::Tensor &logits = ctx->input(0), &targets = ctx->input(1), &weights = ctx->input(2);
    training::LossArgs args{
        0, 0, smoothing_, consistency_, Of(logits), Data<int32_t>(targets), Data<float>(weights),
        {}};
    TF_RETURN_IF_ERROR(ReadRows(logits, &args.rows, &args.vocab));
    if (consistency_ && args.rows % 2) return Invalid("consistency needs an even number of rows");
    tf::TensorShape tokens = logits.shape();
    tokens.RemoveLastDims(1);
    TF_RETURN_IF_ERROR(CheckLike("targets", targets, tokens));
    TF_RETURN_IF_ERROR(CheckLike("weights", weights, tokens));
    for (int64_t row = 0; row < args.rows; ++row) {
      if (args.targets[row] < 0 || args.targets[row] >= args.vocab) {
        return Invalid("target ", args.targets[row], " is outside the vocabulary of ", args.vocab);
      }
    }
    tf::Tensor* gradient;
    TF_RETURN_IF_ERROR(ctx->forward_input_or_allocate_output({0}, 0, logits.shape(), &gradient));
    args.gradient = Of(*gradient);
    float *smoothed, *plain;
    TF_RETURN_IF_ERROR(AllocateOutput(ctx, 1, {}, &smoothed));
    TF_RETURN_IF_ERROR(AllocateOutput(ctx, 2, {}, &plain));
    const training::LossSums sums = training::SoftmaxLoss(CpuWorkers(ctx), args);
    *smoothed = sums.smoothed;
    *plain = sums.plain;
    return absl::OkStatus();
  }

  float smoothing_, consistency_;
};

#define DENSE_OP(name)          \
  REGISTER_OP(name)             \
      .Input("x: bfloat16")     \
      .Input("kernel: float")   \
      .Input("bias: float")     \
      .Attr("transposed: bool") \
      .Attr("relu: bool")

DENSE_OP("KerasnmtTrainingDense").Output("y: bfloat16").SetShapeFn([](InferenceContext* c) {
  bool transposed;
  TF_RETURN_IF_ERROR(c->GetAttr("transposed", &transposed));
  ShapeHandle x, kernel, y;
  TF_RETURN_IF_ERROR(c->WithRankAtLeast(c->input(0), 1, &x));
  TF_RETURN_IF_ERROR(c->WithRank(c->input(1), 2, &kernel));
  TF_RETURN_IF_ERROR(c->ReplaceDim(x, -1, c->Dim(kernel, !transposed), &y));
  c->set_output(0, y);
  return absl::OkStatus();
});
DENSE_OP("KerasnmtTrainingDenseGrad")
    .Input("upstream: bfloat16")
    .Input("y: bfloat16")
    .Output("x_gradient: bfloat16")
    .Output("kernel_gradient: float")
    .Output("bias_gradient: float")
    .SetShapeFn(ShapesOfInputs);

template <bool kBackward>
class TrainingDenseOp : public TrainingOp {
 public:
  explicit TrainingDenseOp(tf::OpKernelConstruction* ctx) : TrainingOp(ctx) {
    OP_REQUIRES(ctx, training::HasBfloatProducts(),
                absl::UnimplementedError("this op needs a CPU with AVX-512 BF16"));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("transposed", &transposed_));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("relu", &relu_));
  }

 private:
  absl::Status Run(tf::OpKernelContext* ctx) const override {
    training::DenseArgs args;
    TF_RETURN_IF_ERROR(ReadInputs(ctx, &args));
    tf::TensorShape shape = ctx->input(0).shape();
    TF_RETURN_IF_ERROR(shape.SetDimWithStatus(shape.dims() - 1, args.outputs));
    if (kBackward) {
      TF_RETURN_IF_ERROR(CheckLike("upstream", ctx->input(3), shape));
      if (relu_) TF_RETURN_IF_ERROR(CheckLike("y", ctx->input(4), shape));
      TF_RETURN_IF_ERROR(AllocateLikeInputs(ctx));
      args.y = static_cast<Bfloat*>(ctx->input(4).data());
      training::DenseGradient(CpuWorkers(ctx), args,
                              {Data<Bfloat>(ctx->input(3)), Output<Bfloat>(ctx, 0),
                               Output<float>(ctx, 1), Output<float>(ctx, 2)});
    } else {
      TF_RETURN_IF_ERROR(AllocateOutput(ctx, 0, shape.dim_sizes(), &args.y));
      training::Dense(CpuWorkers(ctx), args);
    }
    return absl::OkStatus();
  }

  absl::Status ReadInputs(tf::OpKernelContext* ctx, training::DenseArgs* args) const {
    const tf::Tensor &x = ctx->input(0), &kernel = ctx->input(1);
    TF_RETURN_IF_ERROR(ReadRows(x, &args->rows, &args->inputs));
    TF_RETURN_IF_ERROR(transposed_ ? CheckShape("kernel", kernel, {kAnySize, args->inputs})
                                   : CheckShape("kernel", kernel, {args->inputs, kAnySize}));
    args->outputs = kernel.dim_size(!transposed_);
    if (args->outputs == 0) return Invalid("the kernel must not be empty");
    args->x = Data<Bfloat>(x);
    args->kernel = Data<float>(kernel);
    args->transposed = transposed_;
    args->relu = relu_;
    return ReadOptional("bias", ctx->input(2), args->outputs, &args->bias);
  }

  bool transposed_, relu_;
};

// Whether KerasnmtTrainingDense runs on this CPU.
REGISTER_OP("KerasnmtHasBfloat16Products")
    .Output("supported: bool")
    .SetShapeFn([](InferenceContext* c) {
      c->set_output(0, c->Scalar());
      return absl::OkStatus();
    });

class HasBfloat16ProductsOp : public TrainingOp {
  using TrainingOp::TrainingOp;

  absl::Status Run(tf::OpKernelContext* ctx) const override {
    ctx->set_output(0, tf::Tensor(training::HasBfloatProducts()));
    return absl::OkStatus();
  }
};

REGISTER_CPU_KERNEL("KerasnmtHasBfloat16Products", HasBfloat16ProductsOp);
REGISTER_CPU_KERNEL("KerasnmtTrainingDropout", DropoutOp);
REGISTER_CPU_KERNEL("KerasnmtTrainingNorm", NormOp<false>);
REGISTER_CPU_KERNEL("KerasnmtTrainingNormGrad", NormOp<true>);
REGISTER_CPU_KERNEL("KerasnmtTrainingAttention", AttentionOp<false>);
REGISTER_CPU_KERNEL("KerasnmtTrainingAttentionGrad", AttentionOp<true>);
REGISTER_CPU_KERNEL("KerasnmtTrainingLoss", LossOp);
REGISTER_CPU_KERNEL("KerasnmtTrainingDense", TrainingDenseOp<false>);
REGISTER_CPU_KERNEL("KerasnmtTrainingDenseGrad", TrainingDenseOp<true>);

}  // namespace
}  // namespace kerasnmt
