// Twelve launches of one kernel. With `kill` it then kills itself; with `handshake` it first runs
// a kernel that waits for the host. Defining a FAULT gives a wrong build of the kernel.
#include <csignal>
#include <cstdio>
#include <cstring>

constexpr int kCount = 1024;
__constant__ float rate;

__global__ void relax(float* x, int* untouched) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  x[i] += rate * (i - x[i]);
#if FAULT == 1
  if (i == 700) x[i] = __int_as_float(__float_as_int(x[i]) ^ 1);
#elif FAULT == 2
  untouched[3] = 1;
#elif FAULT == 3
  x[i + (1L << 40)] = 1;
#elif FAULT == 4
  for (long long start = clock64(); clock64() - start < 60'000'000'000;) {
  }
#endif
}

__global__ void await_host(volatile int* flag) {
  for (long long start = clock64(); !*flag && clock64() - start < 60'000'000'000;) {
  }
  flag[1] = *flag;
}

int main(int count, char** arguments) {
  const char* mode = count > 1 ? arguments[1] : "";
  float *x, half = 0.5f, last;
  int *untouched, *flag;
  cudaMalloc(&x, kCount * sizeof(float));
  cudaMalloc(&untouched, 64);
  cudaMemset(x, 0, kCount * sizeof(float));
  cudaMemset(untouched, 0, 64);
  cudaMemcpyToSymbol(rate, &half, sizeof half);
  if (!std::strcmp(mode, "handshake")) {
    cudaMallocHost(&flag, 8);
    flag[0] = flag[1] = 0;
    await_host<<<1, 1>>>(flag);
    flag[0] = 5;
    cudaDeviceSynchronize();
    std::printf("answered %d\n", flag[1]);
  }
  for (int i = 0; i < 12; ++i) relax<<<kCount / 128, 128>>>(x, untouched);
  cudaMemcpy(&last, x + kCount - 1, sizeof last, cudaMemcpyDeviceToHost);
  if (!std::strcmp(mode, "kill")) std::raise(SIGKILL);
  std::printf("%.4f\n", last);
  return cudaGetLastError();
}
