// One kernel for each family of PTX syntax that nvcc emits.
#include <assert.h>
#include <stdio.h>

__constant__ float weights[4] = {0.25f, -0.5f, 1e-20f, 3.0f};
__constant__ double unused_weights[2] = {1.0, 2.0};
__device__ int table[8] = {1, 2, 3};
__device__ int* middle = &table[4];
__managed__ int counter;
static __device__ int hidden = 7;

struct __attribute__((packed)) Packed {
    char tag;
    int* pointer;
};
__device__ Packed packed = {1, &table[1]};

__device__ __noinline__ float twice(float x) { return 2 * x; }
__device__ __noinline__ float squared(float x) { return x * x; }
__device__ float (*operations[2])(float) = {twice, squared};

static __device__ __noinline__ int fibonacci(int n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

struct Shape {
    __device__ virtual float area(float side) const { return side * side; }
};
struct Disc : Shape {
    __device__ float area(float radius) const override { return 3.14159f * radius * radius; }
};

__device__ __forceinline__ float inner(float x) { return x * weights[threadIdx.x & 3]; }
__device__ __forceinline__ float outer(float x) { return inner(x) + inner(x + 1); }

extern "C" {

__global__ void __launch_bounds__(128, 2) inlined(float4* data, int n) {
    __shared__ float tile[128];
    float4 v = data[threadIdx.x];
#pragma unroll 1
    for (int i = 0; i < n; ++i)
        for (int j = 0; j < i; ++j) v.x = outer(v.x) + v.y;
    tile[threadIdx.x] = v.x;
    __syncthreads();
    v.w = __shfl_down_sync(~0u, tile[127 - threadIdx.x], 1);
    data[threadIdx.x] = v;
}

__global__ void indirect(float* data, int which) { data[0] = operations[which](data[1]); }

__global__ void dispatched(float* data, Shape** made) {
    made[0] = new Disc;
    data[0] = made[1]->area(data[1]);
}

__global__ void recursive(int* data) { data[0] = fibonacci(data[1]) + hidden++; }

__global__ void initialised(int* data) { data[0] = *middle + *packed.pointer + counter; }

__global__ void talkative(const int* data) {
    assert(data[0] > 0);
    printf("{ %d; } // \"%f\"\n", data[1], sin((double)data[2]));
}

__global__ void __maxnreg__(48) textured(cudaTextureObject_t image, cudaSurfaceObject_t out) {
    surf2Dwrite(tex2D<float4>(image, threadIdx.x, 0.5f), out, 16 * threadIdx.x, 0);
}

__global__ void __cluster_dims__(2, 1, 1) scoped(int* data) {
    extern __shared__ int dynamic[];
    int x = data[0];
#pragma unroll
    for (int i = 0; i < 2; ++i)
        asm volatile(
            "{ .reg .pred p; .reg .s32 t; /* a } in a comment */\n"
            "again: ld.volatile.global.L2::128B.s32 t, [%1+-4];\n"
            "  { .reg .s32 t; add.s32 t, %0, (1 << 4) | 3; mov.s32 %0, t; }\n"
            "  setp.eq.s32 p, t, 0; @!p bra again; }"
            : "+r"(x)
            : "l"(data + i));
    dynamic[x] = x;
    __syncthreads();
    data[1] = dynamic[0];
}

__global__ void switched(float* data, int which) {
    float local[32];
    for (int i = 0; i < 32; ++i) local[i] = data[i];
    switch (which) {
        case 0: data[0] = local[(int)data[40]]; break;
        case 1: data[1] = expf(local[1]); break;
        case 2: data[2] = logf(local[2]); break;
        case 3: data[5] += 3; break;
        case 4: data[7] *= data[3]; break;
        case 5: atomicAdd(data, 1.0f); break;
        case 6: data[9] = 1 / data[8]; break;
        case 7: __trap();
    }
}
}

namespace {
__global__ void anonymous(int* data) { data[0] = fibonacci(hidden); }
}  // namespace
static __global__ void file_local(int* data) {
    assert(data[1]);
    data[0] = hidden;
}

void launch(int* data) {
    anonymous<<<1, 1>>>(data);
    file_local<<<1, 1>>>(data);
}
