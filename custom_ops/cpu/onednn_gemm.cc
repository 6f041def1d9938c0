#include "custom_ops/cpu/onednn_gemm.h"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <string_view>
#include <tuple>

#include "custom_ops/cpu/buffer.h"
#include "oneapi/dnnl/dnnl.hpp"
#include "oneapi/dnnl/dnnl_debug.h"
#include "oneapi/dnnl/dnnl_threadpool.h"

namespace kerasnmt::cpu {
namespace {

using Layout = dnnl::memory::desc;
using Tag = dnnl::memory::format_tag;
using Type = dnnl::memory::data_type;

const dnnl::engine& Engine() {
  static const auto* engine = new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return *engine;
}

// A stream that was given no thread pool runs on the calling thread.
dnnl::stream& CallingThread() {
  thread_local dnnl::stream stream(Engine());
  return stream;
}

// oneDNN plans for as many threads as this per-thread setting says, and TensorFlow also uses it.
class PlanForOneThread {
 public:
  PlanForOneThread() {
    dnnl_threadpool_interop_get_max_concurrency(&before_);
    dnnl_threadpool_interop_set_max_concurrency(1);
  }
  ~PlanForOneThread() { dnnl_threadpool_interop_set_max_concurrency(before_); }

 private:
  int before_ = 1;
};

struct Compiled {
  std::once_flag once;
  dnnl::matmul matmul;
  Layout input, output, scratch;
};

// oneDNN compiles code for each width and row count, so there are few of them.
constexpr int64_t kRowStep = Gemm::kSpareRows, kWidthStep = 64, kMaxWidth = 256;

class Products final : public Gemm {
 public:
  Products(Precision precision, int64_t depth, int64_t width)
      : integers_(precision == Precision::kInt8),
        depth_(depth),
        width_(width),
        row_bytes_(depth * ElementBytes(precision)) {
    const Type type = integers_                           ? Type::s8
                      : precision == Precision::kBfloat16 ? Type::bf16
                                                          : Type::f32;
    const PlanForOneThread one_thread;
    const auto plan = Plan(kMaxRows, Layout({depth, width}, type, Tag::any));
    packed_ = plan.weights_desc();
    is_reference_ = std::string_view(plan.impl_info_str()).substr(0, 3) == "ref";
  }

  bool is_reference() const { return is_reference_; }
  int64_t width() const override { return width_; }
  int64_t row_bytes() const override { return row_bytes_; }
  int64_t packed_bytes() const override { return packed_.get_size(); }

  void Pack(const std::byte* weights, std::byte* packed) const override {
    const PlanForOneThread one_thread;
    const Layout plain({depth_, width_}, packed_.get_data_type(), Tag::ba);
    dnnl::memory from(plain, Engine(), const_cast<std::byte*>(weights));
    dnnl::memory to(packed_, Engine(), packed);
    dnnl::reorder(from, to).execute(CallingThread(), from, to);
  }

  void Multiply(const std::byte* input, const std::byte* packed,
                const FinishArgs& finish) const override {
    const PlanForOneThread one_thread;
    const Compiled& compiled = CompiledFor((finish.rows + kRowStep - 1) / kRowStep);
    // Making these anew would cost as much as a product of four rows.
    thread_local std::map<const Compiled*, std::array<dnnl::memory, 4>> operands;
    thread_local Buffer scratch, products;
    FinishArgs whole = finish;
    whole.products = products.AtLeast(kMaxRows * kMaxWidth * sizeof(float));
    whole.products_stride = width_;
    auto& memories = operands[&compiled];
    const int roles[] = {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST, DNNL_ARG_SCRATCHPAD};
    const Layout* layouts[] = {&compiled.input, &packed_, &compiled.output, &compiled.scratch};
    const void* data[] = {input, packed, whole.products,
                          scratch.AtLeast(compiled.scratch.get_size())};
    dnnl_exec_arg_t arguments[4];
    for (int i = 0; i < 4; ++i) {
      if (!memories[i]) memories[i] = dnnl::memory(*layouts[i], Engine(), DNNL_MEMORY_NONE);
      memories[i].set_data_handle(const_cast<void*>(data[i]));
      arguments[i] = {roles[i], memories[i].get()};
    }
    dnnl::error::wrap_c_api(
        dnnl_primitive_execute(compiled.matmul.get(), CallingThread().get(), 4, arguments),
        "oneDNN could not run a matrix product");
    FinishTile(whole);
  }

 private:
  dnnl::matmul::primitive_desc Plan(int64_t rows, const Layout& weights) const {
    const Layout input({rows, depth_}, integers_ ? Type::u8 : weights.get_data_type(), Tag::ab);
    const Layout output({rows, width_}, integers_ ? Type::s32 : Type::f32, Tag::ab);
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    return {Engine(), input, weights, output, attributes};
  }

  const Compiled& CompiledFor(int64_t row_steps) const {
    Compiled& compiled = compiled_.at(row_steps);
    std::call_once(compiled.once, [&] {
      const auto plan = Plan(row_steps * kRowStep, packed_);
      compiled.input = plan.src_desc();
      compiled.output = plan.dst_desc();
      compiled.scratch = plan.scratchpad_desc();
      compiled.matmul = dnnl::matmul(plan);
    });
    return compiled;
  }

  bool integers_, is_reference_;
  int64_t depth_, width_, row_bytes_;
  Layout packed_;
  mutable std::array<Compiled, kMaxRows / kRowStep + 1> compiled_;
};

bool CpuHas(int isa) { return (dnnl_get_effective_cpu_isa() & isa) == isa; }

}  // namespace

bool CpuMultipliesBfloat16() { return CpuHas(dnnl_cpu_isa_avx512_core_bf16); }

bool CpuHasVnni() {
  return CpuHas(dnnl_cpu_isa_avx512_core_vnni) || CpuHas(dnnl_cpu_isa_avx2_vnni);
}

bool CpuHasAmx() { return CpuHas(dnnl_cpu_isa_avx512_core_amx); }

std::string GemmLibrary() {
  const dnnl_version_t* version = dnnl_version();
  return "oneDNN " + std::to_string(version->major) + "." + std::to_string(version->minor) + "." +
         std::to_string(version->patch) + ", " + dnnl_cpu_isa2str(dnnl_get_effective_cpu_isa());
}

const Gemm* OneDnnGemm(Precision precision, int64_t depth, int64_t outputs) {
  const int64_t width = std::min(kMaxWidth, (outputs / kWidthStep + 1) * kWidthStep);
  static std::mutex mutex;
  static auto* known = new std::map<std::tuple<Precision, int64_t, int64_t>, Products>;
  const std::lock_guard lock(mutex);
  const Products& products =
      known->try_emplace({precision, depth, width}, precision, depth, width).first->second;
  return products.is_reference() ? nullptr : &products;
}

}  // namespace kerasnmt::cpu
