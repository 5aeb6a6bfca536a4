// Variables whose fate is known by construction.

__constant__ float weights[4];

struct Body {
    float mass;
    double charge;
};

extern "C" __global__ void __maxnreg__(32) crowded(float *data, int steps) {
    float idle = data[threadIdx.x + 64 * 128];
    float state[40];
#pragma unroll
    for (int i = 0; i < 40; ++i) state[i] = data[threadIdx.x + 128 * i];
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
#pragma unroll
        for (int i = 0; i < 40; ++i) state[i] = state[i] * state[(i + 7) % 40] + data[step];
        __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < 40; ++i) data[threadIdx.x + 128 * i] = state[i] + idle;
}

extern "C" __global__ void homes(float *data, const double *charges, const int *order) {
    __shared__ float tile[128];
    Body body = {data[threadIdx.x], charges[threadIdx.x]};
    float unused = body.mass * 3;
    float table[64];
    for (int i = 0; i < 64; ++i) table[i] = data[threadIdx.x + 128 * i];
    table[order[0]] += 1;
    tile[threadIdx.x] = table[order[threadIdx.x]] * weights[order[1]];
    __syncthreads();
    data[threadIdx.x] = tile[threadIdx.x ^ 1] * body.mass + body.charge;
}

extern "C" __global__ void promoted(float *data, const int *order) {
    float few[4];
    for (int i = 0; i < 4; ++i) few[i] = data[threadIdx.x + 128 * i];
    data[threadIdx.x] = few[order[threadIdx.x]];
}

__device__ void put(volatile float *to, float value) { *to = value; }

extern "C" __global__ void twice(float *data) {
    float first = data[threadIdx.x];
    float second = data[threadIdx.x + 32];
    put(data, first);
    put(data + 1, second);
}
