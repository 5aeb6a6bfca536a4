// Do spills suffer bank conflicts? Real spills, beside controls that are built to conflict.
//
//   nvcc -arch=native examples/guide/bank_conflicts.cu -o bank_conflicts && ./bank_conflicts
//
// The loops touch no global memory, so a profiler's L1 counters see only the accesses in question.

#include "timing.cuh"

constexpr int STEPS = 1000;
constexpr int WORDS = 32;

// Keeps N values live around a loop.
template <class Real, int N> __device__ __forceinline__ void churn(float *out, int steps) {
    Real state[N], sum = 0;
#pragma unroll
    for (int i = 0; i < N; ++i) state[i] = Real(threadIdx.x + i) / 1024;
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
#pragma unroll
        for (int i = 0; i < N; ++i) state[i] = fma(state[i], -state[(i + 7) % N], Real(1));
    }
#pragma unroll
    for (int i = 0; i < N; ++i) sum += state[i];
    out[blockIdx.x * BLOCK + threadIdx.x] = sum;
}

// Room for 6 blocks leaves each thread 40 registers, which is too few.
#define STARVED __launch_bounds__(BLOCK, 6)

__global__ void float_no_spills(float *out, int steps) { churn<float, 40>(out, steps); }
__global__ void STARVED float_local_spills(float *out, int steps) { churn<float, 40>(out, steps); }
__global__ void STARVED float_shared_spills(float *out, int steps) {
    asm volatile(".pragma \"enable_smem_spilling\";");
    churn<float, 40>(out, steps);
}

__global__ void double_no_spills(float *out, int steps) { churn<double, 20>(out, steps); }
__global__ void STARVED double_local_spills(float *out, int steps) {
    churn<double, 20>(out, steps);
}
__global__ void STARVED double_shared_spills(float *out, int steps) {
    asm volatile(".pragma \"enable_smem_spilling\";");
    churn<double, 20>(out, steps);
}

// Sums a thread's WORDS values, which lie `stride` apart, again and again.
__device__ __forceinline__ void sweep(float *out, int steps, volatile float *words, int stride) {
    float sum = 0;
    for (int i = 0; i < WORDS; ++i) words[i * stride] = i;
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
#pragma unroll
        for (int i = 0; i < WORDS; ++i) sum += words[i * stride];
    }
    out[blockIdx.x * BLOCK + threadIdx.x] = sum;
}

// The 32 lanes of a warp read 32 banks.
__global__ void shared_own_banks(float *out, int steps) {
    __shared__ float table[WORDS][BLOCK];
    sweep(out, steps, &table[0][threadIdx.x], BLOCK);
}

// They all read one bank.
__global__ void shared_one_bank(float *out, int steps) {
    __shared__ float table[BLOCK][WORDS];
    sweep(out, steps, &table[threadIdx.x][0], 1);
}

// The same sum over a local array, starting at an element that is known only at run time.
__device__ __forceinline__ void rotate(float *out, int steps, unsigned first) {
    float words[WORDS], sum = 0;
    for (int i = 0; i < WORDS; ++i) words[i] = i;
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
#pragma unroll
        for (int i = 0; i < WORDS; ++i) sum += words[(first + step + i) % WORDS];
    }
    out[blockIdx.x * BLOCK + threadIdx.x] = sum;
}

// Every lane reads the same element, as it does with a spill.
__global__ void local_same_index(float *out, int steps) { rotate(out, steps, threadIdx.x / 32); }

// Each lane reads another.
__global__ void local_lane_index(float *out, int steps) { rotate(out, steps, threadIdx.x); }

int main() {
    // Every kernel has room for two blocks on a multiprocessor, so occupancy is the same for all.
    const int blocks = 2 * introduce_gpu();
#define RUN(kernel) run(#kernel, kernel, blocks, STEPS)
    const auto floats = RUN(float_no_spills);
    expect_same(RUN(float_local_spills), floats);
    expect_same(RUN(float_shared_spills), floats);
    const auto doubles = RUN(double_no_spills);
    expect_same(RUN(double_local_spills), doubles);
    expect_same(RUN(double_shared_spills), doubles);
    const auto sums = RUN(shared_own_banks);
    expect_same(RUN(shared_one_bank), sums);
    expect_same(RUN(local_same_index), sums);
    expect_same(RUN(local_lane_index), sums);
}
