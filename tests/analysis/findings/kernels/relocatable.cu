// For -rdc=true. A kernel whose name starts with `silent` is a near miss.

#include "work.cuh"

namespace physics {
extern __device__ float elsewhere(float x);
extern __device__ void fill(float *values);
}

__device__ __noinline__ void hungry(float *data, int steps) { churn<80>(data, steps); }

extern "C" __global__ void calls_out(float *x) { x[threadIdx.x] = physics::elsewhere(x[0]); }

extern "C" __global__ void calls_hungry(float *x, int steps) { hungry(x, steps); }

extern "C" __global__ void lends_array(float *x) {
  float scratch[6];
  physics::fill(scratch);
  x[threadIdx.x] = scratch[0] + scratch[5];
}

extern "C" __global__ void silent_leaf(float *x) { x[threadIdx.x] *= 2; }
