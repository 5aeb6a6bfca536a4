// Each load waits for the store before it, since the compiler cannot know that the arrays are
// apart.
#include <cstdio>
#include <vector>

constexpr int kRows = 32, kThreads = 128, kCount = 32 * kThreads;

__global__ void scale_rows(float* out, const float* in) {
  int i = blockIdx.x * kThreads + threadIdx.x;
#pragma unroll
  for (int row = 0; row < kRows; ++row) out[row * kCount + i] = in[row * kCount + i] * (row + 2);
}

int main() {
  std::vector<float> values(kRows * kCount);
  size_t bytes = values.size() * sizeof(float);
  for (size_t i = 0; i < values.size(); ++i) values[i] = i * 2654435761u % 1009;
  float *in, *out;
  cudaMalloc(&in, bytes);
  cudaMalloc(&out, bytes);
  cudaMemcpy(in, values.data(), bytes, cudaMemcpyHostToDevice);
  for (int i = 0; i < 12; ++i) {
    cudaMemset(out, 0, bytes);
    scale_rows<<<kCount / kThreads, kThreads>>>(out, in);
  }
  cudaMemcpy(values.data(), out, bytes, cudaMemcpyDeviceToHost);
  double sum = 0;
  for (size_t i = 0; i < values.size(); ++i) sum += values[i] * (i % 11 + 1.0);
  std::printf("%.17g\n", sum);
  return cudaGetLastError();
}
