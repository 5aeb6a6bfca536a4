// Code behind a test. A kernel whose name starts with `silent` is a near miss.

#include <cassert>
#include <cstdio>

#include "work.cuh"

extern "C" __global__ void debug_print(const float *in, float *out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float x = in[i] * 2;
  if (x < 0) printf("%d: %f from %f\n", i, x, in[i + n]);
  out[i] = x;
}

extern "C" __global__ void silent_no_print(const float *in, float *out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = in[i] * 2;
}

extern "C" __global__ void flag(float *data, int steps, bool refine) {
  if (refine) churn<70>(data, steps);
  data[threadIdx.x] += 1;
}

__device__ bool verbose;

extern "C" __global__ void traces(double *x, int n) {
  double value = x[threadIdx.x];
  for (int i = 0; i < n; ++i) {
    value = value * value + 1;
    if (verbose && threadIdx.x == 0) printf("%d: %f\n", i, log(value));
  }
  x[threadIdx.x] = value;
}

extern "C" __global__ void optional_passes(float *data, int passes) {
  if (passes > 0) churn<70>(data, passes);
  data[threadIdx.x] += 1;
}

struct Options {
  int steps, features;
};

template <typename T> __global__ void bit_of_a_member(T *data, Options options) {
  data[threadIdx.x] *= 3;
  if ((options.features & 4) && threadIdx.x < 100) churn<40>(data, options.steps);
}
template __global__ void bit_of_a_member(double *, Options);

extern "C" __global__ void null_pointer(float *data, float *extra, int steps) {
  if (extra == nullptr) data[threadIdx.x] = 0;
  else churn<90>(extra, steps);
}

extern "C" __global__ void silent_bounds_check(float *data, int steps, int n) {
  data[threadIdx.x] += 1;
  if (threadIdx.x < n) churn<70>(data, steps);
}

extern "C" __global__ void silent_loop_guard(float *data, int steps, unsigned rounds) {
  for (unsigned round = 0; round < rounds; ++round) churn<70>(data + round, steps);
  data[threadIdx.x] += 1;
}

extern "C" __global__ void silent_loop_bound(double *x, int n) {
  double value = x[threadIdx.x];
#pragma unroll 1
  for (int i = 0; i < n; ++i) value = exp(value) / log(value);
  x[threadIdx.x] = value;
}

extern "C" __global__ void silent_only_work(float *data, int steps, bool enabled) {
  if (!enabled) return;
  churn<70>(data, steps);
}

extern "C" __global__ void silent_cheap_option(float *data, int steps, bool clear) {
  if (clear) data[threadIdx.x] = 0;
  churn<70>(data, steps);
}

extern "C" __global__ void silent_assert(const float *in, float *out) {
  assert(in[threadIdx.x] >= 0);
  out[threadIdx.x] = in[threadIdx.x] * 2;
}
