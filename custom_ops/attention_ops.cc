// Attention over a list of chunks, so that a decoding step appends to its cache without copying it.
#include "custom_ops/attention_ops.h"

#include "custom_ops/cpu/attention.h"

namespace kerasnmt {
namespace {

// `chunks` is a TensorList. An empty `origins` or `bias` stands for none. The chunks have the
// query's dtype unless `bfloat16_chunks`, which only the CPU kernel takes.
REGISTER_OP("KerasnmtAttend")
    .Input("query: T")
    .Input("chunks: variant")
    .Input("origins: int32")
    .Input("visible: bool")
    .Input("bias: float")
    .Attr("heads: int >= 1")
    .Attr("with_weights: bool = false")
    .Attr("bfloat16_chunks: bool = false")
    .Attr("T: {float, half, bfloat16}")
    .Output("context: T")
    .Output("weights: float")
    .SetShapeFn([](InferenceContext* c) {
      TF_RETURN_IF_ERROR(CheckRanks(c, {3, 0, 2, 3, 3}));
      bool with_weights;
      TF_RETURN_IF_ERROR(c->GetAttr("with_weights", &with_weights));
      const DimensionHandle keys = with_weights ? c->Dim(c->input(3), 2) : c->MakeDim(0);
      c->set_output(0, c->input(0));
      c->set_output(1, c->MakeShape({c->Dim(c->input(0), 0), c->Dim(c->input(0), 1), keys}));
      return absl::OkStatus();
    });

class AttendOp : public AttendBase {
 public:
  using AttendBase::AttendBase;

  void Compute(tf::OpKernelContext* ctx) override {
    halved() ? AttendOver<uint16_t>(ctx) : AttendOver<float>(ctx);
  }

 private:
  template <typename Stored>
  void AttendOver(tf::OpKernelContext* ctx) {
    AttentionArgs<float, Stored> args;
    std::vector<Chunk<Stored>> chunks;
    OP_REQUIRES_OK(ctx, Prepare(ctx, &args, &chunks));
    cpu::Attend(CpuWorkers(ctx), args);
  }
};

REGISTER_KERNEL_BUILDER(Name("KerasnmtAttend").Device(tf::DEVICE_CPU).TypeConstraint<float>("T"),
                        AttendOp);

}  // namespace
}  // namespace kerasnmt
