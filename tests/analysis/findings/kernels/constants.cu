// Constants in loops. A kernel whose name starts with `silent` is a near miss.

__constant__ double COEFFICIENTS[40];

namespace tuning {
__constant__ float GAIN;
}

// More coefficients than the uniform registers hold.
extern "C" __global__ void long_polynomial(double *x, int n) {
  double value = x[threadIdx.x];
#pragma unroll 1
  for (int i = 0; i < n; ++i) {
    double sum = 0;
    for (int k = 0; k < 40; ++k) sum = sum * value + COEFFICIENTS[k];
    value = sum;
  }
  x[threadIdx.x] = value;
}

// ptxas sinks the load into each copy of the branch that needs it.
extern "C" __global__ void under_a_branch(float *x, int n) {
  for (int i = 0; i < n; ++i) {
    if (x[i * 32 + threadIdx.x] > 0) x[i] = tuning::GAIN * x[i + 3] + 1;
    __syncthreads();
  }
}

// The PTX loads the coefficients on every pass, and ptxas takes the loads out of the loop.
extern "C" __global__ void silent_hoisted(double *x, int n) {
  double value = x[threadIdx.x];
#pragma unroll 1
  for (int i = 0; i < n; ++i) {
    double c0, c1;
    asm volatile("ld.const.f64 %0, [COEFFICIENTS];" : "=d"(c0));
    asm volatile("ld.const.f64 %0, [COEFFICIENTS+8];" : "=d"(c1));
    value = value * c0 + c1;
  }
  x[threadIdx.x] = value + COEFFICIENTS[2];
}

extern "C" __global__ void silent_table(const int *which, double *x, int n) {
  double sum = 0;
  for (int i = 0; i < n; ++i) sum += COEFFICIENTS[which[i] & 7];
  x[threadIdx.x] = sum;
}

extern "C" __global__ void silent_parameters(float *y, const float *x, float a, int n) {
  for (int i = threadIdx.x; i < n; i += blockDim.x) y[i] += a * x[i];
}
