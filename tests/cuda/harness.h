// Device memory, random inputs and comparisons for the standalone check.
#ifndef KERASNMT_TESTS_CUDA_HARNESS_H_
#define KERASNMT_TESTS_CUDA_HARNESS_H_

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>
#include <vector>

#include "custom_ops/cuda/floats.h"
#include "custom_ops/cuda/runtime.h"

namespace kerasnmt::check {

inline void Require(const gpu::Failure& failure) {
  if (!failure) return;
  std::fprintf(stderr, "CUDA failed: %s\n", failure->c_str());
  std::exit(2);
}

// Each array is its own allocation, so that compute-sanitizer sees any access past its end.
template <typename T>
class DeviceArray {
 public:
  explicit DeviceArray(int64_t size) : size_(size) {
    if (size) Require(gpu::Check(cudaMalloc(reinterpret_cast<void**>(&data_), size * sizeof(T))));
  }
  explicit DeviceArray(const std::vector<T>& values) : DeviceArray(values.size()) {
    if (!size_) return;
    Require(
        gpu::Check(cudaMemcpy(data_, values.data(), size_ * sizeof(T), cudaMemcpyHostToDevice)));
  }
  DeviceArray(DeviceArray&& other) noexcept : size_(other.size_), data_(other.data_) {
    other.data_ = nullptr;
  }
  ~DeviceArray() { cudaFree(data_); }

  T* get() const { return data_; }

  std::vector<T> Read(int64_t count = -1) const {
    std::vector<T> values(count < 0 ? size_ : count);
    if (!values.empty()) Require(gpu::Download(nullptr, data_, values.size(), values.data()));
    return values;
  }

 private:
  int64_t size_;
  T* data_ = nullptr;
};

// std::vector<bool> has no array of bools.
struct Flag {
  bool value;
  bool operator==(Flag other) const { return value == other.value; }
};
inline bool* Bools(Flag* flags) { return reinterpret_cast<bool*>(flags); }

inline std::mt19937 chance(0);

inline int64_t Below(int64_t limit) { return chance() % limit; }

inline std::vector<float> Normal(int64_t count, float spread = 1) {
  std::normal_distribution<float> normal(0, spread);
  std::vector<float> values(count);
  for (float& value : values) value = normal(chance);
  return values;
}

inline std::vector<Flag> Flags(int64_t count, int percent) {
  std::vector<Flag> flags(count);
  for (Flag& flag : flags) flag.value = Below(100) < percent;
  return flags;
}

// Also rounds `values` to what T holds.
template <typename T>
std::vector<T> Narrow(std::vector<float>& values) {
  std::vector<T> narrow(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    gpu::Store(values[i], &narrow[i]);
    values[i] = gpu::Widen(narrow[i]);
  }
  return narrow;
}

template <typename T>
bool Close(const std::vector<T>& found, const std::vector<float>& wanted, float tolerance) {
  if (found.size() != wanted.size()) return false;
  for (size_t i = 0; i < found.size(); ++i) {
    const float value = gpu::Widen(found[i]);
    if (value != wanted[i] && !(std::fabs(value - wanted[i]) <= tolerance)) return false;
  }
  return true;
}

inline int checks = 0, failures = 0;

inline void Expect(bool holds, const std::string& what) {
  ++checks;
  if (holds) return;
  ++failures;
  std::printf("FAILED: %s\n", what.c_str());
}

void CheckTopCandidates(bool quick);
void CheckAdvanceBeams();
void CheckAttention();
void TimeKernels();

}  // namespace kerasnmt::check

#endif  // KERASNMT_TESTS_CUDA_HARNESS_H_
