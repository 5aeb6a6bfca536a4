// PTX takes a new register for nearly every result, so its count measures a kernel's length.
// What a kernel is allocated depends on how many values it must hold at once.
//
//   regwise explain examples/guide/ptx_counts.cu

// A thousand results, each dead as soon as the next is made.
__global__ void long_chain(float *data) {
    float x = data[threadIdx.x];
#pragma unroll
    for (int i = 0; i < 1000; ++i) x = fmaf(x, x, -1.5f);
    data[threadIdx.x] = x;
}

// Far fewer results, 64 of which are needed again on the next trip.
__global__ void wide_loop(float *data, int steps) {
    float state[64];
#pragma unroll
    for (int i = 0; i < 64; ++i) state[i] = data[64 * threadIdx.x + i];
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
#pragma unroll
        for (int i = 0; i < 64; ++i) state[i] = fmaf(state[i], state[(i + 7) % 64], -1.5f);
    }
#pragma unroll
    for (int i = 0; i < 64; ++i) data[64 * threadIdx.x + i] = state[i];
}
