// Dense layers on packed weights, and normalisation. CPU only.
#include <memory>
#include <string>

#include "custom_ops/cpu/dense.h"
#include "custom_ops/cpu/highway_gemm.h"
#include "custom_ops/cpu/onednn_gemm.h"
#include "custom_ops/cpu/simd_targets.h"
#include "custom_ops/dense_ops.h"
#include "custom_ops/derived.h"

namespace kerasnmt {
namespace {

// A float kernel has empty `scales`. An int8 one is what KerasnmtQuantize made.
REGISTER_OP("KerasnmtPackWeights")
    .Input("kernel: T")
    .Input("scales: float")
    .Attr("transposed: bool")
    .Attr("precision: {'float32', 'bfloat16', 'int8'}")
    .Attr("T: {float, int8}")
    .Output("packed: variant")
    .SetShapeFn([](InferenceContext* c) {
      c->set_output(0, c->Scalar());
      return CheckRanks(c, {2, 1});
    });

class PackWeightsOp : public tf::OpKernel {
 public:
  explicit PackWeightsOp(tf::OpKernelConstruction* ctx) : OpKernel(ctx) {
    OP_REQUIRES_OK(ctx, ctx->GetAttr("transposed", &transposed_));
    OP_REQUIRES_OK(ctx, ReadChoice(ctx, "precision",
                                   {{"float32", cpu::Precision::kFloat32},
                                    {"bfloat16", cpu::Precision::kBfloat16},
                                    {"int8", cpu::Precision::kInt8}},
                                   &precision_));
  }

  void Compute(tf::OpKernelContext* ctx) override {
    const tf::Tensor &kernel = ctx->input(0), &scales = ctx->input(1);
    cpu::WeightMatrix matrix{};
    OP_REQUIRES_OK(ctx, ReadMatrix(kernel, scales, &matrix));
    const int form = 2 * static_cast<int>(precision_) + transposed_;
    const auto pack = [&] { return cpu::PackedWeights(CpuWorkers(ctx), matrix, precision_); };
    OP_REQUIRES_OK(ctx, WriteHandle(ctx, packed_.Of(kernel, scales, form, pack)));
  }

 private:
  absl::Status ReadMatrix(const tf::Tensor& kernel, const tf::Tensor& scales,
                          cpu::WeightMatrix* matrix) const {
    TF_RETURN_IF_ERROR(CheckShape("kernel", kernel, {kAnySize, kAnySize}));
    matrix->inputs = kernel.dim_size(transposed_ ? 1 : 0);
    matrix->outputs = kernel.dim_size(transposed_ ? 0 : 1);
    matrix->transposed = transposed_;
    if (matrix->inputs == 0) return Invalid("the kernel must have inputs");
    if (kernel.dtype() == tf::DT_FLOAT) {
      matrix->values = Data<float>(kernel);
      return CheckShape("scales", scales, {0});
    }
    if (!transposed_ || precision_ != cpu::Precision::kInt8) {
      return Invalid("an int8 kernel must be transposed and have precision int8");
    }
    matrix->codes = Data<int8_t>(kernel);
    matrix->scales = Data<float>(scales);
    return CheckShape("scales", scales, {matrix->outputs});
  }

  bool transposed_;
  cpu::Precision precision_;
  Derived<cpu::PackedWeights> packed_;
};

REGISTER_CPU_KERNEL("KerasnmtPackWeights", PackWeightsOp);

// An empty `bias` or `residual` stands for none. `outputs` is -1 if only the weights know it.
REGISTER_OP("KerasnmtDense")
    .Input("x: float")
    .Input("packed: variant")
    .Input("bias: float")
    .Input("residual: float")
    .Attr("activation: {'', 'relu', 'gelu', 'gelu_tanh', 'swish'}")
    .Attr("outputs: int >= -1")
    .Output("y: float")
    .SetShapeFn([](InferenceContext* c) {
      TF_RETURN_IF_ERROR(CheckRanks(c, {3, 0, 1}));
      return SetDenseShape(c);
    });

class DenseOp : public DenseKernel {
 public:
  using DenseKernel::DenseKernel;

