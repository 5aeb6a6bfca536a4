// So few registers that ptxas's own routine for division spills.

extern "C" __global__ void __maxnreg__(24) dividing(double *data, int steps) {
    double state[12];
#pragma unroll
    for (int i = 0; i < 12; ++i) state[i] = data[threadIdx.x + 128 * i];
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
#pragma unroll
        for (int i = 0; i < 12; ++i) state[i] /= state[(i + 5) % 12];
    }
#pragma unroll
    for (int i = 0; i < 12; ++i) data[threadIdx.x + 128 * i] = state[i];
}
