// The output layer for a shortlist. CPU only.
#include <algorithm>
#include <cmath>

#include "custom_ops/cpu/listed_dense.h"
#include "custom_ops/op_support.h"

namespace kerasnmt {
namespace {

// A step's logits for `outputs`, of which row i needs only the columns in list `lists[i]`.
// `whole` is empty, unless all of them were worth making. With `bars`, the columns that a row does
// not need are -inf. Without it, they are 0, or as in `whole`.
REGISTER_OP("KerasnmtListedDense")
    .Input("x: float")
    .Input("codes: int8")
    .Input("scales: float")
    .Input("bias: float")
    .Input("outputs: int32")
    .Input("columns: int32")
    .Input("splits: int32")
    .Input("lists: int32")
    .Input("whole: float")
    .Attr("bars: bool = false")
    .Output("y: float")
    .SetShapeFn([](InferenceContext* c) {
      TF_RETURN_IF_ERROR(CheckRanks(c, {3, 2, 1, 1, 1, 1, 1, 2, 3}));
      c->set_output(0, c->MakeShape({c->Dim(c->input(0), 0), 1, c->Dim(c->input(4), 0)}));
      return absl::OkStatus();
    });

class ListedDenseOp : public tf::OpKernel {
 public:
  explicit ListedDenseOp(tf::OpKernelConstruction* ctx) : OpKernel(ctx) {
    OP_REQUIRES_OK(ctx, ctx->GetAttr("bars", &bars_));
  }

  void Compute(tf::OpKernelContext* ctx) override {
    const tf::Tensor& whole = ctx->input(8);
    const int64_t lists = ctx->input(6).NumElements() - 1;
    const bool all_needed = ctx->input(5).NumElements() == lists * ctx->input(4).NumElements();
    if (whole.NumElements() > 0 && (all_needed || !bars_)) return ctx->set_output(0, whole);
    cpu::ListedDenseArgs args{};
    OP_REQUIRES_OK(ctx, Prepare(ctx, &args));
    args.unlisted = bars_ ? -INFINITY : 0;
    if (whole.NumElements() == 0) return cpu::ListedDense(CpuWorkers(ctx), args);
    OP_REQUIRES_OK(ctx, CheckShape("whole", whole, {args.rows, 1, args.width}));
    cpu::KeepListed(Data<float>(whole), args);
  }

 private:
  static absl::Status ReadIndices(const char* name, const tf::Tensor& tensor, int64_t limit,
                                  const int32_t** indices) {
    *indices = Data<int32_t>(tensor);
    int32_t least = 0, most = -1;
    for (const int32_t index : absl::MakeSpan(*indices, tensor.NumElements())) {
      least = std::min(least, index), most = std::max(most, index);
    }
    if (least == 0 && most < limit) return absl::OkStatus();
    return Invalid(name, " must lie in [0, ", limit, ")");
  }

  static absl::Status Prepare(tf::OpKernelContext* ctx, cpu::ListedDenseArgs* args) {
    const tf::Tensor &x = ctx->input(0), &codes = ctx->input(1), &scales = ctx->input(2),
                     &bias = ctx->input(3), &outputs = ctx->input(4), &columns = ctx->input(5),
                     &splits = ctx->input(6), &lists = ctx->input(7);
    TF_RETURN_IF_ERROR(CheckShape("x", x, {kAnySize, 1, kAnySize}));
    const int64_t rows = x.dim_size(0), inputs = x.dim_size(2), width = outputs.NumElements();
    if (inputs == 0) return Invalid("the kernel must have inputs");
    TF_RETURN_IF_ERROR(CheckShape("codes", codes, {kAnySize, inputs}));
    const int64_t all = codes.dim_size(0), biased = bias.NumElements() > 0;
    TF_RETURN_IF_ERROR(CheckShape("scales", scales, {all}));
    TF_RETURN_IF_ERROR(CheckShape("bias", bias, {biased ? all : 0}));
    TF_RETURN_IF_ERROR(CheckShape("lists", lists, {rows, 1}));
    *args = {rows, inputs, width, Data<float>(x), Data<int8_t>(codes), Data<float>(scales)};
    args->bias = biased ? Data<float>(bias) : nullptr;
    TF_RETURN_IF_ERROR(ReadIndices("outputs", outputs, all, &args->outputs));
    TF_RETURN_IF_ERROR(ReadIndices("columns", columns, width, &args->columns));
    TF_RETURN_IF_ERROR(ReadIndices("splits", splits, columns.NumElements() + 1, &args->splits));
    TF_RETURN_IF_ERROR(ReadIndices("lists", lists, splits.NumElements() - 1, &args->lists));
    if (!std::is_sorted(args->splits, args->splits + splits.NumElements())) {
      return Invalid("splits must not fall");
    }
    for (const int32_t* split = args->splits + 1; split < args->splits + splits.NumElements();
         ++split) {
      if (!std::is_sorted(args->columns + split[-1], args->columns + split[0])) {
        return Invalid("the columns of a list must not fall");
      }
    }
    return AllocateOutput(ctx, 0, {rows, 1, width}, &args->output);
  }

  bool bars_;
};

REGISTER_CPU_KERNEL("KerasnmtListedDense", ListedDenseOp);

}  // namespace
}  // namespace kerasnmt