  void Compute(tf::OpKernelContext* ctx) override {
    std::shared_ptr<const cpu::PackedWeights> weights;
    OP_REQUIRES_OK(ctx, ReadHandle("packed", ctx->input(1), &weights));
    cpu::DenseArgs args{};
    OP_REQUIRES_OK(ctx, Prepare(ctx, weights->inputs(), weights->outputs(), &args));
    weights->Apply(CpuWorkers(ctx), args);
  }
};

REGISTER_CPU_KERNEL("KerasnmtDense", DenseOp);

// Each row of `weights` is one output's, and becomes scale * codes.
REGISTER_OP("KerasnmtQuantize")
    .Input("weights: float")
    .Output("codes: int8")
    .Output("scales: float")
    .SetShapeFn([](InferenceContext* c) {
      TF_RETURN_IF_ERROR(CheckRanks(c, {2}));
      c->set_output(0, c->input(0));
      c->set_output(1, c->Vector(c->Dim(c->input(0), 0)));
      return absl::OkStatus();
    });

class QuantizeOp : public tf::OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(tf::OpKernelContext* ctx) override {
    const tf::Tensor& weights = ctx->input(0);
    OP_REQUIRES_OK(ctx, CheckShape("weights", weights, {kAnySize, kAnySize}));
    const int64_t rows = weights.dim_size(0), size = weights.dim_size(1);
    int8_t* codes;
    float* scales;
    OP_REQUIRES_OK(ctx, AllocateOutput(ctx, 0, {rows, size}, &codes));
    OP_REQUIRES_OK(ctx, AllocateOutput(ctx, 1, {rows}, &scales));
    for (int64_t i = 0; i < rows; ++i) {
      scales[i] = cpu::QuantizeWeights(Data<float>(weights) + i * size, size, codes + i * size);
    }
  }
};

REGISTER_CPU_KERNEL("KerasnmtQuantize", QuantizeOp);

// Layer normalisation, or RMS normalisation if `offset` is empty.
REGISTER_OP("KerasnmtNormalize")
    .Input("x: float")
    .Input("scale: float")
    .Input("offset: float")
    .Attr("epsilon: float")
    .Output("y: float")
    .SetShapeFn([](InferenceContext* c) {
      c->set_output(0, c->input(0));
      return CheckRanks(c, {3, 1, 1});
    });

class NormalizeOp : public tf::OpKernel {
 public:
  explicit NormalizeOp(tf::OpKernelConstruction* ctx) : OpKernel(ctx) {
    OP_REQUIRES_OK(ctx, ctx->GetAttr("epsilon", &epsilon_));
  }

  void Compute(tf::OpKernelContext* ctx) override {
    const tf::Tensor &x = ctx->input(0), &scale = ctx->input(1), &offset = ctx->input(2);
    OP_REQUIRES_OK(ctx, CheckShape("x", x, {kAnySize, kAnySize, kAnySize}));
    const int64_t size = x.dim_size(2);
    const bool centred = offset.NumElements() > 0;
    OP_REQUIRES_OK(ctx, CheckShape("scale", scale, {size}));
    OP_REQUIRES_OK(ctx, CheckShape("offset", offset, {centred ? size : 0}));
    float* y;
    OP_REQUIRES_OK(ctx, AllocateOutput(ctx, 0, x.shape().dim_sizes(), &y));
    for (int64_t at = 0; at < x.NumElements(); at += size) {
      cpu::NormalizeRow(Data<float>(x) + at, size, Data<float>(scale),
                        centred ? Data<float>(offset) : nullptr, epsilon_, y + at);
    }
  }

 private:
  float epsilon_;
};

REGISTER_CPU_KERNEL("KerasnmtNormalize", NormalizeOp);

REGISTER_OP("KerasnmtCpuInfo")
    .Output("simd_target: string")
    .Output("gemm_library: string")
    .Output("has_vnni: bool")
    .SetShapeFn([](InferenceContext* c) {
      for (int i : {0, 1, 2}) c->set_output(i, c->Scalar());
      return absl::OkStatus();
    });

class CpuInfoOp : public tf::OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(tf::OpKernelContext* ctx) override {
    ctx->set_output(0, tf::Tensor(cpu::SimdTarget()));
    ctx->set_output(1, tf::Tensor(tf::tstring(cpu::GemmLibrary())));
    ctx->set_output(2, tf::Tensor(cpu::CpuHasVnni() || cpu::HighwayUsesVnni()));
  }
};

REGISTER_CPU_KERNEL("KerasnmtCpuInfo", CpuInfoOp);

}  // namespace
}  // namespace kerasnmt
