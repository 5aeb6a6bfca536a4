// Two kernels whose launch bounds make them spill heavily, so that any GPU gains by lifting them.
#include <cstdio>
#include <vector>

constexpr int kValues = 60, kThreads = 256, kCount = 1024 * kThreads;

__device__ __forceinline__ void mix(float* x, int rounds, float rate) {
  float* own = x + blockIdx.x * kThreads + threadIdx.x;
  float values[kValues];
#pragma unroll
  for (int i = 0; i < kValues; ++i) values[i] = own[i * kCount];
#pragma unroll 1
  for (int round = 0; round < rounds; ++round)
#pragma unroll
    for (int i = 0; i < kValues; ++i) values[i] += rate * (values[(i + 7) % kValues] - values[i]);
#pragma unroll
  for (int i = 0; i < kValues; ++i) own[i * kCount] = values[i];
}

__global__ void __launch_bounds__(kThreads, 6) slow_mix(float* x, int rounds) {
  mix(x, rounds, 0.01f);
}
__global__ void __launch_bounds__(kThreads, 6) fast_mix(float* x, int rounds) {
  mix(x, rounds, 0.02f);
}

int main() {
  std::vector<float> values(kValues * kCount);
  for (size_t i = 0; i < values.size(); ++i) values[i] = i * 2654435761u % 1009;
  float* x;
  cudaMalloc(&x, values.size() * sizeof(float));
  cudaMemcpy(x, values.data(), values.size() * sizeof(float), cudaMemcpyHostToDevice);
  for (int i = 0; i < 12; ++i) {
    slow_mix<<<kCount / kThreads, kThreads>>>(x, 30);
    fast_mix<<<kCount / kThreads, kThreads>>>(x, 20);
  }
  cudaMemcpy(values.data(), x, values.size() * sizeof(float), cudaMemcpyDeviceToHost);
  double sum = 0;
  for (size_t i = 0; i < values.size(); ++i) sum += values[i] * (i % 11 + 1.0);
  std::printf("%.17g\n", sum);
  return cudaGetLastError();
}
