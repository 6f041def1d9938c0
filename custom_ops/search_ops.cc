// The two ops of a beam step. Exports name these ops, so their signatures may only gain attributes
// that have defaults.
#include <algorithm>
#include <memory>
#include <vector>

#include "custom_ops/beam_step.h"
#include "custom_ops/cpu/top_candidates.h"
#include "custom_ops/op_support.h"

namespace kerasnmt {
namespace {

// Bounds the scratch memory that an attribute can ask for.
constexpr int64_t kMaxCandidates = 4096;

absl::Status ReadCount(tf::OpKernelConstruction* ctx, const char* name, int64_t* count) {
  TF_RETURN_IF_ERROR(ctx->GetAttr(name, count));
  if (*count <= kMaxCandidates) return absl::OkStatus();
  return Invalid(name, " must be at most ", kMaxCandidates, ", got ", *count);
}

REGISTER_OP("KerasnmtTopCandidates")
    .Input("logits: float")
    .Input("beam_log_probs: float")
    .Input("bias: float")
    .Input("banned: int64")
    .Attr("k: int >= 1")
    .Attr("normalize: bool = true")
    .Output("log_probs: float")
    .Output("tokens: int64")
    .Output("rows: int64")
    .Output("normalizers: float")
    .SetShapeFn([](InferenceContext* c) {
      TF_RETURN_IF_ERROR(CheckRanks(c, {2, 2, 1, 2}));
      int64_t k;
      TF_RETURN_IF_ERROR(c->GetAttr("k", &k));
      const DimensionHandle sentences = c->Dim(c->input(1), 0);
      DimensionHandle rows;
      TF_RETURN_IF_ERROR(c->Multiply(sentences, c->Dim(c->input(1), 1), &rows));
      TF_RETURN_IF_ERROR(c->Merge(c->Dim(c->input(0), 0), rows, &rows));
      for (int i = 0; i < 3; ++i) c->set_output(i, c->Matrix(sentences, k));
      c->set_output(3, c->Vector(rows));
      return absl::OkStatus();
    });

class TopCandidatesOp : public tf::OpKernel {
 public:
  explicit TopCandidatesOp(tf::OpKernelConstruction* ctx) : OpKernel(ctx) {
    OP_REQUIRES_OK(ctx, ReadCount(ctx, "k", &k_));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("normalize", &normalize_));
  }

  void Compute(tf::OpKernelContext* ctx) override {
    TopCandidatesArgs args;
    OP_REQUIRES_OK(ctx, ReadInputs(ctx, &args));
    OP_REQUIRES_OK(ctx, AllocateOutputs(ctx, &args));
    OP_REQUIRES(ctx, cpu::TopCandidates(CpuWorkers(ctx), args),
                Invalid("the logits contain NaN or +inf"));
  }

 private:
  absl::Status ReadInputs(tf::OpKernelContext* ctx, TopCandidatesArgs* args) const {
    const tf::Tensor &logits = ctx->input(0), &beams = ctx->input(1), &bias = ctx->input(2),
                     &banned = ctx->input(3);
    TF_RETURN_IF_ERROR(CheckShape("beam_log_probs", beams, {kAnySize, kAnySize}));
    const int64_t rows = beams.NumElements();
    TF_RETURN_IF_ERROR(CheckShape("logits", logits, {rows, kAnySize}));
    args->sentences = beams.dim_size(0);
    args->beam = beams.dim_size(1);
    args->vocab = logits.dim_size(1);
    if (args->beam == 0 || args->vocab == 0) {
      return Invalid("the beam and the vocabulary must not be empty");
    }
    const bool biased = bias.NumElements() > 0;
    TF_RETURN_IF_ERROR(CheckShape("bias", bias, {biased ? args->vocab : 0}));
    args->banned_rows = banned.dims() == 2 && banned.dim_size(0) == 1 ? 1 : rows;
    TF_RETURN_IF_ERROR(CheckShape("banned", banned, {args->banned_rows, kAnySize}));
    args->banned_width = banned.dim_size(1);
    args->k = k_;
    args->normalize = normalize_;
    args->logits = Data<float>(logits);
    args->beam_log_probs = Data<float>(beams);
    args->bias = biased ? Data<float>(bias) : nullptr;
    args->banned = Data<int64_t>(banned);
    return absl::OkStatus();
  }

