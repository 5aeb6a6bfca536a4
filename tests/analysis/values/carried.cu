// Forty doubles are loaded, outlive a loop that has no room for them, and are stored in another
// order. The offsets in the machine code thus say which load each store must have been fed by.

constexpr int COUNT = 40;

extern "C" __global__ void __maxnreg__(32) carried(const double *in, double *out, int steps) {
    const volatile double *from = in + threadIdx.x;
    volatile double *to = out + threadIdx.x;
    double kept[COUNT];
#pragma unroll
    for (int i = 0; i < COUNT; ++i) kept[i] = from[32 * i];
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
        double sum = 0;
#pragma unroll
        for (int i = 0; i < COUNT; i += 4) sum += sqrt(kept[i] / (kept[i + 1] + step));
        to[32 * COUNT] = sum;
    }
#pragma unroll
    for (int i = 0; i < COUNT; ++i) to[32 * i] = kept[7 * i % COUNT];
}
