// Wants more registers than any thread can have, so it takes all that its bounds allow.
extern "C" __global__ void hungry(volatile float *data) {
    float held[270];
#pragma unroll
    for (int i = 0; i < 270; ++i) held[i] = data[i];
#pragma unroll
    for (int i = 0; i < 270; ++i) data[i] = held[269 - i];
}
