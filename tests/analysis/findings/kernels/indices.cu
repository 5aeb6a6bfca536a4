// A kernel whose name starts with `silent` is a near miss.

#include <cstdint>

template <typename T> __global__ void chase(const T *next, float *out, int hops) {
  T at[24];
  for (int k = 0; k < 24; ++k) at[k] = next[threadIdx.x * 24 + k];
#pragma unroll 1
  for (int hop = 0; hop < hops; ++hop)
    for (int k = 0; k < 24; ++k) at[k] = next[at[k]] + at[(k + 1) % 24];
  for (int k = 0; k < 24; ++k) out[at[k]] = k;
}
template __global__ void chase(const size_t *, float *, int);
template __global__ void chase(const int *, float *, int);

extern "C" __global__ void stencil(const float *in, float *out, const int *offsets, int steps) {
  size_t centre = offsets[threadIdx.x], north = offsets[threadIdx.x + 1024];
  size_t south = offsets[threadIdx.x + 2048], east = offsets[threadIdx.x + 3072];
  std::int64_t west = offsets[threadIdx.x + 4096];
  long long above = offsets[threadIdx.x + 5120];
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    out[centre] = in[north] + in[south] + in[east] + in[west] + in[above];
    centre += north, north += south, south += east, east += west, west += above, above += centre;
  }
}

extern "C" __global__ void strided(const float *in, float *out, long long n, int steps) {
  long long cursor[10];
  for (int k = 0; k < 10; ++k) cursor[k] = threadIdx.x * n * (k + 1) + k * k * n;
  float sum = 0;
#pragma unroll 1
  for (int step = 0; step < steps; ++step)
    for (int k = 0; k < 10; ++k) sum += in[cursor[k]], cursor[k] += n + k;
  out[threadIdx.x] = sum;
}

extern "C" __global__ void silent_grid_stride(const float *in, float *out, size_t n) {
  size_t stride = size_t(gridDim.x) * blockDim.x;
  for (size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x; i < n; i += stride) out[i] = in[i];
}

extern "C" __global__ void silent_wide_values(const uint64_t *in, uint64_t *out, int rounds) {
  uint64_t lanes[12];
  for (int k = 0; k < 12; ++k) lanes[k] = in[threadIdx.x * 12 + k];
#pragma unroll 1
  for (int round = 0; round < rounds; ++round)
    for (int k = 0; k < 12; ++k) lanes[k] = (lanes[k] << 7) ^ (lanes[(k + 1) % 12] * 31);
  for (int k = 0; k < 12; ++k) out[threadIdx.x * 12 + k] = lanes[k];
}
