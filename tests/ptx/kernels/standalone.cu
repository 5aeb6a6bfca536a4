// Needs no header, so that NVRTC and clang can compile it without a toolkit.
#ifdef __clang__
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __noinline__ __attribute__((noinline))
#endif

__device__ double steps[3] = {0.5, 0.25, 0.125};

__device__ __noinline__ double refine(double x, int round) { return x + steps[round % 3] / x; }

extern "C" __global__ void iterate(double* data, int rounds) {
    unsigned lane;
    asm("{ .reg .u32 t; mov.u32 t, %%laneid; mov.u32 %0, t; }" : "=r"(lane));
    for (int round = 0; round < rounds; ++round) data[lane] = refine(data[lane], round);
}
