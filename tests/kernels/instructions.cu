// A spread of machine instructions whose operands span several registers. Compiled, never run.
#include <cuda_fp16.h>

#define KERNEL extern "C" __global__ void

KERNEL doubles(double *d, float *f, long long *l, int *i) {
    int t = threadIdx.x;
    double a = d[t], b = d[t + 32];
    d[t] = a < b ? fma(a, b, d[t + 64]) : fmin(a, b) * rint(a) + f[t] + l[t] + i[t];
    f[t] = float(a) + float(l[t + 32]) + float((unsigned long long)l[t + 64]);
    l[t] = (long long)a + (long long)f[t + 32] + (unsigned long long)b;
    i[t] = int(b) + unsigned(a);
    d[t + 96] = __half2float(__double2half(b));
}

KERNEL integers(unsigned long long *l, unsigned *u, unsigned long long scale, int shift) {
    unsigned long long a = l[threadIdx.x], b = l[blockIdx.x];
    l[threadIdx.x] = __umul64hi(a, b) + a * scale + (b >> shift) + min(a, b) + clock64();
    u[threadIdx.x] = __umulhi(u[1], u[threadIdx.x]) + __popcll(a) + __clzll(b) + (a < scale);
    u[blockIdx.x * scale] = __dp4a(u[2], u[3], u[4]) + u[threadIdx.x + 9] / shift;
}

KERNEL vectors(float4 *wide, float2 *narrow, __half2 *halves, float4 **generic, double2 constant) {
    __shared__ float4 tile[64];
    tile[threadIdx.x] = wide[threadIdx.x];
    __syncthreads();
    float4 v = tile[threadIdx.x ^ 1];
    *generic[threadIdx.x] = *generic[threadIdx.x + 1];
    narrow[threadIdx.x] = make_float2(v.x + v.y + constant.x, v.z * v.w + constant.y);
    halves[threadIdx.x] = __hfma2(halves[1], halves[2], __floats2half2_rn(v.x, v.y));
}

KERNEL atomics(unsigned long long *l, double *d, int *i, unsigned long long **generic) {
    __shared__ unsigned long long counts[32];
    counts[threadIdx.x] = atomicCAS(l, l[1], l[2]) + atomicAdd(l + threadIdx.x, 3ull);
    atomicAdd(d + threadIdx.x, d[40]);
    i[1] = atomicMax(i + threadIdx.x, i[2]) + atomicCAS(i, i[3], i[4]);
    l[3] = atomicCAS(counts + i[5], l[4], l[5]) + atomicExch(counts + i[6], l[6]);
    l[7] = atomicCAS(generic[0], l[8], l[9]);
}

KERNEL warps(unsigned *u, unsigned long long *l) {
    unsigned x = u[threadIdx.x];
    x += __shfl_xor_sync(~0u, x, 1) + __ballot_sync(~0u, x > 3) + __any_sync(~0u, x > 5);
    x += __match_any_sync(~0u, l[threadIdx.x]) + __syncthreads_count(x & 1);
#if __CUDA_ARCH__ >= 800
    x += __reduce_add_sync(~0u, x);
#endif
    u[threadIdx.x] = x;
}

KERNEL textures(cudaTextureObject_t texture, cudaSurfaceObject_t surface, float4 *out) {
    float4 at = out[threadIdx.x];
    out[0] = tex2D<float4>(texture, at.x, at.y);
    out[1] = tex3DLod<float4>(texture, at.x, at.y, at.z, at.w);
    out[2].x = tex1Dfetch<float>(texture, threadIdx.x);
    out[3] = tex2Dgather<float4>(texture, at.z, at.w, 1);
    out[4].y = tex2DLayered<float2>(texture, at.y, at.x, 2).y;
    surf2Dwrite(surf2Dread<float4>(surface, threadIdx.x, 1), surface, threadIdx.y, 2);
}

#define OUT4(x) "+f"(x[0]), "+f"(x[1]), "+f"(x[2]), "+f"(x[3])
#define INT4(x) "+r"(x[0]), "+r"(x[1]), "+r"(x[2]), "+r"(x[3])
#define IN2(x) "r"(x[0]), "r"(x[1])
#define IN4(x) IN2(x), "r"(x[2]), "r"(x[3])
#define SMALL " {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
#define LARGE " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"

