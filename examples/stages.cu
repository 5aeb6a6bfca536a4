// A stage that needs many registers, then a long one that needs few.
//
//   regwise fit examples/stages.cu -k two_stages --block 256 --split

__device__ __forceinline__ double moments(const double *in, int i, int n, int samples, double &spread) {
  double sums[64] = {};
#pragma unroll 1
  for (int s = 0; s < samples; ++s) {
    double x = in[s * n + i], power = x;
#pragma unroll
    for (int k = 0; k < 64; ++k) {
      sums[k] += power;
      power = fma(power, x, 0.25);
    }
  }
  double mean = 0;
  spread = 1;
#pragma unroll
  for (int k = 0; k < 64; ++k) {
    mean += sums[k];
    spread = fmax(spread, sums[k]);
  }
  return mean;
}

__device__ __forceinline__ double relax(const double *in, int i, int n, int steps, double mean, double spread) {
  double x = mean;
  for (int s = 0; s < steps; ++s) x = fma(x, 0.5, in[s * n + i] / spread);
  return x;
}

extern "C" __global__ void two_stages(double *out, const double *in, int n, int samples, int steps) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  double spread;
  double mean = moments(in, i, n, samples, spread);
  out[n + i] = spread;
  out[i] = relax(in, i, n, steps, mean, spread);
}

// Both stages are inside one loop, so no cut parts them.
extern "C" __global__ void silent_rounds(double *out, const double *in, int n, int samples, int steps) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
#pragma unroll 1
  for (; i < n; i += gridDim.x * blockDim.x) {
    double spread;
    double mean = moments(in, i, n, samples, spread);
    out[i] = relax(in, i, n, steps, mean, spread);
  }
}
