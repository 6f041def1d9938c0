#include "custom_ops/cpu/gemm.h"

#include <array>
#include <map>
#include <mutex>
#include <optional>
#include <string_view>
#include <tuple>

#include "custom_ops/cpu/buffer.h"
#include "custom_ops/cpu/portable_gemm.h"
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

}  // namespace

bool CpuMultipliesBfloat16() {
  const int needed = dnnl_cpu_isa_avx512_core_bf16;
  return (dnnl_get_effective_cpu_isa() & needed) == needed;
}

std::string GemmLibrary() {
  const dnnl_version_t* version = dnnl_version();
  return "oneDNN " + std::to_string(version->major) + "." + std::to_string(version->minor) + "." +
         std::to_string(version->patch) + ", " + dnnl_cpu_isa2str(dnnl_get_effective_cpu_isa());
}

struct Gemm::State {
  dnnl::matmul::primitive_desc Plan(int64_t rows, const Layout& weights) const {
    const bool integers = precision == Precision::kInt8;
    const Layout input({rows, depth}, integers ? Type::u8 : weights.get_data_type(), Tag::ab);
    const Layout output({rows, width}, integers ? Type::s32 : Type::f32, Tag::ab);
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    return {Engine(), input, weights, output, attributes};
  }

  Precision precision;
  int64_t depth, width;
  Layout packed;
  std::optional<PortableGemm> portable;  // Replaces oneDNN if set.
  std::array<Compiled, kMaxRows / kRowStep + 1> compiled;
};

const Gemm& Gemm::For(Precision precision, int64_t depth, int64_t width) {
  static std::mutex mutex;
  static auto* known = new std::map<std::tuple<Precision, int64_t, int64_t>, Gemm>;
  const std::lock_guard lock(mutex);
  return known->try_emplace({precision, depth, width}, precision, depth, width).first->second;
}

Gemm::Gemm(Precision precision, int64_t depth, int64_t width) : state_(new State) {
  state_->precision = precision;
  state_->depth = depth;
  state_->width = width;
  const Type type = precision == Precision::kInt8       ? Type::s8
                    : precision == Precision::kBfloat16 ? Type::bf16
                                                        : Type::f32;
  const PlanForOneThread one_thread;
  const auto plan = state_->Plan(kMaxRows, Layout({depth, width}, type, Tag::any));
  state_->packed = plan.weights_desc();
  const bool reference = std::string_view(plan.impl_info_str()).substr(0, 3) == "ref";
  if (reference && precision != Precision::kBfloat16) {
    static_assert(kRowStep % PortableGemm::kRowStep == 0);
    state_->portable = {precision == Precision::kInt8, depth * ElementBytes(precision), width};
  }
}

Gemm::~Gemm() = default;

int64_t Gemm::packed_bytes() const {
  return state_->portable ? state_->portable->packed_bytes() : state_->packed.get_size();
}

void Gemm::Pack(const std::byte* weights, std::byte* packed) const {
  if (state_->portable) return state_->portable->Pack(weights, packed);
  const PlanForOneThread one_thread;
  const Layout plain({state_->depth, state_->width}, state_->packed.get_data_type(), Tag::ba);
  dnnl::memory from(plain, Engine(), const_cast<std::byte*>(weights));
  dnnl::memory to(state_->packed, Engine(), packed);
  dnnl::reorder(from, to).execute(CallingThread(), from, to);
}

void Gemm::Compile(int64_t rows) const {
  if (state_->portable) return;
  Compiled& compiled = state_->compiled.at(rows / kRowStep);
  std::call_once(compiled.once, [&] {
    const PlanForOneThread one_thread;
    const auto plan = state_->Plan(rows, state_->packed);
    compiled.input = plan.src_desc();
    compiled.output = plan.dst_desc();
    compiled.scratch = plan.scratchpad_desc();
    compiled.matmul = dnnl::matmul(plan);
  });
}

bool Gemm::Multiply(int64_t rows, const std::byte* input, const std::byte* packed,
                    void* output) const try {
  if (state_->portable) {
    state_->portable->Multiply(rows, input, packed, output);
    return true;
  }
  const Compiled& compiled = state_->compiled[rows / kRowStep];
  // Making these anew would cost as much as a product of four rows.
  thread_local std::map<const Compiled*, std::array<dnnl::memory, 4>> operands;
  thread_local Buffer scratch;
  auto& memories = operands[&compiled];
  const int roles[] = {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST, DNNL_ARG_SCRATCHPAD};
  const Layout* layouts[] = {&compiled.input, &state_->packed, &compiled.output, &compiled.scratch};
  const void* data[] = {input, packed, output, scratch.AtLeast(compiled.scratch.get_size())};
  dnnl_exec_arg_t arguments[4];
  for (int i = 0; i < 4; ++i) {
    if (!memories[i]) memories[i] = dnnl::memory(*layouts[i], Engine(), DNNL_MEMORY_NONE);
    memories[i].set_data_handle(const_cast<void*>(data[i]));
    arguments[i] = {roles[i], memories[i].get()};
  }
  const PlanForOneThread one_thread;
  return dnnl_primitive_execute(compiled.matmul.get(), CallingThread().get(), 4, arguments) ==
         dnnl_success;
} catch (const std::exception&) {
  return false;
}

}  // namespace kerasnmt::cpu
