#include "blend.cuh"

struct Point {
    float x, y;
};

__device__ __noinline__ float finish(float total, float divisor) { return total / divisor; }

// More is live around the loop than the bounds leave room for.
extern "C" __global__ void __launch_bounds__(256, 8) crowded(float *data, int steps) {
    float state[40];
#pragma unroll
    for (int i = 0; i < 40; ++i) state[i] = data[threadIdx.x + 256 * i];
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
#pragma unroll
        for (int i = 0; i < 40; ++i) state[i] = state[i] * state[(i + 7) % 40] + data[step];
    }
    float total = 0;
#pragma unroll
    for (int i = 0; i < 40; ++i) total += state[i];
    data[threadIdx.x] = finish(total, steps);
}

extern "C" __global__ void roomy(float *data, float scale) {
    Point origin = {data[threadIdx.x], data[threadIdx.x + 1024]};
    float unused = origin.x * 3;

    // a line without code
    float größe = origin.x * scale;
    float mixed = blend(größe, origin.y);  // the call
    __shared__ float tile[256];
    tile[threadIdx.x] = mixed;
    __syncthreads();
    data[threadIdx.x] = tile[255 - threadIdx.x] * sinf(mixed);  // the last line
}

extern "C" __global__ void histogram(const int *keys, int count, int *out) {
    int bins[64] = {};
    for (int k = 0; k < count; ++k) ++bins[keys[k]];
    *out = bins[keys[count]];
}

__device__ __forceinline__ void put(float *to, float what) { *to = what; }

extern "C" __global__ void twice(float *first, float *second, float what) {
    put(first, what);
    put(second, what);  // the second call
}
