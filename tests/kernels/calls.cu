// Calls that follow the ABI: through a pointer, and recursive, with values alive across them.

__device__ __noinline__ float square(float x) { return x * x; }

__device__ __noinline__ float series(float x) {
    float terms[24];
    for (int i = 0; i < 24; ++i) terms[i] = x * i;
    return terms[int(x) % 24] + square(x) * square(x + 1);
}

__device__ float (*operations[])(float) = {square, series};

extern "C" __global__ void indirect(float *data, int which) {
    float kept = data[threadIdx.x + 32];
    data[threadIdx.x] = operations[which](data[threadIdx.x]) + kept;
}

extern "C" __global__ void selecting(float *data, int count) {
    float x = data[threadIdx.x];
    for (int i = 0; i < count; ++i) {
        switch (int(data[i])) {
        case 0: x = sinf(x); break;
        case 1: x = x * x + 1; break;
        case 2: x = sqrtf(x); break;
        case 3: x = 1 / x; break;
        case 4: x = expf(x); break;
        case 5: x = x - data[i + 9]; break;
        case 6: x = logf(x); break;
        case 7: x = tanhf(x); break;
        case 8: x = erff(x); break;
        }
    }
    data[threadIdx.x] = x;
}