  static absl::Status AllocateOutputs(tf::OpKernelContext* ctx, TopCandidatesArgs* args) {
    TF_RETURN_IF_ERROR(AllocateOutput(ctx, 0, {args->sentences, args->k}, &args->log_probs));
    TF_RETURN_IF_ERROR(AllocateOutput(ctx, 1, {args->sentences, args->k}, &args->tokens));
    TF_RETURN_IF_ERROR(AllocateOutput(ctx, 2, {args->sentences, args->k}, &args->rows));
    return AllocateOutput(ctx, 3, {args->sentences * args->beam}, &args->normalizers);
  }

  int64_t k_;
  bool normalize_;
};

REGISTER_KERNEL_BUILDER(Name("KerasnmtTopCandidates").Device(tf::DEVICE_CPU), TopCandidatesOp);

REGISTER_OP("KerasnmtAdvanceBeams")
    .Input("log_probs: float")
    .Input("scores: float")
    .Input("bounds: float")
    .Input("ends: bool")
    .Input("at_limit: bool")
    .Input("origins: int64")
    .Input("first_node: int32")
    .Input("result_scores: float")
    .Input("result_nodes: int64")
    .Input("result_finished: bool")
    .Attr("beam: int >= 1")
    .Output("new_result_scores: float")
    .Output("new_result_nodes: int64")
    .Output("new_result_finished: bool")
    .Output("kept: int64")
    .Output("chosen: int64")
    .Output("live_log_probs: float")
    .SetShapeFn([](InferenceContext* c) {
      TF_RETURN_IF_ERROR(CheckRanks(c, {2, 2, 2, 2, 1, 1, 0, 2, 2, 2}));
      ShapeHandle candidates = c->input(0), results = c->input(7);
      for (int i : {1, 2, 3}) TF_RETURN_IF_ERROR(c->Merge(candidates, c->input(i), &candidates));
      for (int i : {8, 9}) TF_RETURN_IF_ERROR(c->Merge(results, c->input(i), &results));
      int64_t beam;
      TF_RETURN_IF_ERROR(c->GetAttr("beam", &beam));
      const DimensionHandle kept = c->UnknownDim();
      for (int i : {0, 1, 2}) c->set_output(i, results);
      c->set_output(3, c->Vector(kept));
      for (int i : {4, 5}) c->set_output(i, c->Matrix(kept, beam));
      return absl::OkStatus();
    });

class AdvanceBeamsOp : public tf::OpKernel {
 public:
  explicit AdvanceBeamsOp(tf::OpKernelConstruction* ctx) : OpKernel(ctx) {
    OP_REQUIRES_OK(ctx, ReadCount(ctx, "beam", &beam_));
  }

  void Compute(tf::OpKernelContext* ctx) override {
    AdvanceBeamsArgs args;
    OP_REQUIRES_OK(ctx, CheckInputs(ctx));
    ReadInputs(ctx, &args);
    OP_REQUIRES_OK(ctx, CopyResult(ctx, 0, &args.result_scores));
    OP_REQUIRES_OK(ctx, CopyResult(ctx, 1, &args.result_nodes));
    OP_REQUIRES_OK(ctx, CopyResult(ctx, 2, &args.result_finished));
    std::vector<int64_t> chosen(args.sentences * beam_);
    std::vector<float> live_log_probs(args.sentences * beam_);
    const auto goes_on = std::make_unique<bool[]>(args.sentences);
    args.chosen = chosen.data();
    args.live_log_probs = live_log_probs.data();
    args.goes_on = goes_on.get();
    for (int64_t i = 0; i < args.sentences; ++i) AdvanceSentence(args, i);
    OP_REQUIRES_OK(ctx, WriteSurvivors(ctx, args));
  }

