#pragma once
#include <cuda_runtime.h>

#include <numeric>

namespace cub {

template <typename T, int kThreads>
struct BlockScan {
  using TempStorage = T[kThreads];

  explicit BlockScan(TempStorage& storage) : storage(storage) {}

  void ExclusiveSum(T value, T& before, T& total) {
    storage[threadIdx.x] = value;
    __syncthreads();
    before = std::accumulate(storage, storage + threadIdx.x, T());
    total = std::accumulate(storage, storage + kThreads, T());
  }

  TempStorage& storage;
};

}  // namespace cub
