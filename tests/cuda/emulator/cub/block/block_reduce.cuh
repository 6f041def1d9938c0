#pragma once
#include <cuda_runtime.h>

namespace cub {

// As in CUB, only thread 0 gets the result.
template <typename T, int kThreads>
struct BlockReduce {
  using TempStorage = T[kThreads];

  explicit BlockReduce(TempStorage& storage) : storage(storage) {}

  template <typename Merge>
  T Reduce(T value, Merge merge) {
    storage[threadIdx.x] = value;
    __syncthreads();
    for (int i = 1; i < kThreads && threadIdx.x == 0; ++i) value = merge(value, storage[i]);
    return value;
  }

  TempStorage& storage;
};

}  // namespace cub
