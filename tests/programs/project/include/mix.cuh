#pragma once

// Needs well over 64 registers, so that every cap in the tests changes its machine code.
template <class Real>
__device__ __forceinline__ void mix(Real* x, int rounds) {
  constexpr int kValues = 320 / sizeof(Real);
  Real values[kValues];
#pragma unroll
  for (int i = 0; i < kValues; ++i) values[i] = x[i * 1024 + threadIdx.x];
#pragma unroll 1
  for (int round = 0; round < rounds; ++round)
#pragma unroll
    for (int i = 0; i < kValues; ++i) values[i] += values[(i + 7) % kValues];
#pragma unroll
  for (int i = 0; i < kValues; ++i) x[i * 1024 + threadIdx.x] = values[i];
}

namespace physics {
template <class Real>
__global__ void generic(Real* x, int rounds) {
  mix(x, rounds);
}
}  // namespace physics
