// Marks a function that both g++ and nvcc compile.
#ifndef KERASNMT_CUSTOM_OPS_HOST_DEVICE_H_
#define KERASNMT_CUSTOM_OPS_HOST_DEVICE_H_

#ifdef __CUDACC__
#define HOST_DEVICE __host__ __device__
#else
#define HOST_DEVICE
#endif

#endif  // KERASNMT_CUSTOM_OPS_HOST_DEVICE_H_