 private:
  static absl::Status CheckInputs(tf::OpKernelContext* ctx) {
    TF_RETURN_IF_ERROR(CheckShape("log_probs", ctx->input(0), {kAnySize, kAnySize}));
    TF_RETURN_IF_ERROR(CheckShape("result_scores", ctx->input(7), {kAnySize, kAnySize}));
    const int64_t sentences = ctx->input(0).dim_size(0), k = ctx->input(0).dim_size(1);
    const int64_t batch = ctx->input(7).dim_size(0), n_best = ctx->input(7).dim_size(1);
    if (k == 0 || n_best == 0) return Invalid("there must be a candidate and a result slot");
    TF_RETURN_IF_ERROR(CheckShape("scores", ctx->input(1), {sentences, k}));
    TF_RETURN_IF_ERROR(CheckShape("bounds", ctx->input(2), {sentences, k}));
    TF_RETURN_IF_ERROR(CheckShape("ends", ctx->input(3), {sentences, k}));
    TF_RETURN_IF_ERROR(CheckShape("at_limit", ctx->input(4), {sentences}));
    TF_RETURN_IF_ERROR(CheckShape("origins", ctx->input(5), {sentences}));
    TF_RETURN_IF_ERROR(CheckShape("first_node", ctx->input(6), {}));
    TF_RETURN_IF_ERROR(CheckShape("result_nodes", ctx->input(8), {batch, n_best}));
    TF_RETURN_IF_ERROR(CheckShape("result_finished", ctx->input(9), {batch, n_best}));
    for (int64_t origin : absl::MakeSpan(Data<int64_t>(ctx->input(5)), sentences)) {
      if (origin < 0 || origin >= batch) {
        return Invalid("origins must be in [0, ", batch, "), got ", origin);
      }
    }
    return absl::OkStatus();
  }

  void ReadInputs(tf::OpKernelContext* ctx, AdvanceBeamsArgs* args) const {
    args->sentences = ctx->input(0).dim_size(0);
    args->k = ctx->input(0).dim_size(1);
    args->beam = beam_;
    args->n_best = ctx->input(7).dim_size(1);
    args->log_probs = Data<float>(ctx->input(0));
    args->scores = Data<float>(ctx->input(1));
    args->bounds = Data<float>(ctx->input(2));
    args->ends = Data<bool>(ctx->input(3));
    args->at_limit = Data<bool>(ctx->input(4));
    args->origins = Data<int64_t>(ctx->input(5));
    args->first_node = *Data<int32_t>(ctx->input(6));
  }

  template <typename T>
  static absl::Status CopyResult(tf::OpKernelContext* ctx, int field, T** data) {
    const tf::Tensor& before = ctx->input(7 + field);
    TF_RETURN_IF_ERROR(AllocateOutput(ctx, field, before.shape().dim_sizes(), data));
    std::copy_n(Data<T>(before), before.NumElements(), *data);
    return absl::OkStatus();
  }

  static absl::Status WriteSurvivors(tf::OpKernelContext* ctx, const AdvanceBeamsArgs& args) {
    const int64_t count = std::count(args.goes_on, args.goes_on + args.sentences, true);
    int64_t *kept, *chosen;
    float* log_probs;
    TF_RETURN_IF_ERROR(AllocateOutput(ctx, 3, {count}, &kept));
    TF_RETURN_IF_ERROR(AllocateOutput(ctx, 4, {count, args.beam}, &chosen));
    TF_RETURN_IF_ERROR(AllocateOutput(ctx, 5, {count, args.beam}, &log_probs));
    for (int64_t i = 0; i < args.sentences; ++i) {
      if (!args.goes_on[i]) continue;
      *kept++ = i;
      chosen = std::copy_n(args.chosen + i * args.beam, args.beam, chosen);
      log_probs = std::copy_n(args.live_log_probs + i * args.beam, args.beam, log_probs);
    }
    return absl::OkStatus();
  }

  int64_t beam_;
};

REGISTER_KERNEL_BUILDER(Name("KerasnmtAdvanceBeams").Device(tf::DEVICE_CPU), AdvanceBeamsOp);

}  // namespace
}  // namespace kerasnmt
