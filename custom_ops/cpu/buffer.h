#ifndef KERASNMT_CUSTOM_OPS_CPU_BUFFER_H_
#define KERASNMT_CUSTOM_OPS_CPU_BUFFER_H_

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <new>

namespace kerasnmt::cpu {

// Uninitialised memory that starts on a cache line.
class Buffer {
 public:
  // Growing discards the contents.
  std::byte* AtLeast(size_t bytes) {
    if (bytes > capacity_ || !data_) {
      capacity_ = (bytes / kLine + 1) * kLine;
      data_.reset(static_cast<std::byte*>(std::aligned_alloc(kLine, capacity_)));
      if (!data_) throw std::bad_alloc();
    }
    return data_.get();
  }

  std::byte* data() const { return data_.get(); }

 private:
  static constexpr size_t kLine = 64;
  struct Free {
    void operator()(void* data) const { std::free(data); }
  };

  std::unique_ptr<std::byte, Free> data_;
  size_t capacity_ = 0;
};

}  // namespace kerasnmt::cpu

#endif  // KERASNMT_CUSTOM_OPS_CPU_BUFFER_H_
