// `mix` spills heavily under the cap that load.cpp gives the driver. `scale` has no plan to get.
constexpr int kValues = 60;

extern "C" __global__ void mix(float* x, int count, int rounds) {
  float* own = x + blockIdx.x * blockDim.x + threadIdx.x;
  float values[kValues];
#pragma unroll
  for (int i = 0; i < kValues; ++i) values[i] = own[i * count];
#pragma unroll 1
  for (int round = 0; round < rounds; ++round)
#pragma unroll
    for (int i = 0; i < kValues; ++i) values[i] += 0.01f * (values[(i + 7) % kValues] - values[i]);
#pragma unroll
  for (int i = 0; i < kValues; ++i) own[i * count] = values[i];
}

extern "C" __global__ void scale(float* x) { x[threadIdx.x] *= 2; }
