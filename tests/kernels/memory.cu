// One kernel for each way of using the stack or shared memory.
#include <cstdio>

template <int N> __device__ __forceinline__ float churn(const float *in, int steps) {
    float state[N];
#pragma unroll
    for (int i = 0; i < N; ++i) state[i] = in[threadIdx.x + 128 * i];
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
#pragma unroll
        for (int i = 0; i < N; ++i) state[i] = state[i] * state[(i + 7) % N] + in[step];
    }
    float sum = 0;
#pragma unroll
    for (int i = 0; i < N; ++i) sum += state[i];
    return sum;
}

extern "C" __global__ void add(const float *a, const float *b, float *out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = a[i] + b[i];
}

extern "C" __global__ void __maxnreg__(32) spilling(float *data, int steps) {
    data[threadIdx.x] = churn<48>(data, steps);
}

extern "C" __global__ void indexed(float *data, const int *order) {
    float table[64];
    for (int i = 0; i < 64; ++i) table[i] = data[threadIdx.x + 128 * i];
    table[order[0]] += 1;
    data[threadIdx.x] = table[order[threadIdx.x]];
}

__device__ __noinline__ float heavy(const float *in, int steps) { return churn<48>(in, steps); }

extern "C" __global__ void __launch_bounds__(1024, 2) spilling_callee(float *data, int steps) {
    for (int i = 0; i < steps; ++i) data[threadIdx.x + i] = heavy(data + i, steps);
}

extern "C" __global__ void roomy_callee(float *data, int steps) {
    data[threadIdx.x] = heavy(data, steps);
}

__device__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

extern "C" __global__ void recursive(int *data) { data[threadIdx.x] = fibonacci(data[0]); }

extern "C" __global__ void printing(const float *data) {
    if (data[threadIdx.x] < 0) printf("%d: %f\n", threadIdx.x, data[threadIdx.x]);
}

extern "C" __global__ void sine(double *data) { data[threadIdx.x] = sin(data[threadIdx.x]) / data[0]; }

extern "C" __global__ void __launch_bounds__(256) tiled(float *data) {
    __shared__ float tile[16][17];
    tile[threadIdx.y][threadIdx.x] = data[threadIdx.y * 16 + threadIdx.x];
    __syncthreads();
    data[threadIdx.y * 16 + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}

extern "C" __global__ void dynamic(float *data) {
    extern __shared__ float scratch[];
    scratch[threadIdx.x] = data[threadIdx.x];
    asm volatile("bar.sync 3, 128;");
    data[threadIdx.x] = scratch[threadIdx.x ^ 1];
}
