// One division, with so few registers that ptxas's routine for it borrows some of its caller's.

extern "C" __global__ void __maxnreg__(24) borrowed(double *data, int steps) {
    double state[8];
#pragma unroll
    for (int i = 0; i < 8; ++i) state[i] = data[threadIdx.x + 128 * i];
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
        double ratio = state[0] / state[1];
#pragma unroll
        for (int i = 0; i < 8; ++i) state[i] += ratio * state[(i + 3) % 8];
    }
#pragma unroll
    for (int i = 0; i < 8; ++i) data[threadIdx.x + 128 * i] = state[i];
}
