// Kernels that need many registers. One whose name starts with `silent` is a near miss.

#include <cstdio>

#include "work.cuh"

extern "C" __global__ void large(float *data, int steps) { churn<150>(data, steps); }
extern "C" __global__ void just_over(float *data, int steps) { churn<126>(data, steps); }
extern "C" __global__ void silent_mid_step(double *data, int steps) { churn<50>(data, steps); }
extern "C" __global__ void beyond_255(double *data, int steps) { churn<140>(data, steps); }

extern "C" __global__ void __maxnreg__(32) capped(float *data, int steps) {
  churn<45>(data, steps);
}

extern "C" __global__ void __launch_bounds__(256, 4) bounded(float *data, int steps) {
  churn<70>(data, steps);
}

// 40 KB of shared memory let in five blocks at most, whatever the bounds ask for.
extern "C" __global__ void __launch_bounds__(128, 12) held_by_shared(float *data, int steps) {
  __shared__ float tile[10000];
  tile[threadIdx.x] = data[0];
  __syncthreads();
  data[1] = tile[steps];
  churn<60>(data, steps);
}

extern "C" __global__ void __launch_bounds__(256, 4) dynamic_shared(float *data, int steps) {
  extern __shared__ float sized_at_launch[];
  sized_at_launch[threadIdx.x] = data[0];
  __syncthreads();
  data[1] = sized_at_launch[steps];
  churn<70>(data, steps);
}

extern "C" __global__ void __launch_bounds__(256, 4) printing(float *data, int steps) {
  printf("%d\n", steps);
  churn<70>(data, steps);
}

extern "C" __global__ void __launch_bounds__(1024, 8) too_many_blocks(float *data, int steps) {
  churn<45>(data, steps);
}
