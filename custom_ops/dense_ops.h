// What the dense ops share, whatever the form of their weights.
#ifndef KERASNMT_CUSTOM_OPS_DENSE_OPS_H_
#define KERASNMT_CUSTOM_OPS_DENSE_OPS_H_

#include <map>
#include <memory>
#include <string>

#include "custom_ops/cpu/dense.h"
#include "custom_ops/op_support.h"
#include "tensorflow/core/framework/variant.h"
#include "tensorflow/core/framework/variant_encode_decode.h"

namespace kerasnmt {

template <typename Choice>
absl::Status ReadChoice(tf::OpKernelConstruction* ctx, const char* name,
                        const std::map<std::string, Choice>& choices, Choice* choice) {
  std::string value;
  TF_RETURN_IF_ERROR(ctx->GetAttr(name, &value));
  if (!choices.count(value)) return Invalid("unknown ", name, " ", value);
  *choice = choices.at(value);
  return absl::OkStatus();
}

inline absl::Status ReadActivation(tf::OpKernelConstruction* ctx, cpu::Activation* activation) {
  return ReadChoice(ctx, "activation",
                    {{"", cpu::Activation::kNone},
                     {"relu", cpu::Activation::kRelu},
                     {"gelu", cpu::Activation::kGelu},
                     {"gelu_tanh", cpu::Activation::kGeluTanh},
                     {"swish", cpu::Activation::kSwish}},
                    activation);
}

// What a variant holds that takes weights from one op to another. It cannot leave the process.
template <typename Weights>
struct Handle {
  std::string TypeName() const { return "kerasnmt::Weights"; }
  void Encode(tf::VariantTensorData*) const {}
  bool Decode(const tf::VariantTensorData&) { return false; }

  std::shared_ptr<const Weights> weights;
};

template <typename Weights>
absl::Status WriteHandle(tf::OpKernelContext* ctx, std::shared_ptr<const Weights> weights) {
  tf::Variant* output;
  TF_RETURN_IF_ERROR(AllocateOutput(ctx, 0, {}, &output));
  *output = Handle<Weights>{std::move(weights)};
  return absl::OkStatus();
}

template <typename Weights>
absl::Status ReadHandle(const char* name, const tf::Tensor& tensor,
                        std::shared_ptr<const Weights>* weights) {
  TF_RETURN_IF_ERROR(CheckShape(name, tensor, {}));
  const auto* handle = Data<tf::Variant>(tensor)->get<Handle<Weights>>();
  if (!handle) return Invalid(name, " must come from the op that prepares it");
  *weights = handle->weights;
  return absl::OkStatus();
}

inline absl::Status SetDenseShape(InferenceContext* c) {
  int64_t outputs;
  TF_RETURN_IF_ERROR(c->GetAttr("outputs", &outputs));
  c->set_output(0, c->MakeShape({c->Dim(c->input(0), 0), c->Dim(c->input(0), 1), outputs}));
  return absl::OkStatus();
}

// An op whose first input is `x`, and whose last two are `bias` and `residual`.
class DenseKernel : public tf::OpKernel {
 public:
  explicit DenseKernel(tf::OpKernelConstruction* ctx) : OpKernel(ctx) {
    OP_REQUIRES_OK(ctx, ctx->GetAttr("outputs", &outputs_));
    OP_REQUIRES_OK(ctx, ReadActivation(ctx, &activation_));
  }

 protected:
  // Checks those three inputs, and allocates the output.
  absl::Status Prepare(tf::OpKernelContext* ctx, int64_t inputs, int64_t outputs,
                       cpu::DenseArgs* args) const {
    const int last = ctx->num_inputs() - 1;
    const tf::Tensor &x = ctx->input(0), &bias = ctx->input(last - 1), &residual = ctx->input(last);
    TF_RETURN_IF_ERROR(CheckShape("x", x, {kAnySize, kAnySize, inputs}));
    const int64_t batch = x.dim_size(0), length = x.dim_size(1);
    if (outputs_ != kAnySize && outputs_ != outputs) {
      return Invalid("outputs=", outputs_, ", but the weights have ", outputs);
    }
    args->rows = batch * length;
    args->input = Data<float>(x);
    args->activation = activation_;
    if (bias.NumElements() > 0) {
      TF_RETURN_IF_ERROR(CheckShape("bias", bias, {outputs}));
      args->bias = Data<float>(bias);
    }
    if (residual.NumElements() > 0) {
      TF_RETURN_IF_ERROR(CheckShape("residual", residual, {batch, length, outputs}));
      args->residual = Data<float>(residual);
      tf::Tensor* reused;
      if (ctx->forward_input_to_output_with_shape(last, 0, residual.shape(), &reused)) {
        args->output = static_cast<float*>(reused->data());
        return absl::OkStatus();
      }
    }
    return AllocateOutput(ctx, 0, {batch, length, outputs}, &args->output);
  }

  int64_t outputs_;

 private:
  cpu::Activation activation_;
};

}  // namespace kerasnmt

#endif  // KERASNMT_CUSTOM_OPS_DENSE_OPS_H_
