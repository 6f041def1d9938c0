// Two ways for a decoding step to compute only part of an int8 output layer. CPU only.
#include <algorithm>
#include <cmath>

#include "custom_ops/cpu/listed_dense.h"
#include "custom_ops/cpu/sift.h"
#include "custom_ops/derived.h"
#include "custom_ops/op_support.h"

namespace kerasnmt {
namespace {

absl::Status ReadIndices(const char* name, const tf::Tensor& tensor, int64_t limit,
                         const int32_t** indices) {
  *indices = Data<int32_t>(tensor);
  int32_t least = 0, most = -1;
  for (const int32_t index : absl::MakeSpan(*indices, tensor.NumElements())) {
    least = std::min(least, index), most = std::max(most, index);
  }
  if (least == 0 && most < limit) return absl::OkStatus();
  return Invalid(name, " must lie in [0, ", limit, ")");
}

// An op whose first inputs are `x`, `codes`, `scales` and `bias`. An empty `bias` stands for none.
class OutputKernel : public tf::OpKernel {
 public:
  using OpKernel::OpKernel;

 protected:
  using Totals = std::shared_ptr<const std::vector<int32_t>>;

  // `table` points into `totals`.
  absl::Status ReadTable(tf::OpKernelContext* ctx, Totals* totals, cpu::Int8Table* table) {
    const tf::Tensor &x = ctx->input(0), &codes = ctx->input(1), &scales = ctx->input(2),
                     &bias = ctx->input(3);
    TF_RETURN_IF_ERROR(CheckShape("x", x, {kAnySize, 1, kAnySize}));
    if (x.dim_size(2) == 0) return Invalid("the kernel must have inputs");
    TF_RETURN_IF_ERROR(CheckShape("codes", codes, {kAnySize, x.dim_size(2)}));
    const int64_t outputs = codes.dim_size(0), biased = bias.NumElements() > 0;
    TF_RETURN_IF_ERROR(CheckShape("scales", scales, {outputs}));
    TF_RETURN_IF_ERROR(CheckShape("bias", bias, {biased ? outputs : 0}));
    *table = {x.dim_size(2), outputs, Data<int8_t>(codes), Data<float>(scales),
              biased ? Data<float>(bias) : nullptr};
    *totals = totals_.Of(codes, scales, 0, [&] { return cpu::CodeTotals(*table); });
    table->totals = (*totals)->data();
    return absl::OkStatus();
  }

 private:
  Derived<std::vector<int32_t>> totals_;
};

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

class ListedDenseOp : public OutputKernel {
 public:
  explicit ListedDenseOp(tf::OpKernelConstruction* ctx) : OutputKernel(ctx) {
    OP_REQUIRES_OK(ctx, ctx->GetAttr("bars", &bars_));
  }

  void Compute(tf::OpKernelContext* ctx) override {
    const tf::Tensor& whole = ctx->input(8);
    const int64_t lists = ctx->input(6).NumElements() - 1;
    const bool all_needed = ctx->input(5).NumElements() == lists * ctx->input(4).NumElements();
    if (whole.NumElements() > 0 && (all_needed || !bars_)) return ctx->set_output(0, whole);
    cpu::ListedDenseArgs args{};
    Totals totals;
    OP_REQUIRES_OK(ctx, Prepare(ctx, &totals, &args));
    args.unlisted = bars_ ? -INFINITY : 0;
    if (whole.NumElements() == 0) return cpu::ListedDense(CpuWorkers(ctx), args);
    OP_REQUIRES_OK(ctx, CheckShape("whole", whole, {args.rows, 1, args.width}));
    cpu::KeepListed(Data<float>(whole), args);
  }

