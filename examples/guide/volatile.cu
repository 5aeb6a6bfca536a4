// Does `volatile` save registers? One kernel, with `volatile` in each of the places people put it.
//
//   nvcc -arch=native examples/guide/volatile.cu -o volatile && ./volatile

#include "timing.cuh"

constexpr int STEPS = 200;
constexpr int N = 40;

// `state` holds N values, `stride` apart.
template <class Index, class Real>
__device__ __forceinline__ void relax(float *out, int steps, Real *state, int stride = 1) {
    Index thread = blockIdx.x * BLOCK + threadIdx.x;
#pragma unroll
    for (int i = 0; i < N; ++i) state[i * stride] = float(thread % BLOCK + i) / 1024;
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
#pragma unroll
        for (int i = 0; i < N; ++i)
            state[i * stride] = fmaf(state[i * stride], -state[(i + 7) % N * stride], 1);
    }
    float sum = 0;
#pragma unroll
    for (int i = 0; i < N; ++i) sum += state[i * stride];
    out[thread] = sum;
}

__global__ void plain(float *out, int steps) {
    float state[N];
    relax<int>(out, steps, state);
}

__global__ void volatile_index(float *out, int steps) {
    float state[N];
    relax<volatile int>(out, steps, state);
}

__global__ void volatile_array(float *out, int steps) {
    volatile float state[N];
    relax<int>(out, steps, state);
}

__global__ void volatile_shared(float *out, int steps) {
    __shared__ volatile float state[N][BLOCK];
    relax<int>(out, steps, &state[0][threadIdx.x], BLOCK);
}

int main() {
    // Enough blocks to fill the GPU, so that a kernel with fewer registers can gain from it.
    const int blocks = 120 * introduce_gpu();
#define RUN(kernel) run(#kernel, kernel, blocks, STEPS)
    const auto expected = RUN(plain);
    expect_same(RUN(volatile_index), expected);
    expect_same(RUN(volatile_array), expected);
    expect_same(RUN(volatile_shared), expected);
}
