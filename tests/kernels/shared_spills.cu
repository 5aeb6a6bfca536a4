// ptxas may move spills to shared memory, as far as there is room without losing a block.

template <int N> __device__ __forceinline__ void churn(float *data, int steps) {
    asm volatile(".pragma \"enable_smem_spilling\";");
    float state[N];
#pragma unroll
    for (int i = 0; i < N; ++i) state[i] = data[threadIdx.x + 128 * i];
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
#pragma unroll
        for (int i = 0; i < N; ++i) state[i] = state[i] * state[(i + 7) % N] + data[step];
    }
#pragma unroll
    for (int i = 0; i < N; ++i) data[threadIdx.x + 128 * i] = state[i];
}

extern "C" __global__ void __launch_bounds__(256, 8) all_moved(float *data, int steps) {
    churn<24>(data, steps);
}

extern "C" __global__ void __launch_bounds__(256, 8) partly_moved(float *data, int steps) {
    churn<64>(data, steps);
}
