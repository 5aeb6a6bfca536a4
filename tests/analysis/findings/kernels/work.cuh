// Keeps N values of T alive through a loop, so that a test can ask for any number of registers.
template <int N, typename T> __device__ __forceinline__ void churn(T *data, int steps) {
  T state[N];
#pragma unroll
  for (int k = 0; k < N; ++k) state[k] = data[k * 1024 + threadIdx.x];
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
#pragma unroll
    for (int k = 0; k < N; ++k) state[k] = state[k] * state[(k + 1) % N] + state[(k + 7) % N];
  }
#pragma unroll
  for (int k = 0; k < N; ++k) data[k * 1024 + threadIdx.x] = state[k];
}