 private:
  absl::Status Prepare(tf::OpKernelContext* ctx, Totals* totals, cpu::ListedDenseArgs* args) {
    const tf::Tensor &x = ctx->input(0), &outputs = ctx->input(4), &columns = ctx->input(5),
                     &splits = ctx->input(6), &lists = ctx->input(7);
    TF_RETURN_IF_ERROR(ReadTable(ctx, totals, &args->table));
    const int64_t rows = x.dim_size(0), width = outputs.NumElements();
    TF_RETURN_IF_ERROR(CheckShape("lists", lists, {rows, 1}));
    args->rows = rows, args->width = width, args->input = Data<float>(x);
    TF_RETURN_IF_ERROR(ReadIndices("outputs", outputs, args->table.outputs, &args->outputs));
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

// A step's log-probabilities, [rows, outputs], with -inf for unlikely tokens. Those that are kept
// include the `ranked` best of each row, and the tokens that its sentence has in any of `wanted`.
// Each of those is [sentences, ...], and a number that is no token pads it.
REGISTER_OP("KerasnmtSift")
    .Input("x: float")
    .Input("codes: int8")
    .Input("scales: float")
    .Input("bias: float")
    .Input("sentences: int32")
    .Input("ranked: int32")
    .Input("wanted: N * int64")
    .Attr("N: int >= 0")
    .Output("log_probs: float")
    .SetShapeFn([](InferenceContext* c) {
      TF_RETURN_IF_ERROR(CheckRanks(c, {3, 2, 1, 1, 2, 0}));
      c->set_output(0, c->Matrix(c->Dim(c->input(0), 0), c->Dim(c->input(1), 0)));
      return absl::OkStatus();
    });

class SiftOp : public OutputKernel {
 public:
  using OutputKernel::OutputKernel;

  void Compute(tf::OpKernelContext* ctx) override {
    cpu::SiftArgs args{};
    Totals totals;
    OP_REQUIRES_OK(ctx, ReadTable(ctx, &totals, &args.table));
    OP_REQUIRES_OK(ctx, Prepare(ctx, &args));
    const cpu::Workers workers = CpuWorkers(ctx);
    const auto sketch = sketch_.Of(ctx->input(1), ctx->input(2), 0,
                                   [&] { return cpu::Sketch(workers, args.table); });
    cpu::Sift(workers, *sketch, args);
  }

 private:
  static absl::Status Prepare(tf::OpKernelContext* ctx, cpu::SiftArgs* args) {
    const tf::Tensor &x = ctx->input(0), &sentences = ctx->input(4), &ranked = ctx->input(5);
    if (args->table.inputs > cpu::kMostSketchInputs || args->table.outputs == 0) {
      return Invalid("the kernel must have outputs, and at most ", cpu::kMostSketchInputs,
                     " inputs");
    }
    args->rows = x.dim_size(0), args->input = Data<float>(x);
    TF_RETURN_IF_ERROR(CheckShape("sentences", sentences, {args->rows, 1}));
    TF_RETURN_IF_ERROR(CheckShape("ranked", ranked, {}));
    args->ranked = *Data<int32_t>(ranked);
    if (args->ranked < 1) return Invalid("ranked must be at least 1");
    args->wanted.resize(args->rows);
    for (int i = 6; i < ctx->num_inputs(); ++i) {
      TF_RETURN_IF_ERROR(AddWanted(ctx->input(i), sentences, args));
    }
    return AllocateOutput(ctx, 0, {args->rows, args->table.outputs}, &args->log_probs);
  }

  static absl::Status AddWanted(const tf::Tensor& tokens, const tf::Tensor& sentences,
                                cpu::SiftArgs* args) {
    const int64_t count = tokens.dims() ? tokens.dim_size(0) : 0;
    const int32_t* owners;
    TF_RETURN_IF_ERROR(ReadIndices("sentences", sentences, count, &owners));
    for (int64_t row = 0; row < args->rows; ++row) {
      const int64_t size = tokens.NumElements() / count;
      for (const int64_t token : absl::MakeSpan(Data<int64_t>(tokens) + owners[row] * size, size)) {
        if (token >= 0 && token < args->table.outputs) args->wanted[row].push_back(token);
      }
    }
    return absl::OkStatus();
  }

  Derived<cpu::Sketch> sketch_;
};

REGISTER_CPU_KERNEL("KerasnmtSift", SiftOp);

}  // namespace
}  // namespace kerasnmt