KERNEL matrices(float *out, double *precise, int *whole, unsigned address) {
    unsigned a[4], b[2];
    float c[4] = {};
    int n[4] = {};
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(a[0]), "=r"(a[1]), "=r"(a[2]), "=r"(a[3]) : "r"(address + threadIdx.x));
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0,%1}, [%2];"
                 : "=r"(b[0]), "=r"(b[1]) : "r"(address));
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32" SMALL : OUT4(c) : IN2(a), "r"(b[0]));
    asm("mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%0,%1}, {%2,%3}, {%4}, {%0,%1};"
        : "+r"(n[0]), "+r"(n[1]) : IN2(a), "r"(b[1]));
    asm("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0,%1}, {%2}, {%3}, {%0,%1};"
        : "+r"(n[2]), "+r"(n[3]) : "r"(a[2]), "r"(b[1]));
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32" LARGE : OUT4(c) : IN4(a), IN2(b));
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32" LARGE : OUT4(c) : IN4(a), IN2(b));
    asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32" LARGE : INT4(n) : IN4(a), IN2(b));
    asm("mma.sync.aligned.m16n8k64.row.col.s32.s4.s4.s32" LARGE : INT4(n) : IN4(a), IN2(b));
    asm("mma.sync.aligned.m16n8k256.row.col.s32.b1.b1.s32.and.popc" LARGE
        : INT4(n) : IN4(a), IN2(b));
    asm("mma.sp::ordered_metadata.sync.aligned.m16n8k32.row.col.f32.f16.f16.f32"
        " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9,%10,%11}, {%0,%1,%2,%3}, %12, 0;"
        : OUT4(c) : IN4(a), IN4(n), "r"(b[0]));
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
        : "+d"(precise[0]), "+d"(precise[1]) : "d"(precise[2]), "d"(precise[3]));
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
                 :: "r"(a[0]), "l"(out + threadIdx.x));
#endif
#if __CUDA_ARCH__ >= 890
    asm("mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32" LARGE : OUT4(c) : IN4(a), IN2(b));
#endif
#if __CUDA_ARCH__ >= 900
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%4], {%0,%1,%2,%3};"
                 :: IN4(n), "r"(b[0]));
#endif
    for (int i = 0; i < 4; ++i) out[i] = c[i], whole[i] = n[i];
}

#if __CUDA_ARCH__ >= 900
KERNEL bulk_copies(const void *map, float *data, unsigned shared, unsigned barrier, int x) {
    unsigned long long state;
    asm volatile("mbarrier.init.shared.b64 [%0], 32;" :: "r"(barrier));
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 %0, [%1], 64;" : "=l"(state) : "r"(barrier));
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%3, %3}], [%2];" :: "r"(shared), "l"(map), "r"(barrier), "r"(x));
    asm volatile("{ .reg .pred done; again: mbarrier.try_wait.shared.b64 done, [%0], %1;"
                 " @!done bra again; }" :: "r"(barrier), "l"(state));
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 64;"
                 :: "l"(data), "r"(shared));
    asm volatile("red.global.add.v4.f32 [%0], {%1,%2,%1,%2};"
                 :: "l"(data), "f"(data[1]), "f"(data[2]));
}
#endif

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
KERNEL warpgroups(float *out, unsigned *in, unsigned long long left, unsigned long long right) {
    float c[4] = {}, d[4] = {};
    asm volatile("wgmma.fence.sync.aligned;");
    asm volatile("wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16"
                 " {%0,%1,%2,%3,%4,%5,%6,%7}, %8, %9, 1, 1, 1, 0, 0;"
                 : OUT4(c), OUT4(d) : "l"(left), "l"(right));
    asm volatile("wgmma.mma_async.sync.aligned.m64n16k16.f32.bf16.bf16"
                 " {%0,%1,%2,%3,%4,%5,%6,%7}, {%8,%9,%10,%11}, %12, 1, 1, 1, 0;"
                 : OUT4(c), OUT4(d) : IN4(in), "l"(right));
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;");
    for (int i = 0; i < 4; ++i) out[i] = c[i] + d[i];
}
#endif

#ifdef __CUDA_ARCH_FEAT_SM100_ALL
KERNEL tensor_memory(unsigned *out, float2 *pairs, unsigned address) {
    unsigned v[4];
    asm volatile("tcgen05.ld.sync.aligned.32x32b.x4.b32 {%0,%1,%2,%3}, [%4];"
                 : "=r"(v[0]), "=r"(v[1]), "=r"(v[2]), "=r"(v[3]) : "r"(address));
    asm volatile("tcgen05.st.sync.aligned.16x256b.x1.b32 [%4], {%3,%2,%1,%0};"
                 :: IN4(v), "r"(address + 8));
    out[threadIdx.x] = v[0] + v[3];
    pairs[threadIdx.x] = __ffma2_rn(pairs[1], pairs[threadIdx.x], pairs[threadIdx.y]);
}
#endif

#if __CUDA_ARCH__ >= 1000
KERNEL widest(unsigned long long *data) {
    unsigned long long a, b, c, d;
    asm volatile("ld.global.v4.b64 {%0,%1,%2,%3}, [%4];"
                 : "=l"(a), "=l"(b), "=l"(c), "=l"(d) : "l"(data + 4 * threadIdx.x));
    asm volatile("st.global.v4.b64 [%4], {%3,%2,%1,%0};" :: "l"(a), "l"(b), "l"(c), "l"(d), "l"(data));
}
#endif
